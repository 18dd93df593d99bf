//! Slow, silent and failing servers.

use std::thread::sleep;

use photofinish_load::Shape;
use photofinish_testkit::wire_server::*;

use crate::{load, warns};

on_both_engines! {
    fn replies_slower_than_the_timeout_are_counted_and_seen_in_the_latency(engine) {
        let server = Server::new(|turn| if turn.overall % 2 == 0 { turn.write(OK) } else { turn.hang() });
        let mut spec = server.spec(engine, count(1, 4));
        spec.timeout = ms(700);
        let (_, stats) = load(&spec);
        assert_eq!((stats.requests.ok, stats.requests.timed_out), (2, 2));
        assert_eq!(stats.latency.summary().unwrap().p99, 700_000.0);
        assert_eq!(stats.latency.lower_bounds(), ["mean", "stdev", "p90", "p99", "p999", "max"]);
    }

    fn a_server_that_never_answers_has_no_throughput(engine) {
        let server = Server::new(|turn| turn.hang());
        let mut spec = server.spec(engine, Shape::Closed { connections: 5 });
        (spec.duration, spec.timeout) = (ms(500), ms(600));
        let (outcome, stats) = load(&spec);
        assert_eq!(stats.describe_errors().unwrap(), "5 x timed out");
        assert_eq!((outcome.throughput(), outcome.connections.answered), (0.0, 0));
    }

    fn a_connection_that_hangs_to_the_end_is_accounted_for(engine) {
        let server = Server::new(|turn| {
            sleep(ms(2));
            if turn.overall == 0 { turn.hang() } else { turn.write(OK) }
        });
        let mut spec = server.spec(engine, Shape::Closed { connections: 3 });
        spec.timeout = ms(1200);
        let (_, stats) = load(&spec);
        assert_eq!(stats.requests.timed_out, 1);
        assert!(stats.unrecorded > 0, "the load goes on while the last request is awaited");
        let sent = stats.requests.total + stats.unrecorded;
        assert!((sent - 3..=sent).contains(&server.requests()));
    }

    fn quick_errors_raise_no_throughput_and_lower_no_latency(engine) {
        let server = Server::new(|turn| {
            if turn.overall % 2 == 0 {
                return turn.write(UNAVAILABLE);
            }
            sleep(ms(20));
            turn.write(OK);
        });
        let (outcome, stats) = load(&server.spec(engine, count(1, 20)));
        assert_eq!(stats.describe_errors().unwrap(), "10 x status 503");
        assert!(outcome.throughput() <= 50.0);
        assert!(stats.latency.summary().unwrap().min >= 20_000.0);
        assert_eq!((stats.statuses["200"], stats.statuses["503"]), (10, 10));
    }

    fn a_stall_in_a_closed_loop_makes_up_no_samples(engine) {
        let server = Server::new(|turn| {
            if turn.overall == 50 {
                sleep(ms(500));
            }
            turn.write(OK);
        });
        let (_, stats) = load(&server.spec(engine, count(1, 200)));
        let latency = stats.latency.summary().unwrap();
        assert_eq!(stats.latency.len(), 200);
        assert!(latency.max >= 500_000.0 && latency.p90 < 250_000.0);
    }

    fn a_reply_that_trickles_for_ever_times_out(engine) {
        let (ended, endings) = std::sync::mpsc::channel();
        let server = Server::new(move |turn| {
            turn.write(b"HTTP/1.1 200 OK\r\n\r\n");
            while std::io::Write::write(&mut turn.stream, &[b'x'; 100_000]).is_ok() {}
            ended.send(()).unwrap();
        });
        let mut spec = server.spec(engine, count(2, 2));
        spec.timeout = ms(200);
        assert_eq!(load(&spec).1.requests.timed_out, 2);
        for _ in 0..2 {
            endings.recv_timeout(ms(20_000)).expect("the server was left writing");
        }
    }

    fn a_reset_is_a_failure_even_in_a_body_that_runs_until_the_close(engine) {
        let server = Server::deciding(|turn| {
            turn.write(b"HTTP/1.1 200 OK\r\n\r\nthe first half");
            rustix::net::sockopt::set_socket_linger(turn.stream, Some(ms(0))).unwrap();
            Then::Drop
        });
        let (_, stats) = load(&server.spec(engine, count(2, 6)));
        assert_eq!(stats.describe_errors().unwrap(), "6 x connection reset");
    }

    fn a_reply_that_nobody_asked_for_answers_no_request(engine) {
        let server = Server::new(|turn| turn.write(&OK.repeat(2)));
        let (outcome, stats) = load(&server.spec(engine, count(1, 10)));
        assert_eq!((stats.requests, server.requests()), (all_ok(10), 10));
        assert!(outcome.stray == 10 && warns(&outcome, "stray-bytes"));
    }
}
