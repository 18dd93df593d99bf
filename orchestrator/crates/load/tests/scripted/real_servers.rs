//! TLS and HTTP/2 against servers that we did not write, checked against their own logs.

use std::time::Duration;

use photofinish_load::*;
use photofinish_testkit::services::{WebServer, wait_until};

use super::{load, warns};

const WIRES: [(bool, bool); 3] = [(true, false), (false, true), (true, true)];

/// So many GETs of `/get` on two connections, with 8 at a time on each under HTTP/2.
fn spec(server: &WebServer, (tls, http2): (bool, bool), requests: u64, engine: Engine) -> Spec {
    let pem = std::fs::read_to_string(&server.certificate.cert).unwrap();
    let address = ServerAddress {
        tls: tls.then(|| Tls {
            name: "localhost".into(),
            trust: Trust::Only(pem),
            resumes: false,
        }),
        protocol: [Protocol::Http1, Protocol::Http2][usize::from(http2)],
        ..ServerAddress::new(vec![server.address(tls, http2)], "localhost")
    };
    let expect = Expect {
        body: Some(b"ok".into()),
        ..Expect::default()
    };
    let shape = Shape::Count {
        connections: 2,
        requests,
    };
    Spec {
        engine,
        multiplex: if http2 { 8 } else { 1 },
        ..Spec::new(address, Class::new(Request::get("/get"), expect), shape)
    }
}

/// Runs a load without errors, of which each request adds one line with `text` to the log.
#[track_caller]
fn reconciled(server: &WebServer, text: &str, spec: &Spec) -> (Outcome, Stats) {
    let before = server.logged(text).len();
    let (outcome, stats) = load(spec);
    assert_eq!(
        (stats.describe_errors(), stats.requests.ok > 0),
        (None, true)
    );
    let logged = || (server.logged(text).len() - before) as u64;
    wait_until("the log is written", || logged() >= stats.ok_ever);
    // A timed load goes on until its window's last request ends, and then drops what is in flight.
    let dropped = match spec.shape {
        Shape::Count { .. } => 0,
        _ => outcome.connections.asked * u64::from(spec.multiplex),
    };
    let extra = logged() - stats.ok_ever;
    assert!(extra <= dropped, "{extra} more are logged");
    (outcome, stats)
}

fn large() -> Vec<u8> {
    (0..3_000_000u32).map(|at| (at % 251) as u8).collect()
}

