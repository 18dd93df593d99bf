//! Mixes and drawn values on the wire.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use photofinish_load::{Class, Values};
use photofinish_testkit::wire_server::*;

use crate::{load, threads};

fn post(path: &str, body: &str, lines: Vec<String>) -> Class {
    let mut class = get(path);
    (class.request.method, class.request.body) = ("POST".into(), body.into());
    class.values = vec![
        ("n".into(), Values::Range(0, i64::MAX)),
        ("line".into(), Values::Lines(lines)),
    ];
    class
}

fn path<'a>(turn: &Turn<'a>) -> &'a str {
    turn.head.split(' ').nth(1).unwrap()
}

on_both_engines! {
    fn each_class_of_a_pipelined_mix_is_read_and_judged_in_its_own_way(engine) {
        let server = Server::new(|turn| match path(turn) {
            "/head" => turn.write(&OK[..OK.len() - 2]),
            "/ok" => turn.write(OK),
            _ => turn.write(UNAVAILABLE),
        });
        let mut spec = server.spec(engine, count(4, 1000));
        (spec.pipeline, spec.cpus) = (8, threads(2));
        spec.classes = ["/head", "/ok", "/ok", "/full", "/never"].map(get).into();
        spec.classes[0].request.method = "HEAD".into();
        spec.classes[1].expect.body = Some(b"ok".into());
        spec.classes[2].expect.body = Some(b"other".into());
        spec.classes[3].expect.status = Some(503);
        spec.classes[4].weight = 1e-30;
        let (outcome, stats) = load(&spec);
        let counts: Vec<_> = outcome.classes.iter().map(|class| class.requests).collect();
        assert!(counts[..4].iter().all(|class| class.total > 150), "{counts:?}");
        assert_eq!((stats.requests.errors(), counts[2].bad_body), (counts[2].total, counts[2].total));
        assert_eq!((counts[4].total, server.requests()), (0, 1000));
    }

    fn no_line_breaks_a_request_however_long_or_odd(engine) {
        // The longest fills the socket, so its write is taken up again in the middle of an escape.
        let lines = ["", "\"\r\n\r\nGET / HTTP/1.1\r\n\r\n"].map(String::from);
        let lines = [&lines[..], &["\"é".repeat(1 << 10) + &"x".repeat(5 << 20)]].concat();
        let known = lines.clone();
        let server = Server::new(move |turn| {
            std::thread::sleep(ms(5));
            let (n, line): (i64, String) = serde_json::from_slice(turn.body).unwrap_or_default();
            let right = path(turn) == format!("/{n}") && known.contains(&line);
            turn.write(if right { OK } else { UNAVAILABLE });
        });
        let mut spec = server.spec(engine, count(1, 12));
        (spec.classes, spec.pipeline) = (vec![post("/{n}", r#"[{n}, "{line}"]"#, lines)], 6);
        let (_, stats) = load(&spec);
        assert_eq!((stats.requests, server.requests()), (all_ok(12), 12));
        assert!(stats.bytes_sent > 10 << 20);
    }

    fn a_request_is_sent_again_as_it_was(engine) {
        let served = |per_connection: u64| {
            let seen = Arc::new(Mutex::new(BTreeSet::new()));
            let log = seen.clone();
            let server = Server::new(move |turn| {
                log.lock().unwrap().insert((turn.head.to_owned(), turn.body.to_vec()));
                if turn.on_connection + 1 < per_connection {
                    return turn.write(OK);
                }
                turn.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
                turn.close();
            });
            let mut spec = server.spec(engine, count(2, 100));
            let words = vec!["one".into(), "three".into()];
            spec.classes = vec![post("/a/{n}", "{line}", words.clone()), post("/{line}", "{n}", words)];
            spec.pipeline = 5;
            let (_, stats) = load(&spec);
            assert_eq!(stats.requests, all_ok(100));
            (seen.lock().unwrap().clone(), stats.resent)
        };
        let ((steady, _), (closing, resent)) = (served(u64::MAX), served(3));
        assert!(resent > 50 && steady.len() == 100);
        assert_eq!(closing, steady);
    }
}
