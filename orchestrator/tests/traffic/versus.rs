use std::collections::BTreeSet;
use std::net::TcpStream;

use photofinish_testkit::race::{Race, Running, assert_mentions, eventually, scripted_server};
use photofinish_testkit::services::Port;

#[test]
fn two_commands_get_a_verdict_a_gate_and_a_matrix_that_runs_again() {
    let race = Race::new("");
    let server = |ms| format!("{} delay_ms={ms}", scripted_server().display());
    let mut versus = race.command(env!("CARGO_BIN_EXE_photofinish"));
    versus.args(["versus", &server(5), &server(100)]);
    let flags = "--path /work -c 4 --fail-if-slower 5% --save saved.toml --out out";
    versus.args(flags.split(' '));
    assert_mentions(Running::start(versus).wait().exits(3).stdout, &["Slower"]);
    for cell in race.results()["cells"].as_array().unwrap() {
        assert!(cell["steady_after_s"].as_f64().unwrap() >= 0.9);
    }
    race.call("saved.toml --dry-run").exits(0);
}

#[test]
fn two_urls_may_differ_only_in_their_path() {
    let (race, port) = (Race::new(""), Port::reserve());
    let mut command = race.command(scripted_server());
    command.args([&format!("port={}", port.number()), "tally=tally"]);
    let _server = Running::start(command);
    eventually("the server", || TcpStream::connect(port.address()).is_ok());
    let urls = format!("http://{0}/v1/items http://{0}/v2/items", port.address());
    let short = "--warmup 50ms -d 0.3s -c 2 --set run.rounds=1 --out out";
    race.call(&format!("versus {urls} {short}")).exits(0);
    assert_eq!(
        BTreeSet::from_iter(race.read("tally").lines()),
        ["/v1/items", "/v2/items"].into()
    );
    assert_eq!(race.results()["cells"].as_array().unwrap().len(), 2);

    for command in ["compare", "run"] {
        let refused = race.call(&format!("{command} {urls}")).exits(2);
        assert_mentions(refused.stderr, &["photofinish versus"]);
    }
}
