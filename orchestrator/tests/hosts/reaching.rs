//! Getting a runner onto each host, and what is reported before anything starts.

use std::fs;
use std::net::TcpStream;

use photofinish_testkit::network::Network;
use photofinish_testkit::race::{
    Race, Running, SHORT, assert_mentions, eventually, scripted, scripted_server, shell,
};

use crate::{ASYNC, GET, nearby};

#[test]
#[ignore = "needs sshd"]
fn every_unreachable_host_is_reported_before_anything_starts() {
    let race = Race::new("");
    let Some(network) = Network::new(&["app", "gone", "changed", "new"]) else {
        return;
    };
    let network = network.with_sshd(&race);
    network.cut("gone");
    let (key, other) = (network.read("host key.pub"), network.make_key("other key"));
    let known = format!("10.9.0.2 {key}10.9.0.4 {other}");
    network.write("known hosts", &known);
    let loads = ["gone", "changed", "new"].map(|host| network.over_ssh(host, "load"));
    let (server, app) = (
        shell("mine", "exec $SCRIPTED"),
        network.over_ssh("app", "server"),
    );
    let loads = loads.concat();
    race.write(
        "matrix.toml",
        &format!("{SHORT}{server}build = ['touch', 'built']\n{GET}{app}{loads}"),
    );
    let stderr = network
        .start(&race, "matrix.toml --out out")
        .wait()
        .exits(1)
        .stderr;
    let reports = Vec::from_iter(stderr.split("host `").skip(1));
    assert_eq!(reports.len(), 3, "{stderr}");
    assert_mentions(
        reports[0],
        &["changed` cannot be reached", "Host key verification failed"],
    );
    assert_mentions(reports[1], &["gone` cannot be reached"]);
    assert_mentions(
        reports[2],
        &["new` cannot be reached", "Host key verification failed"],
    );
    assert_eq!(network.read("known hosts"), known);
    assert!(!network.path("app/built").exists() && !race.path("out").exists());
    assert_eq!(network.processes("app"), [""; 0]);
}

#[test]
#[ignore = "needs iproute2"]
fn an_address_that_is_wrong_or_that_others_do_not_reach_is_reported() {
    let race = Race::new("");
    let Some(network) = Network::new(&["app", "one"]) else {
        return;
    };
    let hosts = network.via("app", "server") + &network.via("one", "load");
    race.write(
        "matrix.toml",
        &format!("{SHORT}{}{GET}{hosts}", scripted("mine", "host=0.0.0.0")),
    );
    let with = |address| {
        network
            .start(
                &race,
                &format!("matrix.toml --set hosts.app.address={address}"),
            )
            .wait()
    };
    assert_mentions(
        with("10.9.0.3").exits(2).stderr,
        &[
            "host `app`: its `address`, 10.9.0.3, is not one of its own",
            "10.9.0.2",
        ],
    );
    assert_mentions(
        with("127.0.0.1").exits(1).stderr,
        &["host `one` cannot reach `app` at 127.0.0.1"],
    );
    assert_mentions(
        with("10.9.0.2").exits(0).stderr,
        &["warning: app: `mine` listens on 0.0.0.0, and not only on 10.9.0.2"],
    );
}

#[test]
fn the_program_is_copied_once_and_again_if_the_copy_is_damaged() {
    // It joins its words through a shell, as ssh does, and chatters.
    let via = [
        "sh",
        "-c",
        "printf 'a banner'; exec sh -c \"$*\"",
        "it's \"odd\"",
    ];
    let race = Race::new(&format!("{SHORT}{ASYNC}{GET}{}", nearby(&via)));
    let race = race.with_env("XDG_CACHE_HOME", "a cache's $name");
    let copies = || {
        race.call("matrix.toml")
            .exits(0)
            .stderr
            .contains("app: copying")
    };
    assert_eq!([copies(), copies()], [true, false]);
    let folder = race.path("a cache's $name/photofinish/runners");
    let cached = Vec::from_iter(fs::read_dir(folder).unwrap().flatten());
    assert_eq!(cached.len(), 1);
    let mut damaged = fs::read(cached[0].path()).unwrap();
    damaged.push(0);
    fs::write(cached[0].path(), &damaged).unwrap();
    assert!(copies());
    assert_eq!(
        cached[0].path().metadata().unwrap().len() + 1,
        damaged.len() as u64
    );
}

#[test]
fn a_host_where_the_program_cannot_run_says_why() {
    for (via, stand_in, cause) in [
        (
            &["env"][..],
            ("uname", "echo Darwin arm64"),
            &["cannot run this photofinish: it is Darwin arm64"][..],
        ),
        // As on a file system that is mounted noexec.
        (
            &["env"],
            ("chmod", ""),
            &["cannot run this photofinish", "noexec", "Permission denied"],
        ),
        (&["env"], ("head", "dd bs=100 count=1"), &["a damaged copy"]),
        (
            &["env", "PATH=/nowhere"],
            ("unused", ""),
            &["needs a POSIX `sh`"],
        ),
        (
            &["kubectl"],
            ("kubectl", "exec \"$@\" </dev/null"),
            &["need -i"],
        ),
        (
            &["no-such-program"],
            ("unused", ""),
            &["cannot start `no-such-program`"],
        ),
    ] {
        let race = Race::new(&format!("{SHORT}{ASYNC}{GET}{}", nearby(via)));
        race.stand_in(stand_in.0, stand_in.1);
        let stderr = race.run().exits(1).stderr;
        assert_mentions(&stderr, &["host `app`", "Nothing was started"]);
        assert_mentions(&stderr, cause);
        let cached = fs::read_dir(race.path("cache/photofinish/runners"));
        assert_eq!(cached.into_iter().flatten().count(), 0);
    }
}

#[test]
fn a_folder_that_was_asked_for_has_to_be_on_the_host() {
    let server = scripted("mine", "") + "cwd = '/no/such/folder'\n";
    let race = Race::new(&format!("{SHORT}{server}{GET}{}", nearby(&["env"])));
    assert_mentions(
        race.run().exits(2).stderr,
        &["host `app`: `mine` is to run in /no/such/folder"],
    );
}

#[test]
fn a_server_given_by_url_is_loaded_from_each_load_host_and_resuming_checks_each() {
    let port = std::net::TcpListener::bind("127.0.0.3:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let hosts = "hosts.here.roles = ['load']\nhosts.far = { roles = ['load'], via = ['env', 'PHOTOFINISH_SYSFS=far/sys'] }";
    let race = Race::new(&format!(
        "{hosts}\nservers.up.url = 'http://127.0.0.3:{port}'\n{SHORT}{GET}requests = 40"
    ));
    let mut command = race.command(scripted_server().to_str().unwrap());
    command.args(["host=127.0.0.3", &format!("port={port}")]);
    let _server = Running::start(command);
    eventually("the server", || {
        TcpStream::connect(("127.0.0.3", port)).is_ok()
    });
    race.run().exits(0);
    let used = &race.trials()[0]["measurement"]["hosts"];
    for host in ["here", "far"] {
        assert!(
            used[host]["load"]["requests"]["ok"].as_u64() > Some(0),
            "{used}"
        );
    }
    race.write(
        &format!("far/{}", photofinish_testkit::network::GOVERNOR),
        "powersave\n",
    );
    assert_mentions(
        race.call("matrix.toml --resume out").exits(2).stderr,
        &["on host `far`, the governor has changed"],
    );
}
