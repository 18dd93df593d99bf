//! A statement about a matrix's cells, which a run can bear out or refute.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metric::Metric;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub id: String,
    pub text: String,
    /// Why no run can test it. The rest is then empty.
    pub not_measured: Option<String>,
    /// The CPUs that the server needs for the claim to apply.
    pub min_cpus: usize,
    pub metric: Quantity,
    /// It speaks of every one of these cells.
    pub of: Pick,
    /// With this, it is about each cell's ratio to its counterpart here.
    pub against: Option<Pick>,
    /// With this, each figure is first divided by that of its own counterpart here.
    pub relative_to: Option<Pick>,
    pub above: Option<f64>,
    pub below: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    #[default]
    Throughput,
    P50Us,
    P99Us,
    CpuUsPerRequest,
    MemoryBytes,
    Capacity,
    /// Of the server's process tree.
    Threads,
    /// Of a built-in server's handlers.
    HandlerLines,
    /// Of its handlers and I/O.
    Lines,
}

impl Quantity {
    pub fn metric(self) -> Option<Metric> {
        Some(match self {
            Self::Throughput => Metric::Throughput,
            Self::P50Us => Metric::P50Us,
            Self::P99Us => Metric::P99Us,
            Self::CpuUsPerRequest => Metric::CpuUsPerRequest,
            Self::MemoryBytes => Metric::MemoryBytes,
            Self::Capacity => Metric::Capacity,
            Self::Threads | Self::HandlerLines | Self::Lines => return None,
        })
    }
}

/// Picks cells. What it leaves out is free in `of`, and in a counterpart is as in the cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pick {
    pub servers: Vec<String>,
    pub workloads: Vec<String>,
    pub axes: BTreeMap<String, Wanted>,
    /// A part of the window, in tenths.
    pub during: Option<Range<usize>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    AnyOf(Vec<serde_json::Value>),
    /// The value nearest to so many for each of the server's CPUs.
    PerCpu(f64),
}

impl Wanted {
    pub fn lists(&self, value: &serde_json::Value) -> bool {
        matches!(self, Self::AnyOf(values) if values.iter().any(|listed| super::same_value(listed, value)))
    }
}
