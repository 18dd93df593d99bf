//! The table of keys, held to the reader, the schema and the manual.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{keys, schema};

/// Too far from any name for the reader to suggest one, so it lists them all.
const UNKNOWN: &str = "zzzzzzzzzzzzzzzzzzzz";

/// The reader has to get as far as each key. Many go only with some others, or only without.
const MATRICES: &[&str] = &[
    "servers.x.builtin = 'async'\nworkloads.x.mix.x.path = '/'",
    "servers.x.builtin = 'async'\nworkloads.x.streams.x.path = '/'",
    "servers.x.builtin = 'async'\nworkloads.x.streams.x.mix.x.path = '/'",
    "servers.x.builtin = 'async'\nworkloads.x = { path = '/', rate = 1 }",
    "servers.x.command = ['x']\nworkloads.x.path = '/'",
    "servers.x.url = 'http://x'\nworkloads.x.path = '/'",
    "servers.x = { command = ['x'], requires.check = ['x'] }\nworkloads.x.path = '/'",
    "servers.x = { builtin = 'blocking', threads = 1, max_threads = 2 }\nworkloads.x.path = '/'",
    "servers.x.builtin = 'async'\nworkloads.x = { path = '/', users = 1 }",
    "servers.x.builtin = 'async'\nworkloads.x = { path = '/', rate = 1, target.p99 = '1s' }",
    "servers.x.builtin = 'async'\nworkloads.x = { path = '/', rate = 1, events = [{ at = '1s', rate = 2 }] }",
    "servers.x.builtin = 'async'\nworkloads.x = { streams.x.path = '/', events = [{ rate = 2 }] }",
    "servers.x.builtin = 'async'\nworkloads.x.path = '/'\nstudy.layout = 'ab'",
    "servers.x.builtin = 'async'\nworkloads.x.path = '/'\nroutes.x.steps = [{ sql = 'SELECT 1' }]",
    "servers.x.builtin = 'async'\nworkloads.x.path = '/'\nhosts.x.roles = ['load', 'server']",
    "servers.x.builtin = 'async'\nworkloads.x = { steps = [{ path = '/' }], login = [{ path = '/' }] }",
    "servers.x.builtin = 'async'\nworkloads.x.streams.x = { steps = [{ path = '/' }], login = [{ path = '/' }] }",
    "servers.x.builtin = 'async'\nquick.workloads.x = { steps = [{ path = '/' }], login = [{ path = '/' }] }\nworkloads.x.steps = [{ path = '/' }]",
    "servers.x.builtin = 'async'\nquick.workloads.x.streams.x = { steps = [{ path = '/' }], login = [{ path = '/' }] }\nworkloads.x.streams.x.steps = [{ path = '/' }]",
    "servers.x.builtin = 'async'\nworkloads.x.replay = 'log'",
    "servers.x.builtin = 'async'\nworkloads.x = { path = '/', values.x.csv = 'table' }",
    "servers.x.builtin = 'async'\nworkloads.x = { path = '/', stages = [{ for = '1s', rate = 1 }] }",
];

#[test]
fn the_schema_in_the_repository_is_that_of_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas/matrix.json");
    expect_test::expect_file![path].assert_eq(&schema());
}

#[test]
fn the_schema_of_a_matrix_has_the_keys_and_choices_that_the_reader_takes() {
    let mut lists = 0;
    walk_schema(&mut |schema, place| {
        let (names, mistake) = match &schema["properties"] {
            Value::Object(keys) if schema["additionalProperties"] == false => {
                (keys.keys().cloned().collect(), json!({ UNKNOWN: 1 }))
            }
            _ if schema["enum"].is_array() => {
                let names: BTreeSet<String> =
                    serde_json::from_value(schema["enum"].clone()).unwrap();
                (names, json!(UNKNOWN))
            }
            _ => return,
        };
        let mistake = place(mistake);
        assert_eq!(Some(names), accepted(&mistake), "at {mistake}");
        lists += 1;
    });
    assert!(lists >= 20, "only {lists} lists were compared");
}

