//! The results folder: interruption, resuming, a full disk, and folders from other releases.

use photofinish_testkit::photofinish;
use photofinish_testkit::race::{
    Race, Running, SHORT, assert_mentions, eventually, is_alive, shell,
};
use rustix::process::Signal;

use crate::{ASYNC, GET};

/// Two servers in three rounds of whole trials. The last start of `mine` stalls while `stall` exists.
fn stalling() -> Race {
    // One start goes to comparing the servers' replies.
    let script = "echo >> starts; while [ $(wc -l < starts) -ge 4 ] && [ -e stall ]; do touch stalled; sleep 0.05; done; exec $SCRIPTED";
    let race = Race::new(&format!(
        "{}slice = 'off'\n{ASYNC}{}{GET}",
        SHORT.replace("rounds = 1", "rounds = 3"),
        shell("mine", script)
    ));
    race.write("stall", "");
    race
}

fn stalled(race: &Race) -> Running {
    // If the tests run under `nohup`, the run would inherit that and ignore SIGHUP.
    let mut command = race.command("env");
    command.arg("--default-signal=HUP").arg(photofinish());
    command.args("matrix.toml --out out --set run.margin=7%".split(' '));
    let running = Running::start(command);
    eventually("the last round", || race.path("stalled").exists());
    running
}

#[track_caller]
fn assert_each_trial_once(race: &Race) {
    let mut done: Vec<_> = race
        .trials()
        .iter()
        .map(|trial| format!("{} {}", trial["cell"], trial["round"]))
        .collect();
    assert_eq!(done.len(), 6);
    done.sort();
    done.dedup();
    assert_eq!(done.len(), 6);
    assert_eq!(race.read("out/trials.jsonl").lines().count(), 7);
}

#[test]
fn ctrl_c_or_a_closed_terminal_reports_what_there_is_so_far() {
    for (signal, status) in [(Signal::INT, 130), (Signal::HUP, 129)] {
        let race = stalling();
        let running = stalled(&race);
        assert_mentions(
            race.call("matrix.toml --resume out").exits(2).stderr,
            &["another run"],
        );
        running.signal(signal);
        assert_mentions(
            running.wait().exits(status).stdout,
            &["async", "mine", "req/s"],
        );
        assert_eq!(race.results()["complete"], false);
    }
}

#[test]
fn resume_carries_on_after_a_kill_and_a_half_written_line() {
    let race = stalling();
    let running = stalled(&race);
    let runner = running.descendants().remove(0);
    running.signal(Signal::KILL);
    eventually("the runner to end", || !is_alive(&runner));
    let saved = race.read("out/trials.jsonl");
    assert!(race.trials().len() >= 4);
    race.write(
        "out/trials.jsonl",
        &format!("{saved}{{\"kind\":\"trial\",\"cel"),
    );
    std::fs::remove_file(race.path("stall")).unwrap();

    race.call("matrix.toml --resume out").exits(0);
    assert!(race.read("out/trials.jsonl").starts_with(&saved));
    assert_each_trial_once(&race);
    race.call("matrix.toml --resume out --set run.margin=7%")
        .exits(0);
    assert_each_trial_once(&race);
}

#[test]
fn a_changed_matrix_is_not_resumed_and_a_folder_is_not_overwritten() {
    let race = Race::new(&format!("{SHORT}{ASYNC}{GET}"));
    race.run().exits(0);
    let saved = race.read("out/trials.jsonl");
    assert_mentions(race.run().exits(2).stderr, &["never overwritten"]);
    assert_mentions(
        race.call("matrix.toml --resume out --quick")
            .exits(2)
            .stderr,
        &["has changed"],
    );
    race.write("matrix.toml", &format!("{SHORT}{ASYNC}{GET}pipeline = 2"));
    assert_mentions(
        race.call("matrix.toml --resume out").exits(2).stderr,
        &["has changed"],
    );
    assert_eq!(race.read("out/trials.jsonl"), saved);
}

#[test]
fn a_full_disk_is_named_and_what_was_saved_can_be_resumed() {
    let race = stalling();
    std::fs::remove_file(race.path("stall")).unwrap();
    // A limit on file size fails a write midway, as a full disk does. It counts blocks of 512.
    let mut limited = race.command("sh");
    limited.args([
        "-c",
        "ulimit -f 20; exec \"$0\" matrix.toml --out out",
        env!("CARGO_BIN_EXE_photofinish"),
    ]);
    assert_mentions(
        Running::start(limited).wait().exits(1).stderr,
        &["cannot write to out/trials.jsonl"],
    );
    assert!(race.read("out/trials.jsonl").ends_with("}\n") && race.trials().len() < 6);
    race.call("matrix.toml --resume out").exits(0);
    assert_each_trial_once(&race);
}

#[test]
fn secrets_in_the_matrix_are_not_saved() {
    let server = shell("mine", "exec $SCRIPTED") + "env.API_TOKEN = \"hunter2\"\n";
    let race = Race::new(&format!(
        "{SHORT}{server}{GET}headers.Authorization = \"Bearer hunter2\""
    ));
    race.call("matrix.toml --out out --set workloads.get.headers.Cookie=hunter2")
        .exits(0);
    let saved = race.read("out/trials.jsonl") + &race.read("out/results.json");
    assert!(saved.contains("API_TOKEN") && !saved.contains("hunter2"));
}

#[test]
fn compare_reads_saved_runs_and_names_a_damaged_or_newer_one() {
    let race = Race::new("");
    let saved = include_str!("../fixtures/format-1/first/trials.jsonl");
    race.write("old/trials.jsonl", saved);
    race.write(
        "newer/trials.jsonl",
        &saved.replacen("\"format\":1", "\"format\":99", 1),
    );
    race.write("damaged/trials.jsonl", &saved.replacen("\n{", "\n?", 1));
    assert_mentions(
        race.call("compare old old").exits(0).stdout,
        &["coroutine", "Drift"],
    );
    assert_mentions(
        race.call("compare old newer").exits(2).stderr,
        &["format 99"],
    );
    assert_mentions(
        race.call("compare damaged old").exits(2).stderr,
        &["line 2 is damaged"],
    );
}
