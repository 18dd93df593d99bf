//! A rate or a number of users that ramps and holds.

use std::time::Duration;

use crate::error::require;
use crate::{Error, MAX_RATE};

pub const MAX_STAGES: usize = 256;

/// They fill the window. After it the last value holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Stages {
    /// The value as the window opens. Unset means 0.
    pub start: Option<f64>,
    /// For each, its length and the value that it ramps to in a straight line.
    pub list: Vec<(Duration, f64)>,
}

impl Stages {
    pub(crate) fn validate(&self, duration: Duration) -> Result<(), Error> {
        require(
            (1..=MAX_STAGES).contains(&self.list.len()),
            format!("a load has from 1 to {MAX_STAGES} stages"),
        )?;
        require(
            self.list.iter().all(|(length, _)| !length.is_zero())
                && self.list.iter().map(|it| it.0).sum::<Duration>() == duration,
            "each stage must have a length, and together they must last for the duration",
        )?;
        let mut values = self.list.iter().map(|it| it.1).chain(self.start);
        require(
            values.all(|value| (0.0..=MAX_RATE).contains(&value)),
            format!("a stage must ramp to a value from 0 to {MAX_RATE}"),
        )
    }

    /// Nothing would warm up at 0, so that has the first value above it.
    pub(crate) fn warm_up_value(&self) -> f64 {
        let mut values = self
            .start
            .into_iter()
            .chain(self.list.iter().map(|it| it.1));
        values.find(|&value| value > 0.0).unwrap_or(0.0)
    }

    /// For each stage and then for what follows: when it begins, its value then, and its slope.
    pub(crate) fn ramps(&self) -> impl Iterator<Item = (f64, f64, f64)> {
        let stages = self.list.iter().map(Some).chain([None]);
        stages.scan((0.0, self.start.unwrap_or(0.0)), |(at_s, value), stage| {
            let mut ramp = (*at_s, *value, 0.0);
            if let Some(&(length, end)) = stage {
                ramp.2 = (end - *value) / length.as_secs_f64();
                (*at_s, *value) = (*at_s + length.as_secs_f64(), end);
            }
            Some(ramp)
        })
    }

    /// The first time from `now_s` on at which the user of this number is wanted. Both times count
    /// from the window's opening.
    pub(crate) fn next_wanted_s(&self, user: u64, now_s: f64) -> Option<f64> {
        let user = user as f64;
        if now_s < 0.0 && self.warm_up_value() > user {
            return Some(now_s);
        }
        let ends = self.ramps().skip(1).map(|it| it.0).chain([f64::INFINITY]);
        let mut ramps = self.ramps().zip(ends).filter(|&(_, end_s)| end_s > now_s);
        ramps.find_map(|((from_s, value, slope), end_s)| {
            let at_s = now_s.max(from_s);
            if value + slope * (at_s - from_s) > user {
                return Some(at_s);
            }
            let passes_s = (from_s + (user - value) / slope).max(at_s);
            (slope > 0.0 && passes_s < end_s - 1e-9).then_some(passes_s)
        })
    }
}
