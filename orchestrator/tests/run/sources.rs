//! Where the services come from.

use photofinish_testkit::race::{Race, SHORT, assert_mentions, shell};
use photofinish_testkit::services::{Memcached, PASSWORD, Port, Postgres};

use crate::{ALL_THREE, ASYNC, GET};

pub(crate) const DB: &str = "[workloads.db]\npath = \"/db-fast?num=3\"\nconnections = 4\n";
pub(crate) const QUOTE: &str = "[workloads.quote]\npath = \"/quote\"\nconnections = 4\n";

pub(crate) fn with_nothing_installed(matrix: &str) -> Race {
    Race::new(matrix).with_env("PHOTOFINISH_SERVICE_PATH", "/nowhere")
}

#[test]
fn without_a_service_its_cells_are_skipped_and_the_rest_run() {
    // Neither may lead a run to a database that the matrix does not name.
    let race = with_nothing_installed(&format!("{SHORT}{ASYNC}{GET}{DB}{QUOTE}"))
        .with_env("DATABASE_URL", "postgres:///?host=/nowhere")
        .with_env("PGHOST", "/nowhere");
    race.run().exits(0);
    assert_eq!(race.cell("get/async")["status"], "ok");
    for (id, package) in [("db/async", "postgresql"), ("quote/async", "memcached")] {
        assert_eq!(race.cell(id)["status"], "skipped");
        assert_mentions(&race.cell(id)["reason"], &["sudo", package]);
    }
    race.call("matrix.toml --workloads db").exits(1);
}

#[test]
fn no_service_is_sought_unless_a_selected_workload_needs_it() {
    let race = with_nothing_installed(&format!("{SHORT}{ASYNC}{GET}{DB}"));
    race.stand_in("docker", "touch asked; exit 1");
    race.call("matrix.toml --workloads get").exits(0);
    assert!(!race.path("asked").exists());
    race.run().exits(0);
    assert!(race.path("asked").exists());
}

#[test]
#[ignore = "needs PostgreSQL and memcached"]
fn installed_services_serve_all_three_and_their_counters_match() {
    let race = Race::new(&format!(
        "{SHORT}slice = 'off'\n[postgres]\npool = 4\n{ALL_THREE}{DB}{QUOTE}"
    ));
    race.run().exits(0);
    assert_eq!(
        race.results()["hosts"]["local"]["services"]["postgres"]["from"],
        "installed"
    );
    assert_eq!(race.trials().len(), 6);
    for trial in race.trials() {
        let measurement = &trial["measurement"];
        let each = if measurement["audit"]["service"] == "memcached" {
            2
        } else {
            1
        };
        let asked = measurement["load"]["classes"][0]["ok_ever"]
            .as_u64()
            .unwrap()
            * each;
        let calls = measurement["audit"]["calls"].as_u64().unwrap();
        assert!(
            (asked..asked + 200).contains(&calls),
            "{}: {calls} for {asked}",
            trial["cell"]
        );
    }
    assert_eq!(race.temporary_files(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_pool_that_the_database_cannot_hold_is_refused_before_the_run() {
    let race = Race::new(&format!("{SHORT}[postgres]\npool = [5, 300]\n{ASYNC}{DB}"));
    assert_mentions(
        race.run().exits(2).stderr,
        &["`postgres.pool` is 300", "max_connections"],
    );
    assert!(!race.path("out").exists());
    assert_eq!(race.temporary_files(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_given_database_gets_nothing_created_and_its_password_is_not_written() {
    let postgres = Postgres::start();
    let objects = || {
        postgres.number("SELECT (SELECT count(*) FROM pg_class) + (SELECT count(*) FROM pg_proc)")
    };
    let before = objects();
    let tattler = shell(
        "tattler",
        &format!(
            "echo $DATABASE_URL pool $DATABASE_POOL, ${{0:+{}}}{}; exit 1",
            &PASSWORD[..3],
            &PASSWORD[3..]
        ),
    );
    let race = Race::new(&format!(
        "{SHORT}[postgres]\npool = 3\n{ASYNC}{tattler}{DB}"
    ));
    let ended = race
        .call(&format!(
            "matrix.toml --out out --set postgres.url={}",
            postgres.url()
        ))
        .exits(1);
    assert_eq!(race.cell("db/async")["status"], "ok");
    assert_eq!(objects(), before);
    assert_mentions(race.read("out/logs/tattler.log"), &[":***@", "pool 3, ***"]);
    let files = [
        "trials.jsonl",
        "results.json",
        "logs/tattler.log",
        "logs/async.log",
    ];
    let written = files.map(|file| race.read(&format!("out/{file}"))).concat()
        + &ended.stdout
        + &ended.stderr;
    assert!(!written.contains(PASSWORD));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_abandoned_query_does_not_run_on() {
    let postgres = Postgres::start();
    let slow = "[workloads.slow]\npath = \"/db-slow?ms=60000\"\ntimeout = \"1s\"\n";
    let race = Race::new(&format!(
        "{SHORT}[postgres]\npool = 2\nurl = \"{}\"\n{ASYNC}{slow}",
        postgres.url()
    ));
    race.run().exits(1);
    assert_mentions(&race.cell("slow/async")["reason"], &["did not answer GET"]);
    assert_eq!(postgres.connections("wait_event = 'PgSleep'"), 0);
}

#[test]
#[ignore = "needs memcached"]
fn a_given_cache_is_left_as_it_was_found() {
    let memcached = Memcached::start();
    let race = Race::new(&format!(
        "{SHORT}[memcached]\nurl = \"memcached://{}\"\n{ASYNC}{QUOTE}",
        memcached.address()
    ));
    race.call("matrix.toml").exits(0);
    assert_eq!(memcached.stat("curr_items"), 0);
    memcached.set("msg_var", "theirs");
    assert_mentions(race.run().exits(1).stdout, &["overwrite"]);
}

/// A `docker` whose containers are the test's own services. It notes each call in `calls`, and
/// then runs the script `before`, if there is one.
pub(crate) fn stand_in_compose(race: &Race, up: &str, postgres: &Postgres, memcached: &Memcached) {
    postgres.execute("CREATE ROLE photofinish SUPERUSER LOGIN PASSWORD 'photofinish'");
    postgres.execute("CREATE DATABASE photofinish");
    race.stand_in(
        "docker",
        &format!(
            r#"
        grep -q max_connections=300 "$5" || exit 1
        echo "$3 $6 $PHOTOFINISH_SERVICE_CPUS" >> calls
        [ -e before ] && . ./before
        case "$6 $7" in
            up*) echo "$PHOTOFINISH_SERVICE_CPUS" > cpuset ;;
            exec*) shift 8; [ -n "$(cat cpuset)" ] && exec taskset -c "$(cat cpuset)" "$@" ;;
            ps*) printf '{up}' ;;
            "port postgres") echo 127.0.0.1:{} ;;
            "port memcached") echo {} ;;
        esac"#,
            postgres.port(),
            memcached.address()
        ),
    );
}

#[test]
#[ignore = "needs PostgreSQL and memcached"]
fn compose_services_that_are_up_come_first_and_are_left_up() {
    let (postgres, memcached) = (Postgres::start(), Memcached::start());
    let race = Race::new(&format!("{SHORT}[postgres]\npool = 4\n{ASYNC}{DB}{QUOTE}"));
    stand_in_compose(&race, "memcached\\npostgres\\n", &postgres, &memcached);
    race.run().exits(0);
    assert_eq!(
        race.results()["hosts"]["local"]["services"]["postgres"]["from"],
        "compose"
    );
    assert!(memcached.stat("cmd_get") > 0);
    assert!(
        race.read("calls")
            .lines()
            .all(|call| call.starts_with("photofinish p")),
        "{}",
        race.read("calls")
    );
}

#[test]
#[ignore = "needs PostgreSQL and memcached"]
fn compose_is_started_as_the_last_resort_and_taken_down() {
    let (postgres, memcached) = (Postgres::start(), Memcached::start());
    let race = with_nothing_installed(&format!("{SHORT}[postgres]\npool = 4\n{ASYNC}{DB}"));
    stand_in_compose(&race, "", &postgres, &memcached);
    race.run().exits(0);
    let calls = race.read("calls");
    let calls: Vec<Vec<_>> = calls
        .lines()
        .map(|call| call.split(' ').collect())
        .collect();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| call[1])),
        ["ps", "up", "port", "exec", "down"]
    );
    assert!(calls[1][0] == calls[4][0] && calls[4][0] != "photofinish" && !calls[1][2].is_empty());
    assert_eq!(
        race.results()["hosts"]["local"]["services"]["postgres"]["pinned"],
        true
    );
    assert_mentions(race.read("out/report.md"), &["Docker forwards"]);
    assert_eq!(race.temporary_files(), 0);
}

