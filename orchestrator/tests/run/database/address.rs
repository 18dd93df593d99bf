//! Services that listen on their host's address.

use std::net::{IpAddr, TcpListener};

use photofinish_testkit::race::{Race, assert_mentions, eventually, shell};
use procfs::process::{FDTarget, Process, Stat};

use crate::ASYNC;

fn listening(processes: &[Stat]) -> Vec<IpAddr> {
    let processes = processes.iter().flat_map(|one| Process::new(one.pid));
    let descriptors = processes.flat_map(|one| one.fd()).flatten().flatten();
    let targets = Vec::from_iter(descriptors.map(|descriptor| descriptor.target));
    let is_held = |inode| {
        targets
            .iter()
            .any(|it| matches!(it, FDTarget::Socket(held) if *held == inode))
    };
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()]
        .into_iter()
        .flatten()
        .flatten();
    sockets
        .filter(|it| it.state == procfs::net::TcpState::Listen && is_held(it.inode))
        .map(|socket| socket.local_address.ip())
        .collect()
}

#[test]
#[ignore = "needs PostgreSQL and memcached"]
fn they_listen_only_there_behind_a_password_that_is_not_shown() {
    let ip = if TcpListener::bind("[::1]:0").is_ok() {
        "::1"
    } else {
        "127.0.0.1"
    };
    let tattler = "echo $DATABASE_URL > url; rest=${DATABASE_URL#*photofinish:}; echo it is ${rest%@*}; \
        while [ ! -e go ]; do sleep 0.02; done; exit 1";
    let race = Race::new(&format!(
        "[hosts.here]\nroles = ['server', 'services', 'load']\naddress = '{ip}'\n\
        [postgres]\npool = 2\ndelay = '0ms'\n{}[workloads.both]\nrate = 10\n\
        mix = {{ db.path = '/db-fast', quote.path = '/quote' }}\n",
        shell("tattler", tattler)
    ));
    let running = race.start("matrix.toml --out out --set run.rounds=1");
    eventually("the server", || race.read("url").ends_with('\n'));
    let all = running.descendants();
    assert_eq!(listening(&all), [ip.parse::<IpAddr>().unwrap(); 3]);

    let mut config: postgres::Config = race.read("url").trim().parse().unwrap();
    let password = String::from_utf8_lossy(config.get_password().unwrap()).into_owned();
    config.connect(postgres::NoTls).unwrap();
    assert!(
        config
            .password("photofinish")
            .connect(postgres::NoTls)
            .is_err()
    );
    let arguments = all.iter().flat_map(|one| Process::new(one.pid)?.cmdline());
    assert!(!arguments.flatten().any(|word| word.contains(&password)));

    race.write("go", "");
    let ended = running.wait().exits(1);
    assert_mentions(race.read("out/logs/tattler.log"), &["it is ***"]);
    assert!(!(race.read("out/trials.jsonl") + &ended.stdout + &ended.stderr).contains(&password));
}

#[test]
fn a_url_that_another_host_cannot_reach_is_refused() {
    let race = Race::new(&format!(
        "[hosts.app]\nroles = ['server', 'load']\n\
        [hosts.db]\nroles = ['services']\nvia = ['env']\naddress = '127.0.0.1'\n\
        [postgres]\nurl = 'postgres://u@/d?host=/nowhere'\n{ASYNC}{}",
        crate::sources::DB
    ));
    assert_mentions(
        race.run().exits(2).stderr,
        &["`postgres.url`", "Unix socket"],
    );
}
