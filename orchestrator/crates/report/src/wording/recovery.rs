//! Events, whether each stream survived them, and how fast it recovered.

use photofinish_judge::{Aftermath, CellResult, Recovery};
use photofinish_model::plan::{Action, Event, Workload};
use photofinish_model::show::{exact, list, micros, percent};
use photofinish_model::units::show_duration;

use super::words;
use crate::lists::group;

/// Servers beyond these are left to the table.
const MOST_CLAUSES: usize = 6;

/// `PostgreSQL paused at 5s for 5s`, or a list of such.
pub(crate) fn events(workload: &Workload, events: &[Event]) -> String {
    let describe = |event: &Event| {
        let what = match event.action {
            Action::Pause(service) => format!("{service} paused"),
            Action::Restart(service) => format!("{service} restarted"),
            Action::Rate { stream, rate } => {
                let name = workload.streams.get(stream).map(|stream| &*stream.name);
                let name = name.filter(|name| !name.is_empty()).unwrap_or("the rate");
                format!("{name} set to {} req/s", exact(rate))
            }
        };
        let lasts = event.lasts.map(show_duration);
        let lasts = lasts.map_or(String::new(), |lasts| format!(" for {lasts}"));
        format!("{what} at {}{lasts}", show_duration(event.at))
    };
    list(&Vec::from_iter(events.iter().map(describe)))
}

/// The name of one of a cell's `events`.
pub(crate) fn event(cell: &CellResult, at: usize) -> String {
    events(&cell.planned.workload, &cell.events[at].planned)
}

/// What an event did to a stream on each server.
pub(super) fn finding(cells: &[CellResult], at: usize, stream: usize) -> Option<String> {
    let mut measured = cells.iter().filter(|cell| at < cell.events.len());
    let fate_of = |cell: &CellResult| (fate(&cell.events[at].streams[stream]), cell.label());
    let fates = group(measured.clone().map(fate_of));
    let clause = |(fate, labels): &(String, Vec<String>)| match labels.len() {
        _ if cells.len() == 1 => format!("it {fate}"),
        all if all == cells.len() => format!("on every server it {fate}"),
        _ => format!("on {} it {fate}", list(labels)),
    };
    let mut clauses: Vec<_> = fates.iter().take(MOST_CLAUSES).map(clause).collect();
    clauses.extend((fates.len() > MOST_CLAUSES).then(|| "the table has the rest".into()));
    let example = measured.next()?;
    let subject = example.events[at].streams[stream].stream.as_deref();
    let (subject, event) = (subject.unwrap_or("The load"), event(example, at));
    Some(format!("{subject}, with {event}: {}.", clauses.join("; ")))
}

fn fate(recovery: &Recovery) -> String {
    let lost = (recovery.errors > 0).then(|| {
        let share = percent(recovery.errors as f64 / recovery.requests as f64);
        format!("lost {share} of the requests due meanwhile")
    });
    let slowest = recovery.slowest_us.map(|us| micros(us, 2));
    let harm = lost.clone().unwrap_or_else(|| match slowest {
        Some(slowest) => format!("survived with no error, but took up to {slowest}"),
        None => "stood still".into(),
    });
    let (time, rounds) = (time(recovery), dissent(recovery));
    match (recovery.outcome, lost) {
        (Aftermath::Unaffected, None) => format!("was unaffected{rounds}"),
        (Aftermath::Unaffected, Some(lost)) => format!("was unaffected{rounds}, but {lost}"),
        (Aftermath::Recovered, _) => match time.strip_prefix('≤') {
            Some(time) => format!("{harm}, and recovered within {time}{rounds}"),
            None => format!("{harm}, and recovered after {time}{rounds}"),
        },
        (Aftermath::NotRecovered, _) => {
            let time = time.trim_start_matches('≥');
            format!("{harm}, and had not recovered {time} later{rounds}")
        }
        (Aftermath::Unknown, lost) => format!(
            "{}had too few requests before, during or after it to time a recovery",
            lost.map_or(String::new(), |lost| lost + ", and ")
        ),
    }
}

/// `0.8 s (0.6 to 1.1)`, `≤0.1 s`, `≥12 s`, or nothing.
pub fn time(recovery: &Recovery) -> String {
    let Some(spread) = recovery.recovery_s else {
        return String::new();
    };
    let [median, least, most] = [spread.median, spread.least, spread.most].map(tenths);
    let resolution = tenths(recovery.resolution_s);
    match recovery.outcome {
        Aftermath::NotRecovered => format!("≥{least} s"),
        _ if spread.most <= recovery.resolution_s * 1.05 => format!("≤{resolution} s"),
        _ if least == most => format!("{median} s"),
        _ => format!("{median} s ({least} to {most})"),
    }
}

/// ` in 3 of 5 rounds (unaffected in 2)`, unless they all agree.
fn dissent(recovery: &Recovery) -> String {
    use Aftermath::{NotRecovered, Recovered, Unaffected, Unknown};
    let count = |outcome| recovery.rounds.iter().filter(|r| **r == outcome).count();
    let others: Vec<_> = [Unaffected, Recovered, NotRecovered, Unknown]
        .into_iter()
        .filter(|&other| other != recovery.outcome && count(other) > 0)
        .map(|other| format!("{} in {}", words(other), count(other)))
        .collect();
    if others.is_empty() {
        return String::new();
    }
    let (alike, all) = (count(recovery.outcome), recovery.rounds.len());
    format!(" in {alike} of {all} rounds ({})", others.join(", "))
}

/// A tenth of a second is the finest step of a trace.
fn tenths(seconds: f64) -> String {
    format!("{seconds:.1}")
}
