//! Rates that change, loads in parts, and the trace of a stall.

use std::time::Duration;

use super::network::{Event, OK, Script, simulate, simulate_part};
use super::{MS, assert_near, codes, open, spec};
use crate::*;

fn changes(list: &[(u64, f64)]) -> Vec<(Duration, f64)> {
    let change = |&(at_s, rate)| (Duration::from_secs(at_s), rate);
    list.iter().map(change).collect()
}

/// When the requests of all threads of all parts reach a server that answers after `service`.
fn arrivals(spec: &Spec, threads_of_parts: &[u32], service: Nanos) -> (Vec<Nanos>, Outcome) {
    let (mut spec, mut times, mut whole) = (spec.clone(), Vec::new(), Outcome::default());
    let mut server = |now: Nanos| {
        times.push(now);
        now.saturating_add(service)
    };
    spec.part.count = threads_of_parts.len() as u32;
    for (index, &threads) in threads_of_parts.iter().enumerate() {
        spec.part.index = index as u32;
        let mut part = Outcome::default();
        for thread in 0..threads {
            part.merge(&simulate_part(&spec, &mut server, (thread, threads), NEVER));
        }
        part.note_offer(&spec);
        whole.merge(&part);
    }
    times.retain(|&time| time < nanos(spec.warmup + spec.duration));
    times.sort_unstable();
    (times, whole)
}

#[test]
fn parts_and_threads_interleave_to_exactly_the_changing_schedule() {
    let mut spec = spec(open(100.0, Arrivals::Even, 11), 1, 5);
    spec.rate_changes = changes(&[(1, 1000.0), (2, 0.0), (3, 50.0), (5, 100.0)]);
    let every = |ms: usize, from, to| (from * SECOND..to * SECOND).step_by(ms * MS as usize);
    let schedule = every(10, 0, 2).chain(every(1, 2, 3)).chain(every(20, 4, 6));
    let schedule: Vec<_> = schedule.collect();
    for threads_of_parts in [&[1][..], &[3, 1, 2]] {
        let (times, whole) = arrivals(&spec, threads_of_parts, 1);
        assert_eq!(times, schedule);
        assert_eq!(
            (whole.stats().requests.ok, whole.offered_rate),
            (1200, Some(240.0))
        );
        assert_eq!((whole.connections.asked, codes(&whole)), (11, vec![]));
    }
    let stopped = simulate_part(&spec, &mut |now| now + 1, (0, 1), 3 * SECOND);
    assert_eq!(stopped.offered_rate, Some(550.0));
}

#[test]
fn poisson_arrivals_follow_a_change_at_once() {
    let mut spec = spec(open(0.01, Arrivals::Poisson, 9), 0, 4);
    spec.rate_changes = changes(&[(1, 10_000.0), (2, 2000.0), (3, 0.0)]);
    let (times, _) = arrivals(&spec, &[2, 3], 1);
    let in_second = |second| times.iter().filter(|&time| time / SECOND == second).count();
    assert_eq!((in_second(0), in_second(3)), (0, 0));
    assert_near(in_second(1) as f64, 10_000.0, 0.03);
    assert_near(in_second(2) as f64, 2000.0, 0.07);
    let twins = times.windows(2).filter(|pair| pair[0] == pair[1]);
    assert!(twins.count() < 5, "two threads drew alike");
}

#[test]
fn streams_whose_seeds_differ_by_a_common_step_share_no_arrivals() {
    let mut spec = spec(open(100.0, Arrivals::Poisson, 2), 0, 1);
    let (one, _) = arrivals(&spec, &[2], 1);
    spec.seed ^= 0x9e37_79b9_7f4a_7c15;
    let (other, _) = arrivals(&spec, &[2], 1);
    assert!(one.len() > 50 && !one.iter().any(|time| other.contains(time)));
}

#[test]
fn users_join_in_turn_across_parts() {
    let users = Shape::Users {
        users: 10,
        think: (Duration::ZERO, Duration::ZERO),
        spawn_rate: Some(20.0),
    };
    let (times, _) = arrivals(&spec(users, 0, 1), &[2, 1, 3], 2 * SECOND);
    assert_eq!(times, (0..10).map(|nth| nth * 50 * MS).collect::<Vec<_>>());
}

