//! Mixes, streams, drawn values, events and a server's number of CPUs, through whole trials.

use photofinish_testkit::race::{Race, SHORT, assert_mentions, scripted, shell};
use serde_json::{Value, json};

use crate::{ALL_THREE, ASYNC, GET};

fn measurement(race: &Race) -> Value {
    race.trials()[0]["measurement"].clone()
}

fn each(list: &Value, pointer: &str) -> Vec<Value> {
    let items = list.as_array().unwrap().iter();
    Vec::from_iter(items.map(|item| item.pointer(pointer).unwrap().clone()))
}

#[test]
fn each_stream_has_its_own_load_and_each_request_its_own_figures() {
    let race = Race::new(&format!(
        r#"{SHORT}{ASYNC}
        [workloads.day]
        duration = "1s"
        values = {{ n = "1..50", ms = {{ file = "waits.txt" }} }}
        events = [{{ at = "500ms", stream = "health", rate = 300, for = "200ms" }}]
        streams.health = {{ path = "/get", rate = 100, connections = 3 }}
        [workloads.day.streams.work]
        connections = 2
        mix.primes = {{ weight = 3, path = "/primes?num={{n}}" }}
        mix.wait = {{ weight = 1, path = "/wait?ms={{ms}}" }}
        "#
    ));
    race.write("waits.txt", "1\r\n\n2\n");
    race.run().exits(0);
    let measured = measurement(&race);
    let classes = &measured["load"]["classes"];
    assert_eq!(
        each(classes, "/requests/ok"),
        each(classes, "/requests/total")
    );
    assert_eq!(classes[0]["requests"]["ok"], 80 + 60);
    assert!(each(classes, "/requests/ok").iter().all(|ok| ok != 0));
    assert_eq!(each(&measured["streams"], "/connections/asked"), [3, 2]);
    assert_eq!(
        measured["streams"][0]["offered_rate"]
            .as_f64()
            .unwrap()
            .round(),
        140.0
    );
    assert!(measured["load"]["offered_rate"].is_null());
    assert_eq!(
        measured["events"],
        json!([{ "from_s": 0.5, "until_s": 0.7 }])
    );
    assert_eq!(classes[0]["trace"]["step_s"], 0.1);
    assert!(measured["resources"]["series"].as_array().unwrap().len() >= 10);
}

#[test]
fn every_request_of_a_mix_is_checked_before_the_load() {
    let race = Race::new(&format!(
        "{SHORT}{ASYNC}[workloads.mixed]\nmix.fine = {{ weight = 1e6, path = '/get' }}\n\
        mix.rare = {{ weight = 1, path = '/prims' }}"
    ));
    race.run().exits(1);
    assert_mentions(
        &race.cell("mixed/async")["reason"],
        &["GET /prims", "status 404"],
    );
}

#[test]
fn a_server_gets_as_many_cpus_as_it_asks_for_or_is_skipped() {
    let server = shell("mine", "nproc > cpus; exec $SCRIPTED");
    let all = Vec::from_iter(
        photofinish_load::allowed_cpus()
            .unwrap()
            .iter()
            .map(usize::to_string),
    );
    let race = Race::new(&format!(
        "{SHORT}[host]\nserver_cpus = '{}'\n{ASYNC}cpus = [1, 1000]\n{server}cpus = 1\n{GET}",
        all.join(",")
    ));
    race.run().exits(0);
    assert_eq!(race.read("cpus"), "1\n");
    let trials = race.trials();
    let one = trials
        .iter()
        .find(|trial| trial["cell"] == "get/async[cpus=1]");
    let one = &one.unwrap()["measurement"];
    assert_eq!(
        (
            &one["workers"],
            one["server_cpus"].as_array().unwrap().len()
        ),
        (&json!(1), 1)
    );
    let many = race.cell("get/async[cpus=1000]");
    assert_eq!(many["status"], "skipped");
    assert_mentions(&many["reason"], &["asks for 1000 CPUs", "larger machine"]);
}

