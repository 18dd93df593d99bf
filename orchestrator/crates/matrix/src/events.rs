//! A workload's `events`.

use std::time::Duration;

use photofinish_model::plan::{Action, Event, Load, Workload};
use photofinish_model::units::show_duration;

use super::axes::Setting;
use super::keys::{self, Plain, Tag, event, workload};
use super::limits;
use super::mistake::Result;
use super::section::Section;

/// The events, earliest first.
pub(crate) fn read(setting: &Setting, workload: &Workload) -> Result<Vec<Event>> {
    let Some(list) = setting.section.node(workload::EVENTS) else {
        return Ok(Vec::new());
    };
    setting.section.forbid(
        &[workload::REQUESTS, workload::CAPACITY],
        "cannot be combined with `events`",
    )?;
    let mut events = Vec::new();
    // An empty list lets `--set` and `[quick]` take them away.
    let nodes = list.list("a list of tables")?;
    if !nodes.is_empty() {
        limits::parts(list, nodes, "events")?;
    }
    let tied = keys::tagged(&event::keys(), &[Tag::Tie]);
    for node in nodes {
        let section = setting.inner(node.section(&event::keys())?, &tied)?.section;
        events.push((event(&section, workload)?, node));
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
            return Err(node.mistake(message).help(help));
        }
        if events[..place]
            .iter()
            .any(|(earlier, _)| clash(earlier, event))
        {
            let message = "this event begins before another on the same service or stream is over";
            return Err(node.mistake(message));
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

fn event(section: &Section, workload: &Workload) -> Result<Event> {
    let node = section.action(&event::keys(), "an event")?;
    let action = if let Some(service) = section.get(event::PAUSE)? {
        Action::Pause(service)
    } else if let Some(service) = section.get(event::RESTART)? {
        Action::Restart(service)
    } else {
        Action::Rate {
            rate: event::RATE.takes.read(node)?,
            stream: stream(section, workload)?,
        }
    };
    if action.service().is_some() {
        section.forbid(&[event::STREAM], "applies only with `rate`")?;
    }
    match action {
        Action::Pause(_) => _ = section.need_node(event::FOR, "a pause", "\"5s\"")?,
        Action::Restart(_) => section.forbid(
            &[event::FOR],
            "does not apply to a restart, which takes as long as it takes",
        )?,
        Action::Rate { .. } => {}
    }
    Ok(Event {
        at: section.need(event::AT, "an event", "\"5s\"")?,
        action,
        lasts: section.get(event::FOR)?,
    })
}

fn stream(section: &Section, workload: &Workload) -> Result<usize> {
    let streams = &workload.streams;
    let names: Vec<_> = streams
        .iter()
        .map(|stream| stream.name.as_str())
        .zip(0..)
        .collect();
    let at = match names[..] {
        [("", only)] => section
            .forbid(
                &[event::STREAM],
                "applies only to a workload with `streams`",
            )
            .map(|()| only)?,
        [(_, only)] if !section.has(event::STREAM) => only,
        _ => section
            .need_node(
                event::STREAM,
                "a change of rate",
                &format!("{:?}", names[0].0),
            )?
            .choice(&names)?,
    };
    match streams[at].settings.load {
        Load::Open { .. } if streams[at].replay().is_none_or(|it| it.pace.is_none()) => Ok(at),
        _ => Err(section
            .span
            .mistake("only a load that has a `rate` can change it")),
    }
}
