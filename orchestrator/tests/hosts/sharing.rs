//! What each host does in a trial, and that the parts add up.

use photofinish_testkit::network::Network;
use photofinish_testkit::race::{Race, assert_mentions, eventually, scripted, scripted_server};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::ASYNC;

const AWKWARD: [&str; 5] = ["two words", "it's", "\"$HOME\" `id` \\", "a;b|c\nd *", ""];

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
#[ignore = "needs sshd"]
fn two_load_hosts_share_the_load_exactly_and_add_up_to_what_the_server_saw() {
    let (race, hosts) = (Race::new(""), ["app", "one", "two"]);
    let Some(network) = Network::new(&hosts) else {
        return;
    };
    let network = network.with_sshd(&race);
    let script = format!(
        "printf '[%s]' \"$@\" \"$ODD\" > arguments; cat ../*/{} > governors; \
        exec \"$0\" host=$HOST tally=tally-$PORT",
        photofinish_testkit::network::GOVERNOR
    );
    let command = [
        "sh",
        "-c",
        &script,
        scripted_server().to_str().unwrap(),
        "{host}",
    ];
    let command = [&command[..], &AWKWARD].concat();
    race.write("mine/body.txt", "only the orchestrator has this file");
    race.write(
        "mine/matrix.toml",
        &format!(
            r#"
            run = {{ rounds = 1, warmup = "0s", duration = "1s" }}
            servers.mine = {{ command = {command:?}, env.ODD = "it's \"odd\"" }}
            [workloads]
            count = {{ path = "/count", method = "POST", body_file = "body.txt", connections = 5, requests = 1000 }}
            rate = {{ path = "/rate", connections = 4, rate = 201 }}
            users = {{ path = "/users", users = 3, think = "10ms" }}
            lone = {{ path = "/lone", connections = 1, requests = 10 }}
            {}link_speed = "1Gbit"
            {}{}governor = "keep"
            "#,
            network.over_ssh("app", "server"),
            network.over_ssh("one", "load"),
            network.over_ssh("two", "load"),
        ),
    );
    let ended = network
        .start(&race, "mine/matrix.toml --out out")
        .wait()
        .exits(0);
    assert_mentions(
        &ended.stderr,
        &["two: copying photofinish", "on one machine"],
    );

    let arguments = AWKWARD.map(|word| format!("[{word}]")).concat();
    assert_eq!(
        network.read("app/arguments"),
        format!("[10.9.0.2]{arguments}[it's \"odd\"]")
    );
    assert_eq!(
        network.read("app/governors"),
        "performance\nperformance\npowersave\n"
    );
    for host in hosts {
        assert_eq!(network.governor(host), "powersave");
        assert_eq!(network.processes(host), [""; 0]);
    }
    let described = &race.results()["hosts"];
    assert_eq!(described["two"]["same_machine_as"], "app");
    assert_mentions(&ended.stderr, &["hosts-share-cpus"]);
    assert_eq!(described["app"]["address"], "10.9.0.2");
    assert_eq!(described["one"]["roles"], json!(["load"]));
    assert_eq!(described["one"]["cpus"]["server"], json!([]));

    let tallies = std::fs::read_dir(network.path("app")).unwrap().flatten();
    let tallies = tallies.filter(|entry| entry.file_name().to_string_lossy().starts_with("tally"));
    let tallies =
        String::from_iter(tallies.flat_map(|entry| std::fs::read_to_string(entry.path())));
    assert_eq!(race.trials().len(), 4);
    for trial in race.trials() {
        let (name, _) = trial["cell"].as_str().unwrap().split_once('/').unwrap();
        let measured = &trial["measurement"];
        let parts = |pointer: &str| {
            ["one", "two"]
                .map(|host| number(measured["hosts"][host]["load"].pointer(pointer).unwrap()))
        };
        let (connections, ok) = (parts("/connections"), parts("/requests/ok"));
        match name {
            "count" => assert_eq!((connections, ok), ([3, 2], [600, 400])),
            "rate" => assert_eq!((connections, ok[0] + ok[1]), ([2, 2], 201)),
            "users" => assert_eq!(connections, [2, 1]),
            _ => assert_eq!((connections, ok), ([1, 0], [10, 0])),
        }
        let whole = &measured["load"]["classes"][0];
        assert_eq!(number(&whole["requests"]["total"]), ok[0] + ok[1]);
        assert_eq!(
            number(&race.cell(&format!("{name}/mine"))["requests"]["ok"]),
            ok[0] + ok[1]
        );
        // One more checked the reply. What was sent after the window may not have arrived.
        let saw = tallies.lines().filter(|path| path[1..] == *name).count() as u64 - 1;
        let sent = ok[0] + ok[1] + number(&whole["unrecorded"]);
        let in_flight = if measured["load"]["classes"][0]["unrecorded"] == 0 {
            0
        } else {
            4
        };
        assert!(
            (sent - in_flight..=sent).contains(&saw),
            "{name}: {saw} of {sent}"
        );
        for host in hosts {
            let used = &measured["hosts"][host];
            assert!(
                (0.0..1.0).contains(&used["start_error_s"].as_f64().unwrap()),
                "{used}"
            );
            if name == "rate" {
                assert_eq!(used["link"]["interface"], "eth0");
                assert!(used["link"]["received"].as_f64().unwrap() > 1000.0);
                assert_eq!(
                    used["link"]["speed"].as_f64(),
                    (host == "app").then_some(1e9)
                );
                assert_eq!(used["resources"].is_null(), host == "app");
            }
        }
    }
}

