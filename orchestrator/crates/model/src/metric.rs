//! The figures that are compared.

use schemars::JsonSchema;
use serde::Serialize;

use crate::plan::{Load, Workload};

/// A capacity search ends when its bounds are within this factor of each other.
pub const CAPACITY_STEP: f64 = 1.04;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Capacity,
    Throughput,
    P50Us,
    P99Us,
    CpuUsPerRequest,
    MemoryBytes,
}

impl Metric {
    pub const ALL: [Self; 6] = [
        Self::Capacity,
        Self::Throughput,
        Self::P50Us,
        Self::P99Us,
        Self::CpuUsPerRequest,
        Self::MemoryBytes,
    ];

    /// The metric that decides a table, and that adaptive rounds and the gate look at.
    pub fn leading(workload: &Workload) -> Self {
        Self::headline(workload)[0]
    }

    /// The metrics whose verdicts a report shows, the leading one first.
    pub fn headline(workload: &Workload) -> &'static [Self] {
        match workload.load() {
            // Each stream has the others in a table of its own.
            _ if workload.has_streams() => &[Self::CpuUsPerRequest],
            Load::Closed { .. } | Load::Count { .. } => &[Self::Throughput],
            Load::Open { .. } | Load::Users { .. } => {
                &[Self::P50Us, Self::P99Us, Self::CpuUsPerRequest]
            }
            Load::Capacity { .. } => &[Self::Capacity],
        }
    }

    /// The metrics without verdicts of a table that this one leads.
    pub fn shown_after(self) -> &'static [Self] {
        match self.higher_is_better() {
            true => &[
                Self::P50Us,
                Self::P99Us,
                Self::CpuUsPerRequest,
                Self::MemoryBytes,
            ],
            false => &[Self::Throughput, Self::MemoryBytes],
        }
    }

    /// Set for a latency.
    pub fn quantile(self) -> Option<f64> {
        match self {
            Self::P50Us => Some(0.5),
            Self::P99Us => Some(0.99),
            _ => None,
        }
    }

    /// Whether it is a figure of the server's processes, which cannot be split among streams.
    pub fn is_cost(self) -> bool {
        matches!(self, Self::CpuUsPerRequest | Self::MemoryBytes)
    }

    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::Capacity | Self::Throughput)
    }

    /// As it reads in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Capacity => "capacity",
            Self::Throughput => "throughput",
            Self::P50Us => "p50",
            Self::P99Us => "p99",
            Self::CpuUsPerRequest => "CPU per request",
            Self::MemoryBytes => "memory",
        }
    }

    /// What turns a figure into the one it stands for, where every time was `scale` times shorter.
    pub fn unscaling(self, scale: f64) -> f64 {
        match self {
            Self::Capacity | Self::Throughput => 1.0 / scale,
            Self::P50Us | Self::P99Us => scale,
            Self::CpuUsPerRequest | Self::MemoryBytes => 1.0,
        }
    }

    /// The smallest relative difference that a reading of `value` can show.
    pub fn resolution(self, value: f64) -> f64 {
        const THREE_DIGITS: f64 = 0.001;
        match self {
            Self::Capacity => CAPACITY_STEP.ln() / 2.0,
            // Latency is recorded in whole microseconds.
            Self::P50Us | Self::P99Us => THREE_DIGITS.max(1.0 / value),
            _ => THREE_DIGITS,
        }
    }
}
