//! One cell's entry in the results.

use photofinish_model::plan::Cell;
use photofinish_model::record::{Listener, Status, Usage};

use super::contender::Contender;
use super::history::{History, Round};
use super::interval::mean;
use super::metric::{Metric, Series};
use super::results::{CellResult, ProbeResult, RoundResult, SearchResult, ServerUse, Tenth};
use super::search::Probe;
use super::site::Site;
use super::{hosts, parts, recovery, trend, warning};

pub(crate) fn result(
    history: &History,
    contender: &Contender,
    site: &Site,
    alpha: f64,
) -> CellResult {
    let cell = history.cell;
    let stopped = history.stopped_by();
    let (status, reason) = match stopped {
        Some(trial) => (trial.status, trial.reason.clone()),
        None if contender.rounds.is_empty() => {
            let reason = "the run was interrupted before this cell was measured";
            (Status::Skipped, Some(reason.into()))
        }
        None => (Status::Ok, None),
    };
    // A failed trial's counts show how it failed.
    let failure = stopped.and_then(|trial| trial.measurement.as_ref());
    let listeners = || contender.measurements().chain(failure).map(|m| m.listener);
    let started = contender
        .measurements()
        .filter(|m| m.listener != Listener::External);
    let series = Metric::ALL.map(|metric| contender.series(metric));
    let latency = &contender.stats.latency;
    let trials: Vec<_> = contender.measurements().collect();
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
        log_tail: stopped.and_then(|trial| trial.log_tail.clone()),
        listener: listeners()
            .find(|l| *l == Listener::Unverified)
            .or(listeners().next()),
        first_reply_s: mean(started.map(|m| m.start_s)),
        requests: failure.map_or(contender.stats.requests, |m| m.stats().requests),
        latency_us: latency.summary(),
        latency_lower_bounds: latency.lower_bounds().into_iter().map(Into::into).collect(),
        metrics: series
            .iter()
            .filter_map(|s| Some((s.metric, s.estimate(alpha)?)))
            .collect(),
        at_least: series
            .iter()
            .filter(|series| contender.is_at_least(series.metric) && !series.readings.is_empty())
            .map(|series| series.metric)
            .collect(),
        disqualified: contender.disqualified,
        limited_by: contender.limit.by,
        limited_by_evidence: (status == Status::Ok).then(|| contender.limit.evidence.clone()),
        resources: server_use(contender),
        warnings: warning::of_cell(contender, site, &events),
        rounds: contender
            .rounds
            .iter()
            .map(|r| round(cell, r, &series))
            .collect(),
        pool_wait_s: mean(pool_waits),
        target: None,
        streams: parts::streams(contender, alpha),
        classes: parts::classes(contender, alpha),
        events,
        relay: hosts::relay(cell, &trials),
        hosts: hosts::of_cell(&trials, site),
        pooled: contender.stats.clone(),
        tenths: (0..10).map(|at| tenth(contender, at)).collect(),
    }
}

fn tenth(contender: &Contender, at: usize) -> Tenth {
    let (tenths, trials) = (at..at + 1, || contender.measurements());
    let window_s = mean(trials().map(|trial| trial.load.elapsed_s)).unwrap_or_default();
    let [from_s, to_s] = [at, at + 1].map(|edge| window_s * edge as f64 / 10.0);
    Tenth {
        throughput: mean(trials().filter_map(|trial| trial.throughput_during(&tenths))),
        p50_us: contender
            .stats
            .series
            .between(from_s, to_s)
            .quantile_us(0.5),
        threads: mean(trials().filter_map(|trial| trial.threads_during(&tenths))),
    }
}

fn round(cell: &Cell, round: &Round, series: &[Series]) -> RoundResult {
    let reading = |series: &Series| Some((series.metric, series.at(round.number)?));
    let probe = |probe: &Probe| ProbeResult {
        rate: probe.rate,
        kept: probe.kept,
        throughput: probe.measurement.reading(Metric::Throughput),
        p99_us: probe.measurement.reading(Metric::P99Us),
        p99_at_least: probe.measurement.is_lower_bound(Metric::P99Us),
    };
    RoundResult {
        round: round.number,
        readings: series.iter().filter_map(reading).collect(),
        trend: round
            .measurement
            .and_then(|trial| trend::of_trial(&cell.workload, trial)),
        search: round.search.as_ref().map(|search| SearchResult {
            ending: search.ending(),
            probes: search.probes.iter().map(probe).collect(),
        }),
    }
}

fn server_use(contender: &Contender) -> Option<ServerUse> {
    let samples: Vec<_> = contender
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
        workers: contender.measurements().find_map(|m| m.workers),
    })
}
