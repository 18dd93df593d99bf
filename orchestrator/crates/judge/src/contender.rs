//! A cell as it enters a comparison: its readings, and what they may be used to claim.

use photofinish_load::Stats;
use photofinish_model::plan::Cell;
use photofinish_model::record::{Measurement, Status, error_share};
use schemars::JsonSchema;
use serde::Serialize;

use super::audit;
use super::history::{History, Round};
use super::limit::{self, Limit};
use super::metric::{Metric, Series, Slack};
use super::search::Ending;
use super::site::Site;
use super::verdict::EQUAL_RATES;

#[derive(Clone, Debug)]
pub struct Contender<'a> {
    pub cell: &'a Cell,
    pub rounds: Vec<Round<'a>>,
    /// Pooled over the rounds.
    pub stats: Stats,
    pub limit: Limit,
    /// Where there is a target: how the harness may have added to the latency.
    pub strain: Option<String>,
    pub disqualified: Option<Disqualified>,
    /// Whether it has no rounds because a trial failed.
    pub failed: bool,
}

/// Why a cell cannot win or tie, whatever its figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Disqualified {
    Errors,
    Audit,
}

impl<'a> Contender<'a> {
    pub fn new(history: &History<'a>, site: &Site) -> Self {
        let cell = history.cell;
        let rounds = history.rounds();
        let measurements: Vec<_> = rounds.iter().filter_map(|r| r.measurement).collect();
        let mut stats = Stats::default();
        for measurement in &measurements {
            stats.merge(&measurement.stats());
        }
        let skipped_work = |m: &&Measurement| audit::shortfall(cell, m).is_some();
        let disqualified = if measurements.iter().any(skipped_work) {
            Some(Disqualified::Audit)
        } else {
            (error_share(&stats.requests) > cell.workload.max_errors)
                .then_some(Disqualified::Errors)
        };
        Self {
            cell,
            limit: limit::find(cell, &rounds, site),
            strain: (cell.workload.target).and_then(|_| limit::strain(cell, &rounds, site)),
            failed: (history.stopped_by()).is_some_and(|trial| trial.status == Status::Failed),
            rounds,
            stats,
            disqualified,
        }
    }

    /// `history` is that of one stream of `whole`. Its errors are its own, but the audit is shared.
    pub fn of_stream(history: &History<'a>, whole: &Contender) -> Self {
        let alone = Self::new(history, &Site::default());
        let audit = whole.disqualified.filter(|why| *why == Disqualified::Audit);
        Self {
            limit: limit::of_stream(alone.cell, &alone.rounds, &whole.limit),
            disqualified: audit.or(alone.disqualified),
            ..alone
        }
    }

    /// Whether both answered every stream at the same rate, as a comparison of CPU time needs.
    pub fn matches_rates_of(&self, other: &Contender) -> bool {
        let workload = &self.cell.workload;
        (0..workload.streams.len()).all(|stream| {
            let rates = |of: &Contender| {
                let rate = |round: &Round| {
                    let trial = round.measurement?;
                    Some((
                        round.number,
                        match workload.has_streams() {
                            true => trial.of_stream(workload, stream).load.throughput(),
                            false => trial.load.throughput(),
                        },
                    ))
                };
                Series {
                    metric: Metric::Throughput,
                    readings: of.rounds.iter().filter_map(rate).collect(),
                    slack: Slack::default(),
                }
            };
            let ratio = rates(self).paired(&rates(other));
            ratio.is_some_and(|logs| logs.mean.abs() <= EQUAL_RATES.ln())
        })
    }

    pub fn measurements(&self) -> impl Iterator<Item = &'a Measurement> {
        self.rounds.iter().filter_map(|round| round.measurement)
    }

    pub fn searches_ending(&self, ending: Ending) -> usize {
        let searches = self.rounds.iter().filter_map(|round| round.search.as_ref());
        searches.filter(|s| s.ending() == Some(ending)).count()
    }

    pub fn series(&self, metric: Metric) -> Series {
        let reading = |round: &Round| {
            let value = match metric {
                Metric::Capacity => round.search.as_ref()?.capacity(),
                Metric::P50Us | Metric::P99Us if self.cell.workload.has_streams() => return None,
                _ => round.measurement?.reading(metric)?,
            };
            Some((round.number, value))
        };
        Series {
            metric,
            readings: self.rounds.iter().filter_map(reading).collect(),
            slack: self.slack(metric),
        }
    }

    /// Whether the cell's figure for `metric` is only a lower bound.
    pub fn is_at_least(&self, metric: Metric) -> bool {
        let held_back = self.limit.by.understates() && self.measurements().next().is_some();
        match metric {
            Metric::Throughput => held_back,
            Metric::Capacity => held_back || self.searches_ending(Ending::Unfinished) > 0,
            _ => self.measurements().any(|m| m.is_lower_bound(metric)),
        }
    }

    fn slack(&self, metric: Metric) -> Slack {
        // A load generator that is short of CPU reads replies late, which adds to the latency, and
        // keeps fewer requests in flight, which takes from it.
        let distorted = self.limit.by.understates() && metric.quantile().is_some();
        Slack {
            higher: distorted || self.is_at_least(metric),
            lower: distorted,
        }
    }
}
