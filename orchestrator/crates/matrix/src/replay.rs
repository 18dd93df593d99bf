//! `replay`: requests from a file.

use photofinish_load::Group;
use photofinish_model::plan::{Class, Replay};
use photofinish_model::secrets::mask;

use super::axes::Setting;
use super::keys::workload;
use super::limits;
use super::mistake::Result;
use super::requests::{Inherited, Reader};
use super::tree::Node;

/// Also returns a class for each group of the file's requests, and the mean rate of a paced log.
pub(crate) fn read(
    requests: &mut Reader,
    setting: &Setting,
    node: &Node,
    inherited: &Inherited,
) -> Result<(Replay, Vec<Class>, Option<f64>)> {
    let section = &setting.section;
    section.forbid(
        &[
            workload::PATH,
            workload::METHOD,
            workload::BODY,
            workload::BODY_FILE,
            workload::MIX,
        ],
        "cannot be combined with `replay`, whose file has the requests",
    )?;
    let name = setting.fill(node)?;
    let opened = (requests.files).open_up_to(limits::REPLAY_BYTES, &name, &node.span)?;
    let (file, with_writes) = (
        opened.0.clone(),
        section.get_or_default(workload::REPLAY_WRITES)?,
    );
    let unusable = |why| node.mistake(format!("cannot replay {}: {why}", file.path.display()));
    let recording = file.recording(with_writes).map_err(unusable)?;
    let pace = section.get(workload::PACE)?;
    if recording.length_s().is_none() {
        let why =
            "needs an access log with a time on every line, like [10/Oct/2026:13:55:36 +0000]";
        section.forbid(&[workload::PACE], why)?;
    }
    let rate = |(pace, length_s): (f64, f64)| pace * recording.len() as f64 / length_s;
    let model = requests.class_for("GET".into(), "/".into(), setting, inherited)?;
    let class = |group: &Group| {
        let (method, path) = group.shape.clone().unwrap_or(("*".into(), "/*".into()));
        Class {
            name: mask(&group.name()),
            weight: group.count as f64,
            method,
            path,
            own_route: None,
            ..model.clone()
        }
    };
    let replay = Replay {
        file,
        with_writes,
        pace,
        requests: recording.len() as u64,
        left_out: recording.left_out.clone(),
    };
    let classes = recording.groups.iter().map(class).collect();
    Ok((replay, classes, pace.zip(recording.length_s()).map(rate)))
}
