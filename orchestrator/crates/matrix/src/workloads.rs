//! `[workloads.NAME]`

use photofinish_model::plan::{Load, Stream, Target, Workload};

use super::axes::{self, Setting};
use super::mistake::Result;
use super::read::Table;
use super::requests::{self, OWN_KEYS, SHARED_KEYS, Shared};
use super::settings::RunSettings;
use super::tree::{Entry, Node};
use super::{events, limits, pace};

/// Besides those of its requests and its axes.
const KEYS: &[&str] = &[
    "params",
    "mix",
    "streams",
    "events",
    "capacity",
    "target",
    "max_errors",
];
pub(crate) const AXES: &[&str] = &[
    "connections",
    "requests",
    "rate",
    "arrivals",
    "users",
    "think",
    "spawn_rate",
    "pipeline",
    "keep_alive",
    "warmup",
    "duration",
    "timeout",
];

/// A workload setting, before it meets the services and the servers.
#[derive(serde::Serialize)]
pub(crate) struct Course {
    pub workload: Workload,
    /// Whether its target's headroom is to be searched for.
    pub headroom: bool,
}

pub(crate) fn stream_axes() -> Vec<&'static str> {
    [pace::KEYS, &["timeout"]].concat()
}

pub(crate) fn settings(entry: &Entry) -> Result<Vec<Setting<'_>>> {
    let table = entry.table(&[OWN_KEYS, SHARED_KEYS, AXES, KEYS].concat())?;
    let mut settings = axes::expand(table.clone(), AXES)?;
    if let Some(node) = table.node("streams") {
        let keys = [OWN_KEYS, SHARED_KEYS, &stream_axes(), &["mix"]].concat();
        for stream in limits::parts(node, node.entries()?, "streams")? {
            settings = axes::with_stream(settings, (stream, stream.table(&keys)?), &stream_axes())?;
        }
    }
    Ok(settings)
}

pub(crate) fn read(
    name: &str,
    setting: &Setting,
    run: &RunSettings,
    requests: &mut requests::Reader,
) -> Result<Course> {
    let table = &setting.table;
    setting.check_ties(AXES, &[])?;
    let mut workload = Workload {
        name: name.into(),
        params: setting.params.clone(),
        streams: streams(name, setting, requests)?,
        warmup: table.get("warmup", Node::duration)?.unwrap_or(run.warmup),
        duration: table
            .get("duration", Node::positive_duration)?
            .unwrap_or(run.duration),
        max_errors: table.get("max_errors", Node::percent)?.unwrap_or(0.01),
        events: Vec::new(),
        target: None,
    };
    requests.check_drawn()?;
    workload.events = events::read(setting, &workload)?;
    let target = table.get("target", |node| target(node, table, &workload))?;
    workload.target = target.map(|(target, _)| target);
    Ok(Course {
        workload,
        headroom: target.is_some_and(|(_, headroom)| headroom),
    })
}

fn streams(name: &str, setting: &Setting, requests: &mut requests::Reader) -> Result<Vec<Stream>> {
    let table = &setting.table;
    let shared = requests.shared(setting, &Shared::default())?;
    if setting.streams.is_empty() {
        return Ok(vec![Stream {
            name: String::new(),
            classes: requests.classes(&format!("workload `{name}`"), setting, &shared)?,
            settings: pace::read(table, table)?,
        }]);
    }
    table.forbid(
        &[OWN_KEYS, pace::KEYS, &["mix"]].concat(),
        "cannot be combined with `streams`: give it in each stream",
    )?;
    table.forbid(
        &["requests", "capacity", "target"],
        "cannot be combined with `streams`",
    )?;
    let mut streams = Vec::new();
    for (entry, own) in &setting.streams {
        let (name, setting) = (entry.name()?, setting.inner(own.clone(), &stream_axes())?);
        let shared = requests.shared(&setting, &shared)?;
        streams.push(Stream {
            name: name.into(),
            classes: requests.classes(&format!("stream `{name}`"), &setting, &shared)?,
            settings: pace::read(&setting.table, table)?,
        });
    }
    Ok(streams)
}

/// Also says whether to search for the headroom.
fn target(node: &Node, around: &Table, workload: &Workload) -> Result<(Target, bool)> {
    let table = node.table(&["p99", "headroom"])?;
    let Load::Open { rate, .. } = workload.load() else {
        let mistake = node
            .site
            .mistake("a `target` needs the `rate` at which it has to hold");
        return Err(mistake.help("or look for the highest such rate with `capacity` alone"));
    };
    around.forbid(&["events"], "cannot be combined with `target`")?;
    let p99 = table
        .need("p99", "`target`", "\"25ms\"")?
        .positive_duration()?;
    let headroom = table.get("headroom", Node::switch)?.unwrap_or(true);
    Ok((Target { p99, rate }, headroom))
}
