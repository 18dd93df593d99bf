//! A bad server fails its own cell, with the reason, and no other.

use std::process::Command;

use photofinish_testkit::race::{
    Race, Running, SHORT, assert_mentions, eventually, scripted, scripted_server, shell,
};

use crate::{ASYNC, GET};

const STRICT: &str = "timeout = \"2s\"\nexpect.body = \"ok\"\n";

#[test]
fn each_way_to_fail_is_named_and_the_rest_still_run() {
    let servers = [
        "[servers.absent]\ncommand = [\"no-such-program\"]\n".into(),
        shell("unbuilt", "exec $SCRIPTED")
            + "build = [\"sh\", \"-c\", \"echo a type error; exit 3\"]\n",
        shell("quits", "echo bad config >&2; exit 4"),
        shell("deaf", "echo thinking; sleep 100") + "ready_timeout = \"1s\"\n",
        scripted("wrong", "body=nope"),
        scripted("mute", "hang_after=0"),
        scripted("crashes", "exit_after=6"),
        scripted("hangs", "hang_after=10"),
        scripted("sours", "wrong_after=1"),
        ASYNC.into(),
    ];
    let race = Race::new(&format!(
        "[run]\nrounds = 2\nwarmup = \"0s\"\nduration = \"1s\"\n{}{GET}{STRICT}",
        servers.concat()
    ));
    let ended = race.run().exits(1);
    for (server, reason) in [
        ("absent", "cannot start `no-such-program`"),
        ("unbuilt", "the build failed"),
        ("quits", "ended before it was ready (exit status: 4)"),
        ("deaf", "not ready on / within 1s"),
        ("wrong", "nope"),
        ("mute", "did not answer GET /get"),
        ("crashes", "ended under load (exit status: 7)"),
        ("hangs", "hung under load"),
        ("sours", "no request was ok"),
    ] {
        let cell = race.cell(&format!("get/{server}"));
        assert_eq!(cell["status"], "failed", "{server}");
        assert_mentions(&cell["reason"], &[reason]);
        assert!(cell["metrics"].get("throughput").is_none(), "{server}");
    }
    assert_mentions(
        ended.stdout,
        &["a type error", "bad config", "thinking", "giving up after"],
    );
    assert_eq!(race.cell("get/async")["status"], "ok");
}

#[test]
fn a_server_that_errs_now_and_then_is_measured_with_its_errors() {
    let race = Race::new(&format!(
        "{SHORT}{}{GET}",
        scripted("flaky", "fail_every=2")
    ));
    race.run().exits(0);
    let requests = &race.cell("get/flaky")["requests"];
    assert!(
        requests["ok"].as_u64() > Some(0) && requests["bad_status"].as_u64() > Some(0),
        "{requests}"
    );
}

#[test]
fn a_builtin_server_is_checked_without_an_expect() {
    let race = Race::new(&format!(
        "{SHORT}{ASYNC}[workloads.typo]\npath = \"/prims\""
    ));
    race.run().exits(1);
    assert_mentions(&race.cell("typo/async")["reason"], &["status 404"]);
}

/// The test opens the port itself, as a leftover server or a container engine would.
fn with_a_stranger_on_the_port(race: &Race) -> photofinish_testkit::race::Ended {
    let running = race.start("matrix.toml --out out");
    eventually("the port", || race.read("port").ends_with('\n'));
    let mut stranger = Command::new(scripted_server());
    stranger.env("PORT", race.read("port").trim());
    let _stranger = Running::start(stranger);
    running.wait()
}

#[test]
fn a_stranger_on_the_port_is_never_measured() {
    let race = Race::new(&format!(
        "{SHORT}{}{GET}",
        shell("mine", "echo $PORT > port; sleep 100")
    ));
    with_a_stranger_on_the_port(&race).exits(1);
    assert_mentions(
        &race.cell("get/mine")["reason"],
        &["which this run did not start"],
    );
}

#[test]
fn a_server_behind_docker_is_measured_as_unverified() {
    let race = Race::new(&format!(
        "{SHORT}[servers.boxed]\ncommand = [\"docker\", \"run\", \"{{port}}\"]\n{GET}"
    ));
    race.stand_in("docker", "echo $2 > port; sleep 100");
    with_a_stranger_on_the_port(&race).exits(0);
    assert_eq!(race.trials()[0]["measurement"]["listener"], "unverified");
}

#[test]
fn a_servers_log_cannot_drive_the_terminal() {
    let race = Race::new(&format!(
        "{SHORT}{}{GET}",
        shell("noisy", "printf 'a\\033[2Jb'; exit 1")
    ));
    let ended = race.run().exits(1);
    assert_mentions(&ended.stdout, &["[2Jb"]);
    assert!(!(ended.stdout + &ended.stderr).contains('\x1b'));
}

#[test]
fn a_fixed_count_does_not_wait_out_a_hung_server() {
    let race = Race::new(&format!(
        "{SHORT}{}[workloads.get]\npath = '/get'\nconnections = 1\nrequests = 100000\ntimeout = '500ms'",
        scripted("hangs", "hang_after=10")
    ));
    race.run().exits(1);
    assert_mentions(
        &race.cell("get/hangs")["reason"],
        &["ok for 2s", "given up"],
    );
}

#[test]
fn a_command_with_a_nul_character_is_not_run() {
    let server = "[servers.odd]\ncommand = ['touch', 'ran', \"a\\u0000b\"]\n";
    let race = Race::new(&format!("{SHORT}{server}{GET}"));
    race.run().exits(1);
    assert_mentions(
        &race.cell("get/odd")["reason"],
        &["cannot start `touch`", "nul byte"],
    );
    assert!(!race.path("ran").exists());
}
