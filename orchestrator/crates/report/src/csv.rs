//! `results.csv`: one row for each cell, and one for each of its streams and classes.

use std::collections::BTreeSet;

use photofinish_judge::{CellResult, Estimate, Metric, PartResult, Results, TableResult};
use photofinish_model::plan::Params;
use photofinish_model::record::Status;
use photofinish_model::units::printable;
use serde::Serialize;
use serde_json::Value;

use super::standing::Standing;
use super::wording::{reason, recovery};

/// What the run needs columns for. Each axis gets one.
struct Columns<'a> {
    workload: BTreeSet<&'a String>,
    server: BTreeSet<&'a String>,
    /// The other columns that only some runs have.
    has_parts: bool,
    has_pool_waits: bool,
    has_relay: bool,
    has_targets: bool,
    events: usize,
}

#[derive(Default)]
struct CsvRow {
    headings: Vec<String>,
    fields: Vec<String>,
}

pub fn csv(results: &Results) -> String {
    let names = |params: fn(&CellResult) -> &Params| {
        BTreeSet::from_iter(results.cells().flat_map(|cell| params(cell).keys()))
    };
    let any = |has: fn(&CellResult) -> bool| results.cells().any(has);
    let events = results.cells().map(|cell| cell.events.len());
    let columns = Columns {
        workload: names(|cell| &cell.workload_params),
        server: names(|cell| &cell.server_params),
        has_parts: any(|cell| !cell.streams.is_empty() || !cell.classes.is_empty()),
        has_pool_waits: any(|cell| cell.target.is_some() && cell.pool_wait_s.is_some()),
        has_relay: any(|cell| cell.relay.is_some()),
        has_targets: results.decisions().next().is_some(),
        events: events.max().unwrap_or(0),
    };
    // Quoted text stays one field where a spreadsheet splits on `;` as well.
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    let in_memory = "rows of one length are written to memory";
    let mut has_heading = false;
    for table in &results.tables {
        for (place, cell) in table.cells.iter().enumerate() {
            let parts = cell.streams.iter().chain(cell.kinds_of_request()).map(Some);
            for part in [None].into_iter().chain(parts) {
                let row = row(table, place, part, &columns);
                if !std::mem::replace(&mut has_heading, true) {
                    writer.write_record(&row.headings).expect(in_memory);
                }
                writer.write_record(&row.fields).expect(in_memory);
            }
        }
    }
    String::from_utf8_lossy(&writer.into_inner().expect(in_memory)).into()
}

fn row(table: &TableResult, place: usize, part: Option<&PartResult>, columns: &Columns) -> CsvRow {
    let cell = &table.cells[place];
    let mut row = CsvRow::default();
    row.add("cell", &cell.id);
    row.add("workload", &cell.workload);
    row.axes("workload", &columns.workload, &cell.workload_params);
    row.add("server", &cell.server);
    row.axes("server", &columns.server, &cell.server_params);
    if columns.has_parts {
        row.add("stream", part.and_then(|part| part.stream.as_ref()));
        row.add("class", part.and_then(|part| part.class.as_ref()));
    }
    row.add("status", cell.status);
    row.add("reason", reason(cell));
    row.add("rounds", cell.rounds.len());
    let (metrics, at_least, requests) = match part {
        Some(part) => (&part.metrics, &part.at_least, &part.requests),
        None => (&cell.metrics, &cell.at_least, &cell.requests),
    };
    for metric in Metric::ALL {
        let (name, estimate) = (metric.describe().key, metrics.get(&metric));
        row.estimate(name, estimate);
        let is_bound = estimate.map(|_| at_least.contains(&metric));
        row.add(&format!("{name}_at_least"), is_bound);
    }
    // The row's stream, if it is one, and the table that judges the row. A class has none.
    let stream = part.and_then(|part| cell.streams.iter().position(|s| std::ptr::eq(s, part)));
    let ranked = match part {
        Some(_) => stream.map(|stream| &table.ranked_tables()[stream]),
        None => Some(table),
    };
    let judged = ranked.map(|ranked| &ranked.cells[place]);
    let comparison = ranked.and_then(|ranked| {
        Standing::of(ranked, &ranked.cells[place], ranked.leading_metric).comparison()
    });
    let against = comparison.map(|comparison| &table.cells_of(comparison).1.id);
    row.add("leading_metric", ranked.map(|ranked| ranked.leading_metric));
    row.add("against", against);
    row.estimate("ratio", comparison.map(|c| &c.ratio));
    row.add("ratio_may_be_higher", comparison.map(|c| c.may_be.higher));
    row.add("ratio_may_be_lower", comparison.map(|c| c.may_be.lower));
    row.add("verdict", comparison.map(|c| c.verdict));
    row.add("doubt", comparison.and_then(|c| c.doubt));
    row.add("requests", requests.total);
    row.add("errors", requests.errors());
    row.add("disqualified", judged.and_then(|cell| cell.disqualified));
    let whole = part.is_none().then_some(cell);
    let resources = whole.and_then(|cell| cell.resources.as_ref());
    row.add("threads", resources.map(|used| used.threads));
    let limited = judged.filter(|cell| cell.status == Status::Ok);
    row.add("limited_by", limited.map(|cell| cell.limited_by));
    let warnings = whole.iter().flat_map(|cell| &cell.warnings);
    let codes = Vec::from_iter(warnings.map(|raised| raised.warning.code()));
    row.add("warnings", codes.join(" "));
    if columns.has_targets {
        row.target(table, whole);
    }
    if columns.has_pool_waits {
        row.add("pool_wait_s", whole.and_then(|cell| cell.pool_wait_s));
    }
    if columns.has_relay {
        let relay = whole.and_then(|cell| cell.relay);
        row.add("relay_excess_s", relay.map(|relay| relay.excess_s));
        row.add("relay_cores", relay.map(|relay| relay.cores));
    }
    let stream = stream.or(whole.filter(|cell| cell.streams.is_empty()).map(|_| 0));
    for at in 0..columns.events {
        row.event(at, judged.map(|_| cell), stream);
    }
    row
}

