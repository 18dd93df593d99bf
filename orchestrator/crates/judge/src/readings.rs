//! One cell's readings of one metric, round by round.

use photofinish_model::metric::Metric;
use schemars::JsonSchema;
use serde::Serialize;

use super::interval::{Estimate, Logs, mean};

/// A cost that falls as load rises is compared only between rates within this factor.
pub const EQUAL_RATES: f64 = 1.03;

/// The directions in which the truth may lie beyond a figure, however many rounds are run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Slack")]
pub struct OpenSides {
    pub higher: bool,
    pub lower: bool,
}

impl OpenSides {
    /// What an interval proves once it is opened on each side where the truth may lie beyond it.
    pub(crate) fn widen(self, (low, high): (f64, f64)) -> (f64, f64) {
        (
            if self.lower { 0.0 } else { low },
            if self.higher { f64::INFINITY } else { high },
        )
    }

    /// The open sides of a ratio, where `self` is that of its numerator.
    pub fn over(self, other: Self) -> Self {
        Self {
            higher: self.higher || other.lower,
            lower: self.lower || other.higher,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Readings {
    pub metric: Metric,
    /// Each round's number and its reading, in order.
    pub by_round: Vec<(u32, f64)>,
    pub may_be: OpenSides,
}

impl Readings {
    /// Readings that are not bounds.
    pub(crate) fn new(metric: Metric, by_round: Vec<(u32, f64)>) -> Self {
        Self {
            metric,
            by_round,
            may_be: OpenSides::default(),
        }
    }

    pub(crate) fn at(&self, round: u32) -> Option<f64> {
        let at = self
            .by_round
            .binary_search_by_key(&round, |(round, _)| *round);
        Some(self.by_round[at.ok()?].1)
    }

    pub(crate) fn logs(&self) -> Option<Logs> {
        let logs: Vec<_> = self.values().map(f64::ln).collect();
        Logs::new(&logs, self.resolution())
    }

    /// The geometric mean. With a zero among the readings: their plain mean, and no interval.
    pub(crate) fn estimate(&self, alpha: f64) -> Option<Estimate> {
        match self.logs() {
            Some(logs) => Some(logs.estimate(alpha)),
            None => mean(self.values()).map(Estimate::point),
        }
    }

    /// The log ratios to `other`, over the rounds that both have.
    pub(crate) fn paired(&self, other: &Self) -> Option<Logs> {
        let ratio = |&(round, value): &(u32, f64)| Some((value / other.at(round)?).ln());
        let logs: Vec<_> = self.by_round.iter().filter_map(ratio).collect();
        Logs::new(&logs, self.resolution().hypot(other.resolution()))
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.by_round.iter().map(|&(_, value)| value)
    }

    fn resolution(&self) -> f64 {
        self.metric.resolution(mean(self.values()).unwrap_or(1.0))
    }
}
