//! The driver in virtual time, where every figure has one right value.

mod chaos;
mod journeys;
mod mixes;
mod network;
mod rates;
mod replay;
mod stages;

use std::time::Duration;

use network::{simulate, simulate_part};

use crate::*;

const MS: Nanos = MILLISECOND;

fn spec(shape: Shape, warmup_s: u64, duration_s: u64) -> Spec {
    let address = ServerAddress::new(vec![([127, 0, 0, 1], 1).into()], "test");
    Spec {
        warmup: Duration::from_secs(warmup_s),
        duration: Duration::from_secs(duration_s),
        seed: 1,
        ..Spec::new(address, get("/"), shape)
    }
}

fn get(path: &str) -> Class {
    Class::new(Request::get(path), Expect::default())
}

fn open(rate: f64, arrivals: Arrivals, connections: u32) -> Shape {
    Shape::Open {
        rate,
        arrivals,
        connections,
    }
}

/// A server with so many workers, each of which takes `service` over a request.
fn pool(workers: usize, service: Nanos) -> impl FnMut(Nanos) -> Nanos {
    let mut free = std::collections::VecDeque::from(vec![0; workers]);
    move |now| {
        let done = now.max(free.pop_front().unwrap()) + service;
        free.push_back(done);
        done
    }
}

fn codes(outcome: &Outcome) -> Vec<String> {
    outcome.warnings().iter().map(|w| w.code().into()).collect()
}

#[track_caller]
fn assert_near(found: f64, truth: f64, share: f64) {
    assert!(
        (found - truth).abs() <= truth * share,
        "{found} is not {truth}"
    );
}

#[test]
fn replies_in_waves_give_one_throughput_wherever_the_window_falls() {
    for duration in [1, 7, 10, 11] {
        let spec = spec(Shape::Closed { connections: 100 }, 4, duration);
        let outcome = simulate(&spec, &mut pool(50, 3 * SECOND));
        assert_near(outcome.throughput(), 50.0 / 3.0, 1e-9);
        for tenth in outcome.stats().tenths {
            assert_near(tenth, 5.0 / 3.0 * duration as f64, 1e-9);
        }
        assert_eq!((outcome.connections.answered, outcome.starved), (100, 0));
    }
}

#[test]
fn requests_count_by_when_they_were_sent_and_are_waited_for() {
    let spec = spec(Shape::Closed { connections: 1 }, 1, 1);
    let outcome = simulate(&spec, &mut |now| {
        now + if now < 1800 * MS {
            300 * MS
        } else {
            5 * SECOND
        }
    });
    let stats = outcome.stats();
    // Sent at 1.2, 1.5 and 1.8 s; four before, and one as the last reply comes.
    assert_eq!(
        (stats.requests.ok, stats.unrecorded, stats.ok_ever),
        (3, 5, 7)
    );
    assert_eq!(stats.latency.summary().unwrap().max, 5e6);
    assert_near(outcome.throughput(), 2.0 / 3.0 + 2.0 + 0.2 / 5.0, 1e-9);
    assert_eq!(stats.series.points[0].ok, 3);
}

#[test]
fn a_freeze_shows_in_every_request_that_was_due_during_it() {
    let frozen = 4 * SECOND..5 * SECOND;
    let mut server = |now| {
        MS + if frozen.contains(&now) {
            frozen.end
        } else {
            now
        }
    };
    let outcome = simulate(&spec(open(1000.0, Arrivals::Even, 256), 0, 10), &mut server);
    let stats = outcome.stats();
    let latency = stats.latency.summary().unwrap();
    assert_eq!(stats.requests.ok, 10_000);
    assert_near(latency.p50, 1e3, 0.001);
    assert_near(latency.p99, 901e3, 0.001);
    assert_near(stats.waiting.summary().unwrap().max, 745e3, 0.001);
    assert_near(stats.service_time.quantile_us(0.97).unwrap(), 1e3, 0.001);
    assert_eq!(stats.lateness.summary().unwrap().max, 0.0);
    assert!(codes(&outcome).is_empty());
}