#[test]
#[ignore = "needs sshd, PostgreSQL and memcached"]
fn services_listen_only_on_their_address_and_end_when_the_orchestrator_is_killed() {
    let (race, hosts) = (Race::new(""), ["app", "db"]);
    let Some(network) = Network::new(&hosts) else {
        return;
    };
    let network = network.with_sshd(&race);
    race.write("setup.sql", "CREATE TABLE notes AS SELECT 1 AS id");
    race.write(
        "matrix.toml",
        &format!(
            r#"
            run = {{ rounds = 100, warmup = "0s", duration = "1s" }}
            postgres = {{ pool = 2, setup_file = "setup.sql" }}
            routes.notes.steps = [{{ sql = "SELECT id FROM notes" }}]
            {ASYNC}{}{}
            [workloads.both]
            streams.notes = {{ path = "/notes", rate = 20, expect.body_contains = '"id":1' }}
            streams.quote = {{ path = "/quote", rate = 20 }}
            events = [{{ at = "200ms", pause = "postgres", for = "300ms" }}]
            "#,
            network.over_ssh("app", "server"),
            network.over_ssh("db", "services"),
        ),
    );
    let running = network.start(&race, "matrix.toml --out out");
    eventually("a trial", || {
        !race.trials().is_empty() || running.has_ended()
    });
    assert_eq!(
        race.trials().first().map(|trial| &trial["status"]),
        Some(&json!("ok")),
        "{}",
        running.stderr()
    );
    let measured = &race.trials()[0]["measurement"];
    assert_eq!(measured["load"]["classes"][0]["requests"]["ok"], 20);
    assert!(measured["events"][0]["until_s"].as_f64().unwrap() > 0.49);
    assert!(measured["hosts"]["db"]["resources"]["services"]["postgres"].is_object());
    assert_eq!(measured["hosts"]["local"]["load"]["requests"]["ok"], 40);
    assert_eq!(network.listeners("db"), ["10.9.0.3"; 2]);
    eventually("the server", || network.listeners("app") == ["10.9.0.2"]);

    running.signal(Signal::KILL);
    for host in hosts {
        eventually("the host to be left", || network.processes(host).is_empty());
        assert_eq!(network.governor(host), "powersave");
    }
}

#[test]
#[ignore = "needs iproute2"]
fn a_full_link_is_named_as_the_limit() {
    let race = Race::new("");
    let Some(network) = Network::new(&["app"]) else {
        return;
    };
    network.throttle("app", "1mbit");
    let server = scripted("mine", &format!("host={{host}} body={}", "x".repeat(4000)));
    race.write(
        "matrix.toml",
        &format!(
            "run = {{ rounds = 1, warmup = '500ms', duration = '2s' }}\n\
            workloads.get = {{ path = '/get', connections = 16 }}\n{server}{}link_speed = '1Mbit'",
            network.via("app", "server")
        ),
    );
    network
        .start(&race, "matrix.toml --out out")
        .wait()
        .exits(0);
    let cell = race.cell("get/mine");
    assert_eq!(cell["limited_by"], "network", "{cell}");
}
