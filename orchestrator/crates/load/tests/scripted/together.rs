//! Several runs at once: the parts of one load, and streams.

use std::sync::OnceLock;
use std::thread::{self, sleep};
use std::time::Instant;

use photofinish_load::{Arrivals, Control, Outcome, Part, Shape, Spec, run};
use photofinish_testkit::wire_server::*;

use crate::{load, threads};

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < ms(30_000), "waited in vain");
        sleep(ms(2));
    }
}

/// Starts the runs together, and stops them when all have settled.
fn side_by_side(specs: &[Spec]) -> Vec<Outcome> {
    let controls: Vec<_> = specs.iter().map(|_| Control::held().lingering()).collect();
    thread::scope(|scope| {
        let runs = specs.iter().zip(&controls);
        let runs: Vec<_> = runs
            .map(|(spec, control)| scope.spawn(|| run(spec, control)))
            .collect();
        wait_until(|| controls.iter().all(Control::is_prepared));
        let begins = Instant::now() + ms(20);
        controls.iter().for_each(|control| control.begin_at(begins));
        wait_until(|| controls.iter().all(Control::is_settled));
        for (spec, control) in specs.iter().zip(&controls) {
            assert_eq!(control.window_opens(), Some(begins + spec.warmup));
            control.stop();
        }
        runs.into_iter()
            .map(|run| run.join().unwrap().unwrap())
            .collect()
    })
}

fn open(rate: f64, connections: u32) -> Shape {
    Shape::Open {
        rate,
        arrivals: Arrivals::Even,
        connections,
    }
}

on_both_engines! {
    fn the_parts_add_up_to_what_the_server_saw(engine) {
        for (shape, total, offered_rate) in [
            (count(7, 1000), 1000, None),
            (count(2, 101), 101, None),
            (open(1000.0, 100), 300, Some(1000.0)),
            (open(100.0, 1), 30, Some(100.0)),
        ] {
            let server = Server::replying(OK);
            let mut spec = server.spec(engine, shape);
            spec.ready = Some("/".into());
            if offered_rate.is_some() {
                // Nothing is then sent after the window, so the server's count is exact.
                spec.rate_changes = vec![(spec.duration, 0.0)];
            }
            let parts = [2, 1, 0].map(|index| Spec {
                part: Part { index, count: 3 },
                cpus: threads(3 - index as usize),
                ..spec.clone()
            });
            let mut whole = Outcome::default();
            for part in side_by_side(&parts) {
                assert_eq!(part.classes.len(), 1);
                whole.merge(&part);
            }
            let connections = u64::from(shape.connections());
            assert_eq!((whole.stats().requests, whole.offered_rate), (all_ok(total), offered_rate));
            assert_eq!((whole.connections.asked, server.connections()), (connections, connections));
            assert_eq!((server.requests(), whole.interrupted), (total + connections, false));
        }
    }

    fn a_stream_keeps_up_its_load_until_the_other_has_settled(engine) {
        let quick = std::sync::Arc::new(Server::replying(OK));
        let watched = quick.clone();
        // Answers only once the quick stream has gone on well past its window of 10 requests.
        let slow = Server::new(move |turn| {
            wait_until(|| watched.requests() >= 30);
            turn.write(OK);
        });
        let mut specs = [quick.spec(engine, open(100.0, 4)), slow.spec(engine, count(1, 1))];
        specs[0].duration = ms(100);
        specs.iter_mut().for_each(|spec| spec.cpus = threads(1));
        let outcomes = side_by_side(&specs);
        for (outcome, total) in outcomes.iter().zip([10, 1]) {
            assert_eq!((outcome.stats().requests, outcome.interrupted), (all_ok(total), false));
        }
        assert_eq!(outcomes[0].elapsed_s, 0.1);
    }

    fn a_lingering_run_that_is_left_alone_ends(engine) {
        let server = Server::replying(OK);
        let mut spec = server.spec(engine, open(100.0, 4));
        (spec.duration, spec.timeout) = (ms(50), ms(100));
        assert!(!run(&spec, &Control::default().lingering()).unwrap().interrupted);
    }

    fn a_held_run_proves_its_connections_and_sends_nothing_more(engine) {
        let server = Server::replying(OK);
        let mut spec = server.spec(engine, Shape::Closed { connections: 3 });
        spec.ready = Some("/".into());
        let control = Control::held();
        let outcome = thread::scope(|scope| {
            let running = scope.spawn(|| run(&spec, &control));
            wait_until(|| control.is_prepared());
            sleep(ms(50));
            let window = control.window_opens();
            control.stop();
            assert_eq!(window, None);
            running.join().unwrap().unwrap()
        });
        assert_eq!((server.requests(), outcome.classes[0].requests.total), (3, 0));
        assert!(outcome.interrupted);
    }

    fn an_open_loop_recovers_from_a_stall_longer_than_its_timeout(engine) {
        let ends = OnceLock::new();
        let server = Server::new(move |turn| {
            let ends = *ends.get_or_init(|| Instant::now() + ms(1000));
            sleep(ends.saturating_duration_since(Instant::now()));
            turn.write(OK);
        });
        let mut spec = server.spec(engine, open(100.0, 8));
        (spec.duration, spec.timeout, spec.trace) = (ms(2000), ms(500), true);
        let (outcome, stats) = load(&spec);
        let points = &stats.trace.points;
        assert!(points.len() == 20 && points.iter().all(|point| point.ok + point.errors == 10));
        assert!(points[..5].iter().all(|point| point.ok == 0));
        assert!(points[19].ok > 0 && outcome.connections.opened > 8, "{points:?}");
    }
}
