//! Plans and measurements made to order, and a run that follows the real schedule.

use std::time::Duration;

use photofinish_judge::schedule::Remaining;
use photofinish_judge::{CellResult, Comparison, Metric, Results, analyse, schedule};
use photofinish_load::{Arrivals, Counts, Half, Latency, Outcome, Stats};
use photofinish_model::plan::{
    Cell, Class, Load, LoadSettings, Next, NextHeat, NextTrial, Plan, Program, Role, Rounds,
    Server, Stream, Workload,
};
use photofinish_model::record::{
    Build, CpuUse, Cpus, FORMAT, Header, HostState, LOCAL, Listener, Measurement, Resources, Run,
    Status, Trial, TurnCpu, Turns, Usage,
};
use photofinish_model::slicing::Slice;
use rand::Rng;
use rand::rngs::StdRng;

pub const WINDOW_S: f64 = 10.0;
pub const CLOSED: Load = Load::Closed { connections: 100 };

pub fn open(rate: f64) -> Load {
    Load::Open {
        rate,
        arrivals: Arrivals::Even,
        connections: 256,
    }
}

/// `server` is a name, or a name and its threads: `a:8`.
pub fn cell(server: &str, workload: &str, load: &Load) -> Cell {
    let (name, threads) = server
        .split_once(':')
        .map_or((server, None), |(n, t)| (n, Some(t)));
    Cell {
        id: format!("{workload}/{server}"),
        server: Server {
            name: name.into(),
            params: threads
                .map(|t| ("threads".into(), t.into()))
                .into_iter()
                .collect(),
            program: Program::Command {
                command: vec![name.into()],
                build: None,
                cwd: ".".into(),
                cwd_given: false,
                requires: None,
                port: None,
            },
            env: Default::default(),
            ready: None,
            ready_timeout: Duration::from_secs(10),
            warmup: Duration::ZERO,
            cpus: None,
            verification: Default::default(),
        },
        workload: Workload {
            name: workload.into(),
            params: Default::default(),
            streams: vec![Stream {
                name: String::new(),
                classes: vec![Class::get("/get")],
                settings: LoadSettings {
                    load: *load,
                    keep_alive: true,
                    pipeline: 1,
                    multiplex: None,
                    timeout: Duration::from_secs(30),
                },
                traffic: Default::default(),
            }],
            warmup: Duration::from_secs(2),
            duration: Duration::from_secs_f64(WINDOW_S),
            slice: Slice::Off,
            max_errors: 0.01,
            events: Vec::new(),
            target: None,
            awaits_steady: false,
            stages: None,
            wire: Default::default(),
        },
        pools: Default::default(),
        delay: None,
    }
}

/// One table, named `w`, whose first server is the baseline.
pub fn plan(servers: &[&str], load: Load, rounds: Rounds) -> Plan {
    let cells: Vec<_> = servers
        .iter()
        .map(|server| cell(server, "w", &load))
        .collect();
    Plan {
        title: "A race".into(),
        rounds,
        margin: 0.05,
        baseline: cells[0].server.name.clone(),
        seed: 7,
        host: Default::default(),
        services: Default::default(),
        cells,
        transport: Default::default(),
        claims: Vec::new(),
        study: None,
        hosts: Vec::new(),
        database: Default::default(),
        items: Default::default(),
    }
}

/// Two CPUs: the server has one, and the load and the services share the other.
pub fn header(plan: Plan) -> Header {
    let mut host = HostState {
        roles: Role::ALL.into(),
        cpus: Cpus {
            server: vec![0],
            load: vec![1],
            services: vec![1],
        },
        ..HostState::default()
    };
    host.governor.pinned = true;
    Header {
        format: FORMAT,
        started_at: "2030-01-01T00:00:00Z".into(),
        build: Build {
            opt_level: "3".into(),
            ..Build::default()
        },
        matrix: Default::default(),
        plan,
        hosts: [(LOCAL.into(), host)].into(),
        gate: None,
    }
}

/// A faultless trial with no latencies and no samples, which is quick to make.
pub fn bare(throughput: f64) -> Measurement {
    let ok = (throughput * WINDOW_S) as u64;
    let stats = Stats {
        requests: Counts {
            total: ok,
            ok,
            ..Counts::default()
        },
        ok_ever: ok,
        tenths: vec![throughput * WINDOW_S / 10.0; 10],
        ..Stats::default()
    };
    Measurement {
        load: Outcome {
            elapsed_s: WINDOW_S,
            classes: vec![stats],
            busy: 0.4,
            ..Outcome::default()
        },
        listener: Listener::Verified,
        start_s: 0.01,
        stop_s: 0.01,
        workers: None,
        governor_held: true,
        turbo_changed: false,
        different_reply: None,
        checked_bytes: Vec::new(),
        version: None,
        resources: None,
        pool: None,
        statements: None,
        audit: None,
        other_audit: None,
        streams: Vec::new(),
        server_cpus: None,
        events: Vec::new(),
        relay: None,
        hosts: Default::default(),
        turns: None,
        log_bytes: None,
    }
}

