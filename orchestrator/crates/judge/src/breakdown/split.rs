//! The parts of the mean request in one round.

use photofinish_contract::Service;
use photofinish_model::metric::Metric;
use photofinish_model::plan::{Cell, Class};
use photofinish_model::record::Measurement;

use super::RequestPart::{self, *};
use crate::history::Round;
use crate::measured::MeasuredCell;
use crate::topology::Topology;
use crate::work;

/// Between two statements a session is idle for a round trip, however many requests wait for it.
const FULL: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Split {
    pub latency_us: f64,
    /// By part, for all but the last: what is unexplained follows from the others.
    times_us: [Option<f64>; Unexplained as usize],
}

impl Split {
    /// `is_full_loop` is for an event loop whose workers are always busy.
    pub(super) fn of(
        measured: &MeasuredCell,
        round: &Round,
        topology: &Topology,
        is_full_loop: bool,
    ) -> Option<Self> {
        let (cell, trial) = (measured.cell, round.measurement?);
        let own_rate = Some(trial.load.throughput()).filter(|rate| *rate > 0.0)?;
        // Slices give a closed loop's rate more precisely than its stretch does. Its waits are
        // those of the stretch, brought to that rate.
        let rate = match trial.load.offered_rate {
            None => measured.reading(round, Metric::Throughput)?,
            Some(_) => own_rate,
        };
        let latency_us = trial.service_time().mean_us()? * own_rate / rate;
        // By Little's law, from the mean number of requests that are in some state.
        let each_us = |number: f64| number / rate * 1e6;

        let mut split = Self {
            latency_us,
            times_us: Default::default(),
        };
        let planned_us = 1e6 * work::per_reply(cell, &[trial], own_wait_s);
        let planned_us = Some(planned_us).filter(|us| *us > 0.0 && *us <= 1.02 * latency_us);
        split.set(PlannedWait, planned_us);
        split.set(Database, in_services(cell, trial, topology).map(each_us));
        let waited = trial.pool.as_ref().and_then(|pool| pool.waited_per_s);
        split.set(WaitingForPool, waited.map(each_us));

        // Threads that hold no request can queue too, so this is cut to the time that is left.
        let queued = (trial.verified()).and_then(|it| Some(it.server.run_queue_s? / it.elapsed_s));
        split.set_from_rest(WaitingForCpu, queued.map(each_us));

        let cpu_us = measured.reading(round, Metric::CpuUsPerRequest);
        if let Some((cpu_us, kernel)) = cpu_us.zip(kernel_share(trial)) {
            split.set(UserCpu, Some(cpu_us * (1.0 - kernel)));
            split.set(KernelCpu, Some(cpu_us * kernel));
        }

        // A request that waits for the load generator would look the same as one without a place.
        if !measured.limited_by().understates() {
            // Replies that end long after the window can raise the mean beyond what is in flight.
            let in_flight_us = latency_us.min(each_us(most_in_flight(cell)));
            let beyond_us = |places: f64| (in_flight_us - each_us(places)).max(0.0);
            if waited.is_none() {
                split.set_from_rest(WaitingForPool, full_pool(trial).map(beyond_us));
            }
            let held = holding_threads(cell, trial).map(|threads| beyond_us(threads as f64));
            split.set_from_rest(
                WaitingForThread,
                held.or(is_full_loop.then_some(latency_us)),
            );
        }
        Some(split)
    }

    pub(crate) fn get(&self, part: RequestPart) -> Option<f64> {
        match part {
            Unexplained => Some(self.rest_us()),
            known => self.times_us[known as usize],
        }
    }

    /// Leaves its time unexplained.
    pub(crate) fn forget(&mut self, part: RequestPart) {
        self.set(part, None);
    }

    /// Takes the part out of what is unexplained, as far as that goes.
    pub(crate) fn set_from_rest(&mut self, part: RequestPart, us: Option<f64>) {
        self.set(part, us.map(|us| us.min(self.rest_us())));
    }

    fn set(&mut self, part: RequestPart, us: Option<f64>) {
        if let Some(time) = self.times_us.get_mut(part as usize) {
            *time = us;
        }
    }

    /// CPU time can lie outside a request's latency, as that of a collector does.
    fn rest_us(&self) -> f64 {
        (self.latency_us - self.times_us.iter().flatten().sum::<f64>()).max(0.0)
    }
}

/// The wait that the workload asks for, less any that is asked of the database.
fn own_wait_s(cell: &Cell, class: &Class) -> f64 {
    work::wait_s(cell, class) - work::query_s(cell, class)
}

/// The kernel only samples this at its ticks, so those of the slices are added in.
fn kernel_share(trial: &Measurement) -> Option<f64> {
    let usage = &trial.verified()?.server;
    let turns = trial.turns.as_ref().and_then(|turns| turns.cpu);
    let turns = turns.unwrap_or_default();
    let (user_s, system_s) = (usage.user_s + turns.user_s, usage.system_s + turns.system_s);
    (user_s + system_s > 0.0).then(|| system_s / (user_s + system_s))
}

/// How many threads the server has, where a request keeps one while it waits. No more requests
/// than that can have one, so the others are waiting for one.
fn holding_threads(cell: &Cell, trial: &Measurement) -> Option<usize> {
    let is_fixed = cell.server.blocks() && cell.server.growth().is_none();
    trial.workers.filter(|_| is_fixed)
}

fn most_in_flight(cell: &Cell) -> f64 {
    let settings = cell.workload.streams.iter().map(|it| it.settings);
    let each = settings.map(|it| it.most_in_flight());
    each.sum()
}

/// How many sessions the server has with PostgreSQL, if they are nearly always at work.
fn full_pool(trial: &Measurement) -> Option<f64> {
    let full = trial
        .statements
        .filter(|it| it.active >= FULL * it.sessions);
    full.map(|it| it.sessions)
}

/// The mean number of the server's calls that its services had in hand.
fn in_services(cell: &Cell, trial: &Measurement, topology: &Topology) -> Option<f64> {
    let resources = topology.samples(trial, &topology.services.host);
    let in_service = |service: &Service| {
        // Samples of a quick statement are few, and the scheduler misses none.
        let running = resources.filter(|it| topology.has_sampled(it, service));
        let running = running.and_then(|resources| {
            let usage = &resources.services[service];
            Some((usage.cpu_s + usage.run_queue_s?) / resources.elapsed_s)
        });
        match (service, running) {
            (Service::Postgres, Some(running)) => Some(running + trial.statements?.blocked),
            (Service::Postgres, None) => Some(trial.statements?.active),
            (Service::Memcached, running) => running,
        }
    };
    let numbers = cell.pools.keys().map(in_service);
    numbers.reduce(|a, b| Some(a? + b?)).flatten()
}
