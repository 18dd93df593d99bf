//! The kinds of load.

use std::time::Duration;

use anyhow::{Context, Result};
use photofinish_load::{Arrivals, Shape};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::seconds;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Load {
    Closed {
        connections: u32,
    },
    Count {
        connections: u32,
        requests: u64,
    },
    Open {
        rate: f64,
        arrivals: Arrivals,
        connections: u32,
    },
    Users {
        users: u32,
        #[serde(with = "seconds", rename = "think_min_s")]
        #[schemars(with = "f64")]
        think_min: Duration,
        #[serde(with = "seconds", rename = "think_max_s")]
        #[schemars(with = "f64")]
        think_max: Duration,
        spawn_rate: Option<f64>,
    },
    Capacity {
        #[serde(with = "seconds", rename = "p99_s")]
        #[schemars(with = "f64")]
        p99: Duration,
        arrivals: Arrivals,
        connections: u32,
    },
}

impl Load {
    pub fn connections(&self) -> u32 {
        match *self {
            Self::Closed { connections }
            | Self::Count { connections, .. }
            | Self::Open { connections, .. }
            | Self::Capacity { connections, .. } => connections,
            Self::Users { users, .. } => users,
        }
    }

    /// The same in the load generator's terms. `rate` is the one to try in a capacity search.
    pub fn shape(&self, rate: Option<f64>) -> Result<Shape> {
        Ok(match *self {
            Self::Closed { connections } => Shape::Closed { connections },
            Self::Count {
                connections,
                requests,
            } => Shape::Count {
                connections,
                requests,
            },
            Self::Open {
                rate,
                arrivals,
                connections,
            } => Shape::Open {
                rate,
                arrivals,
                connections,
            },
            Self::Users {
                users,
                think_min,
                think_max,
                spawn_rate,
            } => Shape::Users {
                users,
                think: (think_min, think_max),
                spawn_rate,
            },
            Self::Capacity {
                arrivals,
                connections,
                ..
            } => Shape::Open {
                rate: rate.context("a capacity search needs a rate to try")?,
                arrivals,
                connections,
            },
        })
    }
}
