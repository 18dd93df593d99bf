//! What a matrix may do, but probably did not mean to.

use std::collections::BTreeSet;

use photofinish_load::{LeftOut, Reason};
use photofinish_model::plan::{Body, Plan, Values};
use photofinish_model::text;

use super::keys::{capture, journey_step, root, value, workload};
use super::mistake::{Mistake, Span, closest};
use super::tree::{Entry, Node, Value, find};
use super::{servers, workloads};

/// More would bury the first.
const MOST: usize = 5;

pub(crate) fn find_all(file: &[Entry], plan: &Plan) -> Vec<Mistake> {
    let mut doubts = Vec::new();
    for (key, given) in [
        (root::SERVERS.name, &["port", "host", "cpus"][..]),
        (root::WORKLOADS.name, &[]),
    ] {
        let sections = find(file, &[key]).and_then(|node| node.entries().ok());
        for section in sections.unwrap_or_default() {
            let mut inside = Vec::new();
            flatten("", &section.node, &mut inside);
            let lists = [
                workload::PARAMS.name,
                workload::VALUES.name,
                journey_step::CAPTURE.name,
            ];
            let is_list = |key| lists.contains(&key);
            let lists = inside.iter().filter(|(key, _)| is_list(*key));
            let declared = lists.flat_map(|(_, node)| node.entries().unwrap_or_default());
            let mut names = Vec::from_iter(declared.map(|entry| entry.key.as_str()));
            names.extend(given);
            for &(key, node) in &inside {
                let Ok(text) = node.text() else { continue };
                if doubts.len() >= MOST {
                    return doubts;
                } else if key == workload::BODY_FILE.name && !names.is_empty() {
                    let bodies = body_files(plan, &section.key);
                    doubts.extend(bodies.iter().find_map(|it| typo(it, &names, &node.span)));
                } else if key == workload::REPLAY.name {
                    doubts.extend(left_out(plan, text, &node.span));
                } else if key == value::FILE.name {
                    doubts.extend(table_of_values(text, &node.span));
                    doubts.extend(paths_as_values(plan, text, &node.span));
                } else if !is_tied(key) && key != capture::REGEX.name {
                    doubts.extend(typo(text, &names, &node.span));
                }
            }
        }
    }
    doubts
}

/// Such a key can name another, as in `threads = "{pool}"`, and the reader has checked that.
fn is_tied(key: &str) -> bool {
    let mut axes = servers::AXES.iter().chain(workloads::AXES.iter());
    axes.any(|axis| axis.name == key)
}

/// `node` and all inside it, each with its key.
fn flatten<'a>(key: &'a str, node: &'a Node, all: &mut Vec<(&'a str, &'a Node)>) {
    all.push((key, node));
    match &node.value {
        Value::Table(entries) => entries
            .iter()
            .for_each(|it| flatten(&it.key, &it.node, all)),
        Value::List(items) => items.iter().for_each(|item| flatten(key, item, all)),
        Value::Text(_) | Value::Integer(_) | Value::Float(_) | Value::Switch(_) => {}
    }
}

/// The text of each that the workload of this name sends.
fn body_files(plan: &Plan, workload: &str) -> Vec<String> {
    let cells = plan.cells.iter().filter(|it| it.workload.name == workload);
    let mut seen = BTreeSet::new();
    let texts = cells
        .flat_map(|cell| cell.workload.classes())
        .filter_map(|class| {
            let Some(Body::File(file)) = &class.body else {
                return None;
            };
            let bytes = seen.insert(&file.path).then(|| file.read())?.ok()?;
            String::from_utf8(text::body(&bytes, &class.headers).into()).ok()
        });
    texts.collect()
}

/// A `{word}` that is sent as it stands, although it is nearly one of `names`.
fn typo(text: &str, names: &[&str], span: &Span) -> Option<Mistake> {
    let is_name = |word: &str| {
        word.chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    text.match_indices('{').find_map(|(at, _)| {
        let rest = &text[at + 1..];
        let (word, _) = rest[..rest.floor_char_boundary(64)].split_once('}')?;
        // `${NAME}` is the shell's.
        let is_known = text[..at].ends_with('$') || names.contains(&word);
        let is_plain = word.trim().len() > 1 && is_name(word.trim()) && !is_known;
        let meant = is_plain.then(|| closest(word.trim(), names))??;
        let mistake = span.mistake(format!(
            "`{{{word}}}` is not filled in, and is used as it stands"
        ));
        Some(mistake.help(format!("did you mean `{{{meant}}}`?")))
    })
}

fn table_of_values(name: &str, span: &Span) -> Option<Mistake> {
    let (_, kind) = name.rsplit_once('.')?;
    let is_table = ["csv", "tsv", "json"].contains(&kind.to_lowercase().as_str());
    let message = format!("this .{kind} file is read as plain lines");
    let help = "each whole line is one value, a heading too. For columns write `csv =` in place of \
        `file =`, or name it .txt if lines are what you mean";
    is_table.then(|| span.mistake(message).help(help))
}

/// Inside a path, their slashes and question marks are escaped.
fn paths_as_values(plan: &Plan, file_name: &str, span: &Span) -> Option<Mistake> {
    let mut classes = plan.cells.iter().flat_map(|cell| cell.workload.classes());
    let file = classes.find_map(|class| {
        class.values.iter().find_map(|(name, values)| match values {
            Values::Lines(file) if class.path == format!("/{{{name}}}") => {
                file.path.ends_with(file_name).then_some(file)
            }
            _ => None,
        })
    })?;
    let has_paths = text::values(&file.text().ok()?).any(|line| line.contains(['/', '?']));
    let help = format!("to send them as written, use `replay = {file_name:?}` in place of `path`");
    has_paths.then(|| {
        span.mistake("these lines look like paths, and `/` and `?` in a value are escaped")
            .help(help)
    })
}

fn left_out(plan: &Plan, file_name: &str, span: &Span) -> Option<Mistake> {
    let mut replays = plan.cells.iter().flat_map(|cell| cell.workload.replays());
    let name = std::path::Path::new(file_name).file_name();
    let replay = replays.find(|it| it.file.path.file_name() == name)?;
    let doubt = span.mistake(LeftOut::describe(&replay.left_out, replay.requests)?);
    Some(
        match replay.left_out.iter().any(|it| it.reason == Reason::Write) {
            true => doubt.help("`replay_writes = true` sends a log's writes with an empty body"),
            false => doubt,
        },
    )
}