impl CsvRow {
    fn axes(&mut self, of: &str, axes: &BTreeSet<&String>, params: &Params) {
        for axis in axes {
            self.add(&format!("{of}.{axis}"), params.get(*axis));
        }
    }

    fn target(&mut self, table: &TableResult, cell: Option<&CellResult>) {
        let target = cell.and_then(|cell| cell.target.as_ref());
        let mut choices = table.decision.iter().flat_map(|each| &each.choices);
        let is_best = |(cell, _): (&CellResult, _)| choices.any(|choice| choice.cell == cell.id);
        self.add("target", target.map(|target| target.outcome));
        self.add("target_reason", target.and_then(|target| target.reason));
        self.add("best_setting", cell.zip(target).map(is_best));
        self.add("cores", target.and_then(|target| Some(target.cores?.value)));
        let headroom = target.and_then(|target| target.headroom.as_ref());
        self.add("headroom", headroom.map(|headroom| headroom.factor));
        self.add("headroom_at_least", headroom.map(|it| it.at_least));
    }

    fn event(&mut self, at: usize, cell: Option<&CellResult>, stream: Option<usize>) {
        let event = cell.and_then(|cell| cell.events.get(at));
        let recovery = event.zip(stream).map(|(event, at)| &event.streams[at]);
        let time = recovery.and_then(|recovery| recovery.recovery_s);
        let column = |name: &str| format!("event{}{name}", at + 1);
        let name = event.and(cell).map(|cell| recovery::event(cell, at));
        let peak = event.and_then(|event| event.peak_memory_bytes);
        self.add(&column(""), name);
        self.add(&column("_peak_memory_bytes"), peak);
        self.add(&column("_outcome"), recovery.map(|it| it.outcome));
        self.add(&column("_errors"), recovery.map(|it| it.errors));
        self.add(&column("_recovery_s"), time.map(|time| time.median));
        self.add(&column("_recovery_s_least"), time.map(|time| time.least));
        self.add(&column("_recovery_s_most"), time.map(|time| time.most));
    }

    fn add(&mut self, column: &str, value: impl Serialize) {
        self.headings.push(field(column));
        self.fields.push(field(value));
    }

    fn estimate(&mut self, name: &str, estimate: Option<&Estimate>) {
        self.add(name, estimate.map(|e| e.value));
        self.add(&format!("{name}_low"), estimate.and_then(|e| e.low));
        self.add(&format!("{name}_high"), estimate.and_then(|e| e.high));
    }
}

/// A value as `results.json` spells it. An apostrophe keeps text from being run as a formula.
fn field(value: impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::Null => String::new(),
        Value::String(text) => {
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
            let guard = if is_formula { "'" } else { "" };
            guard.to_string() + &printable(&text).replace(['\n', '\t'], " ")
        }
        other => other.to_string(),
    }
}
