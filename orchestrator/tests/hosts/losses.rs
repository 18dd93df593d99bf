//! A link, a runner or the orchestrator goes away in the middle of a trial.

use std::time::{Duration, Instant};

use photofinish_testkit::network::{GOVERNOR, Network};
use photofinish_testkit::race::{
    Race, Running, assert_mentions, eventually, is_alive, scripted, send,
};
use rustix::process::Signal;

use crate::{ASYNC, ENDLESS, nearby};

/// Two trials, each long enough to be cut.
fn matrix(network: &Network, hosts: &[String]) -> String {
    let tally = network.path("tally");
    let server = scripted("mine", &format!("host={{host}} tally={}", tally.display()));
    format!(
        "run = {{ rounds = 2, warmup = '0s', duration = '2s' }}\n\
        workloads.get = {{ path = '/get', rate = 50, connections = 4, timeout = '2s' }}\n{server}{}",
        hosts.concat()
    )
}

fn await_second_load(network: &Network, race: &Race, running: &Running) {
    let requests = || network.read("tally").lines().count();
    eventually("the first trial", || {
        !race.trials().is_empty() || running.has_ended()
    });
    assert!(!running.has_ended(), "{}", running.stderr());
    let before = requests();
    eventually("the second trial's load", || requests() > before + 3);
}

fn assert_resumes(network: &Network, race: &Race) {
    let first = race.trials();
    assert_eq!(first.len(), 1);
    network
        .start(race, "matrix.toml --resume out")
        .wait()
        .exits(0);
    let trials = race.trials();
    assert_eq!((trials.len(), &trials[0]), (2, &first[0]));
    assert_eq!(race.cell("get/mine")["requests"]["ok"], 200);
}

#[test]
#[ignore = "needs sshd"]
fn hosts_that_are_cut_off_clean_up_by_themselves_and_the_run_resumes() {
    let race = Race::new("");
    let Some(network) = Network::new(&["app", "one", "two"]) else {
        return;
    };
    let network = network.with_sshd(&race);
    let roles = [("app", "server"), ("one", "load"), ("two", "load")];
    let hosts = roles.map(|(host, role)| network.over_ssh(host, role));
    race.write("matrix.toml", &matrix(&network, &hosts));
    let running = network.start(&race, "matrix.toml --out out");
    await_second_load(&network, &race, &running);
    network.cut("app");
    network.cut("two");
    let cut = Instant::now();
    assert!(
        network
            .processes("app")
            .iter()
            .any(|name| name.starts_with("scripted"))
    );
    assert_eq!(network.governor("two"), "performance");

    assert_mentions(
        running.wait().exits(1).stderr,
        &[
            "was lost: nothing was heard from it for 10s",
            "get/mine in round 2",
            "--resume out",
        ],
    );
    for (host, _) in roles {
        eventually("the host to be left", || network.processes(host).is_empty());
        assert_eq!(network.governor(host), "powersave");
    }
    assert!(cut.elapsed() < Duration::from_secs(40));
    network.mend("app");
    network.mend("two");
    assert_resumes(&network, &race);
}

/// The stream to the runner does not cross the link, so only the load can tell.
#[test]
#[ignore = "needs iproute2"]
fn a_load_host_that_loses_the_server_is_not_held_against_it() {
    let race = Race::new("");
    let Some(network) = Network::new(&["app", "one", "two"]) else {
        return;
    };
    let roles = [("app", "server"), ("one", "load"), ("two", "load")];
    let hosts = roles.map(|(host, role)| network.via(host, role));
    race.write("matrix.toml", &matrix(&network, &hosts));
    let running = network.start(&race, "matrix.toml --out out");
    await_second_load(&network, &race, &running);
    network.cut("two");
    let stderr = running.wait().exits(1).stderr;
    assert_mentions(
        stderr,
        &["host `two` cannot reach `app` at 10.9.0.2", "--resume out"],
    );
    assert_eq!(
        roles.map(|(host, _)| network.governor(host)),
        ["powersave"; 3]
    );
    network.mend("two");
    assert_resumes(&network, &race);
}

#[test]
#[ignore = "needs iproute2"]
fn a_load_host_that_is_cut_off_in_the_warm_up_does_not_halve_the_load_unseen() {
    let race = Race::new("");
    let Some(network) = Network::new(&["app", "one", "two"]) else {
        return;
    };
    let roles = [("app", "server"), ("one", "load"), ("two", "load")];
    let hosts = roles.map(|(host, role)| network.via(host, role));
    let closed = matrix(&network, &hosts)
        .replace(
            "rounds = 2, warmup = '0s', duration = '2s'",
            "rounds = 1, warmup = '2s', duration = '200ms'",
        )
        .replace(
            "rate = 50, connections = 4, timeout = '2s'",
            "users = 4, think = '20ms', timeout = '3s'",
        );
    race.write("matrix.toml", &closed);
    let running = network.start(&race, "matrix.toml --out out");
    eventually("the load", || {
        network.read("tally").lines().count() > 3 || running.has_ended()
    });
    network.cut("two");
    assert_mentions(
        running.wait().exits(1).stderr,
        &["host `two` cannot reach `app`"],
    );
    assert!(race.trials().is_empty());
}

fn under_way(hosts: &str) -> (Race, Running) {
    let race = Race::new(&format!("{ENDLESS}{ASYNC}{hosts}"));
    race.write(GOVERNOR, "powersave\n");
    let running = race.start("matrix.toml --out out");
    eventually("the server", || {
        running.find("serve").is_some() || running.has_ended()
    });
    assert_eq!(race.read(GOVERNOR), "performance\n", "{}", running.stderr());
    (race, running)
}

#[test]
fn a_suspended_orchestrator_loses_its_remote_runners_but_not_a_local_one() {
    let (here, local) = under_way("");
    let (there, remote) = under_way(&format!(
        "[host]\ngovernor = 'keep'\n{}governor = 'performance'",
        nearby(&["env"])
    ));
    let servers = [&local, &remote].map(|running| running.find("serve").unwrap());
    local.signal(Signal::TSTP);
    std::thread::sleep(Duration::from_secs(1));
    remote.signal(Signal::TSTP);
    eventually("the far side to clean up", || {
        there.read(GOVERNOR) == "powersave\n"
    });
    assert_eq!(servers.each_ref().map(is_alive), [true, false]);
    assert_eq!(here.read(GOVERNOR), "performance\n");

    remote.signal(Signal::CONT);
    assert_mentions(remote.wait().exits(1).stderr, &["host `app` was lost"]);
    local.signal(Signal::CONT);
    local.signal(Signal::TERM);
    local.wait().exits(143);
}

#[test]
fn the_far_side_undoes_what_a_killed_runner_left() {
    let (race, running) = under_way(&format!(
        "[host]\ngovernor = 'keep'\n{}governor = 'performance'",
        nearby(&["env"])
    ));
    let server = running.find("serve").unwrap();
    send(running.find("--remote").unwrap().pid, Signal::KILL);
    assert_mentions(
        running.wait().exits(1).stderr,
        &["host `app` was lost: the runner ended unexpectedly"],
    );
    assert_eq!(race.read(GOVERNOR), "powersave\n");
    assert_eq!((is_alive(&server), race.temporary_files()), (false, 0));
}