#[test]
fn a_request_that_finds_no_connection_in_time_is_unsent() {
    let mut spec = spec(open(10.0, Arrivals::Even, 1), 0, 1);
    spec.timeout = Duration::from_secs(2);
    struct Unreachable;
    impl network::Script for Unreachable {
        fn request(&mut self, _: Nanos) -> Vec<(Nanos, network::Event)> {
            unreachable!()
        }

        fn connect(&mut self, _: Nanos) -> (Nanos, Result<(), Failure>) {
            (NEVER, Ok(()))
        }
    }
    let outcome = simulate(&spec, &mut Unreachable);
    let stats = outcome.stats();
    assert_eq!(stats.describe_errors().unwrap(), "10 x unsent");
    assert_eq!(stats.latency.summary().unwrap().min, 2e6);
    assert_eq!(stats.latency.lower_bounds().len(), 8);
    assert!(codes(&outcome).contains(&"rate-missed".into()));
}

#[test]
fn a_rate_is_missed_by_a_server_that_falls_behind_and_never_by_chance() {
    let behind = simulate(
        &spec(open(10.0, Arrivals::Even, 256), 1, 5),
        &mut pool(1, 125 * MS),
    );
    assert_eq!(
        (behind.stats().requests.ok, codes(&behind)),
        (50, vec!["rate-missed".into()])
    );
    for seed in 0..100 {
        let mut spec = spec(open(20.0, Arrivals::Poisson, 256), 1, 3);
        spec.seed = seed;
        assert!(codes(&simulate(&spec, &mut |now| now + 200 * MS)).is_empty());
    }
}

#[test]
fn threads_interleave_to_exactly_the_even_schedule() {
    let spec = spec(open(300.0, Arrivals::Even, 7), 0, 1);
    let mut times = Vec::new();
    let mut server = |now| {
        times.push(now);
        now + 1
    };
    for thread in 0..3 {
        simulate_part(&spec, &mut server, (thread, 3), NEVER);
    }
    times.retain(|&time| time < SECOND);
    times.sort_unstable();
    let schedule: Vec<_> = (0..300).map(|index| (index * SECOND + 150) / 300).collect();
    assert_eq!(times, schedule);
}

#[test]
fn poisson_gaps_are_exponential_across_threads() {
    let spec = spec(open(1000.0, Arrivals::Poisson, 5), 0, 40);
    let mut times = Vec::new();
    let mut server = |now| {
        times.push(now);
        now + 1
    };
    for thread in 0..2 {
        simulate_part(&spec, &mut server, (thread, 2), NEVER);
    }
    times.sort_unstable();
    assert_near(times.len() as f64, 40_000.0, 0.02);
    for multiple in [0.1, 1.0, 2.0] {
        let longer = times
            .windows(2)
            .filter(|t| (t[1] - t[0]) as f64 > multiple * 1e6);
        assert_near(longer.count() as f64 / 40_000.0, f64::exp(-multiple), 0.05);
    }
}

#[test]
fn users_join_at_their_rate_and_then_obey_littles_law() {
    let users = Shape::Users {
        users: 150,
        think: (Duration::from_millis(500), Duration::from_secs(1)),
        spawn_rate: Some(10.0),
    };
    let ramp = simulate(&spec(users, 0, 5), &mut |now| now + 5 * SECOND);
    assert_eq!(ramp.stats().requests.ok, 50);
    let steady = simulate(&spec(users, 30, 600), &mut |now| now + 5 * SECOND);
    assert_near(steady.throughput(), 150.0 / 5.75, 0.002);
    assert_near(
        steady.stats().series.points[99].quantile_us(0.5).unwrap(),
        5e6,
        0.032,
    );
}

#[test]
fn a_fixed_count_starts_after_the_warm_up_and_ends_with_its_last_reply() {
    let shape = Shape::Count {
        connections: 2,
        requests: 10,
    };
    let outcome = simulate(&spec(shape, 1, 0), &mut |now| now + 100 * MS);
    let stats = outcome.stats();
    assert_eq!((stats.requests.ok, stats.unrecorded), (10, 20));
    assert_eq!((outcome.elapsed_s, outcome.throughput()), (0.5, 20.0));
}

#[test]
fn a_server_that_hangs_in_the_warm_up_is_not_passed_over() {
    let outcome = simulate(&spec(Shape::Closed { connections: 3 }, 2, 10), &mut |_| {
        NEVER
    });
    assert_eq!(
        codes(&outcome),
        ["starved-connections", "empty-window", "warmup-errors"]
    );
}

#[test]
fn an_interrupted_open_loop_counts_its_backlog() {
    let spec = spec(open(1e6, Arrivals::Even, 4), 0, 10);
    let outcome = simulate_part(&spec, &mut |_| NEVER, (0, 1), 3 * SECOND);
    assert_eq!((outcome.elapsed_s, outcome.starved), (3.0, 4));
    assert_near(outcome.stats().requests.unfinished as f64, 3e6, 1e-6);
}
