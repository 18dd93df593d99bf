//! How a stream's requests follow each other, and how its load changes.

use std::time::Duration;

use photofinish_load::LeftOut;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Class, File};
use crate::units::seconds;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Traffic {
    /// Each request is of a class that is drawn by weight.
    #[default]
    Mix,
    /// The classes are steps.
    Journey(Journey),
    /// The classes are the groups of a file's requests.
    Replay(Replay),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Journey {
    pub login: Vec<Class>,
    #[serde(with = "seconds", rename = "think_min_s")]
    #[schemars(with = "f64")]
    pub think_min: Duration,
    #[serde(with = "seconds", rename = "think_max_s")]
    #[schemars(with = "f64")]
    pub think_max: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replay {
    pub file: File,
    /// Whether writes are sent although the file lacks their bodies.
    pub with_writes: bool,
    /// Set if the requests fall due at their recorded times, so many times faster.
    pub pace: Option<f64>,
    /// Those that are sent.
    pub requests: u64,
    pub left_out: Vec<LeftOut>,
}

/// They set the rate or the users of a workload, whose load has the highest value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stages {
    /// The value as the window opens. Unset means 0.
    pub start: Option<f64>,
    pub list: Vec<Stage>,
    /// The target that each is held to.
    #[serde(default, with = "seconds::option", rename = "p99_s")]
    #[schemars(with = "Option<f64>")]
    pub p99: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    #[serde(with = "seconds", rename = "lasts_s")]
    #[schemars(with = "f64")]
    pub lasts: Duration,
    /// The value at its end.
    pub to: f64,
}

impl Traffic {
    pub fn is_mix(&self) -> bool {
        *self == Self::Mix
    }
}

impl Stages {
    /// The value at the start of a stage.
    pub fn from(&self, stage: usize) -> f64 {
        let before = stage.checked_sub(1).map(|before| self.list[before].to);
        before.or(self.start).unwrap_or(0.0)
    }

    pub fn peak(&self) -> f64 {
        let values = self.list.iter().map(|stage| stage.to).chain(self.start);
        values.fold(0.0, f64::max)
    }
}
