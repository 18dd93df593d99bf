//! The shape of `results.json`, from which every report is drawn.

use std::collections::BTreeMap;
use std::ops::Range;

use photofinish_load::{Counts, LatencySummary, Stats};
use photofinish_model::plan::{Params, Plan, Workload};
use photofinish_model::record::{Build, HostState, Listener, MatrixFile, Status};
use schemars::JsonSchema;
use serde::Serialize;

use super::claims::ClaimResult;
use super::contender::Disqualified;
use super::decision::Decision;
use super::decision::target::TargetResult;
use super::hosts::{HostResult, RelayResult};
use super::interval::Estimate;
use super::limit::LimitedBy;
use super::metric::{Metric, Slack};
use super::parts::PartResult;
use super::recovery::EventResult;
use super::search::Ending;
use super::trend::Trend;
use super::verdict::{Doubt, Verdict};
use super::warning::Warning;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Results {
    pub format: u32,
    pub title: String,
    pub started_at: String,
    /// False if the run was interrupted with trials still to do.
    pub complete: bool,
    pub build: Build,
    pub matrix: MatrixFile,
    pub hosts: BTreeMap<String, HostState>,
    /// One for each table that has a target.
    pub decisions: Vec<Decision>,
    pub findings: Vec<Finding>,
    /// About the whole run. Each cell has its own besides.
    pub warnings: Vec<Warning>,
    pub tables: Vec<TableResult>,
    /// In the order of the plan's cells.
    pub cells: Vec<CellResult>,
    pub comparisons: Vec<Comparison>,
    /// Each server's best setting against the baseline's best, on the leading metric.
    pub best_comparisons: Vec<Comparison>,
    pub curves: Vec<Curve>,
    pub claims: Vec<ClaimResult>,
    /// Every setting.
    pub plan: Plan,
    /// Each stream of the workloads that have several, as a workload of its own.
    #[serde(skip)]
    pub by_stream: Option<Box<Results>>,
}

