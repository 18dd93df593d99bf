//! Opening, proving, closing and reopening connections.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Instant;

use photofinish_load::{Connections, Control, Shape, run};
use photofinish_testkit::wire_server::*;

use crate::{load, threads, warns};

on_both_engines! {
    fn exactly_the_connections_asked_for_are_opened(engine) {
        for (connections, cpus, used) in [(100, 16, 16), (1, 4, 1)] {
            let server = Server::replying(OK);
            let mut spec = server.spec(engine, count(connections, connections.into()));
            spec.cpus = threads(cpus);
            let (outcome, _) = load(&spec);
            let asked = connections.into();
            assert_eq!(outcome.connections, Connections { asked, opened: asked, answered: asked });
            assert_eq!((server.connections(), outcome.threads), (asked, used));
        }
    }

    fn connections_that_are_never_served_are_reported(engine) {
        let server = Server::new(|turn| {
            sleep(ms(5));
            if turn.connection < 4 { turn.write(OK) } else { turn.hang() }
        });
        let mut spec = server.spec(engine, Shape::Closed { connections: 32 });
        (spec.timeout, spec.cpus) = (ms(1500), threads(2));
        let (outcome, stats) = load(&spec);
        assert_eq!((outcome.connections.answered, outcome.starved), (4, 28));
        assert_eq!(stats.requests.timed_out, 28);
        assert!(warns(&outcome, "starved-connections"));
    }

    fn every_address_is_tried(engine) {
        let (server, (_held, dead)) = (Server::replying(OK), dead_port());
        for ready in [None, Some("/".to_string())] {
            let mut spec = server.spec(engine, count(4, 40));
            (spec.address.addrs, spec.ready) = (vec![dead, server.addr, dead], ready);
            assert_eq!(load(&spec).1.requests, all_ok(40));
        }
    }

    fn a_dead_port_gives_failures_with_a_name(engine) {
        let (_held, dead) = dead_port();
        let (outcome, stats) = load(&spec(dead, engine, count(2, 10)));
        assert_eq!(stats.describe_errors().unwrap(), "10 x connection refused");
        assert_eq!((outcome.connections.opened, outcome.throughput()), (0, 0.0));
        assert_eq!(stats.latency.summary(), None);
    }

    fn without_keep_alive_the_client_closes_after_each_reply(engine) {
        let server = Server::new(|turn| {
            let asked = turn.head.contains("Connection: close") && turn.on_connection == 0;
            turn.write(if asked { OK } else { UNAVAILABLE });
        });
        let mut spec = server.spec(engine, count(20, 300));
        spec.keep_alive = false;
        let (outcome, stats) = load(&spec);
        assert_eq!(stats.requests, all_ok(300));
        assert_eq!((outcome.connections.opened, stats.connect.len()), (300, 300));
    }

    fn a_close_between_requests_is_no_error(engine) {
        // Closing at once usually beats the next request; closing later finds it unread.
        for delay in [0, 2] {
            let server = Server::deciding(move |turn| {
                turn.write(OK);
                if turn.on_connection < 2 {
                    return Then::Read;
                }
                sleep(ms(delay));
                Then::Drop
            });
            let (outcome, stats) = load(&server.spec(engine, count(1, 30)));
            assert_eq!((stats.requests, server.requests()), (all_ok(30), 30));
            assert_eq!(outcome.connections.opened, 10);
        }
    }

    fn a_request_that_is_read_and_dropped_has_failed(engine) {
        let server = Server::deciding(|turn| {
            if turn.on_connection == 2 {
                return Then::Drop;
            }
            turn.write(OK);
            Then::Read
        });
        let (_, stats) = load(&server.spec(engine, count(1, 12)));
        assert_eq!(stats.describe_errors().unwrap(), "4 x closed without a reply");
        assert_eq!((stats.requests.ok, server.requests()), (8, 12));
    }

    fn pipelined_requests_behind_an_announced_close_are_sent_again(engine) {
        let server = Server::new(|turn| {
            if turn.on_connection < 2 {
                return turn.write(OK);
            }
            turn.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
            turn.close();
        });
        let mut spec = server.spec(engine, count(1, 30));
        spec.pipeline = 8;
        let (outcome, stats) = load(&spec);
        assert_eq!((stats.requests, outcome.connections.opened), (all_ok(30), 10));
        assert!(stats.resent > 0);
    }

    fn pipelined_requests_behind_any_other_close_have_failed(engine) {
        let server = Server::new(|turn| {
            turn.write(OK);
            turn.close();
        });
        let mut spec = server.spec(engine, count(1, 8));
        spec.pipeline = 8;
        let (_, stats) = load(&spec);
        assert_eq!((stats.requests.ok, stats.requests.failed), (1, 7));
    }

    fn ready_requests_prove_one_connection_at_a_time_and_count_nowhere(engine) {
        let (proving, overlapped) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
        let seen = overlapped.clone();
        let server = Server::new(move |turn| {
            if !turn.head.starts_with("GET /ready ") {
                return turn.write(OK);
            }
            seen.fetch_or(proving.swap(true, SeqCst) || turn.overall != turn.connection, SeqCst);
            sleep(ms(1));
            proving.store(false, SeqCst);
            turn.write(UNAVAILABLE);
        });
        let mut spec = server.spec(engine, count(21, 100));
        (spec.ready, spec.cpus) = (Some("/ready".into()), threads(4));
        let (outcome, stats) = load(&spec);
        assert!(!overlapped.load(SeqCst));
        assert_eq!((stats.requests, stats.ok_ever, stats.unrecorded), (all_ok(100), 100, 0));
        assert_eq!((server.connections(), server.requests()), (21, 121));
        assert_eq!(outcome.connections.opened, 21);
    }

    fn a_server_that_stops_answering_ready_requests_costs_little(engine) {
        let server = Server::new(|turn| turn.hang());
        let mut spec = server.spec(engine, count(100, 100));
        (spec.ready, spec.timeout) = (Some("/".into()), ms(300));
        let started = Instant::now();
        let (outcome, _) = load(&spec);
        assert!(started.elapsed() < ms(15_000) && warns(&outcome, "starved-connections"));
    }

    fn a_cpu_that_does_not_exist_is_an_error(engine) {
        let server = Server::replying(OK);
        let mut spec = server.spec(engine, count(2, 2));
        spec.cpus = vec![threads(1)[0], 99_999];
        let error = run(&spec, &Control::default()).unwrap_err();
        assert!(error.to_string().contains("CPU 99999"));
        assert_eq!(server.connections(), 0);
    }
}