/// A key is read if a value of the wrong type for it is refused.
#[test]
fn every_key_of_the_table_is_read() {
    let mut unread: BTreeSet<_> = keys::all().into_iter().map(schema::id).collect();
    let mut try_key = |id: &str, place: Place| {
        // Not a list, which would be refused as an axis even if nothing else read the key.
        let wrong = [
            (json!(true), "found a switch"),
            (json!({}), "found a table"),
        ];
        let is_refused = |(value, words)| messages(&place(value)).any(|text| text.contains(words));
        if unread.contains(id) && wrong.into_iter().any(is_refused) {
            unread.remove(id);
        }
    };
    walk_schema(&mut |schema, place| {
        if let Some(pointer) = schema["$ref"].as_str() {
            try_key(pointer.trim_start_matches("#/definitions/"), place);
        }
    });
    // The schema leaves a selector's axes open, so the walk does not reach this one.
    try_key(
        "selector_axis.per_cpu",
        &|value| json!({ "claims": { "x": { "of": { "threads": { "per_cpu": value } } } } }),
    );
    assert!(
        unread.is_empty(),
        "not read, or not reached from any of MATRICES: {unread:?}"
    );
}

#[test]
fn the_manual_mentions_every_key() {
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs")).unwrap();
    let pages = pages.map(|page| page.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|end| end == "md"));
    let manual = Vec::from_iter(pages.map(|path| std::fs::read_to_string(path).unwrap())).concat();
    // As code, since many keys are everyday words.
    let is_mentioned = |name: &str| {
        let forms = ["`@`", "`@ =", " @ = ", "\n@ = ", "\n@.", "[@]", "[@."];
        forms
            .iter()
            .any(|form| manual.contains(&form.replace('@', name)))
    };
    let missing = keys::all()
        .into_iter()
        .filter(|key| !is_mentioned(key.name));
    assert_eq!(Vec::from_iter(missing.map(schema::id)), [""; 0]);
}

/// Makes a matrix that has a value where a part of the schema applies.
type Place<'a> = &'a dyn Fn(Value) -> Value;

fn walk_schema(visit: &mut dyn FnMut(&Value, Place)) {
    let root: Value = serde_json::from_str(&schema()).unwrap();
    walk(&root, &root, &|value| value, visit);
}

fn walk(root: &Value, schema: &Value, place: Place, visit: &mut dyn FnMut(&Value, Place)) {
    visit(schema, place);
    if let Some(pointer) = schema["$ref"].as_str() {
        walk(root, root.pointer(&pointer[1..]).unwrap(), place, visit);
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        walk(root, inner, &|value| place(json!({ key: value })), visit);
    }
    for inner in schema["anyOf"].as_array().into_iter().flatten() {
        walk(root, inner, place, visit);
    }
    if let Some(inner) = schema.get("items") {
        walk(root, inner, &|value| place(json!([value])), visit);
    }
    if let Some(inner) = schema.get("additionalProperties") {
        walk(root, inner, &|value| place(json!({ "x": value })), visit);
    }
}

/// What the reader says of each of `MATRICES` with this mistake in it.
fn messages(mistake: &Value) -> impl Iterator<Item = String> {
    let folder = tempfile::tempdir().unwrap();
    let line = r#"::1 - - [10/Oct/2026:13:55:36 +0000] "GET / HTTP/1.1" 200 2"#;
    std::fs::write(folder.path().join("log"), line).unwrap();
    std::fs::write(folder.path().join("table"), "a\n1").unwrap();
    MATRICES.iter().filter_map(move |text| {
        let (mut matrix, file) = (toml::from_str(text).unwrap(), folder.path().join("m.toml"));
        overlay(&mut matrix, mistake);
        std::fs::write(&file, toml::to_string(&matrix).unwrap()).unwrap();
        crate::load(&file, &Default::default()).err()
    })
}

/// The names that the reader offers in place of the unknown one.
fn accepted(mistake: &Value) -> Option<BTreeSet<String>> {
    messages(mistake).find_map(|message| {
        let (_, names) = message.split_once("expected one of: ")?;
        Some(names.trim().split(", ").map(Into::into).collect())
    })
}

fn overlay(base: &mut Value, over: &Value) {
    match over {
        Value::Object(entries) if base.is_object() => entries
            .iter()
            .for_each(|(key, value)| overlay(&mut base[key], value)),
        Value::Array(items) if base.is_array() => overlay(&mut base[0], &items[0]),
        _ => *base = over.clone(),
    }
}