/// A trial of [`CLOSED`] in which the server's CPU was the limit.
pub fn flat_out(throughput: f64) -> Measurement {
    bare(throughput)
        .latency_us(100e6 / throughput)
        .cpus(1.0, 0.4)
}

/// A trial that kept up with an offered rate.
pub fn paced(rate: f64, latency_us: f64) -> Measurement {
    bare(rate)
        .offered(rate)
        .latency_us(latency_us)
        .cpus(0.3, 0.1)
}

pub trait Tweak: Sized {
    fn with(self, change: impl FnOnce(&mut Measurement)) -> Measurement;

    fn stats(self, change: impl FnOnce(&mut Stats)) -> Measurement {
        self.with(|m| change(&mut m.load.classes[0]))
    }

    fn sampled(self, change: impl FnOnce(&mut Resources)) -> Measurement {
        self.with(|m| change(m.resources.as_mut().unwrap()))
    }

    fn offered(self, rate: f64) -> Measurement {
        self.with(|m| m.load.offered_rate = Some(rate))
            .stats(|stats| {
                stats.requests.total = (rate * WINDOW_S) as u64;
                stats.requests.ok = stats.requests.total;
            })
    }

    fn latency_us(self, us: f64) -> Measurement {
        self.stats(|stats| {
            stats.latency = Latency::from_micros(&[us], &[]);
            stats.service_time = stats.latency.clone();
        })
    }

    /// Adds bad statuses until they are this share of all requests.
    fn errors(self, share: f64) -> Measurement {
        self.stats(|stats| {
            let bad = (stats.requests.ok as f64 * share / (1.0 - share)) as u64;
            stats.requests.bad_status += bad;
            stats.requests.total += bad;
            stats.bad_statuses.insert("503".into(), bad);
        })
    }

    /// The same rates in a window of another length.
    fn lasting(self, elapsed_s: f64) -> Measurement {
        self.with(|m| {
            let share = elapsed_s / std::mem::replace(&mut m.load.elapsed_s, elapsed_s);
            for stats in &mut m.load.classes {
                let Counts { total, ok, .. } = &mut stats.requests;
                for count in [total, ok, &mut stats.ok_ever] {
                    *count = (*count as f64 * share).round() as u64;
                }
                stats.tenths.iter_mut().for_each(|tenth| *tenth *= share);
            }
            if let Some(resources) = &mut m.resources {
                resources.elapsed_s = elapsed_s;
                resources.server.cpu_s *= share;
                resources.load.cpu_s *= share;
                (resources.cpus.iter_mut()).for_each(|cpu| cpu.idle_s *= share);
            }
        })
    }

    /// The server's share of CPU 0 and the load's of CPU 1.
    fn cpus(self, server: f64, load: f64) -> Measurement {
        let idle = |cpu, busy: f64| CpuUse {
            cpu,
            idle_s: (1.0 - busy) * WINDOW_S,
            ..CpuUse::default()
        };
        self.with(|m| {
            m.load.busy = load;
            m.resources = Some(Resources {
                elapsed_s: WINDOW_S,
                server: usage(server),
                load: usage(load),
                cpus: vec![idle(0, server), idle(1, load), idle(2, 0.0)],
                ..Resources::default()
            });
        })
    }
}

impl Tweak for Measurement {
    fn with(mut self, change: impl FnOnce(&mut Measurement)) -> Measurement {
        change(&mut self);
        self
    }
}

pub fn usage(cores: f64) -> Usage {
    Usage {
        cpu_s: cores * WINDOW_S,
        resident_bytes: 12_000_000,
        ..Usage::default()
    }
}

pub fn trial(plan: &Plan, next: &NextTrial, measurement: Option<Measurement>) -> Trial {
    let failed = measurement.is_none();
    Trial {
        cell: plan.cells[next.cell].id.clone(),
        round: next.round,
        rate: next.rate,
        started_at: String::new(),
        took_s: 12.5,
        status: if failed { Status::Failed } else { Status::Ok },
        reason: failed.then(|| "the server exited with status 101".into()),
        log_tail: failed.then(|| "starting\n\x1b[31mpanicked at the disco\n".into()),
        measurement,
        unsliced: None,
    }
}

