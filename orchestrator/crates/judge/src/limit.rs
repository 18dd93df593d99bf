//! What held a cell back: the first of a list of explanations that the evidence supports.

mod cause;
mod evidence;
mod machine;

use photofinish_contract::Service;
use photofinish_model::plan::{Cell, Load};
use photofinish_model::record::Measurement;

pub use self::cause::{Cause, LimitedBy};
pub use self::evidence::{Evidence, LoadHost};
use super::history::Round;
use super::topology::Topology;
use super::work;

/// A CPU this busy has no room left. It is short of 1 because two busy parties wait for each other.
const FULL: f64 = 0.85;
/// The share of a pool, of the connections or of a reply's time that counts as all of it.
const MOST: f64 = 0.8;
/// A load counts as answered only if this share of its requests got a good reply.
const MET: f64 = 0.98;

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub cause: Cause,
    /// All that was seen, whichever rule applied.
    pub evidence: Evidence,
}

/// `None` if no trial reached a limit.
pub(crate) fn find(cell: &Cell, rounds: &[Round], topology: &Topology) -> Option<Limit> {
    let trials = limiting_trials(rounds);
    let case = Diagnosis::new(cell, &trials, topology)?;
    let met = match cell.workload.has_streams() {
        true => every_load_was_met(cell, &trials),
        false => case.load_was_met(),
    };
    let explanations = [
        Diagnosis::machine,
        Diagnosis::outage,
        Diagnosis::pool,
        Diagnosis::workers,
        Diagnosis::connection_cap,
        Diagnosis::service_time,
        Diagnosis::one_server_thread,
        Diagnosis::users_mostly_think,
    ];
    let found = met.or_else(|| explanations.iter().find_map(|explain| explain(&case)));
    Some(case.conclude(found.unwrap_or(Cause::NothingFull)))
}

/// The limit that one stream has by itself: it got all that it asked for, or lacked connections.
pub(crate) fn of_stream(cell: &Cell, rounds: &[Round]) -> Option<Limit> {
    let case = Diagnosis::new(cell, &limiting_trials(rounds), &Topology::default())?;
    let cause = case.load_was_met().or_else(|| case.connection_cap())?;
    Some(case.conclude(cause))
}

/// How the harness or other work may have added to the latency, even if the rate was answered.
pub(crate) fn interference(cell: &Cell, rounds: &[Round], topology: &Topology) -> Option<Limit> {
    let case = Diagnosis::new(cell, &limiting_trials(rounds), topology)?;
    let explanations = [
        Diagnosis::machine,
        Diagnosis::pool,
        Diagnosis::workers,
        Diagnosis::connection_cap,
    ];
    let found = explanations.iter().find_map(|explain| explain(&case));
    let ours = found.filter(|cause| cause.limited_by().understates());
    let cause = ours.or_else(|| case.server_crowded())?;
    Some(case.conclude(cause))
}

/// The trials that show the limit. In a capacity search, that is the probe just above the capacity.
fn limiting_trials<'a>(rounds: &[Round<'a>]) -> Vec<&'a Measurement> {
    let trial = |round: &Round<'a>| match &round.search {
        Some(search) => search.misses().first().map(|probe| probe.measurement),
        None => round.measurement,
    };
    rounds.iter().filter_map(trial).collect()
}

fn every_load_was_met(cell: &Cell, trials: &[&Measurement]) -> Option<Cause> {
    let mut errors = None;
    for stream in 0..cell.workload.streams.len() {
        let part = |trial: &&Measurement| trial.of_stream(&cell.workload, stream);
        let parts: Vec<_> = trials.iter().map(part).collect();
        let (cell, parts) = (cell.of_stream(stream), Vec::from_iter(&parts));
        let cause = Diagnosis::new(&cell, &parts, &Topology::default())?.load_was_met()?;
        errors = errors.or(matches!(cause, Cause::Errors(_)).then_some(cause));
    }
    Some(errors.unwrap_or(Cause::EveryStreamAnswered))
}

/// The facts about one cell. Each rule is a method, which gives its cause if they support it.
struct Diagnosis<'a> {
    cell: &'a Cell,
    seen: Evidence,
    /// The time for which the mean reply is known to wait, and to keep a pooled connection.
    wait_s: f64,
    held_s: f64,
    service: Option<Service>,
}

impl<'a> Diagnosis<'a> {
    fn new(cell: &'a Cell, trials: &[&Measurement], topology: &Topology) -> Option<Self> {
        let topology = topology.during(trials.first()?);
        Some(Self {
            cell,
            seen: Evidence::gather(cell, trials, topology),
            wait_s: work::per_reply(cell, trials, work::wait_s),
            held_s: work::per_reply(cell, trials, work::held_s),
            service: work::services(cell)
                .find(|service| cell.pools.contains_key(service))
                .or(cell.pools.keys().next().copied()),
        })
    }

