use photofinish_load::allowed_cpus;
use photofinish_testkit::race::{assert_mentions, scripted};
use photofinish_testkit::services::Postgres;
use photofinish_testkit::skip::{Need, skip};
use serde_json::Value;

use crate::{ONE_SECOND, builtin, results, warns};

/// The result of one server under the workload with these keys.
fn cell(server: &str, workload: &str) -> Value {
    results(&[ONE_SECOND, server, "[workloads.w]", workload])["cells"][0].take()
}

#[track_caller]
fn assert_limit(cell: &Value, limit: &str, evidence: &str) {
    assert_eq!(cell["limited_by"], limit, "{}", cell["limited_by_evidence"]);
    assert_mentions(&cell["limited_by_evidence"], &[evidence]);
}

/// Beside other busy programs nothing of ours may get to fill a CPU, and the results then warn of
/// them. Only such a race is run again: a wrong limit on a quiet machine fails at once.
#[track_caller]
fn assert_cpu_limit(server: &str, workload: &str, limit: &str, evidence: &str) {
    const TRIES: u32 = 30;
    if allowed_cpus().unwrap().len() < 2 {
        return skip(Need::Quiet, "it needs two CPUs");
    }
    for _ in 0..TRIES {
        let cell = cell(server, workload);
        let was_disturbed = warns(&cell, "noisy-neighbour") || warns(&cell, "steal");
        if cell["limited_by"] == limit || !was_disturbed {
            return assert_limit(&cell, limit, evidence);
        }
    }
    skip(
        Need::Quiet,
        &format!("other work disturbed all {TRIES} races"),
    );
}

/// The server on one CPU, and the load and the services on the first. With only one, all share it.
fn host(server: usize) -> String {
    let cpus = allowed_cpus().unwrap();
    let (server, rest) = (cpus[server.min(cpus.len() - 1)], cpus[0]);
    format!(
        "[host]\nserver_cpus = \"{server}\"\nload_cpus = \"{rest}\"\nservice_cpus = \"{rest}\"\n"
    )
}

#[test]
fn computing_is_limited_by_the_server() {
    assert_cpu_limit(
        &(host(1) + &builtin("async")),
        "path = '/primes?num=5000'\nconnections = 8",
        "server",
        "the server used",
    );
}

#[test]
fn a_server_on_the_loads_cpu_is_limited_by_sharing_it() {
    assert_cpu_limit(
        &(host(0) + &builtin("coroutine")),
        "path = '/get'\nconnections = 32",
        "shared-cpu",
        "with the load generator",
    );
}

#[test]
fn replies_that_are_costly_to_check_are_limited_by_the_load_generator() {
    // The text that is sought nearly matches at every other byte.
    let server = scripted("s", &format!("body={}b", "ab".repeat(50_000)));
    let workload = "path = '/work'\nconnections = 4\nexpect.body_contains = 'abababababababb'";
    assert_cpu_limit(
        &(host(1) + &server),
        workload,
        "load-generator",
        "the load generator",
    );
}

#[test]
fn a_rate_with_too_few_connections_is_limited_by_the_load_generator() {
    let cell = cell(
        &builtin("async"),
        "path = '/wait?ms=250'\nrate = 16\nconnections = 2",
    );
    assert_limit(&cell, "load-generator", "raise `connections`");
    assert_mentions(&cell["at_least"], &["throughput"]);
}

#[test]
fn too_few_blocking_workers_are_a_pool() {
    let server = builtin("blocking") + "threads = 2";
    let cell = cell(&server, "path = '/wait?ms=50'\nconnections = 10");
    assert_limit(&cell, "pool", "2 blocked workers");
}

#[test]
fn a_load_that_is_met_is_the_limit() {
    for (workload, evidence) in [
        ("path = '/wait?ms=300'\nconnections = 4", "waited out"),
        ("path = '/get'\nrate = 5", "5 req/s were answered"),
        ("path = '/get'\nusers = 4\nthink = '400ms'", "4 users"),
    ] {
        assert_limit(&cell(&builtin("async"), workload), "offered-load", evidence);
    }
}

#[test]
fn a_wait_that_we_cannot_see_is_unknown() {
    let cell = cell(
        &scripted("s", "delay_ms=20"),
        "path = '/work'\nconnections = 4",
    );
    assert_limit(&cell, "unknown", "nothing of ours was full");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn slow_queries_are_limited_by_the_pool() {
    let server = builtin("async") + "[postgres]\npool = 4";
    let cell = cell(&server, "path = '/db-slow?ms=50'\nconnections = 16");
    assert_limit(&cell, "pool", "pool of 4");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slow_database_is_the_limit() {
    let postgres = Postgres::start();
    let mut database = postgres::Client::connect(&postgres.url(), postgres::NoTls).unwrap();
    let oversleep = "CREATE FUNCTION public.pg_sleep(float8) RETURNS void LANGUAGE sql
            AS 'SELECT pg_catalog.pg_sleep(0.25)';
        ALTER DATABASE race SET search_path = public, pg_catalog";
    database.batch_execute(oversleep).unwrap();
    drop(database);
    let server = format!(
        "{}[postgres]\nurl = {:?}\npool = 8",
        builtin("async"),
        postgres.url()
    );
    let cell = cell(&server, "path = '/db-slow?ms=1'\nconnections = 4");
    assert_limit(&cell, "service", "PostgreSQL took");
    assert!(cell["latency_us"]["min"].as_f64() > Some(250e3));
}