#[test]
fn routes_come_from_the_matrix_and_never_from_the_environment() {
    let route = "[routes.nap]\nsteps = [{ wait = '1ms' }]\n[workloads.nap]\npath = '/nap'\nconnections = 2\n";
    let race = Race::new(&format!("{SHORT}{ALL_THREE}{route}{GET}"))
        .with_env("PHOTOFINISH_ROUTES", "/no/such/file");
    let stderr = race.run().exits(0).stderr;
    assert_mentions(&stderr, &["checking that the servers answer alike"]);
    assert!(!stderr.contains("different-reply"), "{stderr}");
}

#[test]
fn the_request_of_a_mix_that_is_answered_differently_is_named() {
    let race = Race::new(&format!(
        "{SHORT}{ASYNC}{}[workloads.mixed]\nconnections = 2\nvalues.n = '1..1000'\n\
        mix.get = {{ weight = 1, path = '/get?n={{n}}' }}\nmix.primes = {{ weight = 1, path = '/primes' }}",
        scripted("mine", "")
    ));
    assert_mentions(
        race.run().exits(0).stderr,
        &[r#"mixed/mine: to GET /primes it answers with "ok" (2 bytes), and async with "[]""#],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn answers_that_only_writes_have_changed_are_no_difference() {
    let race = Race::new(&format!(
        r#"{SHORT}{ALL_THREE}
        [postgres]
        pool = 2
        setup = "CREATE TABLE notes (id serial)"
        [routes]
        count.steps = [{{ sql = "SELECT count(*) FROM notes" }}]
        add = {{ method = "POST", steps = [{{ sql = "INSERT INTO notes DEFAULT VALUES RETURNING id" }}] }}
        [workloads.notes]
        rate = 100
        mix.count = {{ weight = 1, path = "/count" }}
        mix.add = {{ weight = 1, method = "POST", path = "/add" }}
        "#
    ));
    let stderr = race.run().exits(0).stderr;
    assert_mentions(&stderr, &["checking that the servers answer alike"]);
    assert!(!stderr.contains("different-reply"), "{stderr}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_wait_for_the_pool_is_measured_and_can_be_limited() {
    let race = Race::new(&format!(
        r#"{SHORT}
        [postgres]
        pool = 1
        [servers]
        patient.builtin = "async"
        full = {{ builtin = "async", max_waiting = 1 }}
        hasty = {{ builtin = "async", pool_timeout = "30ms" }}
        [workloads.slow]
        path = "/db-slow?ms=20"
        connections = 5
        duration = "2500ms"
        "#
    ));
    race.run().exits(0);
    for trial in race.trials() {
        let measured = &trial["measurement"];
        let refused = measured["load"]["classes"][0]["requests"]["bad_status"] != 0;
        assert_eq!(
            refused,
            trial["cell"] != "slow/patient",
            "{}",
            trial["cell"]
        );
        if !refused {
            // Four wait while one holds the connection for 20 ms.
            assert!(measured["pool"]["mean_wait_s"].as_f64().unwrap() > 0.05);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_pause_that_outlasts_the_timeouts_is_measured_and_is_no_hang() {
    let race = Race::new(&format!(
        r#"{SHORT}{ASYNC}
        [postgres]
        pool = 2
        [workloads.stall]
        duration = "2s"
        streams.health = {{ path = "/get", rate = 20 }}
        streams.query = {{ path = "/db-fast", rate = 20, timeout = "700ms" }}
        events = [{{ at = "500ms", pause = "postgres", for = "1400ms" }}]
        "#
    ));
    race.run().exits(0);
    let measured = measurement(&race);
    let classes = &measured["load"]["classes"];
    assert_eq!(classes[0]["requests"]["ok"], 40);
    assert!(classes[1]["requests"]["timed_out"].as_u64() > Some(0));
    let time = |name: &str| measured["events"][0][name].as_f64().unwrap();
    assert!(
        time("from_s") >= 0.5 && time("until_s") >= 1.89,
        "{}",
        measured["events"]
    );
}