/// One workload setting. In the file it names no cells: they name it, in `table`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TableResult {
    pub id: String,
    pub leading_metric: Metric,
    /// The id of the baseline's first setting.
    pub baseline: String,
    /// Its parts of the lists in [`Results`].
    #[serde(skip)]
    pub cells: Range<usize>,
    #[serde(skip)]
    pub comparisons: Range<usize>,
    #[serde(skip)]
    pub best_comparisons: Range<usize>,
    #[serde(skip)]
    pub findings: Range<usize>,
    /// Its part of the tables in [`Results::by_stream`].
    #[serde(skip)]
    pub streams: Range<usize>,
    /// The metrics that it shows with verdicts, the leading one first.
    #[serde(skip)]
    pub judged: Vec<Metric>,
    /// Those that it shows after them.
    #[serde(skip)]
    pub unjudged: Vec<Metric>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CellResult {
    pub id: String,
    pub table: String,
    pub server: String,
    pub server_params: Params,
    pub workload: String,
    pub workload_params: Params,
    pub status: Status,
    pub reason: Option<String>,
    pub log_tail: Option<String>,
    pub listener: Option<Listener>,
    /// From starting the server to its first reply: the mean over the rounds.
    pub first_reply_s: Option<f64>,
    pub requests: Counts,
    /// Pooled over the rounds.
    pub latency_us: Option<LatencySummary>,
    pub latency_lower_bounds: Vec<String>,
    pub metrics: BTreeMap<Metric, Estimate>,
    /// The metrics that print with "≥".
    pub at_least: Vec<Metric>,
    pub disqualified: Option<Disqualified>,
    pub limited_by: LimitedBy,
    pub limited_by_evidence: Option<String>,
    pub resources: Option<ServerUse>,
    pub warnings: Vec<Warning>,
    pub rounds: Vec<RoundResult>,
    /// The mean time that a call waited for a pooled connection, by a built-in server's own count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_wait_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<PartResult>,
    /// Those of every mix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<PartResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relay: Option<RelayResult>,
    /// Where the plan has hosts: each one's part, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<String, HostResult>,
    /// Over all rounds.
    #[serde(skip)]
    pub pooled: Stats,
    /// The window in ten parts, as means over the rounds.
    #[serde(skip)]
    pub tenths: Vec<Tenth>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tenth {
    pub throughput: Option<f64>,
    /// Of the `ok` replies that ended in the seconds nearest to it.
    pub p50_us: Option<f64>,
    pub threads: Option<f64>,
}

/// The server's process tree: means over the rounds for rates, and the highest seen for sizes.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ServerUse {
    pub user_cores: f64,
    pub system_cores: f64,
    pub context_switches_per_s: f64,
    pub resident_bytes: u64,
    pub anonymous_bytes: u64,
    pub threads: u64,
    pub processes: u64,
    pub workers: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RoundResult {
    pub round: u32,
    #[serde(flatten)]
    pub readings: BTreeMap<Metric, f64>,
    /// Set when throughput was still rising or falling.
    pub trend: Option<Trend>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SearchResult {
    pub ending: Option<Ending>,
    pub probes: Vec<ProbeResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProbeResult {
    pub rate: f64,
    pub kept: bool,
    pub throughput: Option<f64>,
    pub p99_us: Option<f64>,
    /// Whether timeouts make that a lower bound.
    pub p99_at_least: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    pub cell: String,
    pub against: String,
    /// Where the workload has several streams, and this is about one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<String>,
    pub metric: Metric,
    pub ratio: Estimate,
    pub verdict: Verdict,
    /// Why the verdict is inconclusive.
    pub doubt: Option<Doubt>,
    /// Whether the true ratio may lie beyond the interval, because a figure is only a bound.
    pub may_be: Slack,
    /// The rounds that both cells ran.
    pub rounds: u32,
    /// The rounds in all that would end a doubt of noise, if the figures stayed as they are.
    pub rounds_needed: Option<u32>,
    /// Where `cell` and `against` are in [`Results::cells`].
    #[serde(skip)]
    pub places: (usize, usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    /// The id of its table.
    pub table: String,
    pub text: String,
}

/// Latency against load: the tables of one workload that differ only in their rate.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Curve {
    pub workload: String,
    /// Without the rate.
    pub workload_params: Params,
    /// By rising rate.
    pub points: Vec<CurvePoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CurvePoint {
    pub rate: f64,
    /// The id of the table that has the figures.
    pub table: String,
    #[serde(skip)]
    pub cells: Range<usize>,
}

impl Results {
    pub fn workload(&self, table: &TableResult) -> &Workload {
        &self.plan.cells[table.cells.start].workload
    }

    /// The tables of its streams, if it has several, with the results that they belong to.
    pub fn streams_of(&self, table: &TableResult) -> Vec<(&Results, &TableResult)> {
        let Some(results) = self.by_stream.as_deref() else {
            return Vec::new();
        };
        let tables = results.tables[table.streams.clone()].iter();
        tables.map(|table| (results, table)).collect()
    }

    /// Where its servers are ranked by speed: the tables of its streams, or else itself.
    pub fn races_of<'a>(&'a self, table: &'a TableResult) -> Vec<(&'a Results, &'a TableResult)> {
        match self.streams_of(table) {
            streams if streams.is_empty() => vec![(self, table)],
            streams => streams,
        }
    }

    /// The cells, then those of single streams.
    pub fn all_cells(&self) -> impl Iterator<Item = &CellResult> {
        let of_streams = self.by_stream.iter().flat_map(|results| &results.cells);
        self.cells.iter().chain(of_streams)
    }
}

impl CellResult {
    /// `blocking[threads=8]`
    pub fn label(&self) -> String {
        photofinish_model::plan::label(&self.server, &self.server_params)
    }

    /// A metric as it prints, with "≥" if it is a lower bound.
    pub fn figure(&self, metric: Metric, most_digits: i32) -> Option<String> {
        let value = super::figures::value(metric, self.metrics.get(&metric)?, most_digits);
        Some(if self.at_least.contains(&metric) {
            format!("≥{value}")
        } else {
            value
        })
    }
}
