//! `[workloads.NAME]`

use std::sync::LazyLock;

use photofinish_model::plan::{Action, Load, Stream, Target, Traffic, Warmup, Workload};

use super::axes::{self, Setting};
use super::keys::{self, Keys, Tag, target, workload};
use super::load_settings::Given;
use super::mistake::Result;
use super::requests::{self, Inherited};
use super::run::RunSettings;
use super::section::Section;
use super::tree::{Entry, Node};
use super::{events, journeys, limits, load_settings, replay, stages, values, wire};

/// A workload setting, before it meets the services and the servers.
#[derive(serde::Serialize)]
pub(crate) struct WorkloadSetting {
    pub workload: Workload,
    /// Whether its target's headroom is to be searched for.
    pub headroom: bool,
}

pub(crate) static AXES: LazyLock<Keys> = LazyLock::new(|| axes::among(&workload::keys()));
pub(crate) static STREAM_AXES: LazyLock<Keys> = LazyLock::new(|| axes::among(&keys::stream_keys()));

pub(crate) fn settings(entry: &Entry) -> Result<Vec<Setting<'_>>> {
    let section = entry.section(&workload::keys())?;
    let mut settings = axes::expand(section.clone(), workload::PARAMS, &AXES)?;
    if let Some(node) = section.node(workload::STREAMS) {
        for stream in limits::parts(node, node.entries()?, "streams")? {
            let stream = (stream, stream.section(&keys::stream_keys())?);
            settings = axes::with_stream(settings, stream, &STREAM_AXES)?;
        }
    }
    Ok(settings)
}

pub(crate) fn read(
    name: &str,
    setting: &Setting,
    run: &RunSettings,
    requests: &mut requests::Reader,
) -> Result<WorkloadSetting> {
    let section = &setting.section;
    setting.check_ties(&AXES, &[])?;
    let (stages, peak) = stages::read(setting)?.unzip();
    let warmup = section.get(workload::WARMUP)?.unwrap_or(run.warmup);
    let mut workload = Workload {
        name: name.into(),
        params: setting.params.clone(),
        streams: streams(name, setting, peak, requests)?,
        warmup: warmup.length(),
        awaits_steady: warmup == Warmup::Auto,
        duration: match &stages {
            Some(stages) => stages.list.iter().map(|stage| stage.lasts).sum(),
            None => section.get(workload::DURATION)?.unwrap_or(run.duration),
        },
        slice: section.get(workload::SLICE)?.unwrap_or(run.slice),
        max_errors: section.get_or_default(workload::MAX_ERRORS)?,
        events: Vec::new(),
        target: None,
        stages,
        wire: wire::of_workload(section)?,
    };
    requests.check_drawn()?;
    values::deal_rows(&mut workload.streams, &section.span)?;
    workload.events = events::read(setting, &workload)?;
    if workload.awaits_steady && !is_steady(&workload) {
        let message = "`warmup = \"auto\"` needs a load that does not change";
        let help = "give this workload a `warmup` like \"5s\"";
        return Err(section.span.mistake(message).help(help));
    }
    let node = section
        .node(workload::TARGET)
        .filter(|_| workload.stages.is_none());
    let target = node
        .map(|node| target(node, section, &workload))
        .transpose()?;
    workload.target = target.map(|(target, _)| target);
    Ok(WorkloadSetting {
        workload,
        headroom: target.is_some_and(|(_, headroom)| headroom),
    })
}

fn is_steady(workload: &Workload) -> bool {
    let grows = |it: &Stream| {
        matches!(
            it.settings.load,
            Load::Users {
                spawn_rate: Some(_),
                ..
            }
        )
    };
    let mut actions = workload.events.iter().map(|event| event.action);
    !workload.has_changing_load()
        && !workload.streams.iter().any(grows)
        && !actions.any(|action| matches!(action, Action::Rate { .. }))
}

/// `peak` is that of the workload's stages.
fn streams(
    name: &str,
    setting: &Setting,
    peak: Option<Given>,
    requests: &mut requests::Reader,
) -> Result<Vec<Stream>> {
    let section = &setting.section;
    let inherited = requests.inherit(setting, &Inherited::default())?;
    if setting.streams.is_empty() {
        let what = format!("workload `{name}`");
        return Ok(vec![stream(
            &what, setting, section, &inherited, peak, requests,
        )?]);
    }
    section.forbid(
        &keys::tagged(&workload::keys(), &[Tag::Request, Tag::Stream]),
        "cannot be combined with `streams`: give it in each stream",
    )?;
    section.forbid(
        &[workload::REQUESTS, workload::CAPACITY, workload::TARGET],
        "cannot be combined with `streams`",
    )?;
    let mut streams = Vec::new();
    for (entry, own) in &setting.streams {
        let (name, setting) = (entry.name()?, setting.inner(own.clone(), &STREAM_AXES)?);
        let (what, inherited) = (
            format!("stream `{name}`"),
            requests.inherit(&setting, &inherited)?,
        );
        streams.push(Stream {
            name: name.into(),
            ..stream(&what, &setting, section, &inherited, None, requests)?
        });
    }
    Ok(streams)
}

/// `around` is the workload, which may be the stream itself.
fn stream<'s>(
    what: &str,
    setting: &Setting<'s>,
    around: &Section,
    inherited: &Inherited<'s>,
    mut given: Option<Given>,
    requests: &mut requests::Reader,
) -> Result<Stream> {
    let section = &setting.section;
    if !section.has(workload::STEPS) {
        section.forbid(&[workload::LOGIN], "applies only with `steps`")?;
    }
    if !section.has(workload::REPLAY) {
        section.forbid(
            &[workload::PACE, workload::REPLAY_WRITES],
            "applies only with `replay`",
        )?;
    }
    let (traffic, classes) = if section.has(workload::STEPS) {
        let (journey, steps) = journeys::read(requests, setting, inherited)?;
        (Traffic::Journey(journey), steps)
    } else if let Some(node) = section.node(workload::REPLAY) {
        let (replay, groups, rate) = replay::read(requests, setting, node, inherited)?;
        if let Some(rate) = rate {
            section.forbid(
                &[
                    workload::RATE,
                    workload::USERS,
                    workload::ARRIVALS,
                    workload::REQUESTS,
                    workload::CAPACITY,
                    workload::TARGET,
                ],
                "cannot be combined with `pace`, which sets the schedule",
            )?;
            given = Some(Given::Rate(rate));
        }
        (Traffic::Replay(replay), groups)
    } else {
        (Traffic::Mix, requests.classes(what, setting, inherited)?)
    };
    Ok(Stream {
        name: String::new(),
        classes,
        settings: load_settings::read(section, around, given)?,
        traffic,
    })
}

/// Also says whether to search for the headroom.
fn target(node: &Node, around: &Section, workload: &Workload) -> Result<(Target, bool)> {
    let section = node.section(&target::keys())?;
    let Load::Open { rate, .. } = workload.load() else {
        let mistake = node.mistake("a `target` needs the `rate` at which it has to hold");
        return Err(mistake.help("or look for the highest such rate with `capacity` alone"));
    };
    around.forbid(&[workload::EVENTS], "cannot be combined with `target`")?;
    let p99 = section.need(target::P99, "`target`", "\"25ms\"")?;
    let headroom = section.get_or_default(target::HEADROOM)?;
    Ok((Target { p99, rate }, headroom))
}
