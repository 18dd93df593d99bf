//! The sentences that go with the tables, in any format.

use std::collections::BTreeSet;

use photofinish_judge::{CellResult, LimitedBy, Results, TableResult};
use photofinish_model::record::Status;
use photofinish_model::show::{count, counted, list, percent, seconds};
use photofinish_model::units::show_duration;

use super::setting;
use super::warnings::{group, some_of};

/// The lines shown from the end of a failed server's log.
const LOG_LINES: usize = 8;

pub(crate) const INTERRUPTED: &str = "The run was interrupted: these are the results so far.";

pub(crate) struct Note<'a> {
    pub text: String,
    /// The end of a failed server's log.
    pub log: Vec<&'a str>,
}

/// The findings, what limited the cells, and why any have no figures.
pub(crate) fn of_table<'a>(results: &'a Results, table: &TableResult) -> Vec<Note<'a>> {
    let cells = &results.cells[table.cells.clone()];
    let findings = results.findings[table.findings.clone()].iter();
    let sentences = findings
        // Those of events go under their own table.
        .filter(|_| results.workload(table).events.is_empty())
        .map(|finding| finding.text.clone())
        .chain(counterparts(results, table))
        .chain(limits(cells))
        .chain(limits_of_streams(results, table))
        .chain(relay(results, table))
        .chain(first_replies(results, table));
    let plain = sentences.map(|text| Note {
        text,
        log: Vec::new(),
    });
    plain.chain(not_measured(cells)).collect()
}

/// What a reader must know before any figure.
pub(crate) fn caveats(results: &Results) -> Vec<String> {
    let mut caveats = Vec::from_iter((!results.complete).then(|| INTERRUPTED.into()));
    let unoptimised = results
        .warnings
        .iter()
        .filter(|warning| warning.code == "unoptimised-build");
    caveats.extend(
        unoptimised.map(|warning| format!("{}, which slows the servers unequally.", warning.seen)),
    );
    if let Some(study) = results
        .plan
        .study
        .as_ref()
        .filter(|study| !study.scaled.is_empty())
    {
        let mut caveat =
            String::from("This is the study's --quick form, not its published settings.");
        if study.time_scale != 1.0 {
            let but = match &study.unscaled[..] {
                [] => String::new(),
                names => format!(", except for {}", list(names)),
            };
            caveat += &format!(
                " Every time is 1/{} of the full study's{but}. Only the claims and the study's \
                 own section convert back.",
                study.time_scale
            );
        }
        caveats.push(caveat);
    }
    let of = counted(results.cells.len(), "cell");
    for (status, what) in [
        (Status::Failed, "failed"),
        (Status::Skipped, "not measured"),
    ] {
        let cells = results.cells.iter().filter(|cell| cell.status == status);
        if let number @ 1.. = cells.count() {
            let number = count(number as u64);
            caveats.push(format!(
                "{number} of {of} {what}: the reason is under each table."
            ));
        }
    }
    caveats
}

/// Explains the signs, if there are any.
pub(crate) fn bounds(results: &Results) -> Option<&'static str> {
    let note = "≥ means at least: the harness held the server back, or requests timed out. \
        A ratio that this leaves open both ways is shown as ?, or left out. ~ marks a latency \
        that the harness distorted.";
    results
        .all_cells()
        .any(|cell| !cell.at_least.is_empty())
        .then_some(note)
}

/// `GET /get, 100 connections, 10s; 4 to 9 rounds`
pub(crate) fn load(results: &Results, table: &TableResult) -> String {
    let workload = setting::workload(&results.plan.cells[table.cells.start]);
    workload + &rounds_run(results, &results.cells[table.cells.clone()])
}

/// Says how many rounds a table got, unless that is simply the plan's number.
fn rounds_run(results: &Results, cells: &[CellResult]) -> String {
    let counts: BTreeSet<_> = cells
        .iter()
        .map(|cell| cell.rounds.len())
        .filter(|count| *count > 0)
        .collect();
    let fixed = matches!(
        results.plan.rounds,
        photofinish_model::plan::Rounds::Fixed(_)
    );
    match counts.first().zip(counts.last()) {
        _ if fixed && results.complete => String::new(),
        Some((1, 1)) => "; 1 round".into(),
        Some((fewest, most)) if fewest == most => format!("; {most} rounds"),
        Some((fewest, most)) => format!("; {fewest} to {most} rounds"),
        None => String::new(),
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

/// What the delaying itself cost.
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

fn not_measured(cells: &[CellResult]) -> Vec<Note<'_>> {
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
            .collect();
        out.push(Note {
            text: format!("{} {what}: {reason}", some_of(&labels)),
            log: lines[lines.len().saturating_sub(LOG_LINES)..].into(),
        });
    }
    out
}
