//! A journey's `login` and `steps`.

use photofinish_load::{Capture, Place};
use photofinish_model::plan::{Class, Journey};

use super::axes::Setting;
use super::keys::{self, Key, Tag, capture, journey_step, workload};
use super::mistake::Result;
use super::requests::{Inherited, Reader};
use super::tree::Entry;
use super::{limits, values};

/// Also returns the steps.
pub(crate) fn read<'s>(
    requests: &mut Reader,
    setting: &Setting<'s>,
    inherited: &Inherited<'s>,
) -> Result<(Journey, Vec<Class>)> {
    let section = &setting.section;
    section.forbid(
        &keys::tagged(&workload::keys(), &[Tag::Request]),
        "cannot be combined with `steps`: give it in each step",
    )?;
    section.forbid(
        &[
            workload::MIX,
            workload::REPLAY,
            workload::REQUESTS,
            workload::PIPELINE,
            workload::MULTIPLEX,
        ],
        "cannot be combined with `steps`",
    )?;
    let mut around = inherited.in_journey();
    let mut list = |key: &Key, what: &str| {
        let Some(node) = section.node(key) else {
            return Ok(Vec::new());
        };
        let mut classes = Vec::<Class>::new();
        for node in limits::parts(node, node.list("a list of tables")?, "requests")? {
            let setting = setting.inner(node.section(&keys::journey_step_keys())?, &[])?;
            let what = format!("{what} {}", classes.len() + 1);
            let inherited = requests.inherit(&setting, &around)?;
            let entries = setting.section.named(journey_step::CAPTURE)?;
            let entries = limits::entries(entries, limits::PARTS, "captures")?;
            let captures = entries.iter().map(|entry| read_capture(&setting, entry));
            let mut class = Class {
                captures: captures.collect::<Result<_>>()?,
                ..requests.class(&what, &setting, &inherited)?
            };
            class.name = name(&setting, &class, &classes)?;
            class.follow_redirects =
                (setting.section).get_or_default(journey_step::FOLLOW_REDIRECTS)?;
            for entry in entries {
                around.add_captured(entry, &inherited)?;
            }
            classes.push(class);
        }
        Ok(classes)
    };
    let login = list(workload::LOGIN, "login request")?;
    let steps = list(workload::STEPS, "step")?;
    let (think_min, think_max) = section.get(workload::THINK)?.unwrap_or_default();
    let journey = Journey {
        login,
        think_min,
        think_max,
    };
    Ok((journey, steps))
}

fn name(setting: &Setting, class: &Class, earlier: &[Class]) -> Result<String> {
    let is_taken = |name: &str| earlier.iter().any(|class| class.name == name);
    if let Some(node) = setting.section.node(journey_step::NAME) {
        return match node.text()? {
            name if name.trim().is_empty() => Err(node.mistake("a name cannot be empty")),
            name if is_taken(name) => Err(node.mistake("an earlier step has this name")),
            name => Ok(name.into()),
        };
    }
    // Names are saved as they are, and a query can hold a secret.
    let path = class.path.split('?').next().unwrap_or_default();
    let name = photofinish_model::secrets::mask(&format!("{} {path}", class.method));
    Ok(match is_taken(&name) {
        true => format!("{name} ({})", earlier.len() + 1),
        false => name,
    })
}

fn read_capture(setting: &Setting, entry: &Entry) -> Result<Capture> {
    let section = entry.section(&capture::keys())?;
    let node = section.action(&capture::keys(), "a capture")?;
    let place = match [capture::JSON, capture::HEADER, capture::COOKIE].map(|key| section.has(key))
    {
        [true, ..] => Place::Json,
        [_, true, _] => Place::Header,
        [.., true] => Place::Cookie,
        _ => Place::Regex,
    };
    let capture = Capture {
        name: values::name(setting, entry)?.into(),
        from: place(node.text()?.into()),
    };
    capture
        .validate()
        .map_err(|error| node.mistake(error.to_string()))?;
    Ok(capture)
}
