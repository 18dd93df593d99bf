//! Any load against a server that does anything: the counts still add up.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::network::{Event, OK, Script, simulate_part};
use super::{MS, open, spec};
use crate::*;

struct Chaos {
    rng: SmallRng,
    seen: u64,
    good: u64,
}

impl Script for Chaos {
    fn request(&mut self, now: Nanos) -> Vec<(Nanos, Event)> {
        const CLOSING: &[u8] =
            b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok";
        let at = now + self.rng.random_range(1..40 * MS);
        let (bytes, then) = (Event::Bytes, |event| (at + MS, event));
        let choice = self.rng.random_range(0..24);
        self.seen += 1;
        self.good += u64::from(choice >= 7);
        match choice {
            0 => vec![(NEVER, Event::Ended(None))],
            1 => vec![(at, Event::Ended(None))],
            2 => vec![(at, Event::Ended(Some(Failure::Reset)))],
            3 => vec![(at, bytes(&OK[..39])), then(Event::Ended(None))],
            4 => vec![(at, bytes(b"nonsense"))],
            5 => vec![(at, bytes(b"HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n"))],
            6 => vec![(at, bytes(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno"))],
            7 => vec![(at, bytes(CLOSING)), then(Event::Ended(None))],
            8 => vec![
                (at, bytes(b"HTTP/1.0 200 OK\r\n\r\nok")),
                then(Event::Ended(None)),
            ],
            9 => vec![(at, bytes(OK)), then(Event::Ended(None))],
            10 => vec![(at + 300 * MS, bytes(OK))],
            _ => vec![(at, bytes(&OK[..choice])), then(bytes(&OK[choice..]))],
        }
    }

    fn connect(&mut self, now: Nanos) -> (Nanos, Result<(), Failure>) {
        match self.rng.random_range(0..20) {
            0 => (NEVER, Ok(())),
            1 | 2 => (now + MS, Err(Failure::Refused)),
            _ => (now + MS, Ok(())),
        }
    }

    fn room(&mut self, wanted: usize) -> usize {
        self.rng.random_range(0..wanted * 4).min(wanted)
    }
}

fn any_spec(rng: &mut SmallRng) -> Spec {
    let connections = rng.random_range(1..12);
    let shapes = [
        Shape::Closed { connections },
        Shape::Count {
            connections,
            requests: 200,
        },
        open(200.0, Arrivals::Even, connections),
        open(200.0, Arrivals::Poisson, connections),
        Shape::Users {
            users: connections,
            think: (Duration::ZERO, Duration::from_millis(50)),
            spawn_rate: Some(7.0),
        },
    ];
    let mut spec = spec(*shapes.choose(rng).unwrap(), rng.random_range(0..2), 1);
    spec.classes[0].expect.body = Some(b"ok".into());
    if rng.random() {
        let mut drawn = spec.classes[0].clone();
        (drawn.request.method, drawn.request.body) = ("POST".into(), "{n}".into());
        drawn.values = vec![("n".into(), Values::Range(0, 200))];
        spec.classes.push(drawn);
    }
    spec.trace = true;
    spec.timeout = Duration::from_millis(rng.random_range(20..600));
    spec.address.addrs = spec.address.addrs.repeat(rng.random_range(1..3));
    spec.keep_alive = rng.random_ratio(4, 5);
    spec.pipeline = *[1, 1, 2, 9].choose(rng).unwrap();
    if spec.validate().is_err() {
        spec.pipeline = 1;
    }
    spec
}

#[test]
fn the_counts_always_add_up() {
    let mut all = Stats::default();
    for seed in 0..1500 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let spec = any_spec(&mut rng);
        let stop = if seed % 4 == 0 {
            rng.random_range(0..2 * SECOND)
        } else {
            NEVER
        };
        let mut server = Chaos {
            rng,
            seen: 0,
            good: 0,
        };
        let outcome = simulate_part(&spec, &mut server, (0, 1), stop);
        let stats = outcome.stats();
        let counts = stats.requests;
        let context = format!("seed {seed}: {counts:?}");

        for class in &outcome.classes {
            let counts = class.requests;
            assert_eq!(
                counts.total,
                counts.ok + counts.errors() + counts.unfinished,
                "{context}"
            );
            let traced = class.trace.points.iter();
            let traced = traced.fold((0, 0), |sum, point| {
                (sum.0 + point.ok, sum.1 + point.errors)
            });
            assert_eq!(traced, (counts.ok, counts.errors()), "{context}");
        }
        assert_eq!(
            stats.latency.len(),
            counts.ok + counts.timed_out + counts.unsent
        );
        assert_eq!(stats.failures.values().sum::<u64>(), counts.failed);
        let replies = counts.ok + counts.bad_status + counts.bad_body;
        assert_eq!(stats.statuses.values().sum::<u64>(), replies);
        assert!(stats.ok_ever <= server.good, "{context}");
        assert!(
            server.seen <= counts.total + stats.unrecorded + stats.resent,
            "{context}"
        );
        assert!(outcome.throughput() * outcome.elapsed_s <= stats.ok_ever as f64 + 1e-6);
        let slowest = stats.latency.quantile_us(1.0).unwrap_or(0.0);
        assert!(slowest <= spec.timeout.as_micros() as f64, "{context}");
        if stop == NEVER {
            assert_eq!(
                (counts.unfinished, outcome.interrupted),
                (0, false),
                "{context}"
            );
            if matches!(
                spec.shape,
                Shape::Count { .. }
                    | Shape::Open {
                        arrivals: Arrivals::Even,
                        ..
                    }
            ) {
                assert_eq!(counts.total, 200, "{context}");
            }
        }
        if seed % 50 == 0 {
            let saved = serde_json::to_string(&outcome).unwrap();
            assert_eq!(serde_json::from_str::<Outcome>(&saved).unwrap(), outcome);
        }
        all.requests.merge(&counts);
    }
    let c = all.requests;
    let kinds = [
        c.ok,
        c.bad_status,
        c.bad_body,
        c.failed,
        c.timed_out,
        c.unsent,
        c.unfinished,
    ];
    assert!(kinds.iter().all(|&count| count > 100), "{c:?}");
}