#[test]
fn a_rise_of_the_rate_is_missed_only_by_a_server_that_falls_behind() {
    let mut spec = spec(open(10.0, Arrivals::Even, 1000), 2, 5);
    spec.rate_changes = changes(&[(3, 500.0)]);
    assert!(codes(&simulate(&spec, &mut |now| now + SECOND)).is_empty());
    let behind = simulate(&spec, &mut super::pool(1, 4 * MS));
    assert_eq!(codes(&behind), ["rate-missed"]);
}

#[test]
fn a_change_of_rate_that_cannot_be_made_is_refused() {
    let even = open(1.0, Arrivals::Even, 1);
    for (shape, list, cause) in [
        (
            Shape::Closed { connections: 1 },
            &[(1, 1.0)][..],
            "with a rate",
        ),
        (even, &[(2, 1.0), (1, 1.0)], "in order"),
        (even, &[(6, 1.0)], "within the duration"),
        (even, &[(1, f64::NAN)], "from 0 to"),
    ] {
        let mut spec = spec(shape, 0, 5);
        spec.rate_changes = changes(list);
        let message = spec.validate().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_trace_of_a_stall_blames_the_requests_that_were_due_during_it() {
    // With fewer connections than a timeout's requests, and with more.
    for connections in [16, 256, 1000] {
        let mut spec = spec(open(500.0, Arrivals::Even, connections), 1, 12);
        (spec.trace, spec.timeout) = (true, Duration::from_secs(1));
        let stall = 3 * SECOND..8 * SECOND;
        let mut server = |now| MS / 2 + if stall.contains(&now) { stall.end } else { now };
        let outcome = simulate(&spec, &mut server);
        let Stats {
            trace,
            requests,
            latency,
            ..
        } = outcome.stats();
        assert_eq!((trace.step_s, trace.points.len()), (0.1, 120));
        for (tenth, point) in trace.points.iter().enumerate() {
            // Those of the stall's last second are answered in time, but for the very first.
            let errors = match tenth {
                20..60 => 50,
                60 => 1,
                _ => 0,
            };
            assert_eq!((point.ok, point.errors), (50 - errors, errors), "{tenth}");
            let slowest = point.quantile_us(1.0).unwrap_or(0.0);
            match tenth {
                60..70 => assert_near(slowest, (70 - tenth) as f64 * 1e5, 0.2),
                72.. => assert_near(slowest, 500.0, 0.04),
                _ => {}
            }
        }
        assert_eq!((requests.total, requests.errors()), (6000, 2001));
        assert!(latency.is_lower_bound(0.99));
        assert_eq!(codes(&outcome), ["rate-missed"]);
    }
}

#[test]
fn connects_that_a_stall_swallowed_are_errors_but_not_starvation() {
    const STALL: std::ops::Range<Nanos> = SECOND..6 * SECOND;
    struct FullBacklog;
    impl Script for FullBacklog {
        fn request(&mut self, now: Nanos) -> Vec<(Nanos, Event)> {
            let at = if STALL.contains(&now) { STALL.end } else { now };
            vec![(at + MS, Event::Bytes(OK))]
        }

        fn connect(&mut self, now: Nanos) -> (Nanos, Result<(), Failure>) {
            (if STALL.contains(&now) { NEVER } else { now }, Ok(()))
        }
    }
    let mut spec = spec(open(500.0, Arrivals::Even, 256), 0, 9);
    (spec.trace, spec.timeout) = (true, Duration::from_secs(1));
    let outcome = simulate(&spec, &mut FullBacklog);
    let stats = outcome.stats();
    assert!(stats.requests.unsent > 2000);
    assert!(stats.trace.points[60..].iter().all(|point| point.ok == 50));
    assert_eq!(codes(&outcome), ["rate-missed"]);
}

#[test]
fn a_connection_that_hangs_while_others_are_answered_is_starved() {
    let mut spec = spec(open(100.0, Arrivals::Even, 8), 0, 3);
    spec.timeout = Duration::from_secs(1);
    // The second request opens a connection of its own, since the first is slow.
    let outcome = simulate(&spec, &mut |now| match now / (10 * MS) {
        0 => 15 * MS,
        1 => NEVER,
        _ => now + MS,
    });
    assert_eq!(
        (outcome.starved, outcome.stats().requests.timed_out),
        (1, 1)
    );
}

#[test]
fn a_trace_is_saved_only_when_asked_for() {
    let outcome = simulate(&spec(open(10.0, Arrivals::Even, 1), 0, 1), &mut |now| {
        now + 1
    });
    assert!(!serde_json::to_string(&outcome).unwrap().contains("trace"));
}
