//! Replies that are not what they seem: unended, compressed, or from a server that still loads.

use std::io::Read;

use photofinish_testkit::race::{Race, SHORT, assert_mentions, scripted};

use crate::GET;

fn write_reply(race: &Race, name: &str, head: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.len());
    std::fs::write(race.path(name), [head.as_bytes(), body].concat()).unwrap();
}

/// Each server answers with the file of its name.
fn race_of(servers: &[&str], keys: &str) -> Race {
    let server = |name: &&str| scripted(name, &format!("raw={name}"));
    let servers = String::from_iter(servers.iter().map(server));
    Race::new(&format!("{SHORT}{servers}{GET}{keys}"))
}

#[test]
fn gzip_is_decoded_for_a_check_and_other_compression_is_named() {
    let race = race_of(
        &["plain", "gzip", "wrong", "br"],
        "expect.body_contains = 'hello'\n",
    );
    let gzip = |text: &str| {
        let (level, mut bytes) = (flate2::Compression::best(), Vec::new());
        let mut encoder = flate2::read::GzEncoder::new(text.as_bytes(), level);
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    };
    write_reply(&race, "plain", "200 OK", b"hello");
    write_reply(
        &race,
        "gzip",
        "200 OK\r\nContent-Encoding: gzip",
        &gzip("hello"),
    );
    write_reply(
        &race,
        "wrong",
        "200 OK\r\nContent-Encoding: gzip",
        &gzip("bye"),
    );
    write_reply(
        &race,
        "br",
        "200 OK\r\nContent-Encoding: br",
        b"\x1b\x04\0\xf8\xa5",
    );
    let ended = race.run().exits(1);
    let cell = race.cell("get/gzip");
    assert_eq!(
        (&cell["status"], &cell["requests"]["bad_body"]),
        (&"ok".into(), &0.into())
    );
    assert_mentions(
        &cell["warnings"],
        &["compressed with gzip, and plain with an uncompressed body"],
    );
    assert_mentions(
        &race.cell("get/wrong")["reason"],
        &[r#"the body \"bye\" lacks"#],
    );
    assert_mentions(&race.cell("get/br")["reason"], &["compressed with br"]);
    let all = ended.stdout + &ended.stderr;
    assert!(!all.contains('\u{fffd}') && !all.contains("\\u{"), "{all}");
}

#[test]
fn a_reply_that_does_not_end_or_has_a_telling_status_is_explained() {
    let race = race_of(
        &["stream", "moved", "guarded"],
        "timeout = '1s'\nexpect.body = 'ok'\n",
    );
    race.write(
        "stream",
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n",
    );
    write_reply(&race, "moved", "301 Moved\r\nLocation: /get/", b"");
    write_reply(&race, "guarded", "401 No", b"");
    race.run().exits(1);
    for (id, reason) in [
        (
            "get/stream",
            "the reply began (status 200, text/event-stream) and did not end",
        ),
        ("get/moved", "leading to /get/. Ask for the place"),
        ("get/guarded", "Authorization header"),
    ] {
        assert_mentions(&race.cell(id)["reason"], &[reason]);
    }
}

#[test]
fn a_server_that_answers_503_while_it_loads_is_waited_for() {
    let servers = scripted("quick", "") + &scripted("slow", "loading_ms=600");
    let race = Race::new(&format!("{SHORT}{servers}{GET}"));
    let ended = race.run().exits(0);
    assert!(
        !ended.stderr.contains("different-reply"),
        "{}",
        ended.stderr
    );
    let cell = race.cell("get/slow");
    assert_eq!(cell["requests"]["bad_status"], 0);
    assert!(cell["first_reply_s"].as_f64().unwrap() > 0.3, "{cell}");
}

#[test]
fn one_that_never_gets_better_is_pointed_to_ready_unless_that_is_expected() {
    let server = scripted("stuck", "fail_every=1") + "ready_timeout = '1s'\n";
    let wanted = "[workloads.shed]\npath = '/shed'\nconnections = 1\nexpect.status = 503\n";
    let race = Race::new(&format!("{SHORT}{server}{GET}{wanted}"));
    race.run().exits(1);
    assert_mentions(
        &race.cell("get/stuck")["reason"],
        &["status 503 after 1s", "set `ready`"],
    );
    assert_eq!(race.cell("shed/stuck")["status"], "ok");
}

#[test]
fn the_report_says_that_a_server_closes_after_each_reply() {
    let race = race_of(&["keeps", "closes"], "");
    write_reply(&race, "keeps", "200 OK", b"ok");
    write_reply(&race, "closes", "200 OK\r\nConnection: close", b"ok");
    let ended = race.run().exits(0);
    let is_warned = |id| {
        race.cell(id)["warnings"]
            .to_string()
            .contains("server-closes")
    };
    assert_eq!(["get/keeps", "get/closes"].map(is_warned), [false, true]);
    assert_mentions(race.read("out/report.md"), &["closes connections"]);
    assert_mentions(ended.stdout + &ended.stderr, &["server-closes"]);
}
