//! What the relay behind `postgres.delay` costs: the time that it adds beyond the delay, its CPU
//! time for each round trip, and the rate at which it fills its CPU.
//!
//! `cargo bench -p orchestrator --bench delay` (needs two CPUs)
//!
//! Both ends of every connection are this process, on one CPU. The relay has another.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use photofinish_testkit::services::Relay;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const RUNS: usize = 5;
const LENGTH: Duration = Duration::from_secs(1);
/// About a short query, or its answer.
const MESSAGE: [u8; 100] = [0; 100];
/// Connections, and the delay in microseconds. Without one there is no relay.
const CASES: [(usize, Option<u64>); 9] = [
    (1, None),
    (1, Some(0)),
    (1, Some(200)),
    (1, Some(2_000)),
    (1, Some(20_000)),
    (50, Some(2_000)),
    (300, None),
    (300, Some(0)),
    (300, Some(2_000)),
];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let allowed = sched_getaffinity(None).unwrap();
    let mut cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    let (ours, its) = (cpus.next().unwrap(), cpus.next_back().expect("two CPUs"));
    pin(None, ours);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let echo = listener.local_addr().unwrap();
    tokio::spawn(serve(listener));

    let mut runs = CASES.map(|_| Vec::new());
    for _ in 0..RUNS {
        for ((connections, delay_us), runs) in CASES.into_iter().zip(&mut runs) {
            let delay = delay_us.map(Duration::from_micros);
            let relay = delay.map(|delay| Relay::start(echo, delay));
            relay
                .iter()
                .for_each(|it| pin(Pid::from_raw(it.pid()), its));
            runs.push(run(echo, relay, connections, delay.unwrap_or_default()).await);
        }
    }
    println!("medians of {RUNS} runs; times in µs, and round trips less the delay");
    println!("connections    delay      p50      p99  relay CPU  trips/s  relay busy %");
    for ((connections, delay_us), runs) in CASES.into_iter().zip(runs) {
        let [p50, p99, cpu, rate, busy] = std::array::from_fn(|figure| {
            quantile(&mut Vec::from_iter(runs.iter().map(|run| run[figure])), 0.5)
        });
        let delay = delay_us.map_or("no relay".into(), |us| us.to_string());
        println!(
            "{connections:11} {delay:>8} {p50:8.0} {p99:8.0} {cpu:10.1} {rate:8.0} {busy:13.0}"
        );
    }
}

fn pin(pid: Option<Pid>, cpu: usize) {
    let mut set = CpuSet::new();
    set.set(cpu);
    sched_setaffinity(pid, &set).unwrap();
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

async fn serve(listener: TcpListener) {
    while let Ok((mut stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        tokio::spawn(async move {
            let mut buffer = [0; 2 * MESSAGE.len()];
            while let Ok(length @ 1..) = stream.read(&mut buffer).await {
                stream.write_all(&buffer[..length]).await.unwrap();
            }
        });
    }
}

async fn round_trip(stream: &mut TcpStream) {
    stream.write_all(&MESSAGE).await.unwrap();
    // With room to spare, a read shows the socket to be empty, and saves a call.
    let (mut buffer, mut left) = ([0; 2 * MESSAGE.len()], MESSAGE.len());
    while left > 0 {
        let length = stream.read(&mut buffer).await.unwrap();
        assert!(length > 0);
        left -= length;
    }
}

fn cpu_us(relay: &Relay) -> f64 {
    let process = procfs::process::Process::new(relay.pid()).unwrap();
    process.schedstat().unwrap().sum_exec_runtime as f64 / 1e3
}

/// The columns of the table.
async fn run(
    echo: SocketAddr,
    relay: Option<Relay>,
    connections: usize,
    delay: Duration,
) -> [f64; 5] {
    let mut streams = Vec::new();
    for _ in 0..connections {
        let address = relay.as_ref().map_or(echo, |relay| relay.address);
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        round_trip(&mut stream).await;
        streams.push(stream);
    }
    let used_us = || relay.as_ref().map_or(0.0, cpu_us);
    let (started, before_us) = (Instant::now(), used_us());
    let loops = streams.into_iter().map(|mut stream| async move {
        let mut excess_us = Vec::new();
        while started.elapsed() < LENGTH {
            let sent = Instant::now();
            round_trip(&mut stream).await;
            excess_us.push((sent.elapsed() - delay).as_secs_f64() * 1e6);
        }
        excess_us
    });
    let mut excess_us = JoinSet::from_iter(loops).join_all().await.concat();
    let (elapsed_s, used_us) = (started.elapsed().as_secs_f64(), used_us() - before_us);
    let trips = excess_us.len() as f64;
    [
        quantile(&mut excess_us, 0.5),
        quantile(&mut excess_us, 0.99),
        used_us / trips,
        trips / elapsed_s,
        used_us / elapsed_s / 1e4,
    ]
}
