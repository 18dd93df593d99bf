//! `replay`, and `init --from`.

use std::collections::BTreeSet;

use photofinish_testkit::race::{Race, SHORT, assert_mentions, scripted};
use serde_json::json;

use crate::{each, number, saved};

const LOG: &str = r#"10.0.0.1 - - [10/Oct/2026:13:55:36 +0000] "GET /a/2.txt?x=1 HTTP/1.1" 200 2 "-" "curl"
10.0.0.1 - - [10/Oct/2026:13:55:36 +0000] "POST /orders HTTP/1.1" 201 2 "-" "curl"
10.0.0.2 - - [10/Oct/2026:13:55:37 +0000] "\x16\x03\x01" 400 0 "-" "-"
10.0.0.2 - - [10/Oct/2026:13:55:37 +0000] "GET /orders/17 HTTP/2.0" 200 2 "-" "curl"
10.0.0.3 - - [10/Oct/2026:13:55:39 +0000] "GET http://other.invalid/orders/18 HTTP/1.1" 200 2 "-" "curl"
"#;

#[test]
fn a_log_is_sent_as_written_under_every_load_and_says_what_it_left_out() {
    for load in ["connections = 2", "rate = 200", "users = 2", "pace = 100"] {
        let server = scripted("mine", "tally=tally");
        let workload = format!("[workloads.day]\nreplay = 'access.log'\n{load}");
        let race = Race::new(&format!("{SHORT}{server}{workload}"));
        race.write("access.log", LOG);
        let ended = race.run().exits(0);
        assert_mentions(ended.stderr, &["leaves out 2 of 5", "a write"]);
        assert_eq!(
            BTreeSet::from_iter(race.read("tally").lines()),
            ["/a/2.txt?x=1", "/orders/17", "/orders/18"].into()
        );
        let cell = race.cell("day/mine");
        assert_eq!(each(&cell["classes"], "class")[0], "GET /orders/{id}");
        assert_eq!(cell["requests"]["ok"], cell["requests"]["total"], "{load}");
    }
}

#[test]
fn a_list_has_no_pace() {
    let server = scripted("mine", "");
    let race = Race::new(&format!("{server}[workloads.w]\nreplay = 'list'\npace = 2"));
    race.write("list", "/a\n");
    assert_mentions(race.run().exits(2).stderr, &["needs an access log"]);
}

/// Makes a starter from `recorded`, and runs it on a server that tallies its paths.
fn start_from(recorded: &str, variable: &str) -> Race {
    let race = Race::new("");
    std::fs::remove_file(race.path("matrix.toml")).unwrap();
    race.write("recorded", recorded);
    let made = race.call("init --from recorded").exits(0);
    assert_mentions(made.stdout + &made.stderr, &[variable]);
    let matrix = race.read("matrix.toml");
    assert!(!matrix.contains("hunter22"), "{matrix}");
    let (_, workload) = matrix.split_once("[workloads.").unwrap();
    let server = scripted("mine", "tally=tally");
    race.write(
        "matrix.toml",
        &format!("{SHORT}{server}[workloads.{workload}"),
    );
    assert_mentions(race.run().exits(2).stderr, &[variable, "not set"]);
    let race = race.with_env(variable, "hunter33");
    race.run().exits(0);
    assert!(number(&race.cell("recorded/mine")["requests"]["ok"]) > 0);
    assert!(!saved(&race).contains("hunter33"));
    race
}

#[test]
fn a_curl_command_becomes_a_workload_whose_credentials_are_in_the_environment() {
    let curl = "curl 'https://shop.invalid/items?api_key=hunter22&page=2' \\\n  \
        -H 'Accept: application/json' --compressed";
    let race = start_from(curl, "LOAD_API_KEY");
    assert_mentions(race.read("tally"), &["/items?api_key=hunter33&page=2\n"]);
}

#[test]
fn a_har_file_becomes_a_journey_without_its_assets() {
    let entry = |path: &str, kind: &str| {
        let headers = json!([{ "name": "Authorization", "value": "Bearer hunter22" }]);
        let url = format!("https://shop.invalid{path}");
        json!({
            "request": { "method": "GET", "url": url, "headers": headers },
            "response": { "status": 200, "content": { "mimeType": kind } },
        })
    };
    let entries = [
        entry("/cart", "application/json"),
        entry("/logo.png", "image/png"),
        entry("/items/7", "application/json"),
    ];
    let har = json!({ "log": { "entries": entries } });
    let race = start_from(&har.to_string(), "LOAD_AUTHORIZATION");
    let steps = each(&race.cell("recorded/mine")["classes"], "class");
    assert_eq!(steps, ["GET /cart", "GET /items/7"]);
}