#[test]
#[ignore = "needs PostgreSQL and memcached"]
fn a_container_that_docker_does_not_confine_is_not_recorded_as_pinned() {
    let (postgres, memcached) = (Postgres::start(), Memcached::start());
    let race = with_nothing_installed(&format!("{SHORT}[postgres]\npool = 4\n{ASYNC}{DB}"));
    stand_in_compose(&race, "", &postgres, &memcached);
    let rootless = "[ $6 = exec ] && { cat ${10}; printf 'Cpus_allowed_list:\\t0-255\\n'; exit; }";
    let small = "[ -n \"$PHOTOFINISH_SERVICE_CPUS\" ] && \
        { echo 'Requested CPUs are not available - requested 9, available: 0-1' >&2; exit 1; }";
    for docker in [rootless, small] {
        race.write("before", docker);
        assert_mentions(race.run().exits(0).stderr, &["does not hold PostgreSQL"]);
        let services = &race.results()["hosts"]["local"]["services"];
        assert_eq!(services["postgres"]["pinned"], false);
        std::fs::remove_dir_all(race.path("out")).unwrap();
    }
}

#[test]
fn compose_that_cannot_be_used_says_why() {
    let closed = Port::reserve();
    let elsewhere = format!("[ $6 = ps ] && echo postgres || echo {}", closed.number());
    let fails = |said: &str| format!("echo '{said}' >&2; exit 1");
    for (docker, daemon, advice) in [
        (
            fails("Cannot connect to the Docker daemon"),
            "",
            "Start Docker",
        ),
        (
            fails("connect: permission denied"),
            "",
            "the group `docker`",
        ),
        (
            fails("podman-compose: error: unrecognized arguments"),
            "",
            "Compose 2",
        ),
        (elsewhere, "", "this machine's Docker"),
        ("exit 0".into(), "ssh://me@big.invalid", "DOCKER_HOST is"),
    ] {
        let race = Race::new(&format!("{SHORT}[postgres]\nfrom = 'compose'\n{ASYNC}{DB}"));
        race.stand_in("docker", &docker);
        let race = race.with_env("DOCKER_HOST", daemon);
        race.run().exits(1);
        assert_mentions(&race.cell("db/async")["reason"], &[advice]);
    }
}
