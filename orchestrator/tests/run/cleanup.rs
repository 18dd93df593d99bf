//! Nothing outlives a run.

use photofinish_testkit::race::{
    Race, Running, SHORT, assert_mentions, eventually, is_alive, send, shell,
};
use procfs::process::Stat;
use rustix::process::Signal;

use crate::{ASYNC, ENDLESS, GET};

/// Its grandchild leaves the process group, loses its parent and ignores SIGTERM.
const STUBBORN: &str = "(setsid sh -c 'trap \"\" TERM; echo $$ > stubborn; exec sleep 300' &); \
    while [ ! -s stubborn ]; do sleep 0.01; done; $SCRIPTED delay_ms=100 & echo > up; wait";

fn under_way() -> (Race, Running, Vec<Stat>) {
    let race = Race::new(&format!("{ENDLESS}{}", shell("mine", STUBBORN)));
    let running = race.start("matrix.toml --out out");
    eventually("the server", || race.path("up").exists());
    let started = running.descendants();
    assert!(
        started
            .iter()
            .any(|process| process.pid.to_string() == race.read("stubborn").trim())
    );
    assert_eq!(race.temporary_files(), 1);
    (race, running, started)
}

#[track_caller]
fn assert_nothing_is_left(race: &Race, started: &[Stat]) {
    assert_eq!(
        Vec::from_iter(
            started
                .iter()
                .filter(|one| is_alive(one))
                .map(|one| &one.comm)
        ),
        [""; 0]
    );
    assert_eq!(race.temporary_files(), 0);
}

#[test]
fn after_a_finished_run() {
    let race = Race::new(&format!("{SHORT}{}{GET}", shell("mine", STUBBORN)));
    race.run().exits(0);
    assert!(
        !std::path::Path::new("/proc")
            .join(race.read("stubborn").trim())
            .exists()
    );
}

#[test]
fn after_ctrl_c_and_sigterm() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (race, running, started) = under_way();
        running.signal(signal);
        assert_mentions(running.wait().exits(code).stderr, &["--resume out"]);
        assert_nothing_is_left(&race, &started);
    }
}

#[test]
fn after_the_orchestrator_is_killed() {
    let (race, running, started) = under_way();
    running.signal(Signal::KILL);
    eventually("the runner to end", || !is_alive(&started[0]));
    assert_nothing_is_left(&race, &started);
}

#[test]
fn after_the_runner_is_killed() {
    let (race, running, started) = under_way();
    send(started[0].pid, Signal::KILL);
    assert_mentions(
        running.wait().exits(1).stderr,
        &["the runner ended unexpectedly"],
    );
    assert_nothing_is_left(&race, &started);
}

#[test]
fn a_daemon_is_measured_and_stopped() {
    let race = Race::new(&format!(
        "{SHORT}{}{GET}",
        shell("daemon", "setsid $SCRIPTED & echo $! > pid")
    ));
    race.run().exits(0);
    assert!(
        !std::path::Path::new("/proc")
            .join(race.read("pid").trim())
            .exists()
    );
}

#[test]
#[ignore = "needs PostgreSQL and memcached"]
fn services_end_when_the_orchestrator_is_killed() {
    let workloads =
        "[workloads.db]\npath = \"/db-slow\"\n[workloads.quote]\npath = \"/quote\"\nrate = 10\n";
    let race = Race::new(&format!("[run]\nduration = \"2m\"\n{ASYNC}{workloads}"));
    let running = race.start("matrix.toml --out out");
    eventually("the run to begin", || {
        race.path("out/trials.jsonl").exists()
    });
    let started = running.descendants();
    assert!(
        ["postgres", "memcached"]
            .iter()
            .all(|name| started.iter().any(|one| one.comm == *name))
    );
    running.signal(Signal::KILL);
    eventually("the runner to end", || !is_alive(&started[0]));
    assert_nothing_is_left(&race, &started);
}
