//! Keeps secrets out of what is saved or printed.

mod text;

use std::collections::{BTreeSet, HashMap};

use photofinish_contract::steps::Step;
use toml::Value;

pub use self::text::mask_urls;
use self::text::{
    is_secret_flag, is_secret_name, looks_secret, mask_headers, mask_quoted, password_in,
};
use crate::plan::{Body, Cell, Class, Plan, Program, Reach, Source, Wanted};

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

/// The plan as it may be saved. A cell whose parameter is a secret gets another id.
pub fn mask_plan(plan: &Plan) -> Plan {
    let known = known(plan);
    let mut plan = plan.clone();
    for source in plan.services.values_mut() {
        if let Source::Url(url) = source {
            *url = mask_urls(url);
        }
    }
    for host in &mut plan.hosts {
        if let Reach::Ssh(words) | Reach::Via(words) = &mut host.reach {
            mask_arguments(words.iter_mut(), &known);
        }
    }
    let database = &mut plan.database;
    for script in database.setup.iter_mut().chain(&mut database.reset) {
        if let Body::Text(sql) = script {
            *sql = mask_known(sql, &known);
        }
    }
    for (name, value) in &mut database.settings {
        mask_entry(name, value, &known);
    }
    plan.items
        .values_mut()
        .for_each(|value| *value = mask_known(value, &known));
    // Numbered, so that cells that differ only in a secret stay apart.
    let mut numbers = HashMap::new();
    let mut mask_param = |value: &mut serde_json::Value| {
        let secret = value.as_str().filter(|text| is_secret_param(text, &known));
        let next = numbers.len() + 1;
        let number = secret.map(|text| *numbers.entry(text.to_string()).or_insert(next));
        number
            .inspect(|number| *value = format!("{MASK}{number}").into())
            .is_some()
    };
    for cell in &mut plan.cells {
        let params = cell
            .workload
            .params
            .values_mut()
            .chain(cell.server.params.values_mut());
        if params.fold(false, |any, value| mask_param(value) | any) {
            cell.id = format!("{}/{}", cell.workload.label(), cell.server.label());
        }
        mask_cell(cell, &known);
    }
    for claim in &mut plan.claims {
        let picks = [
            Some(&mut claim.of),
            claim.against.as_mut(),
            claim.relative_to.as_mut(),
        ];
        for wanted in picks
            .into_iter()
            .flatten()
            .flat_map(|pick| pick.axes.values_mut())
        {
            if let Wanted::AnyOf(values) = wanted {
                values.iter_mut().for_each(|value| _ = mask_param(value));
            }
        }
    }
    for change in plan.study.iter_mut().flat_map(|study| &mut study.scaled) {
        let (key, _) = change.split_once(' ').unwrap_or_default();
        *change = if is_secret_name(key) {
            format!("{key} {MASK}")
        } else {
            mask_known(change, &known)
        };
    }
    plan
}

fn mask_cell(
    Cell {
        server, workload, ..
    }: &mut Cell,
    known: &[String],
) {
    for (name, value) in &mut server.env {
        mask_entry(name, value, known);
    }
    if let Program::Command {
        command,
        build,
        requires,
        ..
    } = &mut server.program
    {
        mask_arguments(
            requires.iter_mut().flat_map(|needs| &mut needs.check),
            known,
        );
        mask_arguments(command.iter_mut().chain(build.iter_mut().flatten()), known);
    }
    if let Some(ready) = &mut server.ready {
        *ready = mask_known(ready, known);
    }
    workload
        .classes_mut()
        .for_each(|class| mask_class(class, known));
}

fn mask_class(class: &mut Class, known: &[String]) {
    for (name, value) in &mut class.headers {
        mask_entry(name, value, known);
    }
    for step in class
        .own_route
        .iter_mut()
        .flat_map(|route| &mut route.steps)
    {
        let statements = match step {
            Step::Sql(statement) => std::slice::from_mut(statement),
            Step::Transaction(statements) => statements,
            _ => continue,
        };
        for statement in statements {
            statement.sql = mask_known(&statement.sql, known);
        }
    }
    // The analysis has to know a built-in endpoint, even if a weak password is spelt like it.
    let in_path = if class.route().is_some() { &[] } else { known };
    class.path = mask_known(&class.path, in_path);
    let body = match &mut class.body {
        Some(Body::Text(text)) => Some(text),
        _ => None,
    };
    let expect = &mut class.expect;
    let texts = [body, expect.body.as_mut(), expect.body_contains.as_mut()];
    for text in texts.into_iter().flatten() {
        *text = mask_known(text, known);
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
