//! The schema says what the reader takes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Too far from any name for the reader to suggest one, so it lists them all.
const UNKNOWN: &str = "zzzzzzzzzzzzzzzzzzzz";

/// The reader has to get as far as each key. Many go only with some others, or only without.
const MATRICES: [&str; 5] = [
    "servers.x.builtin = 'async'\nworkloads.x.mix.x.path = '/'",
    "servers.x.builtin = 'async'\nworkloads.x.streams.x.path = '/'",
    "servers.x.builtin = 'async'\nworkloads.x.streams.x.mix.x.path = '/'",
    "servers.x.builtin = 'async'\nworkloads.x = { path = '/', rate = 1 }",
    "servers.x.command = ['x']\nworkloads.x.path = '/'",
];

#[test]
fn the_schema_of_a_matrix_has_the_keys_and_choices_that_the_reader_takes() {
    let root: Value = serde_json::from_str(crate::SCHEMA).unwrap();
    let lists = check(&root, &root, &|value| value);
    assert!(lists >= 20, "only {lists} lists were compared");
}

/// `place` puts a value where `schema` applies. Returns how many lists of names were compared.
fn check(root: &Value, schema: &Value, place: &dyn Fn(Value) -> Value) -> usize {
    if let Some(pointer) = schema["$ref"].as_str() {
        return check(root, root.pointer(&pointer[1..]).unwrap(), place);
    }
    let mut lists = 0;
    let mut compare = |names: BTreeSet<String>, mistake: Value| {
        let mistake = place(mistake);
        assert_eq!(Some(names), accepted(&mistake), "at {mistake}");
        lists += 1;
    };
    let properties = schema["properties"].as_object();
    if schema["additionalProperties"] == false {
        compare(
            properties.unwrap().keys().cloned().collect(),
            json!({ UNKNOWN: 1 }),
        );
    }
    if schema["enum"].is_array() {
        compare(
            serde_json::from_value(schema["enum"].clone()).unwrap(),
            json!(UNKNOWN),
        );
    }
    for (key, inner) in properties.into_iter().flatten() {
        lists += check(root, inner, &|value| place(json!({ key: value })));
    }
    for inner in ["anyOf", "allOf"]
        .iter()
        .filter_map(|key| schema[key].as_array())
        .flatten()
    {
        lists += check(root, inner, place);
    }
    if schema["items"].is_object() {
        lists += check(root, &schema["items"], &|value| place(json!([value])));
    }
    if schema["additionalProperties"].is_object() {
        lists += check(root, &schema["additionalProperties"], &|value| {
            place(json!({ "x": value }))
        });
    }
    lists
}

/// The names that the reader offers in place of the unknown one.
fn accepted(mistake: &Value) -> Option<BTreeSet<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    MATRICES.iter().find_map(|text| {
        let mut matrix = toml::from_str(text).unwrap();
        overlay(&mut matrix, mistake);
        std::fs::write(&file, toml::to_string(&matrix).unwrap()).unwrap();
        let message = crate::load(file.path(), &Default::default()).err()?;
        let (_, names) = message.split_once("expected one of: ")?;
        Some(names.trim().split(", ").map(Into::into).collect())
    })
}

fn overlay(base: &mut Value, over: &Value) {
    match over.as_object().filter(|_| base.is_object()) {
        Some(entries) => entries
            .iter()
            .for_each(|(key, value)| overlay(&mut base[key], value)),
        None => *base = over.clone(),
    }
}
