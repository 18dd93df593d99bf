//! A workload's `events`.

use std::time::Duration;

use photofinish_model::plan::{Action, Event, Load, Workload};
use photofinish_model::units::show_duration;

use super::axes::Setting;
use super::mistake::Result;
use super::read::Table;
use super::tree::Node;
use super::{SERVICES, limits, pace};

const KEYS: &[&str] = &["at", "for", "pause", "restart", "rate", "stream"];

/// By rising time.
pub(crate) fn read(setting: &Setting, workload: &Workload) -> Result<Vec<Event>> {
    let Some(list) = setting.table.node("events") else {
        return Ok(Vec::new());
    };
    setting.table.forbid(
        &["requests", "capacity"],
        "cannot be combined with `events`",
    )?;
    let mut events = Vec::new();
    // An empty list lets `--set` and `[quick]` take them away.
    let nodes = list.list("a list of tables")?;
    if !nodes.is_empty() {
        limits::parts(list, nodes, "events")?;
    }
    for node in nodes {
        let table = setting
            .inner(node.table(KEYS)?, &["at", "for", "rate"])?
            .table;
        events.push((event(&table, workload)?, node));
    }
    events.sort_by_key(|(event, _)| event.at);
    for (place, (event, node)) in events.iter().enumerate() {
        if end(event) >= workload.duration {
            let message = format!(
                "this event is over at {}, which is not inside the window of {}",
                show_duration(end(event)),
                show_duration(workload.duration)
            );
            let help = "give the workload a longer `duration`, with time to recover";
            return Err(node.site.mistake(message).help(help));
        }
        if events[..place]
            .iter()
            .any(|(earlier, _)| clash(earlier, event))
        {
            let message = "this event begins before another on the same service or stream is over";
            return Err(node.site.mistake(message));
        }
    }
    Ok(events.into_iter().map(|(event, _)| event).collect())
}

fn end(event: &Event) -> Duration {
    event.at + event.lasts.unwrap_or_default()
}

fn clash(earlier: &Event, later: &Event) -> bool {
    let same = match (earlier.action, later.action) {
        (Action::Rate { stream, .. }, Action::Rate { stream: other, .. }) => stream == other,
        (one, other) => one.service() == other.service(),
    };
    same && (later.at == earlier.at || later.at < end(earlier))
}

fn event(table: &Table, workload: &Workload) -> Result<Event> {
    let (key, node) = table.one_of(&["pause", "restart", "rate"], "an event")?;
    let action = match key {
        "pause" => Action::Pause(node.choice(&SERVICES)?),
        "restart" => Action::Restart(node.choice(&SERVICES)?),
        _ => Action::Rate {
            rate: pace::rate(node)?,
            stream: stream(table, workload)?,
        },
    };
    if action.service().is_some() {
        table.forbid(&["stream"], "applies only with `rate`")?;
    }
    match action {
        Action::Pause(_) => _ = table.need("for", "a pause", "\"5s\"")?,
        Action::Restart(_) => table.forbid(
            &["for"],
            "does not apply to a restart, which takes as long as it takes",
        )?,
        Action::Rate { .. } => {}
    }
    Ok(Event {
        at: table.need("at", "an event", "\"5s\"")?.duration()?,
        action,
        lasts: table.get("for", Node::positive_duration)?,
    })
}

fn stream(table: &Table, workload: &Workload) -> Result<usize> {
    let streams = &workload.streams;
    let names: Vec<_> = streams
        .iter()
        .map(|stream| stream.name.as_str())
        .zip(0..)
        .collect();
    let at = match names[..] {
        [("", only)] => table
            .forbid(&["stream"], "applies only to a workload with `streams`")
            .map(|()| only)?,
        [(_, only)] if table.node("stream").is_none() => only,
        _ => table
            .need("stream", "a change of rate", &format!("{:?}", names[0].0))?
            .choice(&names)?,
    };
    match streams[at].settings.load {
        Load::Open { .. } => Ok(at),
        _ => Err(table
            .site
            .mistake("only a load that has a `rate` can change it")),
    }
}
