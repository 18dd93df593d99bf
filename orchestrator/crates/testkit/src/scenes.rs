//! Made-up runs with targets, streams, events and several hosts.

use photofinish_load::{Latency, Point, Trace};
use photofinish_model::plan::{NextTrial, Plan, Role};
use photofinish_model::record::{
    Cpus, Happened, HostState, HostUse, LinkUse, LoadPart, Measurement, Moment, PoolSamples, Relay,
    Run,
};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;

use crate::lab::{self, Tweak, WINDOW_S, bare, normal, paced};

/// The plan of a matrix, in five rounds unless it says otherwise.
pub fn planned(text: &str) -> Plan {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("run.seed = 7\n{text}")).unwrap();
    let matrix = photofinish_matrix::load(file.path(), &Default::default());
    matrix.unwrap_or_else(|error| panic!("{error}")).plan
}

/// A server with this p99 and share of a CPU at 2,000 req/s, which keeps up to `capacity`.
pub fn serving(next: &NextTrial, p99_ms: f64, cores: f64, capacity: f64) -> Measurement {
    match next.rate.unwrap_or(2_000.0) {
        rate if rate <= capacity => paced(rate, p99_ms * 1e3).cpus(cores, 0.1),
        rate => bare(capacity).offered(rate).latency_us(2e6).cpus(1.0, 0.3),
    }
}

/// The trial of a workload whose classes, in order, are those of `parts`.
pub fn together(parts: &[Measurement], are_streams: bool) -> Measurement {
    let mut whole = parts[0].clone();
    let classes = parts.iter().flat_map(|part| part.load.classes.clone());
    whole.load.classes = classes.collect();
    whole.load.offered_rate = parts.iter().map(|part| part.load.offered_rate).sum();
    let outcome = |part: &Measurement| part.load.with_classes(&[]);
    whole.streams = parts.iter().filter(|_| are_streams).map(outcome).collect();
    whole
}

/// One step of a trace: the latencies of its good replies in milliseconds, and its errors.
pub fn point(ok_ms: &[f64], errors: u64) -> Point {
    let mut all = Point::default();
    for same in ok_ms.chunk_by(|a, b| a == b) {
        // The saved layout of docs/load.md: 16 buckets to a doubling.
        let units = (same[0] * 1e6) as u64 >> 6;
        let shift = (units | 1 << 10).ilog2() - 10;
        let bucket = ((u64::from(shift) << 10) + (units >> shift)) as i64 / 64;
        let saved = json!({ "ok": same.len(), "errors": 0, "latency": [-bucket, same.len()] });
        all.merge(&serde_json::from_value(saved).unwrap());
    }
    all.errors = errors;
    all
}

/// An open loop, in whose step at `at_s` the requests fare as `step` says.
pub fn traced(mut step: impl FnMut(f64) -> Point) -> Measurement {
    let points: Vec<_> = (0..100)
        .map(|at| step(f64::from(at) / 10.0 + 0.05))
        .collect();
    let ok: u64 = points.iter().map(|point| point.ok).sum();
    let errors: u64 = points.iter().map(|point| point.errors).sum();
    let latencies = points.iter().filter_map(|point| point.quantile_us(0.5));
    let latency = Latency::from_micros(&latencies.collect::<Vec<_>>(), &[]);
    paced((ok + errors) as f64 / WINDOW_S, 1e3).stats(|stats| {
        (stats.requests.ok, stats.requests.bad_status) = (ok, errors);
        stats.bad_statuses.insert("503".into(), errors);
        stats.latency = latency;
        let tenth = |points: &[Point]| points.iter().map(|point| point.ok as f64).sum();
        stats.tenths = points.chunks(10).map(tenth).collect();
        stats.trace = Trace {
            step_s: 0.1,
            points,
        };
    })
}

/// Moves a run onto a host for the server, one for the services and two for the load, on each of
/// which the work has CPU 0.
pub fn spread_out(run: &mut Run) {
    let template = run.header.hosts.pop_first().unwrap().1;
    for (name, role) in [
        ("app", Role::Server),
        ("db", Role::Services),
        ("load1", Role::Load),
        ("load2", Role::Load),
    ] {
        let of = |wanted| Vec::from_iter((role == wanted).then_some(0));
        let cpus = Cpus {
            server: of(Role::Server),
            load: of(Role::Load),
            services: of(Role::Services),
        };
        let host = HostState {
            roles: vec![role],
            cpus,
            ..template.clone()
        };
        run.header.hosts.insert(name.into(), host);
        for trial in run
            .trials
            .iter_mut()
            .flat_map(|trial| &mut trial.measurement)
        {
            let part = HostUse {
                resources: (bare(1.0).cpus(0.2, 0.2).resources).filter(|_| role != Role::Server),
                load: (role == Role::Load).then(|| LoadPart {
                    connections: 50,
                    requests: bare(trial.load.throughput() / 2.0).load.stats().requests,
                    unrecorded: 0,
                    busy: 0.2,
                }),
                link: Some(LinkUse {
                    interface: "eth0".into(),
                    speed: Some(1e9),
                    sent: 2e8,
                    received: 1e8,
                }),
                start_error_s: 4e-4,
            };
            trial.hosts.insert(name.into(), part);
        }
    }
}

