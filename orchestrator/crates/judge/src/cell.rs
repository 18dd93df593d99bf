//! One cell's entry in the results.

use photofinish_load::Stats;
use photofinish_model::metric::Metric;
use photofinish_model::plan::Cell;
use photofinish_model::record::{Listener, Measurement, Status, Usage};

use super::history::{History, Round};
use super::interval::mean;
use super::measured::MeasuredCell;
use super::readings::Readings;
use super::results::{CellResult, ProbeResult, RoundResult, SearchResult, ServerUse, Tenth};
use super::search::Probe;
use super::topology::Topology;
use super::{handshakes, hosts, parts, recovery, stages, trend, warning};

pub(crate) fn result(
    history: &History,
    measured: &MeasuredCell,
    topology: &Topology,
    alpha: f64,
) -> CellResult {
    let cell = history.cell;
    let stopped = history.stopped_by();
    let (status, reason) = match stopped {
        Some(trial) => (trial.status, trial.reason.clone()),
        None if measured.rounds.is_empty() => (Status::Skipped, None),
        None => (Status::Ok, None),
    };
    // A failed trial's counts show how it failed.
    let failure = stopped.and_then(|trial| trial.measurement.as_ref());
    let listeners = || measured.measurements().chain(failure).map(|m| m.listener);
    let started = measured
        .measurements()
        .filter(|m| m.listener != Listener::External);
    let readings = Metric::ALL.map(|metric| measured.readings(metric));
    let read = || readings.iter().filter(|it| !it.by_round.is_empty());
    let estimates = read().filter_map(|it| Some((it.metric, it.estimate(alpha)?)));
    let bounds = read().filter(|it| measured.is_at_least(it.metric));
    let rounds = measured.rounds.iter().map(|it| round(cell, it, &readings));
    let pooled = measured.pooled();
    let latency = &pooled.latency;
    let trials: Vec<_> = measured.measurements().collect();
    let events = recovery::of_cell(&cell.workload, &trials);
    let pool_waits = trials.iter().filter_map(|m| m.pool.as_ref()?.mean_wait_s);
    CellResult {
        id: cell.id.clone(),
        table: cell.workload.label(),
        server: cell.server.name.clone(),
        server_params: cell.server.params.clone(),
        workload: cell.workload.name.clone(),
        workload_params: cell.workload.params.clone(),
        status,
        reason,
        never_ran: stopped.is_none() && measured.rounds.is_empty(),
        log_tail: stopped.and_then(|trial| trial.log_tail.clone()),
        listener: listeners()
            .find(|l| *l == Listener::Unverified)
            .or(listeners().next()),
        version: trials.iter().find_map(|m| m.version.clone()),
        first_reply_s: mean(started.map(|m| m.start_s)),
        requests: failure.map_or(pooled.requests, Measurement::requests),
        latency_us: latency.summary(),
        latency_lower_bounds: latency.lower_bounds().into_iter().map(Into::into).collect(),
        metrics: estimates.collect(),
        at_least: bounds.map(|it| it.metric).collect(),
        disqualified: measured.disqualified,
        limited_by: measured.limited_by(),
        limit: measured.limit.clone(),
        resources: server_use(measured),
        breakdown: None,
        warnings: warning::of_cell(measured, topology, &events),
        rounds: rounds.collect(),
        pool_wait_s: mean(pool_waits),
        target: None,
        streams: parts::streams(measured, alpha),
        classes: parts::classes(measured, alpha),
        journeys: parts::journeys(measured, alpha),
        logins: parts::logins(measured, alpha),
        stages: stages::of_cell(measured, alpha),
        handshakes: handshakes::of_cell(&trials),
        steady_after_s: mean(trials.iter().filter_map(|it| it.load.steady_after_s)),
        events,
        relay: hosts::relay(cell, &trials),
        hosts: hosts::of_cell(&trials, topology),
        comparisons: Vec::new(),
        best_comparison: None,
        planned: cell.clone(),
        tenths: (0..10).map(|at| tenth(measured, &pooled, at)).collect(),
        pooled,
    }
}

fn tenth(measured: &MeasuredCell, pooled: &Stats, at: usize) -> Tenth {
    let (tenths, trials) = (at..at + 1, || measured.measurements());
    let window_s = mean(trials().map(|trial| trial.load.elapsed_s)).unwrap_or_default();
    let [from_s, to_s] = [at, at + 1].map(|edge| window_s * edge as f64 / 10.0);
    Tenth {
        throughput: mean(trials().filter_map(|trial| trial.throughput_during(&tenths))),
        p50_us: pooled.series.between(from_s, to_s).quantile_us(0.5),
        threads: mean(trials().filter_map(|trial| trial.threads_during(&tenths))),
    }
}

fn round(cell: &Cell, round: &Round, readings: &[Readings]) -> RoundResult {
    let reading = |readings: &Readings| Some((readings.metric, readings.at(round.number)?));
    let probe = |probe: &Probe| ProbeResult {
        rate: probe.rate,
        kept: probe.kept,
        throughput: probe.measurement.reading(Metric::Throughput),
        p99_us: probe.measurement.reading(Metric::P99Us),
        p99_at_least: probe.measurement.is_lower_bound(Metric::P99Us),
    };
    RoundResult {
        round: round.number,
        readings: readings.iter().filter_map(reading).collect(),
        trend: round
            .measurement
            .and_then(|trial| trend::of_trial(&cell.workload, trial)),
        search: round.search.as_ref().map(|search| SearchResult {
            ending: search.ending(),
            probes: search.probes.iter().map(probe).collect(),
        }),
    }
}

fn server_use(measured: &MeasuredCell) -> Option<ServerUse> {
    let samples: Vec<_> = measured
        .measurements()
        .filter_map(|m| m.verified())
        .collect();
    let per_second =
        |figure: fn(&Usage) -> f64| mean(samples.iter().map(|r| figure(&r.server) / r.elapsed_s));
    let highest = |figure: fn(&Usage) -> u64| samples.iter().map(|r| figure(&r.server)).max();
    Some(ServerUse {
        user_cores: per_second(|usage| usage.user_s)?,
        system_cores: per_second(|usage| usage.system_s)?,
        context_switches_per_s: per_second(|usage| {
            (usage.voluntary_switches + usage.involuntary_switches) as f64
        })?,
        resident_bytes: highest(|usage| usage.resident_bytes)?,
        anonymous_bytes: highest(|usage| usage.anonymous_bytes)?,
        threads: highest(|usage| usage.threads)?,
        processes: highest(|usage| usage.processes)?,
        workers: measured.measurements().find_map(|m| m.workers),
    })
}
