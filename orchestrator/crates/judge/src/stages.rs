//! The figures of each stage of a cell's load, and the first in which it missed its target.

use std::collections::BTreeMap;

use photofinish_load::StageStats;
use photofinish_model::metric::Metric;
use schemars::JsonSchema;
use serde::Serialize;

use super::interval::Estimate;
use super::measured::MeasuredCell;
use super::readings::Readings;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StagesResult {
    /// In the order of the workload's.
    pub list: Vec<StageResult>,
    /// Counted from 1: the first that missed the target in most rounds.
    pub first_missed: Option<usize>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StageResult {
    /// Of the requests that fell due in it, over all rounds.
    pub ok: u64,
    pub errors: u64,
    /// The throughput is that of the replies which came in it.
    pub metrics: BTreeMap<Metric, Estimate>,
    pub at_least: Vec<Metric>,
    /// Where there is a target: the rounds in which its p99 or its errors were too high.
    pub missed_rounds: Option<usize>,
}

pub(crate) fn of_cell(of: &MeasuredCell, alpha: f64) -> Option<StagesResult> {
    let workload = &of.cell.workload;
    let stages = workload.stages.as_ref().filter(|_| !of.rounds.is_empty())?;
    let stage = |at: usize| {
        let rounds = of.rounds.iter();
        let rounds = Vec::from_iter(
            rounds.filter_map(|it| Some((it.number, it.measurement?.load.stages.get(at)?))),
        );
        let readings = [Metric::Throughput, Metric::P50Us, Metric::P99Us].map(|metric| {
            let read = |&(round, stats): &(u32, &StageStats)| match metric.quantile() {
                Some(q) => Some((round, stats.latency.quantile_us(q)?)),
                None => Some((
                    round,
                    stats.replies as f64 / stages.list[at].lasts.as_secs_f64(),
                )),
            };
            let mut readings = Readings::new(metric, rounds.iter().filter_map(read).collect());
            let is_bound = |q| rounds.iter().any(|(_, it)| it.latency.is_lower_bound(q));
            readings.may_be.higher = metric.quantile().is_some_and(is_bound);
            readings
        });
        let misses = |stats: &StageStats, target_us: f64| {
            stats
                .latency
                .quantile_us(0.99)
                .is_some_and(|us| us > target_us)
                || stats.errors as f64 > workload.max_errors * (stats.ok + stats.errors) as f64
        };
        let missed = |target_us| rounds.iter().filter(|it| misses(it.1, target_us)).count();
        let estimate = |it: &Readings| Some((it.metric, it.estimate(alpha)?));
        let bounds = readings.iter().filter(|it| it.may_be.higher);
        StageResult {
            ok: rounds.iter().map(|(_, it)| it.ok).sum(),
            errors: rounds.iter().map(|(_, it)| it.errors).sum(),
            metrics: readings.iter().filter_map(estimate).collect(),
            at_least: bounds.map(|it| it.metric).collect(),
            missed_rounds: stages.p99.map(|p99| missed(p99.as_secs_f64() * 1e6)),
        }
    };
    let list = Vec::from_iter((0..stages.list.len()).map(stage));
    let is_missed = |it: &StageResult| it.missed_rounds.is_some_and(|it| 2 * it > of.rounds.len());
    Some(StagesResult {
        first_missed: list.iter().position(is_missed).map(|at| at + 1),
        list,
    })
}
