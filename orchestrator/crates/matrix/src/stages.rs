//! A workload's `stages`.

use photofinish_model::plan::{Stage, Stages};

use super::axes::Setting;
use super::keys::{self, Tag, stage, target, workload};
use super::limits;
use super::load_settings::Given;
use super::mistake::Result;

/// Also returns the load at their peak.
pub(crate) fn read(setting: &Setting) -> Result<Option<(Stages, Given)>> {
    let section = &setting.section;
    let Some(node) = section.node(workload::STAGES) else {
        return Ok(None);
    };
    section.forbid(
        &[workload::DURATION],
        "cannot be combined with `stages`, which fill the window",
    )?;
    section.forbid(
        &[
            workload::REQUESTS,
            workload::CAPACITY,
            workload::SPAWN_RATE,
            workload::PACE,
            workload::EVENTS,
            workload::STREAMS,
        ],
        "cannot be combined with `stages`",
    )?;
    let (mut list, mut has_users) = (Vec::new(), None);
    for node in limits::parts(node, node.list("a list of tables")?, "stages")? {
        let tied = keys::tagged(&stage::keys(), &[Tag::Tie]);
        let own = setting.inner(node.section(&stage::keys())?, &tied)?.section;
        let value = own.action(&stage::keys(), "a stage")?;
        let users = own.get(stage::USERS)?.map(f64::from);
        if *has_users.get_or_insert(users.is_some()) != users.is_some() {
            return Err(value.mistake("the stages have to be all of `rate` or all of `users`"));
        }
        list.push(Stage {
            lasts: own.need(stage::FOR, "a stage", "\"30s\"")?,
            to: users.or(own.get(stage::RATE)?).unwrap_or_default(),
        });
    }
    let has_users = has_users == Some(true);
    let goal = section.nested(workload::TARGET)?;
    goal.forbid(&[target::HEADROOM], "cannot be combined with `stages`")?;
    let p99 = section.has(workload::TARGET);
    let p99 = p99.then(|| goal.need(target::P99, "`target`", "\"25ms\""));
    let stages = Stages {
        start: match has_users {
            true => section.get(workload::USERS)?.map(f64::from),
            false => section.get(workload::RATE)?,
        },
        list,
        p99: p99.transpose()?,
    };
    let peak = match (stages.peak(), has_users) {
        (0.0, _) => return Err(node.mistake("these stages never rise above 0")),
        (users, true) => Given::Users(users as u32),
        (rate, false) => {
            section.forbid(
                &[workload::USERS],
                "cannot be combined with stages of a `rate`",
            )?;
            Given::Rate(rate)
        }
    };
    Ok(Some((stages, peak)))
}