/// Stands in for the conductor. A trial whose measurement is `None` fails.
pub trait Conduct {
    fn whole(&mut self, plan: &Plan, next: &NextTrial) -> Option<Measurement>;

    /// An entry for each of the heat's trials. By default, slices show just what whole trials do.
    fn heat(&mut self, plan: &Plan, heat: &NextHeat) -> Vec<Option<Measurement>> {
        let mut all = Vec::from_iter(heat.trials.iter().map(|next| self.whole(plan, next)));
        let servers = all.iter().flatten().count();
        for measurement in all.iter_mut().flatten() {
            measurement.turns = Some(Turns {
                heat: heat.number,
                servers,
                ..turns_like(measurement)
            });
        }
        all
    }
}

impl<M: Into<Option<Measurement>>, F: FnMut(&NextTrial) -> M> Conduct for F {
    fn whole(&mut self, _: &Plan, next: &NextTrial) -> Option<Measurement> {
        self(next).into()
    }
}

/// Slices with the readings of `stretch`, which add no requests to it.
fn turns_like(stretch: &Measurement) -> Turns {
    let (stats, elapsed_s) = (stretch.stats(), stretch.load.elapsed_s);
    let half = Half {
        replies: stats.requests.ok,
        elapsed_s,
        latency: stats.latency.clone(),
    };
    Turns {
        slice_s: 0.02,
        classes: vec![Stats::default(); stretch.load.classes.len()],
        cpu: stretch.server_cores().map(|cores| TurnCpu {
            in_turn_s: cores * elapsed_s,
            out_of_turn_s: 0.0,
            elapsed_s,
            replies: half.replies,
            ..TurnCpu::default()
        }),
        halves: [half.clone(), half],
        ..Turns::default()
    }
}

/// Runs `plan` to its end. A trial for which `measure` gives `None` fails.
pub fn run<M: Into<Option<Measurement>>>(
    plan: Plan,
    mut measure: impl FnMut(&NextTrial) -> M,
) -> Run {
    resume(plan, Vec::new(), &mut measure)
}

/// Runs what is left of `plan` after `trials`.
pub fn resume(plan: Plan, mut trials: Vec<Trial>, conductor: &mut impl Conduct) -> Run {
    let header = header(plan.clone());
    while let Some(next) = schedule::next(&header, &trials) {
        match next {
            Next::Whole(next, unsliced) => trials.push(Trial {
                unsliced,
                ..trial(&plan, &next, conductor.whole(&plan, &next))
            }),
            Next::Heat(heat) => {
                let measured = heat.trials.iter().zip(conductor.heat(&plan, &heat));
                trials.extend(measured.map(|(next, measurement)| trial(&plan, next, measurement)));
            }
        }
        let most = 1_000 * plan.cells.len();
        assert!(trials.len() <= most, "the schedule does not end");
    }
    for (number, trial) in trials.iter_mut().enumerate() {
        trial.started_at = format!("2030-01-01T00:00:00.{number:06}Z");
    }
    Run {
        header,
        trials,
        profiles: Vec::new(),
    }
}

/// What the schedule says is left of `plan` after `trials`.
pub fn remaining(plan: &Plan, trials: &[Trial]) -> Remaining {
    let next = schedule::next(&header(plan.clone()), trials);
    next.map_or_else(Remaining::default, |next| {
        schedule::remaining(plan, trials, &next)
    })
}

/// Five rounds of servers `a` and `b`, each trial of which is the one given.
pub fn duel(load: Load, a: Measurement, b: Measurement) -> Run {
    run(plan(&["a", "b"], load, Rounds::Fixed(5)), |next| {
        [&a, &b][next.cell].clone()
    })
}

/// The result of a lone cell that measures the same in each of three rounds.
pub fn alone(cell: Cell, measurement: Measurement) -> CellResult {
    let mut plan = plan(&["a"], CLOSED, Rounds::Fixed(3));
    plan.cells = vec![cell];
    analyse(&run(plan, |_| measurement.clone())).tables[0]
        .cells
        .remove(0)
}

pub fn comparison(results: &Results, metric: Metric) -> Option<&Comparison> {
    results.tables[0]
        .comparisons
        .iter()
        .find(|comparison| comparison.metric == metric)
}

pub fn codes(cell: &CellResult) -> Vec<&str> {
    cell.warnings
        .iter()
        .map(|raised| raised.warning.code())
        .collect()
}

/// Text as one line, so that a test need not know where it wraps.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A standard normal number, by Box and Muller's method.
pub fn normal(random: &mut StdRng) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.random::<f64>()).cos()
}
