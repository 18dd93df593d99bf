//! A run's results, as a tree: tables own their cells, comparisons, findings and streams.
//!
//! The report flattens it into `results.json`, whose schema takes its descriptions from the doc
//! comments here. It writes the `serde(skip)` fields itself, in words, or leaves them out.

use std::collections::BTreeMap;

use photofinish_load::{Counts, LatencySummary, Stats};
use photofinish_model::metric::Metric;
use photofinish_model::plan::{Cell, Params, Plan, Workload};
use photofinish_model::record::{Build, HostState, Listener, MatrixFile, Status};
use photofinish_model::warning::Warning;
use schemars::JsonSchema;
use serde::Serialize;

use super::breakdown::Breakdown;
use super::claims::ClaimResult;
use super::decision::Decision;
use super::decision::target::TargetResult;
use super::explanation::Explanation;
use super::findings::Finding;
use super::gate::Gate;
use super::handshakes::HandshakeResult;
use super::hosts::{HostResult, RelayResult};
use super::interval::{Estimate, Logs};
use super::limit::{Limit, LimitedBy};
use super::measured::Disqualified;
use super::parts::PartResult;
use super::profiles::TableProfiles;
use super::ranking::Ranking;
use super::readings::{OpenSides, Readings};
use super::recovery::EventResult;
use super::search::Ending;
use super::slicing::Slicing;
use super::stages::StagesResult;
use super::trend::Trend;
use super::verdict::{Doubt, Verdict};
use super::warning::CellWarning;

#[derive(Clone, Debug)]
pub struct Results {
    pub title: String,
    pub started_at: String,
    /// False if the run was interrupted with trials still to do.
    pub complete: bool,
    pub build: Build,
    pub matrix: MatrixFile,
    pub hosts: BTreeMap<String, HostState>,
    /// About the whole run. Each cell has its own besides.
    pub warnings: Vec<Warning>,
    pub tables: Vec<TableResult>,
    pub curves: Vec<Curve>,
    pub gaps: Vec<crate::Gap>,
    pub claims: Vec<ClaimResult>,
    pub gate: Option<Gate>,
    /// Of the tables that were profiled.
    pub profiles: Vec<TableProfiles>,
    pub plan: Plan,
}

/// One workload setting. In the file it names no cells: they name it, in `table`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TableResult {
    pub id: String,
    pub leading_metric: Metric,
    /// The id of the baseline's first setting.
    pub baseline: String,
    #[serde(skip)]
    pub slicing: Slicing,
    /// Unset where the workload has a target or events, where each stream has its own, and with over
    /// 32 servers.
    pub ranking: Option<Ranking>,
    /// At least one, in the order of the plan.
    #[serde(skip)]
    pub cells: Vec<CellResult>,
    #[serde(skip)]
    pub comparisons: Vec<Comparison>,
    /// Each server's best setting against the baseline's best, on the leading metric.
    #[serde(skip)]
    pub best_comparisons: Vec<Comparison>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// Those of its streams too.
    #[serde(skip)]
    pub explanations: Vec<Explanation>,
    /// Set where the workload has a target.
    #[serde(skip)]
    pub decision: Option<Decision>,
    /// Where the workload has several streams: each as a table of its own, with the same rows.
    #[serde(skip)]
    pub streams: Vec<TableResult>,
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
    /// Of the program that listened, for a `command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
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
    /// Whether it counts as skipped only because the run ended first. It then has no `reason`.
    #[serde(skip)]
    pub never_ran: bool,
    /// Unset if no trial reached a limit.
    #[serde(skip)]
    pub limit: Option<Limit>,
    #[serde(skip)]
    pub resources: Option<ServerUse>,
    /// Unset in the table of a stream.
    #[serde(skip)]
    pub breakdown: Option<Breakdown>,
    #[serde(skip)]
    pub warnings: Vec<CellWarning>,
    #[serde(skip)]
    pub rounds: Vec<RoundResult>,
    #[serde(skip)]
    pub pool_wait_s: Option<f64>,
    #[serde(skip)]
    pub target: Option<TargetResult>,
    #[serde(skip)]
    pub streams: Vec<PartResult>,
    #[serde(skip)]
    pub classes: Vec<PartResult>,
    /// One for each stream that is a journey. Its latency is the sum of its steps'.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub journeys: Vec<PartResult>,
    /// One for each request of a login. They are in no other figure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logins: Vec<PartResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stages: Option<StagesResult>,
    /// Set under TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handshakes: Option<HandshakeResult>,
    /// With `warmup = "auto"`: how long the server went on getting faster, as a mean over the rounds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady_after_s: Option<f64>,
    #[serde(skip)]
    pub events: Vec<EventResult>,
    #[serde(skip)]
    pub relay: Option<RelayResult>,
    #[serde(skip)]
    pub hosts: BTreeMap<String, HostResult>,
    /// Where its comparisons are among its table's.
    #[serde(skip)]
    pub(crate) comparisons: Vec<usize>,
    #[serde(skip)]
    pub(crate) best_comparison: Option<usize>,
    /// Its settings.
    #[serde(skip)]
    pub planned: Cell,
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
    pub may_be: OpenSides,
    /// The rounds that both cells ran.
    pub rounds: u32,
    /// The rounds in all that would end a doubt of noise, if the figures stayed as they are.
    pub rounds_needed: Option<u32>,
    /// Where `cell` and `against` are in their table.
    #[serde(skip)]
    pub places: (usize, usize),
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
    /// Where that is in [`Results::tables`].
    #[serde(skip)]
    pub place: usize,
}

