//! Journeys, replays, stages, `versus`, TLS and HTTP/2, from the outside.

mod journeys;
mod recorded;
mod stages;
mod versus;
mod wire;

use photofinish_testkit::race::Race;
use serde_json::Value;

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value}"))
}

/// The `field` of each object in `list`.
fn each(list: &Value, field: &str) -> Vec<String> {
    let text = |it: &Value| it[field].as_str().unwrap().to_owned();
    list.as_array().unwrap().iter().map(text).collect()
}

/// All that a run has saved in `out`, as one text.
fn saved(race: &Race) -> String {
    let mut grep = race.command("grep");
    let found = grep.args(["-rah", "", "out"]).output().unwrap();
    assert!(found.status.success());
    String::from_utf8_lossy(&found.stdout).into()
}
