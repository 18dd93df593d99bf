//! The figures of each stream of a cell, of each class of request, and of whole journeys.

use std::ops::Range;

use photofinish_load::{Counts, LatencySummary, Outcome, Stats};
use photofinish_model::metric::Metric;
use photofinish_model::plan::Stream;
use photofinish_model::record::Measurement;
use schemars::JsonSchema;
use serde::Serialize;

use super::interval::Estimate;
use super::measured::MeasuredCell;
use super::readings::Readings;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PartResult {
    /// Set where the workload has `streams`.
    pub stream: Option<String>,
    /// Its name in a mix, a journey or a replay. Unset for a whole stream.
    pub class: Option<String>,
    pub requests: Counts,
    /// Pooled over the rounds.
    pub latency_us: Option<LatencySummary>,
    pub metrics: std::collections::BTreeMap<Metric, Estimate>,
    pub at_least: Vec<Metric>,
}

pub(crate) fn streams(of: &MeasuredCell, alpha: f64) -> Vec<PartResult> {
    let workload = &of.cell.workload;
    let streams = workload.streams.iter().enumerate();
    streams
        .filter(|(_, stream)| !stream.name.is_empty())
        .map(|(at, stream)| part(of, workload.classes_of(at), [&stream.name, ""], alpha))
        .collect()
}

pub(crate) fn classes(of: &MeasuredCell, alpha: f64) -> Vec<PartResult> {
    let names = of.cell.workload.streams.iter().flat_map(|stream| {
        let classes = stream.classes.iter();
        classes.map(|class| [stream.name.as_str(), class.name.as_str()])
    });
    names
        .enumerate()
        .filter(|(_, [_, class])| !class.is_empty())
        .map(|(at, names)| part(of, at..at + 1, names, alpha))
        .collect()
}

/// For each stream that is a journey, the whole of that. Its latency leaves out the pauses.
pub(crate) fn journeys(of: &MeasuredCell, alpha: f64) -> Vec<PartResult> {
    let workload = &of.cell.workload;
    let streams = workload.streams.iter().enumerate();
    let journey = |(at, stream): (usize, &Stream)| {
        let whole = |trial: &Measurement| {
            let mut in_slices = Stats::default();
            // A journey ends with its last step, or with its first error.
            for step in sliced(trial, workload.classes_of(at)) {
                in_slices.requests.failed += step.requests.errors();
                in_slices.requests.ok = step.requests.ok;
            }
            in_slices.requests.total = in_slices.requests.ok + in_slices.requests.failed;
            let whole = outcome(trial, at).journey.as_deref().cloned();
            (Vec::from_iter(whole), vec![in_slices])
        };
        pooled(of, whole, [&stream.name, "whole journey"], alpha)
    };
    streams
        .filter(|it| it.1.journey().is_some())
        .map(journey)
        .collect()
}

/// Each request of each login, counted from the start of the warm-up.
pub(crate) fn logins(of: &MeasuredCell, alpha: f64) -> Vec<PartResult> {
    let mut parts = Vec::new();
    for (at, stream) in of.cell.workload.streams.iter().enumerate() {
        for (place, class) in stream.journey().iter().flat_map(|it| &it.login).enumerate() {
            let own = |trial: &Measurement| {
                (
                    Vec::from_iter(outcome(trial, at).logins.get(place).cloned()),
                    Vec::new(),
                )
            };
            let mut part = pooled(
                of,
                own,
                [&stream.name, &format!("login: {}", class.name)],
                alpha,
            );
            part.metrics.remove(&Metric::Throughput);
            part.at_least.retain(|metric| metric.is_latency());
            parts.push(part);
        }
    }
    parts
}

fn outcome(trial: &Measurement, stream: usize) -> &Outcome {
    trial.streams.get(stream).unwrap_or(&trial.load)
}

fn sliced(trial: &Measurement, classes: Range<usize>) -> &[Stats] {
    let all = trial.turns.as_ref().and_then(|it| it.classes.get(classes));
    all.unwrap_or_default()
}

fn part(of: &MeasuredCell, classes: Range<usize>, names: [&str; 2], alpha: f64) -> PartResult {
    let own = |trial: &Measurement| {
        (
            trial.classes(classes.clone()).into(),
            sliced(trial, classes.clone()).into(),
        )
    };
    pooled(of, own, names, alpha)
}

/// `own` gives the part's figures in a trial's unbroken load, and in its slices.
fn pooled(
    of: &MeasuredCell,
    own: impl Fn(&Measurement) -> (Vec<Stats>, Vec<Stats>),
    names: [&str; 2],
    alpha: f64,
) -> PartResult {
    let metrics = [Metric::Throughput, Metric::P50Us, Metric::P99Us];
    let mut all = metrics.map(|metric| Readings::new(metric, Vec::new()));
    let mut pooled = Stats::default();
    for round in &of.rounds {
        let Some(trial) = round.measurement else {
            continue;
        };
        let (classes, in_slices) = own(trial);
        let outcome = Outcome {
            classes,
            elapsed_s: trial.load.elapsed_s,
            ..Outcome::default()
        };
        let stats = outcome.stats();
        // The parts have to add up to the whole, whose figure may come from slices.
        let sliced = of.sliced.get(&(Metric::Throughput, round.number));
        let scale = sliced.map_or(1.0, |sliced| sliced / trial.load.throughput());
        let throughput = scale * outcome.throughput();
        for readings in &mut all {
            let latency = &stats.latency;
            let (reading, is_bound) = match readings.metric.quantile() {
                Some(q) => (latency.quantile_us(q), latency.is_lower_bound(q)),
                None => (Some(throughput), of.limited_by().understates()),
            };
            let numbered = reading.map(|value| (round.number, value));
            readings.by_round.extend(numbered);
            readings.may_be.higher |= is_bound;
        }
        pooled.merge(&stats);
        in_slices.iter().for_each(|class| pooled.merge(class));
    }
    let [stream, class] = names.map(|name| (!name.is_empty()).then(|| name.into()));
    let estimate = |readings: &Readings| Some((readings.metric, readings.estimate(alpha)?));
    let bounds = all.iter().filter(|readings| readings.may_be.higher);
    PartResult {
        stream,
        class,
        requests: pooled.requests,
        latency_us: pooled.latency.summary(),
        metrics: all.iter().filter_map(estimate).collect(),
        at_least: bounds.map(|readings| readings.metric).collect(),
    }
}
