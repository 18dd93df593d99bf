//! The tables of a mix's classes, and of what events did to each stream.

use photofinish_judge::interval::mean;
use photofinish_judge::recovery::episodes;
use photofinish_judge::{
    CellResult, EventResult, Metric, PartResult, Recovery, Results, TableResult, figures,
};
use photofinish_model::plan::{Action, Event};
use photofinish_model::show::{bytes, count, micros, percent, seconds};

use super::fields::{self, NONE, absence};
use super::listing::Listing;

pub(crate) fn classes(results: &Results, table: &TableResult) -> Option<Listing> {
    let columns = [
        "server", "request", "count", "errors", "req/s", "p50", "p99",
    ];
    let mut listing = Listing {
        words: vec![1],
        ..Listing::new("By kind of request", &columns)
    };
    for cell in &results.cells[table.cells.clone()] {
        let mut label = cell.label();
        for class in cell.classes.iter().filter(|_| absence(cell).is_none()) {
            let names = class.stream.iter().chain(&class.class);
            let row = [
                Vec::from_iter(names.map(String::as_str)).join("."),
                count(class.requests.total),
                fields::error_rate(&class.requests),
                figure(cell, class, Metric::Throughput),
                figure(cell, class, Metric::P50Us),
                figure(cell, class, Metric::P99Us),
            ];
            listing.add(std::mem::take(&mut label), row);
        }
    }
    // A search measures each server at a different rate.
    (!listing.rows.is_empty() && !results.workload(table).is_headroom()).then_some(listing)
}

fn figure(cell: &CellResult, part: &PartResult, metric: Metric) -> String {
    let Some(estimate) = part.metrics.get(&metric) else {
        return NONE.into();
    };
    let sign = fields::sign(
        part.at_least.contains(&metric),
        fields::is_rough(cell, metric),
    );
    let spread = figures::spread(estimate).map_or(String::new(), |spread| format!(" {spread}"));
    format!("{sign}{}{spread}", figures::value(metric, estimate, 3))
}

pub(crate) fn events(results: &Results, table: &TableResult) -> Option<Listing> {
    let cells = &results.cells[table.cells.clone()];
    let example = cells.iter().find(|cell| !cell.events.is_empty())?;
    let findings = results.findings[table.findings.clone()].iter();
    let columns = [
        "server",
        "stream",
        "outcome",
        "recovery",
        "errors",
        "slowest",
        "peak memory",
    ];
    let mut listing = Listing {
        words: vec![1],
        verdicts: Some(2),
        answer: findings.map(|finding| finding.text.clone()).collect(),
        notes: vec![
            "Recovery runs from the event's end until requests are served as before it: the median \
             round, with the range. Errors are of all rounds, among the requests due until then; the slowest is a good reply."
                .into(),
        ],
        ..Listing::new(format!("{}: what the events did", table.id), &columns)
    };
    let episodes = episodes(results.workload(table));
    for (at, event) in example.events.iter().enumerate() {
        let took = cells.iter().filter_map(|cell| cell.events.get(at));
        let took_s = mean(took.map(|event| event.until_s - event.from_s));
        // Only a restart does not say how long it lasts.
        let is_restart = |event: &Event| matches!(event.action, Action::Restart(_));
        let took_s = took_s.filter(|_| episodes[at].events.iter().any(is_restart));
        let took = took_s.map_or(String::new(), |took_s| {
            format!(", which took {}", seconds(took_s))
        });
        listing.add(format!("{}{took}", event.event), []);
        for cell in cells {
            let mut label = format!(" {}", cell.label());
            let Some(event) = cell.events.get(at) else {
                listing.add(label, [String::new(), absence(cell).unwrap_or(NONE).into()]);
                continue;
            };
            let mut memory = memory(event);
            for stream in &event.streams {
                let row = aftermath(stream)
                    .into_iter()
                    .chain([std::mem::take(&mut memory)]);
                listing.add(std::mem::take(&mut label), row);
            }
        }
    }
    Some(listing.trimmed())
}

fn aftermath(stream: &Recovery) -> [String; 5] {
    let alike = stream.rounds.iter().filter(|r| **r == stream.outcome);
    let agreement = match (alike.count(), stream.rounds.len()) {
        (alike, all) if alike == all => String::new(),
        (alike, all) => format!(" ({alike} of {all})"),
    };
    let share = percent(stream.errors as f64 / stream.requests.max(1) as f64);
    [
        stream.stream.clone().unwrap_or_default(),
        format!("{}{agreement}", stream.outcome.name()),
        stream.time(),
        match stream.errors {
            0 => "0".into(),
            errors => format!("{} ({share})", count(errors)),
        },
        stream.slowest_us.map_or(NONE.into(), |us| micros(us, 2)),
    ]
}

/// `31 MB (+19 MB)`
fn memory(event: &EventResult) -> String {
    let Some(peak) = event.peak_memory_bytes else {
        return NONE.into();
    };
    match event.memory_before_bytes {
        Some(before) if peak > 1.1 * before => {
            format!("{} (+{})", bytes(peak), bytes(peak - before))
        }
        _ => bytes(peak),
    }
}
