//! What our scaffolding costs: each server's `/get` against a bare hello-world on its library.
//!
//! `cargo bench -p orchestrator --bench scaffolding -- [--pairs N] [KIND...]`

mod bare;

use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, ExitCode};
use std::time::Duration;

use clap::Parser;
use photofinish_contract::Kind;
use photofinish_load::{Class, Control, Expect, Request, ServerAddress, Shape, Spec};
use photofinish_testkit::services::{Port, wait_until};
use rustix::thread::{CpuSet, sched_setaffinity};
use statrs::distribution::{Binomial, DiscreteCDF};

const CONNECTIONS: u32 = 100;
const WARMUP: Duration = Duration::from_millis(50);
const DURATION: Duration = Duration::from_millis(300);
const TARGET: f64 = 0.95;

#[derive(Parser)]
struct Args {
    kinds: Vec<Kind>,
    #[arg(long, default_value_t = 41, value_parser = clap::value_parser!(u16).range(6..))]
    pairs: u16,
    /// Be the bare server, on this address
    #[arg(long, hide = true)]
    bare: Option<SocketAddr>,
    /// Passed by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let mut args = Args::parse();
    if let Some(address) = args.bare {
        bare::serve(args.kinds[0], address);
    }
    if !args.bench {
        return ExitCode::SUCCESS;
    }
    let [load_cpu, .., server_cpu] = photofinish_load::allowed_cpus().unwrap()[..] else {
        eprintln!("this benchmark needs two CPUs");
        return ExitCode::FAILURE;
    };
    if args.kinds.is_empty() {
        args.kinds = Kind::ALL.into();
        args.kinds.retain(|it| !it.model().http_library.is_empty());
    }
    println!(
        "medians of {} pairs; ratios are ours over bare, with 95 % intervals",
        args.pairs
    );
    println!(
        "server     bare req/s  ours req/s  req/s ratio           per CPU second        within 5 %"
    );
    let mut missed = false;
    for kind in args.kinds {
        let pairs: Vec<_> = (0..args.pairs)
            .map(|pair| {
                let measure = |side| measure(kind, side, server_cpu, load_cpu);
                // Who goes first alternates, so that drift favours neither.
                if pair % 2 == 0 {
                    (measure(Side::Bare), measure(Side::Ours))
                } else {
                    let ours = measure(Side::Ours);
                    (measure(Side::Bare), ours)
                }
            })
            .collect();
        let of = |figure: fn(&(Sample, Sample)) -> f64| Median::of(pairs.iter().map(figure));
        let rate = of(|(bare, ours)| ours.per_second / bare.per_second);
        // Where the load generator is the limit, only this shows what a request costs.
        let cost = of(|(bare, ours)| ours.per_cpu_second / bare.per_cpu_second);
        let verdict = if rate.low.min(cost.low) >= TARGET {
            "yes"
        } else if rate.high.min(cost.high) < TARGET {
            missed = true;
            "no"
        } else {
            "inconclusive"
        };
        let (bare, ours) = (of(|pair| pair.0.per_second), of(|pair| pair.1.per_second));
        let (name, bare, ours) = (kind.name(), bare.value, ours.value);
        println!("{name:<10} {bare:>10.0}  {ours:>10.0}  {rate}  {cost}  {verdict}");
    }
    ExitCode::from(u8::from(missed))
}

#[derive(Clone, Copy)]
enum Side {
    Bare,
    Ours,
}

struct Sample {
    per_second: f64,
    per_cpu_second: f64,
}

/// One short trial in a fresh process.
fn measure(kind: Kind, side: Side, server_cpu: usize, load_cpu: usize) -> Sample {
    let port = Port::reserve();
    pin(server_cpu);
    let server = Server::start(kind, side, &port);
    pin(load_cpu);
    let address = ServerAddress::new(vec![port.address()], "localhost");
    let expect = Expect {
        body: Some(b"ok".into()),
        ..Expect::default()
    };
    let shape = Shape::Closed {
        connections: CONNECTIONS,
    };
    let spec = Spec {
        warmup: WARMUP,
        duration: DURATION,
        timeout: Duration::from_secs(5),
        ready: Some("/get".into()),
        own_cpus: true,
        ..Spec::new(address, Class::new(Request::get("/get"), expect), shape)
    };
    let control = Control::default();
    let (outcome, per_cpu_second) = std::thread::scope(|scope| {
        let load = scope.spawn(|| photofinish_load::run(&spec, &control).unwrap());
        wait_until("the load begins", || {
            control.window_opens().is_some() || load.is_finished()
        });
        let opens = control.window_opens().expect("the load could not begin");
        std::thread::sleep(opens.saturating_duration_since(std::time::Instant::now()));
        let (cpu, replies) = (server.cpu_seconds(), control.replies());
        let outcome = load.join().unwrap();
        let served = (outcome.stats().ok_ever - replies) as f64;
        (outcome, served / (server.cpu_seconds() - cpu))
    });
    assert_eq!(outcome.stats().requests.errors(), 0);
    assert_eq!(outcome.connections.answered, u64::from(CONNECTIONS));
    Sample {
        per_second: outcome.throughput(),
        per_cpu_second,
    }
}

/// Threads and processes started from here on inherit it.
fn pin(cpu: usize) {
    let mut mask = CpuSet::new();
    mask.set(cpu);
    sched_setaffinity(None, &mask).unwrap();
}

struct Server(Child);

impl Server {
    fn start(kind: Kind, side: Side, port: &Port) -> Server {
        let mut command;
        match side {
            Side::Bare => {
                command = Command::new(std::env::current_exe().unwrap());
                command.args([kind.name(), "--bare", &port.address().to_string()]);
            }
            Side::Ours => {
                command = Command::new(env!("CARGO_BIN_EXE_photofinish"));
                command.args(["serve", kind.name(), "--port", &port.number().to_string()]);
                if !kind.model().has_executor {
                    command.args(["--threads", &bare::THREADS.to_string()]);
                }
            }
        }
        let server = Server(command.env_clear().spawn().unwrap());
        wait_until("the server listens", || {
            TcpStream::connect(port.address()).is_ok()
        });
        server
    }

    /// From the scheduler's nanosecond counts; clock ticks are too coarse for so short a trial.
    fn cpu_seconds(&self) -> f64 {
        let process = procfs::process::Process::new(self.0.id() as i32).unwrap();
        let threads = process.tasks().unwrap().flatten();
        let nanos = threads.map(|thread| thread.schedstat().unwrap().sum_exec_runtime);
        nanos.sum::<u64>() as f64 / 1e9
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A median with its 95 % interval from order statistics, which assumes no distribution.
struct Median {
    value: f64,
    low: f64,
    high: f64,
}

impl Median {
    fn of(values: impl Iterator<Item = f64>) -> Median {
        let mut sorted: Vec<f64> = values.collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let below = Binomial::new(0.5, sorted.len() as u64).unwrap();
        let rank = (0..).take_while(|&rank| below.cdf(rank) <= 0.025).count() - 1;
        Median {
            value: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
            low: sorted[rank],
            high: sorted[last - rank],
        }
    }
}

impl std::fmt::Display for Median {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.3} [{:.3}, {:.3}]", self.value, self.low, self.high)
    }
}
