//! `photofinish load` as a user meets it.

#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

use photofinish_testkit::seccomp::forbid;
use photofinish_testkit::wire_server::{OK, Server, Then, UNAVAILABLE, dead_port, ms};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use serde_json::{Value, json};

fn load(addr: std::net::SocketAddr, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_photofinish"));
    command.args(["load", &format!("http://{addr}/get?a=b")]);
    command.args(flags.split_whitespace());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
fn report(output: &Output, status: i32) -> Value {
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn succeed(command: &mut Command) -> Value {
    report(&command.arg("--json").output().unwrap(), 0)
}

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(cause), "{command:?}: {message}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}

#[test]
fn the_json_has_the_documented_fields() {
    let server = Server::replying(OK);
    let report = succeed(&mut load(server.addr, "-c 3 -n 30 --engine epoll"));
    let expected = json!({
        "format": 1, "engine": "epoll", "unrecorded": 0, "offered_rate": null,
        "requests": { "total": 30, "ok": 30, "bad_status": 0, "bad_body": 0, "failed": 0,
                      "timed_out": 0, "unsent": 0, "unfinished": 0 },
        "connections": { "asked": 3, "opened": 3, "answered": 3 },
        "latency_lower_bounds": [], "statuses": { "200": 30 }, "interrupted": false,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&report[field], value, "{field}");
    }
    let ordered = ["min", "p50", "p90", "p99", "p999", "max"];
    assert!(
        ordered
            .map(|name| report["latency_us"][name].as_f64().unwrap())
            .is_sorted()
    );

    let manual = include_str!("../../docs/load.md");
    for field in report.as_object().unwrap().keys() {
        assert!(
            manual.contains(&format!("`{field}`")),
            "{field} is not in the manual"
        );
    }
}

#[test]
fn the_text_gives_counts_errors_and_times() {
    let server = Server::new(|turn| turn.write(if turn.overall < 2 { UNAVAILABLE } else { OK }));
    let output = load(server.addr, "-c 1 -n 1200").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    for part in [
        "1,200, of which 1,198 ok",
        "2 x status 503",
        "p99.9",
        "Connect ",
        "First byte",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(output.status.success());
}

#[test]
fn method_headers_and_a_body_from_a_file_reach_the_server() {
    let server = Server::new(|turn| {
        let head =
            "PUT /get?a=b HTTP/1.1\r\nHost: other\r\nX-Time: 1:2\r\nContent-Length: 3\r\n\r\n";
        let exact = turn.head == head && turn.body == b"\0\xff\n";
        turn.write(if exact { OK } else { UNAVAILABLE });
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"\0\xff\n").unwrap();
    let flags = "-c 1 -n 5 --method PUT -H Host:other -H X-Time:1:2 --body-file";
    assert_eq!(
        succeed(load(server.addr, flags).arg(file.path()))["requests"]["ok"],
        5
    );
}

#[test]
fn every_kind_of_load_can_be_asked_for() {
    let server = Server::replying(OK);
    for (flags, field, value) in [
        (
            "-d 500ms -c 2 --warmup 50ms --pipeline 4 -t 3",
            "/threads",
            json!(2),
        ),
        ("-d 200ms --rate 50", "/requests/ok", json!(10)),
        (
            "-d 200ms --rate 500 --arrivals poisson --seed 7",
            "/offered_rate",
            json!(500.0),
        ),
        (
            "-d 900ms --users 9 --think 1s..2s --spawn-rate 1",
            "/requests/ok",
            json!(1),
        ),
        ("-n 7 -c 2 --no-keep-alive", "/connections/opened", json!(7)),
        ("-n 1 -c 5 --ready /", "/connections/opened", json!(5)),
    ] {
        assert_eq!(
            succeed(&mut load(server.addr, flags)).pointer(field),
            Some(&value),
            "{flags}"
        );
    }
}

#[test]
fn no_good_reply_exits_1_and_still_prints_the_json() {
    let (good, silent) = (Server::replying(OK), Server::new(|turn| turn.hang()));
    let (_held, dead) = dead_port();
    for (addr, flags, kind, cause) in [
        (dead, "", "failed", "connection refused"),
        (silent.addr, "--timeout 100ms", "timed_out", "timed out"),
        (good.addr, "--expect-status 201", "bad_status", "status 200"),
        (good.addr, "--expect-body o", "bad_body", "wrong body"),
        (
            good.addr,
            "--expect-body-contains x",
            "bad_body",
            "wrong body",
        ),
    ] {
        let output = load(addr, &format!("-c 2 -n 2 --json {flags}"))
            .output()
            .unwrap();
        let report = report(&output, 1);
        assert_eq!(
            (&report["requests"][kind], &report["throughput"]),
            (&json!(2), &json!(0.0))
        );
        assert_eq!(report["latency_us"].is_null(), kind != "timed_out");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
    }
}

#[test]
fn a_bad_call_exits_2_names_the_cause_and_sends_nothing() {
    let server = Server::replying(OK);
    for (flags, cause) in [
        ("-d 10", "needs a unit"),
        ("-c 0", "from 1 to"),
        ("-n 0", "at least 1"),
        ("-t 0", "--threads"),
        ("-n 5 -d 1s", "cannot be used with"),
        ("--rate nan", "above 0"),
        ("--rate 5 --users 5", "cannot be used with"),
        ("--arrivals poisson", "needs --rate"),
        ("--think 1s --rate 5", "need --users"),
        ("--pipeline 2 --no-keep-alive", "needs keep-alive"),
        ("-H Accept", "Name: value"),
        ("-H Content-Length:5 --body abc", "has 3 bytes"),
        ("--body-file missing.json", "missing.json"),
    ] {
        assert_refused(&mut load(server.addr, flags), cause);
    }
    assert_refused(
        load(server.addr, "").env("PHOTOFINISH_ENGINE", "select"),
        "epoll",
    );
    let mut secure = Command::new(env!("CARGO_BIN_EXE_photofinish"));
    assert_refused(
        secure.args([
            "load",
            &format!("https://{}/", server.addr),
            "--ca",
            "Cargo.toml",
        ]),
        "no whole certificate",
    );
    assert_eq!(server.connections(), 0);
}

#[test]
fn lines_from_other_tools_make_the_load_that_they_ask_for() {
    let server = Server::new(|turn| {
        let is_post = turn.head.starts_with("POST ");
        let is_whole = turn.body == b"{}" && turn.head.contains("Content-Type: a/b\r\n");
        turn.write(if is_post == is_whole { OK } else { UNAVAILABLE });
    });
    for (flags, field, value) in [
        (
            "-t1 -c2 -d200ms -R 100 --latency",
            "/offered_rate",
            json!(100.0),
        ),
        ("-z 200ms --rate 50/s", "/requests/ok", json!(10)),
        (
            "-n 1k -c 2 -X POST -T a/b -d {}",
            "/requests/ok",
            json!(1000),
        ),
        ("-n 10 -q 100 -c 2 --no-tui", "/requests/ok", json!(10)),
        (
            "-n 6 -c 2 -disable-keepalive -t 20",
            "/connections/opened",
            json!(6),
        ),
    ] {
        let report = succeed(&mut load(server.addr, flags));
        assert_eq!(report.pointer(field), Some(&value), "{flags}");
    }
    assert_refused(
        &mut load(server.addr, "-c 4 -q 10"),
        "`--rate 40` for hey's",
    );
}

#[test]
fn a_url_needs_no_command() {
    let server = Server::replying(OK);
    let call = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_photofinish"));
        command.args(line.replace("ADDR", &server.addr.to_string()).split(' '));
        command
    };
    for line in [
        "http://ADDR/ -n 5",
        "ADDR/get -n 5",
        "-n 5 http://ADDR",
        "hey -n 5 -t 9 http://ADDR",
    ] {
        assert_eq!(succeed(&mut call(line))["requests"]["ok"], 5, "{line}");
    }
    assert_refused(&mut call("run http://ADDR/"), "photofinish load http://");
}

#[test]
fn a_body_file_is_sent_without_the_bom_of_its_editor() {
    let server = Server::new(|turn| turn.write(if turn.body == b"{}" { OK } else { UNAVAILABLE }));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}{}").unwrap();
    let report = succeed(load(server.addr, "-c 1 -n 2 --body-file").arg(file.path()));
    assert_eq!(report["requests"]["ok"], 2);
}

#[test]
fn the_cause_of_no_good_reply_is_named() {
    for (reply, flags, cause) in [
        (
            "HTTP/1.1 200 OK\r\n\r\ndata: 1\n\n",
            "--timeout 500ms",
            "began and did not end",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 1\r\n\r\n;",
            "--expect-body ok",
            "compressed",
        ),
        (
            "HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\n",
            "",
            "the place that it leads to",
        ),
        ("\x15\x03\x01\0\x02\x02\x46", "", "TLS"),
    ] {
        let server = Server::replying(reply.as_bytes());
        let output = load(server.addr, &format!("-c 2 -n 2 {flags}"))
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            said.contains(cause) && !said.contains("never got"),
            "{said}"
        );
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn localhost_reaches_a_server_on_either_address_family() {
    for ip in ["127.0.0.1", "::1"] {
        // A machine without IPv6 can test only the first.
        let Some(server) = Server::on(ip, |turn| {
            turn.write(OK);
            Then::Read
        }) else {
            continue;
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_photofinish"));
        command.args([
            "load",
            &format!("localhost:{}", server.addr.port()),
            "-n",
            "9",
            "-c",
            "3",
        ]);
        assert_eq!(succeed(&mut command)["requests"]["ok"], 9);
    }
}

#[test]
fn a_signal_ends_the_run_and_the_results_are_still_printed() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let server = Server::new(|turn| {
            if turn.overall < 10 {
                turn.write(OK)
            } else {
                turn.hang()
            }
        });
        let child = load(server.addr, "-c 2 -d 60s --json").spawn().unwrap();
        while server.requests() < 12 {
            std::thread::sleep(ms(5));
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        let report = report(&child.wait_with_output().unwrap(), status);
        let counts = ["total", "ok", "unfinished"].map(|kind| &report["requests"][kind]);
        assert_eq!(counts, [12, 10, 2]);
    }
}

#[test]
fn a_low_limit_on_open_files_is_raised_or_named() {
    let server = Server::replying(OK);
    let limited = |maximum| {
        let mut command = load(server.addr, "-c 200 -n 200");
        let current = Some(64);
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe {
            command.pre_exec(move || Ok(setrlimit(Resource::Nofile, Rlimit { current, maximum })?));
        }
        command
    };
    let report = succeed(&mut limited(getrlimit(Resource::Nofile).maximum));
    assert_eq!(report["connections"]["answered"], 200);
    assert_refused(&mut limited(Some(64)), "ulimit -n");
}

#[test]
fn where_io_uring_is_forbidden_auto_falls_back_and_uring_is_refused() {
    for call in [
        libc::SYS_io_uring_setup,
        libc::SYS_io_uring_register,
        libc::SYS_io_uring_enter,
    ] {
        let server = Server::replying(OK);
        let report = succeed(&mut forbid(
            call,
            load(server.addr, "-c 4 -n 40 --ready / --engine auto"),
        ));
        assert_eq!(
            (&report["engine"], server.requests()),
            (&json!("epoll"), 44)
        );
        let mut insisting = forbid(call, load(server.addr, "-n 1"));
        assert_refused(
            insisting.env("PHOTOFINISH_ENGINE", "uring"),
            "io_uring is not available",
        );
    }
}