on_both_engines! {
    #[ignore = "needs nginx"]
    fn nginx_logs_each_request_once_though_it_ends_connections_as_it_goes(engine) {
        let nginx = WebServer::nginx("access_log log lines; keepalive_requests 100;");
        for (wire, line) in WIRES.into_iter().zip(["HTTP/1.1 TLSv1.3", "HTTP/2.0 -", "HTTP/2.0 TLSv1.3"]) {
            let (outcome, stats) = reconciled(&nginx, line, &spec(&nginx, wire, 2500, engine));
            assert!(stats.requests.ok == 2500 && outcome.connections.opened >= 25);
            assert_eq!(outcome.handshakes.is_some(), wire.0);
        }
    }

    #[ignore = "needs h2o"]
    fn every_shape_of_load_runs_on_every_wire(engine) {
        let h2o = WebServer::h2o();
        let think = (Duration::ZERO, Duration::from_millis(2));
        for (wire, shape) in WIRES.into_iter().flat_map(|wire| [
            (wire, Shape::Closed { connections: 3 }),
            (wire, Shape::Open { rate: 500.0, arrivals: Arrivals::Poisson, connections: 3 }),
            (wire, Shape::Users { users: 3, think, spawn_rate: None }),
        ]) {
            let mut spec = Spec { shape, ..spec(&h2o, wire, 1, engine) };
            if matches!(shape, Shape::Users { .. }) {
                (spec.traffic, spec.multiplex) = (Traffic::Journey(Journey::default()), 1);
            }
            spec.duration = Duration::from_millis(200);
            reconciled(&h2o, ["HTTP/1.1 200", "HTTP/2 200"][usize::from(wire.1)], &spec);
        }
    }

    #[ignore = "needs nginx"]
    fn handshakes_are_counted_as_nginx_saw_them(engine) {
        for (version, resumes) in [("1.2", false), ("1.2", true), ("1.3", false), ("1.3", true)] {
            let nginx = WebServer::nginx(&format!("access_log log lines; ssl_protocols TLSv{version};"));
            let mut spec = Spec { keep_alive: false, ..spec(&nginx, (true, false), 40, engine) };
            spec.address.tls.as_mut().unwrap().resumes = resumes;
            let handshakes = reconciled(&nginx, "200", &spec).0.handshakes.unwrap();
            let logged = |mark| nginx.logged(&format!("TLSv{version} {mark} ")).len() as u64;
            assert_eq!((handshakes.full, handshakes.resumed), (logged('.'), logged('r')));
            assert_eq!(handshakes.resumed > 30, resumes, "{version}");
            assert_eq!(handshakes.full_time.len(), handshakes.full);
            assert_eq!(handshakes.agreed.first().unwrap().version, version);
        }
    }

    #[ignore = "needs nghttpd"]
    fn large_bodies_pass_both_ways_through_narrow_windows_with_padding_and_trailers(engine) {
        let flags = ["--echo-upload", "-w", "14", "-W", "16", "-b", "31", "--trailer", "a: b", "-m", "3"];
        let nghttpd = WebServer::nghttpd(&flags);
        for tls in [false, true] {
            let mut spec = spec(&nghttpd, (tls, true), 10, engine);
            let class = &mut spec.classes[0];
            (class.request.method, class.request.body) = ("POST".into(), large());
            class.request.headers.push(("Long".into(), "x".repeat(30_000)));
            class.expect.body = Some(large());
            let (outcome, _) = reconciled(&nghttpd, ":method: POST", &spec);
            assert!(outcome.stream_limit == Some(3) && warns(&outcome, "stream-limit"));
        }
    }

    #[ignore = "needs nginx"]
    fn a_large_reply_is_checked_to_its_end_under_tls(engine) {
        let nginx = WebServer::nginx("access_log log lines;");
        nginx.put("large", &large());
        for wire in WIRES {
            let mut spec = spec(&nginx, wire, 4, engine);
            (spec.classes[0].request.path, spec.classes[0].expect.body) = ("/large".into(), Some(large()));
            reconciled(&nginx, "/large", &spec);
            *spec.classes[0].expect.body.as_mut().unwrap().last_mut().unwrap() ^= 1;
            assert_eq!(load(&spec).1.requests.bad_body, 4);
        }
    }

    #[ignore = "needs Node.js"]
    fn node_refuses_delays_and_leaves_and_no_request_is_lost_or_doubled(engine) {
        let handler = r#"(stream) => {
            const nth = (stream.id - 1) / 2;
            if (nth % 7 == 3) return stream.close(http2.constants.NGHTTP2_REFUSED_STREAM);
            if (nth % 10 == 0) stream.session.ping(() => {});
            if (nth == 50) stream.session.close();
            stream.additionalHeaders({ ":status": 103 });
            setTimeout(() => {
                if (stream.closed) return;
                log("served");
                stream.respond({ ":status": 200, long: "~".repeat(20000) });
                stream.end("ok");
            }, nth % 3);
        }"#;
        let node = WebServer::node("{}", handler);
        for tls in [false, true] {
            let (outcome, stats) = reconciled(&node, "served", &spec(&node, (tls, true), 400, engine));
            assert!(stats.requests.ok == 400 && stats.refused >= 40 && outcome.connections.opened > 4);
        }
    }

    #[ignore = "needs Node.js"]
    fn a_timeout_leaves_the_other_streams_and_the_connection_alone(engine) {
        let handler = r#"(stream) => {
            if (stream.id == 3) return stream.on("close", () => log("reset " + stream.rstCode));
            stream.respond({ ":status": 200 });
            stream.end("ok");
        }"#;
        let node = WebServer::node("{}", handler);
        let mut spec = spec(&node, (false, true), 100, engine);
        (spec.shape, spec.timeout) = (Shape::Count { connections: 1, requests: 100 }, Duration::from_secs(3));
        let (outcome, stats) = load(&spec);
        assert_eq!((stats.requests.ok, stats.requests.timed_out, outcome.connections.opened), (99, 1, 1));
        wait_until("the stream is cancelled", || node.logged("reset") == ["reset 8"]);
    }

    #[ignore = "needs nginx and nghttpd"]
    fn a_server_that_cannot_be_spoken_to_as_asked_gives_its_cause(engine) {
        let (nginx, stranger) = (WebServer::nginx(""), WebServer::nghttpd(&[]));
        let other_pem = std::fs::read_to_string(&stranger.certificate.cert).unwrap();
        let changed = |wire, change: &dyn Fn(&mut ServerAddress)| {
            let mut spec = spec(&nginx, wire, 2, engine);
            change(&mut spec.address);
            load(&spec).1.describe_errors()
        };
        let tls = |change: &dyn Fn(&mut Tls)| changed((true, false), &|it| change(it.tls.as_mut().unwrap()));
        let plain = |address: &mut ServerAddress| address.addrs = vec![nginx.address(false, false)];
        for (errors, failure) in [
            (tls(&|it| it.name = "other.test".into()), Failure::WrongName),
            (tls(&|it| it.trust = Trust::Only(other_pem.clone())), Failure::UnknownIssuer),
            (changed((true, false), &plain), Failure::NotTls),
            (changed((false, true), &plain), Failure::NotHttp2),
        ] {
            assert_eq!(errors, Some(format!("2 x {failure}")));
        }
        assert_eq!(tls(&|it| (it.name, it.trust) = ("other.test".into(), Trust::Anyone)), None);
    }
}
