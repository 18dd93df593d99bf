//! What the command line lays over the file: `--quick` and `--set`.

use std::time::Duration;

use photofinish_model::plan::{Plan, Rounds};

use super::mistake::{Mistake, Result, Site, Text};
use super::read::Table;
use super::settings::RUN_KEYS;
use super::tree::{self, Entry, Node, Value};

const QUICK_WARMUP: Duration = Duration::from_millis(500);
const QUICK_DURATION: Duration = Duration::from_secs(1);

/// Takes `[quick]` out of the file. Keys of `[run]` may stand directly in it.
pub(crate) fn take_quick(root: &mut Vec<Entry>) -> Result<Option<Vec<Entry>>> {
    let Some(at) = root.iter().position(|entry| entry.key == "quick") else {
        return Ok(None);
    };
    let quick = root.remove(at);
    let entries = quick.node.entries()?;
    let mut keys = [RUN_KEYS, super::KEYS].concat();
    keys.retain(|key| !["title", "quick"].contains(key));
    Table::new(&quick.site, entries, &keys)?;
    let (run, mut over): (Vec<_>, Vec<_>) = entries
        .iter()
        .cloned()
        .partition(|entry| RUN_KEYS.contains(&entry.key.as_str()));
    let node = Node {
        site: quick.site.clone(),
        value: Value::Table(run),
    };
    tree::overlay(
        &mut over,
        vec![Entry {
            key: "run".into(),
            site: quick.site,
            node,
        }],
    );
    Ok(Some(over))
}

/// `--quick` for a file without `[quick]`: one round of short trials, but for what `--set` gave.
pub(crate) fn shorten(plan: &mut Plan, sets: &[Vec<Entry>]) {
    let is_set = |path: &[&str]| sets.iter().any(|entries| has(entries, path));
    if !is_set(&["run", "rounds"]) {
        plan.rounds = Rounds::Fixed(1);
    }
    for cell in &mut plan.cells {
        let workload = &mut cell.workload;
        let keeps = |key| {
            is_set(&["run", key])
                || is_set(&["workloads", &workload.name, key])
                || workload.params.contains_key(key)
        };
        let (keeps_warmup, keeps_duration) = (keeps("warmup"), keeps("duration"));
        let wait = workload.longest_wait();
        if !keeps_warmup {
            // Long enough for one reply, or the window would open on an idle server.
            workload.warmup = workload.warmup.min(QUICK_WARMUP + wait);
        }
        // Events need their time.
        if !keeps_duration && workload.events.is_empty() {
            workload.duration = workload.duration.min(QUICK_DURATION.max(wait));
        }
        if !is_set(&["servers", &cell.server.name, "warmup"]) {
            cell.server.warmup = cell.server.warmup.min(QUICK_WARMUP);
        }
    }
}

fn has(entries: &[Entry], path: &[&str]) -> bool {
    let Some((key, rest)) = path.split_first() else {
        return true;
    };
    let found = entries.iter().find(|entry| entry.key == *key);
    found.is_some_and(|entry| has(entry.node.entries().unwrap_or_default(), rest))
}

/// Reads `run.rounds=3`. A value that is not TOML is taken as text, so `10s` needs no quotes.
pub(crate) fn assignment(argument: &str, texts: &mut Vec<Text>) -> Result<Vec<Entry>> {
    let Some((key, value)) = argument.split_once('=') else {
        let mistake = Mistake::new(format!("--set {argument} has no value"));
        return Err(mistake.help("write it like --set run.rounds=3"));
    };
    let text = texts.len();
    let is_toml =
        toml::de::DeValue::parse(value.trim()).is_ok() || value.trim().starts_with(['[', '{', '"']);
    let content = if is_toml {
        argument.into()
    } else {
        format!("{key}={}", toml::Value::from(value))
    };
    texts.push(Text {
        name: "--set".into(),
        content,
    });
    let entries = tree::parse(&texts[text].content, text)?;
    if entries.is_empty() {
        return Err(Site {
            text,
            span: 0..key.len(),
        }
        .mistake("this sets no key"));
    }
    Ok(entries)
}