impl Results {
    /// In the order of the plan.
    pub fn cells(&self) -> impl Iterator<Item = &CellResult> + Clone {
        self.tables.iter().flat_map(|table| &table.cells)
    }

    /// The cells, then those of single streams.
    pub fn all_cells(&self) -> impl Iterator<Item = &CellResult> {
        let streams = self.tables.iter().flat_map(|table| &table.streams);
        self.cells().chain(streams.flat_map(|table| &table.cells))
    }

    /// Each table that has a target, with its decision.
    pub fn decisions(&self) -> impl Iterator<Item = (&TableResult, &Decision)> {
        let tables = self.tables.iter();
        tables.filter_map(|table| Some((table, table.decision.as_ref()?)))
    }

    /// Those of every table and its streams.
    pub fn comparisons(&self) -> Vec<Comparison> {
        self.flatten(|table| &table.comparisons)
    }

    pub fn best_comparisons(&self) -> Vec<Comparison> {
        self.flatten(|table| &table.best_comparisons)
    }

    /// A stream's comparisons follow its table's.
    fn flatten(&self, of: fn(&TableResult) -> &[Comparison]) -> Vec<Comparison> {
        let mut all = Vec::new();
        for table in &self.tables {
            all.extend_from_slice(of(table));
            for (stream, of_stream) in table.workload().streams.iter().zip(&table.streams) {
                let comparisons = of(of_stream).iter();
                all.extend(comparisons.map(|it| table.of_stream(&stream.name, it)));
            }
        }
        all
    }
}

impl TableResult {
    pub fn workload(&self) -> &Workload {
        &self.cells[0].planned.workload
    }

    /// Each stream's name and ranking, which names the whole cells.
    pub fn stream_rankings(&self) -> impl Iterator<Item = (&str, Ranking)> {
        let streams = self.workload().streams.iter().zip(&self.streams);
        streams.filter_map(|(stream, table)| {
            let mut ranking = table.ranking.clone()?;
            for entrant in &mut ranking.servers {
                entrant.cell.clone_from(&self.cells[entrant.place].id);
            }
            for pair in &mut ranking.pairs {
                *pair = self.of_stream(&stream.name, pair);
            }
            Some((stream.name.as_str(), ranking))
        })
    }

    /// A comparison from the table of one of its streams, with the whole cells and the stream named.
    fn of_stream(&self, stream: &str, comparison: &Comparison) -> Comparison {
        let (cell, against) = self.cells_of(comparison);
        Comparison {
            cell: cell.id.clone(),
            against: against.id.clone(),
            stream: Some(stream.into()),
            ..*comparison
        }
    }

    /// Where its servers are ranked by speed: the tables of its streams, or else itself.
    pub fn ranked_tables(&self) -> &[TableResult] {
        match &self.streams[..] {
            [] => std::slice::from_ref(self),
            streams => streams,
        }
    }

    /// Those of one of its cells with the baseline.
    pub fn comparisons_of<'a>(&'a self, cell: &CellResult) -> impl Iterator<Item = &'a Comparison> {
        cell.comparisons.iter().map(|&at| &self.comparisons[at])
    }

    pub fn comparison(&self, cell: &CellResult, metric: Metric) -> Option<&Comparison> {
        self.comparisons_of(cell).find(|it| it.metric == metric)
    }

    /// That of the best setting of a cell's server with the baseline's best.
    pub fn best_comparison(&self, cell: &CellResult) -> Option<&Comparison> {
        Some(&self.best_comparisons[cell.best_comparison?])
    }

    /// The cell of one of its comparisons, and the one that it is against.
    pub fn cells_of(&self, comparison: &Comparison) -> (&CellResult, &CellResult) {
        let (cell, against) = comparison.places;
        (&self.cells[cell], &self.cells[against])
    }
}

impl CellResult {
    /// `blocking[threads=8]`
    pub fn label(&self) -> String {
        photofinish_model::plan::label(&self.server, &self.server_params)
    }

    /// All that has a row of its own below a stream: logins, classes and whole journeys.
    pub fn kinds_of_request(&self) -> impl Iterator<Item = &PartResult> {
        self.logins
            .iter()
            .chain(&self.classes)
            .chain(&self.journeys)
    }

    /// Its readings of a metric, for a comparison with a cell of another run.
    pub fn logs(&self, metric: Metric) -> Option<Logs> {
        let reading = |round: &RoundResult| Some((round.round, *round.readings.get(&metric)?));
        let by_round = self.rounds.iter().filter_map(reading).collect();
        Readings::new(metric, by_round).logs()
    }
}
