//! Masks every text in a record or a matrix. A few keys say more about theirs.

use std::collections::HashMap;

use photofinish_contract::Route;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::patterns::{self, Author, is_secret_entry, is_secret_flag, is_secret_name};
use super::{MASK, known, mask, mask_in_place, replace};
use crate::plan::{Plan, Wanted};

/// Records refer to each other by these, so they are saved as they are.
const NAMES: [&str; 11] = [
    "baseline",
    "cell",
    "id",
    "name",
    "params",
    "request",
    "same_machine_as",
    "servers",
    "sha256",
    "started_at",
    "workloads",
];
/// Tables whose names say whether their values are secrets.
const ENTRIES: [&str; 3] = ["env", "headers", "settings"];
/// Lists in which the word after `--password` is one.
const COMMANDS: [&str; 5] = ["build", "check", "command", "ssh", "via"];
/// Their text is the user's even if it is one word.
const FREE: [&str; 5] = ["body", "body_contains", "hint", "log_tail", "text"];

/// The record as it may be saved. The error is a figure that JSON cannot hold.
pub fn masked<T: Serialize + DeserializeOwned>(record: &T) -> serde_json::Result<T> {
    let mut value = serde_json::to_value(record)?;
    mask_json("", &mut value);
    serde_json::from_value(value)
}

fn mask_json(key: &str, value: &mut Value) {
    match value {
        Value::Object(fields)
            if ENTRIES.contains(&key) && fields.values().all(Value::is_string) =>
        {
            for (name, value) in fields {
                *value = mask_entry(name, value.as_str().unwrap_or_default()).into();
            }
        }
        Value::Object(fields) if key == "items" => {
            let both = |(key, value): (&String, &Value)| {
                (mask(key), mask(value.as_str().unwrap_or_default()).into())
            };
            *fields = fields.iter().map(both).collect();
        }
        Value::Object(fields) => {
            let others = fields.iter_mut().filter(|it| !NAMES.contains(&&**it.0));
            others.for_each(|(name, value)| mask_json(name, value));
        }
        Value::Array(items) => match &mut items[..] {
            [Value::String(name), Value::String(value)] if key == "headers" => {
                *value = mask_entry(name, value);
            }
            items if COMMANDS.contains(&key) => {
                mask_arguments(items.iter_mut().filter_map(|word| match word {
                    Value::String(word) => Some(word),
                    _ => None,
                }));
            }
            items => items.iter_mut().for_each(|item| mask_json(key, item)),
        },
        // The analysis has to know a built-in endpoint, even if a weak password is spelt like it.
        Value::String(path) if key == "path" && Route::parse("GET", path).is_ok() => {
            *path = replace(path, patterns::spans(path, Author::Us), |_| MASK.into());
        }
        Value::String(secret) if key == "secret" => *secret = MASK.into(),
        // `servers.a.env.TOKEN old → new`, as `--quick` changed it.
        Value::String(change) if key == "scaled" => match change.split_once(' ') {
            Some((key, _)) if is_secret_name(key) => *change = format!("{key} {MASK}"),
            _ => *change = mask(change),
        },
        // A lone word may be the name of a variant, without which the record could not be read.
        Value::String(text) if FREE.contains(&key) || !known::is_word(text) => *text = mask(text),
        Value::String(_) | Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn mask_entry(name: &str, value: &str) -> String {
    match is_secret_entry(name, value) {
        true => MASK.into(),
        false => mask(value),
    }
}

fn mask_arguments<'a>(words: impl Iterator<Item = &'a mut String>) {
    let mut is_flagged = false;
    for word in words {
        let is_secret = std::mem::replace(&mut is_flagged, is_secret_flag(word));
        *word = if is_secret { MASK.into() } else { mask(word) };
    }
}

/// Whether a parameter's value is a secret, or has gone into one.
fn is_secret_param(value: &str) -> bool {
    mask(value) != value || known::holds(value)
}

/// Numbers the secrets among the parameters, so that cells that differ only in one stay apart.
pub fn number_secret_params(plan: &mut Plan) {
    let mut numbers = HashMap::new();
    let mut hide = |value: &mut Value| {
        let Some(secret) = value.as_str().filter(|text| is_secret_param(text)) else {
            return false;
        };
        let next = numbers.len() + 1;
        *value = format!("{MASK}{}", numbers.entry(secret.to_owned()).or_insert(next)).into();
        true
    };
    for cell in &mut plan.cells {
        let values = (cell.workload.params.values_mut()).chain(cell.server.params.values_mut());
        if values.map(&mut hide).filter(|&hidden| hidden).count() > 0 {
            cell.id = format!("{}/{}", cell.workload.label(), cell.server.label());
        }
    }
    for claim in &mut plan.claims {
        let picks = [&mut claim.of].into_iter().chain(&mut claim.against);
        let picks = picks.chain(&mut claim.relative_to);
        for wanted in picks.flat_map(|pick| pick.axes.values_mut()) {
            if let Wanted::AnyOf(values) = wanted {
                values.iter_mut().for_each(|value| _ = hide(value));
            }
        }
    }
}

/// A `--set` argument as it may be saved.
pub fn mask_assignment(assignment: &str) -> String {
    let Some((key, value)) = assignment.split_once('=') else {
        return mask(assignment);
    };
    let is_partly_secret = mask(value) != value;
    let is_secret = match is_partly_secret {
        true => is_secret_name(key) || is_secret_name(value) && value.starts_with(['{', '[']),
        false => is_secret_entry(assignment, value) || known::holds(value),
    };
    match is_secret || !is_partly_secret && mask_in_place(value) != value {
        true => format!("{key}={MASK}"),
        false => format!("{key}={}", mask(value)),
    }
}

/// A matrix file as it may be saved. It is written out anew, since a comment can hold anything and
/// the tables that this run leaves out have secrets of their own.
pub fn mask_matrix(text: &str) -> String {
    let Ok(table) = text.parse::<toml::Table>() else {
        return String::new();
    };
    let mut root = toml::Value::Table(table);
    mask_toml(&mut root, ["", ""]);
    toml::to_string(&root).unwrap_or_default()
}

/// `key` is the value's own, and `parent` that of its table.
fn mask_toml(value: &mut toml::Value, [parent, key]: [&str; 2]) {
    use toml::Value::{Array, String, Table};
    let is_entry = ENTRIES.contains(&parent);
    match value {
        Table(table) => {
            for (name, value) in table.iter_mut() {
                mask_toml(value, [key, name]);
            }
        }
        Array(words) if COMMANDS.contains(&key) => {
            mask_arguments(words.iter_mut().filter_map(|word| match word {
                String(word) => Some(word),
                _ => None,
            }));
        }
        Array(items) => (items.iter_mut()).for_each(|item| mask_toml(item, [parent, key])),
        String(text) if is_entry => *text = mask_entry(key, text),
        String(text)
            if parent == "params" && (is_secret_entry(key, text) || is_secret_param(text)) =>
        {
            *text = MASK.into()
        }
        String(text) => *text = mask(text),
        _ if is_entry && is_secret_name(key) => *value = MASK.into(),
        _ => {}
    }
}
