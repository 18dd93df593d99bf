//! The figures that are compared, and one cell's readings of one of them.

pub use photofinish_model::metric::Metric;
use schemars::JsonSchema;
use serde::Serialize;

use super::interval::{Estimate, Logs, mean};

/// The directions in which the truth may lie beyond a figure, however many rounds are run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Slack {
    pub higher: bool,
    pub lower: bool,
}

impl Slack {
    /// What goes before a figure. `None` if it is open both ways, and so says nothing.
    pub fn sign(self) -> Option<&'static str> {
        match (self.higher, self.lower) {
            (false, false) => Some(""),
            (true, false) => Some("≥"),
            (false, true) => Some("≤"),
            (true, true) => None,
        }
    }

    /// The slack of a ratio that has `self` above the line and `other` below it.
    pub fn over(self, other: Self) -> Self {
        Self {
            higher: self.higher || other.lower,
            lower: self.lower || other.higher,
        }
    }
}

/// One cell's readings of one metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub metric: Metric,
    /// The round and its reading, by round.
    pub readings: Vec<(u32, f64)>,
    pub slack: Slack,
}

impl Series {
    pub fn at(&self, round: u32) -> Option<f64> {
        let at = self
            .readings
            .binary_search_by_key(&round, |(round, _)| *round);
        Some(self.readings[at.ok()?].1)
    }

    pub fn logs(&self) -> Option<Logs> {
        let logs: Vec<_> = self.values().map(f64::ln).collect();
        Logs::new(&logs, self.resolution())
    }

    /// The geometric mean. With a zero among the readings: their plain mean, and no interval.
    pub fn estimate(&self, alpha: f64) -> Option<Estimate> {
        match self.logs() {
            Some(logs) => Some(logs.estimate(alpha)),
            None => mean(self.values()).map(Estimate::point),
        }
    }

    /// The log ratios to `other`, over the rounds that both have.
    pub fn paired(&self, other: &Self) -> Option<Logs> {
        let ratio = |&(round, value): &(u32, f64)| Some((value / other.at(round)?).ln());
        let logs: Vec<_> = self.readings.iter().filter_map(ratio).collect();
        Logs::new(&logs, self.resolution().hypot(other.resolution()))
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.readings.iter().map(|&(_, value)| value)
    }

    fn resolution(&self) -> f64 {
        self.metric.resolution(mean(self.values()).unwrap_or(1.0))
    }
}
