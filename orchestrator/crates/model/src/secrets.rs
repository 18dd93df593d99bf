//! Keeps secrets out of what is saved or printed.

mod plan;
mod text;

use std::collections::BTreeSet;

use toml::Value;

pub use self::plan::mask_plan;
pub use self::text::mask_urls;
use self::text::{
    is_secret_flag, is_secret_name, looks_secret, mask_headers, mask_quoted, password_in,
};
use crate::plan::{Plan, Program};

const MASK: &str = "***";

/// A shorter secret is masked only where it was given. Elsewhere it would be ordinary text.
const SHORTEST: usize = 6;

/// Masks what looks like a secret, and the `known` ones wherever else a server has printed them.
pub fn mask(text: &str, known: &[String]) -> String {
    mask_headers(&mask_known(text, known))
}

fn mask_known(text: &str, known: &[String]) -> String {
    let known = known.iter().filter(|secret| !secret.is_empty());
    known.fold(mask_quoted(&mask_urls(text)), |text, secret| {
        text.replace(secret, MASK)
    })
}

/// The secrets that a plan gives its servers and its requests, longest first.
pub fn known(plan: &Plan) -> Vec<String> {
    let mut known = BTreeSet::new();
    for cell in &plan.cells {
        let headers = cell
            .workload
            .classes()
            .flat_map(|class| &class.headers)
            .map(|(name, value)| (name, value));
        for (name, value) in cell.server.env.iter().chain(headers) {
            if is_secret(name, value) {
                // The token of `Bearer TOKEN`, and each value of `a=1; b=2`.
                let parts = value
                    .split(';')
                    .filter_map(|part| part.trim().split_once([' ', '=']));
                known.extend(parts.map(|(_, secret)| secret).chain([value.as_str()]));
            }
            known.extend(password_in(value).map(|password| &value[password]));
        }
        if let Program::Command { command, .. } = &cell.server.program {
            let flagged = command.windows(2).filter(|pair| is_secret_flag(&pair[0]));
            known.extend(flagged.map(|pair| pair[1].as_str()));
            known.extend(
                command
                    .iter()
                    .filter_map(|word| Some(&word[password_in(word)?])),
            );
        }
    }
    let mut known: Vec<String> = known
        .into_iter()
        .filter(|secret| secret.len() >= SHORTEST)
        .map(Into::into)
        .collect();
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    known
}

fn is_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) || looks_secret(value) && password_in(value).is_none()
}

/// Whether a parameter's value is a secret, or has gone into one.
fn is_secret_param(value: &str, known: &[String]) -> bool {
    mask_known(value, known) != value
        || value.len() >= SHORTEST && known.iter().any(|secret| secret.contains(value))
}

fn mask_entry(name: &str, value: &mut String, known: &[String]) {
    *value = if is_secret(name, value) {
        MASK.into()
    } else {
        mask_known(value, known)
    };
}

fn mask_arguments<'a>(words: impl Iterator<Item = &'a mut String>, known: &[String]) {
    let mut is_flagged = false;
    for word in words {
        let is_secret = std::mem::replace(&mut is_flagged, is_secret_flag(word));
        *word = if is_secret {
            MASK.into()
        } else {
            mask(word, known)
        };
    }
}

/// A `--set` argument as it may be saved.
pub fn mask_assignment(assignment: &str, plan: &Plan) -> String {
    match assignment.split_once('=') {
        Some((key, value))
            if is_secret_name(assignment)
                || looks_secret(value)
                || is_secret_param(value, &known(plan)) && mask_urls(value) == value =>
        {
            format!("{key}={MASK}")
        }
        _ => mask_urls(assignment),
    }
}

/// A matrix file as it may be saved. It is written out anew, since a comment can hold anything and
/// the tables that this run leaves out have secrets of their own.
pub fn mask_matrix(text: &str, plan: &Plan) -> String {
    let Ok(table) = text.parse::<toml::Table>() else {
        return String::new();
    };
    let mut root = Value::Table(table);
    mask_value(&mut root, ["", ""], &known(plan));
    toml::to_string(&root).unwrap_or_default()
}

/// `key` is the value's own, and `parent` that of its table.
fn mask_value(value: &mut Value, [parent, key]: [&str; 2], known: &[String]) {
    let is_entry = matches!(parent, "env" | "headers" | "settings");
    match value {
        Value::Table(table) => {
            for (name, value) in table.iter_mut() {
                mask_value(value, [key, name], known);
            }
        }
        Value::Array(words) if matches!(key, "command" | "build" | "check" | "ssh" | "via") => {
            let words = words.iter_mut().filter_map(|word| match word {
                Value::String(word) => Some(word),
                _ => None,
            });
            mask_arguments(words, known);
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| mask_value(item, [parent, key], known)),
        Value::String(text) if is_entry => mask_entry(key, text, known),
        Value::String(text)
            if parent == "params" && (is_secret(key, text) || is_secret_param(text, known)) =>
        {
            *text = MASK.into()
        }
        Value::String(text) => *text = mask_known(text, known),
        _ if is_entry && is_secret_name(key) => *value = MASK.into(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_password_is_masked_outside_urls_too() {
        let passwords = ["hunter2".into(), String::new()];
        assert_eq!(mask("using hunter2.", &passwords), "using ***.");
    }
}
