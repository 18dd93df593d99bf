//! How long a server takes from spawn to listening with full pools of 50, and then to end.
//!
//! `cargo bench -p orchestrator --bench startup` (needs PostgreSQL and memcached installed)

use std::net::TcpStream;
use std::process::Command;
use std::time::Instant;

use photofinish_contract::Kind;
use photofinish_testkit::services::{Memcached, Port, Postgres, wait_until};
use rustix::process::{Pid, Signal, kill_process};

const RUNS: usize = 11;

fn main() {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let (postgres, memcached) = (Postgres::start(), Memcached::start());
    println!("milliseconds over {RUNS} runs: median [least, most]");
    for kind in Kind::ALL {
        let (starts, stops) = (0..RUNS).map(|_| run(kind, &postgres, &memcached)).unzip();
        let (name, start, stop) = (kind.name(), spread(starts), spread(stops));
        println!("{name:<10} start {start}  stop {stop}");
    }
}

fn run(kind: Kind, postgres: &Postgres, memcached: &Memcached) -> (u128, u128) {
    wait_until("the last backends exit", || {
        postgres.connections("true") == 0
    });
    let port = Port::reserve();
    let spawned = Instant::now();
    let mut server = Command::new(env!("CARGO_BIN_EXE_photofinish"))
        .args(["serve", kind.name(), "--port", &port.number().to_string()])
        .env_clear()
        .env("DATABASE_URL", postgres.url())
        .env("MEMCACHED_ADDR", memcached.address())
        .spawn()
        .unwrap();
    wait_until("the server listens", || {
        TcpStream::connect(port.address()).is_ok()
    });
    let start = spawned.elapsed();
    let connections = postgres.connections("true");
    let signalled = Instant::now();
    kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
    server.wait().unwrap();
    assert_eq!(connections, 50);
    (start.as_millis(), signalled.elapsed().as_millis())
}

fn spread(mut times: Vec<u128>) -> String {
    times.sort_unstable();
    format!("{} [{}, {}]", times[RUNS / 2], times[0], times[RUNS - 1])
}
