//! The sentences under a main table.

use std::collections::BTreeSet;

use photofinish_judge::{CellResult, LimitedBy, Results, TableResult};
use photofinish_model::record::Status;
use photofinish_model::show::{percent, seconds};
use photofinish_model::units::show_duration;

use crate::document::{Block, Remark};
use crate::lists::{group, some_of};

/// The lines shown from the end of a failed server's log.
const LOG_LINES: usize = 8;

/// The findings, what limited the cells, and why any have no figures.
pub(super) fn block(results: &Results, table: &TableResult) -> Block {
    let cells = &results.cells[table.cells.clone()];
    let findings = results.findings[table.findings.clone()].iter();
    let sentences = findings
        // The findings about events go under the grid of the events.
        .filter(|_| results.workload(table).events.is_empty())
        .map(|finding| finding.text.clone())
        .chain(counterparts(results, table))
        .chain(limits(cells))
        .chain(limits_of_streams(results, table))
        .chain(relay(results, table))
        .chain(first_replies(results, table));
    let plain = sentences.map(|text| Remark {
        text,
        log: Vec::new(),
    });
    let warnings = cells.iter().flat_map(|cell| &cell.warnings);
    let codes = group(warnings.map(|warning| (&warning.code, ())));
    Block::Remarks {
        remarks: plain.chain(not_measured(cells)).collect(),
        warning_codes: codes.into_iter().map(|(code, _)| code.clone()).collect(),
    }
}

/// Points out ratios that are not to the row marked as the baseline.
fn counterparts(results: &Results, table: &TableResult) -> Option<String> {
    let comparisons = &results.comparisons[table.comparisons.clone()];
    let note =
        "Other servers' ratios are to the baseline's row with the same settings, where it has one.";
    let elsewhere = comparisons
        .iter()
        .any(|comparison| comparison.against != table.baseline);
    elsewhere.then(|| note.into())
}

/// One sentence for each limit. `results.json` has the evidence of every cell.
fn limits(cells: &[CellResult]) -> Vec<String> {
    let measured = cells
        .iter()
        .filter(|cell| cell.limited_by_evidence.is_some());
    let mut out = Vec::new();
    for (limit, limited) in group(measured.map(|cell| (cell.limited_by, cell))) {
        let labels: Vec<_> = limited.iter().map(|cell| cell.label()).collect();
        let who = match labels.len() {
            all @ 2.. if all == cells.len() => "all".into(),
            _ => some_of(&labels),
        };
        let heading = match limit {
            LimitedBy::Unknown => format!("Limit unknown ({who})"),
            _ => format!("Limited by {} ({who})", limit.name()),
        };
        let (last, evidence) = (
            &labels[labels.len() - 1],
            &limited[labels.len() - 1].limited_by_evidence,
        );
        let alike = limited
            .iter()
            .all(|cell| cell.limited_by_evidence == *evidence);
        let example = if alike {
            ": ".into()
        } else {
            format!(". For {last}, ")
        };
        let evidence = evidence.as_deref().unwrap_or_default();
        out.push(format!("{heading}{example}{evidence}."));
    }
    out
}

/// The harness's limits that only some stream ran into.
fn limits_of_streams(results: &Results, table: &TableResult) -> Vec<String> {
    let wholes = &results.cells[table.cells.clone()];
    let of_stream = |(alone, table): (&Results, &TableResult)| {
        let cells = alone.cells[table.cells.clone()].iter().zip(wholes);
        let mut own = cells.filter(|(_, whole)| !whole.limited_by.understates());
        let (cell, _) = own.find(|(cell, _)| cell.limited_by.understates())?;
        let evidence = cell.limited_by_evidence.as_ref()?;
        Some(format!(
            "In {}, for {}, {evidence}.",
            table.id,
            cell.label()
        ))
    };
    results
        .streams_of(table)
        .into_iter()
        .filter_map(of_stream)
        .collect()
}

/// What the relay that delays PostgreSQL cost, beyond the delay that was asked for.
fn relay(results: &Results, table: &TableResult) -> Option<String> {
    let cells = &results.cells[table.cells.clone()];
    let relays = || cells.iter().filter_map(|cell| cell.relay);
    Some(format!(
        "A relay adds the delay of {}. It cost up to {} more for each round trip, and {} of a CPU.",
        show_duration(results.plan.cells[table.cells.start].delay?),
        seconds(relays().map(|relay| relay.excess_s).reduce(f64::max)?),
        percent(relays().map(|relay| relay.cores).reduce(f64::max)?)
    ))
}

/// How long users' own servers took to start, under the first table that each is in.
fn first_replies(results: &Results, table: &TableResult) -> Option<String> {
    let earlier = results.cells[..table.cells.start].iter();
    let said: BTreeSet<_> = earlier
        .filter(|cell| cell.first_reply_s.is_some())
        .map(CellResult::label)
        .collect();
    let times = table.cells.clone().filter_map(|place| {
        let cell = &results.cells[place];
        let is_own = results.plan.cells[place].server.builtin().is_none();
        let time = seconds(cell.first_reply_s?);
        (is_own && !said.contains(&cell.label())).then(|| format!("{time} for {}", cell.label()))
    });
    let times: Vec<_> = times.collect();
    (!times.is_empty()).then(|| format!("From start to first reply: {}.", some_of(&times)))
}

fn not_measured(cells: &[CellResult]) -> Vec<Remark> {
    let stopped = cells.iter().filter(|cell| cell.status != Status::Ok);
    let groups = group(stopped.map(|cell| {
        (
            (cell.status == Status::Failed, &cell.reason, &cell.log_tail),
            cell.label(),
        )
    }));
    let mut out = Vec::new();
    for ((failed, reason, log_tail), labels) in groups {
        let what = if failed { "failed" } else { "skipped" };
        let reason = reason.as_deref().unwrap_or("no reason was recorded");
        let lines: Vec<_> = log_tail
            .iter()
            .flat_map(|tail| tail.trim_end().lines())
            .map(String::from)
            .collect();
        out.push(Remark {
            text: format!("{} {what}: {reason}", some_of(&labels)),
            log: lines[lines.len().saturating_sub(LOG_LINES)..].into(),
        });
    }
    out
}