const EVERYTHING: &str = r#"
postgres.delay = "2ms"
servers.blocking = { builtin = "blocking", threads = [8, 64] }
servers.async.builtin = "async"
servers.mine.command = ["mine"]
[workloads.shop]
rate = 2000
target.p99 = "25ms"
mix.read = { weight = 9, path = "/db-fast" }
mix.write = { weight = 1, path = "/db-slow?ms=2" }
[workloads.both]
streams.health = { path = "/get", rate = 50 }
streams.orders = { path = "/db-fast", connections = 100 }
[workloads.stall]
streams.health = { path = "/get", rate = 50 }
streams.orders = { path = "/db-fast", rate = 500 }
events = [{ at = "3s", pause = "postgres", for = "2s" }, { at = "8s", restart = "postgres" }]
"#;

/// A target on a mix, two streams, and two streams with events, all on four hosts.
pub fn everything() -> Run {
    let plan = planned(EVERYTHING);
    let mut random = StdRng::seed_from_u64(5);
    let mut run = lab::run(plan.clone(), |next| {
        let (server, luck) = (next.cell % 4, (0.04 * normal(&mut random)).exp());
        let measurement = match &*plan.cells[next.cell].workload.name {
            "shop" => {
                let p99_ms = [40.0, 12.0, 8.0, 24.0][server] * luck;
                let whole = serving(next, p99_ms, 0.3, [3e3, 5e3, 8e3, 2.2e3][server] / luck);
                let part = |share: f64| {
                    let rate = whole.load.offered_rate.unwrap() * share;
                    let us = whole.load.classes[0].latency.quantile_us(0.5).unwrap();
                    bare(whole.load.throughput() * share)
                        .offered(rate)
                        .latency_us(us)
                };
                let cores = whole.resources.as_ref().unwrap().server.cpu_s / WINDOW_S;
                together(&[part(0.9), part(0.1)], false)
                    .cpus((cores * [1.3, 1.5, 1.0, 2.0][server] * luck).min(1.0), 0.1)
            }
            "both" => {
                let health = paced(50.0, [9e3, 900.0, 300.0, 500.0][server] * luck);
                let orders = lab::flat_out([9e3, 12e3, 15e3, 6e3][server] * luck);
                together(&[health, orders], true).cpus(1.0, 0.3)
            }
            _ => stall(server, luck),
        };
        measurement.with(|m| {
            m.pool = (server < 3).then(|| PoolSamples {
                mean_wait_s: Some(4e-4 * luck),
                ..PoolSamples::default()
            });
            m.relay = Some(Relay {
                direct_s: 50e-6,
                delayed_s: 2.14e-3,
                cpu_s: 0.9,
                elapsed_s: 12.0,
            });
        })
    });
    spread_out(&mut run);
    run
}

/// The first two servers block with PostgreSQL, the third answers 503, and the last never mends.
fn stall(server: usize, luck: f64) -> Measurement {
    let queued = |at_s: f64| match at_s {
        3.0..7.0 => ((5.0 - at_s) * 1e3 + (at_s - 3.0) * 250.0 * luck).max(luck),
        _ => luck,
    };
    let health = traced(|at_s| point(&[if server < 2 { queued(at_s) } else { luck }; 5], 0));
    let orders = traced(|at_s| match (server, at_s) {
        (2, 3.0..5.0) | (_, 8.0..8.4) | (3, 8.0..) => point(&[], 50),
        (2, _) => point(&[3.0 * luck; 50], 0),
        _ => point(&[2.0 + queued(at_s); 50], 0),
    });
    let moment = |half: u32| Moment {
        at_s: f64::from(half) / 2.0,
        resident_bytes: 12_000_000
            + u64::from(half.clamp(6, 10) - 6) * 2_000_000 * (server as u64 % 3),
        threads: 8,
        ..Moment::default()
    };
    let happened = |(from_s, until_s)| Happened { from_s, until_s };
    together(&[health, orders], true)
        .sampled(|resources| resources.series = (0..=20).map(moment).collect())
        .with(|m| m.events = [(3.0, 5.0), (8.0, 8.3)].map(happened).into())
}
