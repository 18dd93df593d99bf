//! The load of a table, in words.

use std::collections::BTreeSet;

use photofinish_judge::{CellResult, Results, TableResult, episodes};
use photofinish_model::plan::{Cell, Load, Rounds, Stream};
use photofinish_model::show::{count, counted, exact, list, percent};
use photofinish_model::units::show_duration;

use crate::lists::some_of;
use crate::wording::recovery;

/// `GET /get, 100 connections, 10s; 4 to 9 rounds`
pub(super) fn describe(results: &Results, table: &TableResult) -> String {
    let workload = workload(&table.cells[0].planned);
    workload + &rounds_run(results, &table.cells)
}

/// Says how many rounds a table got, unless that is simply the plan's number.
fn rounds_run(results: &Results, cells: &[CellResult]) -> String {
    let counts = cells.iter().map(|cell| cell.rounds.len());
    let counts: BTreeSet<_> = counts.filter(|count| *count > 0).collect();
    let fixed = matches!(results.plan.rounds, Rounds::Fixed(_));
    match counts.first().zip(counts.last()) {
        _ if fixed && results.complete => String::new(),
        Some((1, 1)) => "; 1 round".into(),
        Some((fewest, most)) if fewest == most => format!("; {most} rounds"),
        Some((fewest, most)) => format!("; {fewest} to {most} rounds"),
        None => String::new(),
    }
}

/// `GET /get, 100 connections, 10s`
fn workload(cell: &Cell) -> String {
    let workload = &cell.workload;
    let window = show_duration(workload.duration);
    let mut text = match &workload.streams[..] {
        [only] => match only.settings.load {
            Load::Count { .. } => stream(only),
            Load::Capacity { .. } => format!("{}, {window} a probe", stream(only)),
            _ => format!("{}, {window}", stream(only)),
        },
        streams => {
            let names: Vec<_> = streams.iter().map(|stream| stream.name.clone()).collect();
            format!("the streams {} together, {window}", list(&names))
        }
    };
    let delay = cell.delay.map(show_duration);
    text.extend(delay.map(|delay| format!("; PostgreSQL {delay} away")));
    for episode in episodes(workload) {
        text += &format!("; {}", recovery::events(workload, episode.events));
    }
    text
}

fn stream(stream: &Stream) -> String {
    let connections = counted(stream.settings.load.connections() as usize, "connection");
    let load = match stream.settings.load {
        Load::Closed { .. } => connections,
        Load::Count { requests, .. } => format!("{} requests on {connections}", count(requests)),
        Load::Open { rate, .. } => format!("{} req/s offered", exact(rate)),
        Load::Users { users, .. } => counted(users as usize, "user"),
        Load::Capacity { p99, .. } => {
            format!("the highest rate with p99 within {}", show_duration(p99))
        }
    };
    let weights: f64 = stream.classes.iter().map(|class| class.weight).sum();
    let requests = stream.classes.iter().map(|class| {
        let request = format!("{} {}", class.method, class.path);
        match stream.classes.len() {
            1 => request,
            _ => format!("{} {request}", percent(class.weight / weights)),
        }
    });
    format!("{}, {load}", some_of(&requests.collect::<Vec<_>>()))
}
