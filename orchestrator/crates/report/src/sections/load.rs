//! The load of a table, in words.

use std::collections::BTreeSet;

use photofinish_judge::{CellResult, Results, TableResult, episodes};
use photofinish_model::plan::{Cell, Load, Rounds, Stream, Traffic, Workload};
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
            Load::Count { .. } => stream(workload, only),
            Load::Capacity { .. } => format!("{}, {window} a probe", stream(workload, only)),
            _ => format!("{}, {window}", stream(workload, only)),
        },
        streams => {
            let names: Vec<_> = streams.iter().map(|stream| stream.name.clone()).collect();
            format!("the streams {} together, {window}", list(&names))
        }
    };
    let wire = workload.wire;
    if wire.tls == Some(true) || !wire.protocol.is_http1() {
        text += &format!("; {}", wire.describe());
    }
    let delay = cell.delay.map(show_duration);
    text.extend(delay.map(|delay| format!("; PostgreSQL {delay} away")));
    for episode in episodes(workload) {
        text += &format!("; {}", recovery::events(workload, episode.events));
    }
    text
}

fn stream(workload: &Workload, stream: &Stream) -> String {
    let connections = counted(stream.settings.load.connections() as usize, "connection");
    let unit = stream.journey().map_or("req/s", |_| "journeys/s");
    let mut load = match (stream.settings.load, stream.replay().and_then(|it| it.pace)) {
        (_, Some(1.0)) => "at their recorded pace".into(),
        (_, Some(pace)) => format!("at {} times their recorded pace", exact(pace)),
        (Load::Closed { .. }, _) => connections,
        (Load::Count { requests, .. }, _) => {
            format!("{} requests on {connections}", count(requests))
        }
        (Load::Open { rate, .. }, _) => format!("{} {unit} offered", exact(rate)),
        (Load::Users { users, .. }, _) => counted(users as usize, "user"),
        (Load::Capacity { p99, .. }, _) => {
            let rate = stream.journey().map_or("rate", |_| "rate of journeys");
            format!("the highest {rate} with p99 within {}", show_duration(p99))
        }
    };
    if let Some(stages) = &workload.stages {
        load = format!("{} up to {load}", counted(stages.list.len(), "stage"));
    }
    load.extend(
        stream
            .settings
            .multiplex
            .map(|depth| format!(" with {depth} at a time on each")),
    );
    format!("{}, {load}", requests(stream))
}

fn requests(stream: &Stream) -> String {
    match &stream.traffic {
        Traffic::Journey(journey) => {
            let login = if journey.login.is_empty() {
                ""
            } else {
                "a login and "
            };
            format!(
                "{login}a journey of {}",
                counted(stream.classes.len(), "step")
            )
        }
        Traffic::Replay(replay) => {
            let name = replay.file.path.file_name().unwrap_or_default().display();
            let left_out =
                Some(replay.left_out.iter().map(|it| it.count).sum()).filter(|it| *it > 0);
            let left_out =
                left_out.map_or(String::new(), |it| format!(" ({} left out)", count(it)));
            format!(
                "{} of {name}{left_out}",
                counted(replay.requests as usize, "request")
            )
        }
        Traffic::Mix => {
            let weights: f64 = stream.classes.iter().map(|class| class.weight).sum();
            let requests = stream.classes.iter().map(|class| {
                let request = format!("{} {}", class.method, class.path);
                match stream.classes.len() {
                    1 => request,
                    _ => format!("{} {request}", percent(class.weight / weights)),
                }
            });
            some_of(&requests.collect::<Vec<_>>())
        }
    }
}
