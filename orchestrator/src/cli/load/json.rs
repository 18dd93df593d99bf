//! The results as one JSON object, whose fields docs/load.md describes.

use std::collections::BTreeMap;

use photofinish_judge::HandshakeResult;
use photofinish_load::{
    Connections, Counts, Engine, Latency, LatencySummary, LeftOut, Outcome, Protocol, Replay, Spec,
    Stats, Traffic,
};
use photofinish_model::secrets::mask;
use photofinish_model::warning::Warning;
use photofinish_report::WarningJson;
use serde::Serialize;

#[derive(Serialize)]
struct Report<'a> {
    format: u32,
    engine: Engine,
    elapsed_s: f64,
    throughput: f64,
    requests: Counts,
    unrecorded: u64,
    offered_rate: Option<f64>,
    latency_lower_bounds: Vec<&'static str>,
    connections: Connections,
    latency_us: Option<LatencySummary>,
    warnings: Vec<WarningJson>,
    interrupted: bool,
    threads: u32,
    seed: u64,
    resent: u64,
    statuses: &'a BTreeMap<String, u64>,
    failures: &'a BTreeMap<String, u64>,
    bytes_sent: u64,
    bytes_received: u64,
    cpu_s: f64,
    busy: f64,
    connect_us: Option<Times>,
    first_byte_us: Option<Times>,
    service_time_us: Option<Times>,
    waiting_us: Option<Times>,
    lateness_us: Option<Times>,
    series: Vec<Step>,
    protocol: Protocol,
    refused: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    handshakes: Option<HandshakeResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steady_after_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<Replayed<'a>>,
}

#[derive(Serialize)]
struct Replayed<'a> {
    requests: usize,
    left_out: &'a [LeftOut],
    groups: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    name: String,
    requests: Counts,
    latency_us: Option<Times>,
}

#[derive(Serialize)]
struct Times {
    #[serde(flatten)]
    summary: LatencySummary,
    lower_bounds: Vec<&'static str>,
}

#[derive(Serialize)]
struct Step {
    start_s: u64,
    ok: u64,
    errors: u64,
    p50_us: Option<f64>,
    p99_us: Option<f64>,
}

pub(super) fn render(spec: &Spec, outcome: &Outcome) -> String {
    let stats = outcome.stats();
    let warnings = outcome.warnings().into_iter();
    let report = Report {
        format: 1,
        engine: outcome.engine,
        elapsed_s: outcome.elapsed_s,
        throughput: outcome.throughput(),
        requests: stats.requests,
        unrecorded: stats.unrecorded,
        offered_rate: outcome.offered_rate,
        latency_lower_bounds: stats.latency.lower_bounds(),
        connections: outcome.connections,
        latency_us: stats.latency.summary(),
        warnings: warnings
            .map(|it| WarningJson::from(&Warning::Load(it)))
            .collect(),
        interrupted: outcome.interrupted,
        threads: outcome.threads,
        seed: spec.seed,
        resent: stats.resent,
        statuses: &stats.statuses,
        failures: &stats.failures,
        bytes_sent: stats.bytes_sent,
        bytes_received: stats.bytes_received,
        cpu_s: outcome.cpu_s,
        busy: outcome.busy,
        connect_us: times(&stats.connect),
        first_byte_us: times(&stats.first_byte),
        service_time_us: times(&stats.service_time),
        waiting_us: times(&stats.waiting),
        lateness_us: times(&stats.lateness),
        series: steps(&stats),
        protocol: spec.address.protocol,
        refused: stats.refused,
        handshakes: (outcome.handshakes.as_ref())
            .map(|it| HandshakeResult::new(it, spec.address.protocol)),
        steady_after_s: outcome.steady_after_s,
        replay: replayed(spec, outcome),
    };
    serde_json::to_string(&report).expect("numbers and strings always serialise")
}

fn replayed<'a>(spec: &'a Spec, outcome: &Outcome) -> Option<Replayed<'a>> {
    let Traffic::Replay(Replay { recording, .. }) = &spec.traffic else {
        return None;
    };
    let groups = recording
        .groups
        .iter()
        .zip(&outcome.classes)
        .map(|(group, stats)| Group {
            name: mask(&group.name()),
            requests: stats.requests,
            latency_us: times(&stats.latency),
        });
    Some(Replayed {
        requests: recording.len(),
        left_out: &recording.left_out,
        groups: groups.collect(),
    })
}

fn times(latency: &Latency) -> Option<Times> {
    Some(Times {
        summary: latency.summary()?,
        lower_bounds: latency.lower_bounds(),
    })
}

fn steps(stats: &Stats) -> Vec<Step> {
    (0..)
        .zip(&stats.series.points)
        .map(|(index, point)| Step {
            start_s: index * stats.series.step_s,
            ok: point.ok,
            errors: point.errors,
            p50_us: point.quantile_us(0.5),
            p99_us: point.quantile_us(0.99),
        })
        .collect()
}
