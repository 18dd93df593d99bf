//! Which requests are sent, and under which class they count.

use std::collections::BTreeSet;
use std::time::Duration;

use super::network::{Event, OK, Script, simulate, simulate_part};
use super::{MS, assert_near, get, open, spec};
use crate::*;

/// Takes 1 ms over a request, never answers `/hang`, and keeps what it read.
#[derive(Default)]
struct Log(Vec<(Nanos, String)>);

impl Script for Log {
    fn request(&mut self, now: Nanos) -> Vec<(Nanos, Event)> {
        vec![(now + MS, Event::Bytes(OK))]
    }

    fn read(&mut self, request: &str, now: Nanos) -> Vec<(Nanos, Event)> {
        self.0.push((now, request.into()));
        self.request(if request.contains("/hang") {
            NEVER - MS
        } else {
            now
        })
    }
}

fn drawing(weight: f64, path: &str) -> Class {
    Class {
        weight,
        values: vec![("n".into(), Values::Range(0, i64::MAX))],
        ..get(path)
    }
}

fn count(connections: u32, requests: u64) -> Shape {
    Shape::Count {
        connections,
        requests,
    }
}

#[test]
fn classes_are_drawn_by_weight_and_count_their_own_requests_and_bytes() {
    let mut spec = spec(count(3, 20_000), 0, 0);
    spec.pipeline = 4;
    spec.classes = vec![drawing(7.0, "/a{n}"), drawing(2.0, "/b"), get("/c")];
    spec.classes[2].expect.status = Some(201);
    let mut log = Log::default();
    let outcome = simulate(&spec, &mut log);
    let expected = [("GET /a", 0.7), ("GET /b", 0.2), ("GET /c", 0.1)];
    for (stats, (start, share)) in outcome.classes.iter().zip(expected) {
        let seen = log.0.iter().filter(|(_, text)| text.starts_with(start));
        let total = seen.clone().count() as u64;
        assert_near(total as f64, share * 20_000.0, 0.06);
        assert_eq!(stats.requests.total, total);
        let bytes: usize = seen.map(|(_, text)| text.len()).sum();
        assert_eq!(stats.bytes_sent, bytes as u64);
        assert_eq!(stats.bytes_received, total * OK.len() as u64);
        let wrong = if start == "GET /c" { total } else { 0 };
        assert_eq!(
            (stats.requests.bad_status, stats.requests.ok),
            (wrong, total - wrong)
        );
    }
}

#[test]
fn the_window_has_the_same_requests_whatever_the_warm_up_and_others_with_another_seed() {
    for shape in [
        Shape::Closed { connections: 2 },
        open(100.0, Arrivals::Poisson, 2),
    ] {
        let first_of_window = |warmup_s, seed| {
            let mut spec = spec(shape, warmup_s, 1);
            (spec.classes, spec.seed) = (vec![drawing(1.0, "/a{n}"), drawing(1.0, "/b{n}")], seed);
            let mut log = Log::default();
            simulate(&spec, &mut log);
            let all: BTreeSet<_> = log.0.iter().map(|entry| &entry.1).collect();
            assert_eq!(all.len(), log.0.len(), "the window repeats the warm-up");
            let window = log
                .0
                .into_iter()
                .filter(|entry| entry.0 >= warmup_s * SECOND);
            window
                .map(|entry| entry.1)
                .take(50)
                .collect::<BTreeSet<_>>()
        };
        assert_eq!(first_of_window(1, 1), first_of_window(2, 1));
        assert!(first_of_window(1, 1).is_disjoint(&first_of_window(1, 2)));
    }
}

#[test]
fn threads_and_parts_deal_out_one_set_of_requests() {
    let requests = |threads_of_parts: &[u32]| {
        let (mut spec, mut log) = (spec(count(11, 1000), 0, 0), Log::default());
        spec.classes = vec![drawing(1.0, "/{n}")];
        spec.part.count = threads_of_parts.len() as u32;
        for (index, &threads) in threads_of_parts.iter().enumerate() {
            spec.part.index = index as u32;
            for thread in 0..threads {
                simulate_part(&spec, &mut log, (thread, threads), NEVER);
            }
        }
        assert_eq!(log.0.len(), 1000);
        log.0
            .into_iter()
            .map(|entry| entry.1)
            .collect::<BTreeSet<_>>()
    };
    let whole = requests(&[1]);
    assert_eq!(whole.len(), 1000);
    assert_eq!(requests(&[3, 1, 2]), whole);
}

#[test]
fn a_request_that_is_never_sent_counts_under_the_class_that_it_would_have_had() {
    let mut spec = spec(open(5000.0, Arrivals::Even, 2), 1, 2);
    spec.timeout = Duration::from_millis(100);
    let totals = |outcome: &Outcome| {
        let totals = outcome.classes.iter().map(|class| class.requests.total);
        totals.collect::<Vec<_>>()
    };
    spec.classes = vec![drawing(3.0, "/a"), drawing(1.0, "/b")];
    let answered = simulate(&spec, &mut Log::default());
    spec.classes[1].request.path = "/hang".into();
    let hung = simulate(&spec, &mut Log::default());
    assert!(hung.classes.iter().all(|class| class.requests.unsent > 0));
    assert_eq!(totals(&hung), totals(&answered));

    spec.timeout = Duration::from_secs(30);
    let stopped = simulate_part(&spec, &mut Log::default(), (0, 1), 4 * SECOND);
    assert_eq!(stopped.stats().requests.unfinished, 10_000);
    assert_eq!(totals(&stopped), totals(&answered));

    spec.shape = open(1e7, Arrivals::Even, 2);
    let vast = simulate_part(&spec, &mut Log::default(), (0, 1), 4 * SECOND);
    assert_near(totals(&vast)[0] as f64, 1.5e7, 1e-6);
    assert_near(totals(&vast)[1] as f64, 0.5e7, 1e-6);
}