    fn conclude(self, cause: Cause) -> Limit {
        Limit {
            cause,
            evidence: self.seen,
        }
    }

    fn load_was_met(&self) -> Option<Cause> {
        let (kept_up, errors) = (self.kept_up()?, self.seen.error_share);
        Some(if 1.0 - errors < MET {
            Cause::Errors(errors)
        } else {
            kept_up
        })
    }

    fn kept_up(&self) -> Option<Cause> {
        let (seen, wait_s) = (&self.seen, self.wait_s);
        match self.cell.workload.load() {
            Load::Open { rate, .. } if !seen.rate_missed && seen.answered >= MOST => {
                let changed = seen
                    .offered_rate
                    .filter(|offered| (offered / rate - 1.0).abs() > 1e-6);
                Some(changed.map_or(Cause::RateAnswered(rate), Cause::MeanRateAnswered))
            }
            Load::Users { users, .. } => (self.beyond_wait_s() <= 0.1 * (self.think_s()? + wait_s))
                .then_some(Cause::UsersServed(users)),
            Load::Closed { connections } | Load::Count { connections, .. } => (wait_s > 0.0
                && self.beyond_wait_s() <= 0.1 * wait_s + 0.001)
                .then_some(Cause::OnlyWaited {
                    connections,
                    wait_s,
                }),
            Load::Open { .. } | Load::Capacity { .. } => None,
        }
    }

    fn outage(&self) -> Option<Cause> {
        let mut events = self.cell.workload.events.iter();
        events.find_map(|event| event.action.service().map(Cause::Outage))
    }

    fn pool(&self) -> Option<Cause> {
        let service = self.seen.pool_of.or(self.service)?;
        if let Some(waited) = self.seen.pool_waited {
            return (waited >= 0.5).then_some(Cause::PoolFull(service));
        }
        let size = *self.cell.pools.get(&service)?;
        let queries = self.fills(size as usize)?;
        Some(Cause::PoolInferredFull {
            service,
            size,
            queries,
        })
    }

    fn workers(&self) -> Option<Cause> {
        let server = &self.cell.server;
        let workers = self.seen.workers.filter(|_| server.blocks())?;
        let grew = server.growth().is_some();
        let mean_workers = match grew {
            false => workers as f64,
            // The mean size of a growing pool shows in how many waits ran at a time.
            true if self.wait_s > 0.0 => (self.seen.throughput * self.wait_s).max(workers as f64),
            true => return None,
        };
        let queued = self.seen.in_flight() > 1.1 * mean_workers;
        let blocked = self.wait_s > 0.0 || work::services(self.cell).next().is_some();
        (queued && blocked).then_some(Cause::WorkersBlocked { grew })
    }

    /// An open loop whose requests waited to be sent, although the server answered those it got.
    fn connection_cap(&self) -> Option<Cause> {
        let workload = &self.cell.workload;
        let [stream] = &workload.streams[..] else {
            return None;
        };
        let target = workload.target.map(|target| target.p99);
        let prompt = match (stream.settings.load, target) {
            (Load::Capacity { p99, .. }, _) | (Load::Open { .. }, Some(p99)) => {
                self.seen.service_time_p99_s <= p99.as_secs_f64()
            }
            (Load::Open { .. }, None) => self.beyond_wait_s() <= 0.1 * self.wait_s,
            (Load::Closed { .. } | Load::Count { .. } | Load::Users { .. }, _) => return None,
        };
        let connections = stream.settings.load.connections();
        let slots = stream.settings.most_in_flight();
        if prompt && self.seen.in_flight() >= MOST * slots {
            return Some(Cause::TooFewConnections(connections));
        }
        (prompt && self.seen.sent_late).then_some(Cause::SentLate)
    }

    fn service_time(&self) -> Option<Cause> {
        let (service, call_s) = (self.service?, self.seen.call_time_s?);
        (call_s >= MOST * self.seen.service_time_s).then_some(Cause::ServiceTime(service))
    }

    fn users_mostly_think(&self) -> Option<Cause> {
        (self.beyond_wait_s() < self.think_s()? / 2.0).then_some(Cause::UsersMostlyThought)
    }

    /// The number of waits that ran at a time, if they took up `slots` and more were queued.
    fn fills(&self, slots: usize) -> Option<f64> {
        let waiting = self.seen.throughput * self.held_s;
        let slots = slots as f64;
        ((MOST * slots..1.1 * slots).contains(&waiting) && self.seen.in_flight() > 1.1 * slots)
            .then_some(waiting)
    }

    fn beyond_wait_s(&self) -> f64 {
        self.seen.service_time_s - self.wait_s
    }

    fn think_s(&self) -> Option<f64> {
        match self.cell.workload.load() {
            Load::Users {
                think_min,
                think_max,
                ..
            } => Some((think_min + think_max).as_secs_f64() / 2.0),
            _ => None,
        }
    }
}
