//! Each kind of load, the window, and stopping.

use std::thread::{self, sleep};
use std::time::Instant;

use photofinish_load::{Arrivals, Control, Shape, run};
use photofinish_testkit::wire_server::*;

use crate::{load, threads, warns};

fn open(rate: f64, arrivals: Arrivals, connections: u32) -> Shape {
    Shape::Open {
        rate,
        arrivals,
        connections,
    }
}

on_both_engines! {
    fn a_closed_loop_reconciles_with_the_servers_count(engine) {
        let server = Server::replying(OK);
        let mut spec = server.spec(engine, Shape::Closed { connections: 4 });
        (spec.warmup, spec.duration, spec.cpus) = (ms(300), ms(700), threads(2));
        let (outcome, stats) = load(&spec);
        assert_eq!(stats.requests, all_ok(stats.requests.total));
        assert!(stats.requests.ok > 0 && stats.unrecorded > 0);
        let sent = stats.requests.total + stats.unrecorded;
        assert!((sent - 4..=sent).contains(&server.requests()));
        assert_eq!((outcome.elapsed_s, stats.tenths.len()), (0.7, 10));
        assert!((outcome.throughput() * 0.7 - stats.requests.ok as f64).abs() <= 4.0);
        assert!(outcome.cpu_s > 0.0 && outcome.busy > 0.0);
    }

    fn a_fixed_count_is_exact_on_any_threads_and_pipeline(engine) {
        for (connections, requests, cpus, pipeline) in [(7, 1000, 3, 1), (5, 1001, 2, 16), (8, 3, 4, 2)] {
            let server = Server::replying(OK);
            let mut spec = server.spec(engine, count(connections, requests));
            (spec.cpus, spec.pipeline) = (threads(cpus), pipeline);
            let (outcome, stats) = load(&spec);
            assert_eq!((stats.requests, stats.unrecorded), (all_ok(requests), 0));
            assert_eq!(server.requests(), requests);
            assert_eq!(stats.bytes_received, requests * OK.len() as u64);
            assert_eq!(stats.series.points.iter().map(|p| p.ok).sum::<u64>(), requests);
            assert_eq!(outcome.throughput(), requests as f64 / outcome.elapsed_s);
        }
    }

    fn a_rate_of_one_on_four_threads_is_one(engine) {
        let server = Server::replying(OK);
        let mut spec = server.spec(engine, open(1.0, Arrivals::Even, 256));
        (spec.cpus, spec.duration) = (threads(4), ms(1500));
        let (outcome, stats) = load(&spec);
        assert_eq!((outcome.threads, stats.requests), (4, all_ok(2)));
    }

    fn poisson_arrivals_follow_the_seed(engine) {
        let server = Server::replying(OK);
        let mut spec = server.spec(engine, open(2000.0, Arrivals::Poisson, 32));
        (spec.cpus, spec.own_cpus) = (threads(2), true);
        let (first, second) = (load(&spec).1, load(&spec).1);
        assert_eq!(first.requests, second.requests);
        assert!((500..700).contains(&first.requests.ok));
        assert_eq!(first.lateness.len(), first.requests.total);
    }

    fn send_times_are_not_rounded_to_a_millisecond(engine) {
        let server = Server::replying(OK);
        let mut spec = server.spec(engine, open(100.0, Arrivals::Even, 16));
        spec.duration = ms(600);
        let (_, stats) = load(&spec);
        assert_eq!(stats.requests, all_ok(60));
        // A millisecond timer makes nearly every send late; a busy machine spares some.
        assert!(stats.lateness.quantile_us(0.1).unwrap() < 400.0);
    }

    fn a_rate_that_the_server_cannot_keep_is_reported(engine) {
        let server = Server::new(|turn| {
            sleep(ms(200));
            turn.write(OK);
        });
        let mut spec = server.spec(engine, open(10.0, Arrivals::Even, 1));
        spec.duration = ms(1000);
        let (outcome, stats) = load(&spec);
        assert_eq!((stats.requests, outcome.offered_rate), (all_ok(10), Some(10.0)));
        assert!(outcome.throughput() <= 5.0 && warns(&outcome, "rate-missed"));
        assert!(stats.latency.summary().unwrap().max >= 1_100_000.0);
        assert!(stats.waiting.summary().unwrap().max >= 900_000.0);
    }

    fn users_join_gradually_and_pause(engine) {
        let server = Server::replying(OK);
        let users = Shape::Users { users: 50, think: (ms(200), ms(300)), spawn_rate: Some(5.0) };
        let mut spec = server.spec(engine, users);
        (spec.duration, spec.cpus) = (ms(900), threads(2));
        let (outcome, stats) = load(&spec);
        assert!((1..=5).contains(&outcome.connections.answered));
        assert!((1..=15).contains(&stats.requests.ok), "{:?}", stats.requests);
        assert!(!warns(&outcome, "starved-connections"));
    }

    fn a_stop_ends_the_run_and_leaves_requests_unfinished(engine) {
        let server = Server::new(|turn| turn.hang());
        let mut spec = server.spec(engine, Shape::Closed { connections: 3 });
        (spec.duration, spec.timeout, spec.cpus) = (ms(60_000), ms(60_000), threads(2));
        let (control, started) = (Control::default(), Instant::now());
        let outcome = thread::scope(|scope| {
            let running = scope.spawn(|| run(&spec, &control));
            while server.requests() < 3 {
                sleep(ms(5));
            }
            assert!(control.window_opens().is_some());
            control.stop();
            running.join().unwrap().unwrap()
        });
        let counts = outcome.stats().requests;
        assert_eq!((counts.total, counts.unfinished), (3, 3));
        assert!(outcome.interrupted && started.elapsed() < ms(20_000));
        assert!(outcome.elapsed_s <= started.elapsed().as_secs_f64());
    }
}
