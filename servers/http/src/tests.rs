//! Seeded conversations, cut into pieces at random, and the limits.

use std::sync::LazyLock;

use photofinish_contract::steps::{Instruction, OwnRoute, Step};
use photofinish_contract::{Kind, MAX_BODY, Options, Refusal, Route, Router, Settings};
use rand::prelude::*;

use super::*;

const GET: &str = "GET /get HTTP/1.1\r\nHost: a\r\n\r\n";

static ROUTER: LazyLock<&Router> = LazyLock::new(|| {
    let routes = vec![OwnRoute {
        name: "echo".into(),
        method: "POST".into(),
        path: "/echo".into(),
        steps: vec![Step::Memcached("{word}".into())],
    }];
    let options = Options {
        routes,
        ..Options::default()
    };
    Settings::new(Kind::Async, &options, |_| None)
        .unwrap()
        .router
});

/// `/echo` answers with the `word` of its body.
fn answer(work: Work) -> Reply {
    match work {
        Work::Fixed(Route::Primes { num }) => Reply::primes(num),
        Work::Fixed(_) => Reply::OK,
        Work::Own(own) => match own.start().and_then(|mut it| it.instruction()) {
            Ok(Some(Instruction::Get(word))) => Reply::text(word),
            Ok(_) => panic!("it has one step"),
            Err(refusal) => refusal,
        },
    }
}

/// All that is written, when each read and each write takes as many bytes as `piece` says.
fn converse(mut input: &[u8], mut piece: impl FnMut() -> usize) -> Vec<u8> {
    let (mut session, mut output) = (Codec::new(*ROUTER), Vec::new());
    loop {
        match session.need() {
            Need::Work(work) => session.reply(&answer(work)),
            Need::Read => {
                let room = session.room();
                assert!((1..=MAX_HEAD).contains(&room.len()));
                let bytes = input.split_off(..piece().min(room.len()).min(input.len()));
                let bytes = bytes.unwrap();
                room[..bytes.len()].copy_from_slice(bytes);
                session.received(bytes.len());
            }
            Need::Write => {
                assert!(session.unsent().len() < MOST_UNSENT + 2_000);
                let bytes = piece().min(session.unsent().len());
                output.extend_from_slice(&session.unsent()[..bytes]);
                session.sent(bytes);
            }
            Need::Close => return output,
        }
    }
}

/// The status and body of each. It panics unless the bytes are whole replies.
fn replies(mut output: &[u8]) -> Vec<(u16, String)> {
    let mut all = Vec::new();
    while !output.is_empty() {
        let mut headers = [httparse::EMPTY_HEADER; 8];
        let mut reply = httparse::Response::new(&mut headers);
        output = &output[reply.parse(output).unwrap().unwrap()..];
        let length = reply.headers.iter().find(|it| it.name == "Content-Length");
        let length = length.map_or(0, |it| Refusal::check_length(it.value).unwrap());
        let body = str::from_utf8(output.split_off(..length).unwrap()).unwrap();
        all.push((reply.code.unwrap(), body.into()));
    }
    all
}

fn statuses(input: &str) -> Vec<u16> {
    let output = converse(input.as_bytes(), || usize::MAX);
    replies(&output).into_iter().map(|it| it.0).collect()
}

fn with_body(line: &str, body: &str) -> String {
    format!(
        "{line} HTTP/1.1\r\ncontent-LENGTH: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Some requests, and the reply that each must get.
fn conversation(random: &mut StdRng) -> (String, Vec<(u16, String)>) {
    let exchanges = (0..random.random_range(1..30)).map(|_| {
        let word = format!("w{}", random.random::<u32>());
        let padding = " ".repeat(random.random_range(0..3_000));
        let (request, status, body) = match random.random_range(0..6) {
            0 => (GET.into(), 200, "ok"),
            1 => (GET.replace("/get", "/primes?num=3"), 200, "[2,3,5]"),
            2 => (GET.replace("a\r", &format!("a{padding}a\r")), 200, "ok"),
            3 => (with_body("POST /no", &GET.repeat(40)), 404, "no such path"),
            4 => (GET.replace("GET", "\r\nHEAD"), 405, ""),
            _ => {
                let body = format!(r#"{{{padding}"word": "{word}"}}"#);
                (with_body("POST /echo", &body), 200, &*word)
            }
        };
        (request, (status, body.to_string()))
    });
    exchanges.unzip()
}

fn pieces(random: &mut StdRng) -> impl FnMut() -> usize {
    let most = *[1, 7, 300, 100_000].choose(random).unwrap();
    move || random.random_range(1..=most)
}

#[test]
fn the_replies_are_right_however_the_bytes_are_cut() {
    for seed in 0..150 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (input, expected) = conversation(random);
        let output = converse(input.as_bytes(), pieces(random));
        assert_eq!(replies(&output), expected, "seed {seed}");
    }
}

#[test]
fn damaged_input_gets_whole_replies_that_do_not_depend_on_its_cuts() {
    for seed in 0..300 {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut input = conversation(random).0.into_bytes();
        for _ in 0..random.random_range(1..5) {
            let at = random.random_range(0..input.len().min(400));
            input[at] = *b"\0\r\n :9-\xff".choose(random).unwrap();
        }
        let whole = replies(&converse(&input, || usize::MAX));
        assert_eq!(
            replies(&converse(&input, pieces(random))),
            whole,
            "seed {seed}"
        );
    }
}

#[test]
fn a_request_that_is_cut_short_is_never_served() {
    let request = with_body("POST /echo", r#"{"word": "a"}  "#);
    for end in 0..request.len() {
        assert!(matches!(statuses(&request[..end])[..], [] | [400]));
    }
}

#[test]
fn each_limit_is_met_exactly() {
    let long = |bytes| GET.replace('a', &"a".repeat(bytes + 1 - GET.len())) + GET;
    assert_eq!(statuses(&long(MAX_HEAD)), [200, 200]);
    assert_eq!(statuses(&long(MAX_HEAD + 1)), [431]);
    let many = |count| GET.replace("Host: a\r\n", &"a: b\r\n".repeat(count)) + GET;
    assert_eq!(statuses(&many(MAX_HEADERS)), [200, 200]);
    assert_eq!(statuses(&many(MAX_HEADERS + 1)), [431]);
    let json = |bytes| r#"{"word":"a"}"#.to_string() + &" ".repeat(bytes - 12);
    let post = |bytes| with_body("POST /echo", &json(bytes)) + GET;
    assert_eq!(statuses(&post(MAX_BODY)), [200, 200]);
    assert_eq!(statuses(&post(MAX_BODY + 1)), [413, 200]);
    let promise = |bytes| GET.replace("Host: a", &format!("Content-Length: {bytes}"));
    assert_eq!(statuses(&promise(MAX_SKIPPED)), [400]);
    assert_eq!(statuses(&promise(MAX_SKIPPED + 1)), [413]);
    assert_eq!(statuses(&GET.repeat(5_000)), [200; 5_000]);
}

#[test]
fn the_headers_decide_whether_another_request_is_read() {
    for (version, headers, expected) in [
        ("1.1", "Connection: Upgrade, CLOSE", &[200][..]),
        ("1.0", "Host: a", &[200]),
        ("1.0", "Connection: Keep-Alive", &[200, 200]),
        ("1.1", "Transfer-Encoding: chunked", &[411]),
        ("1.1", "Content-Length: 0\r\nContent-Length: 5", &[400]),
        ("1.1", "Content-Length: 0\r\nContent-Length: 0", &[200, 200]),
        (
            "1.1",
            "Expect: 100-continue\r\nContent-Length: 30",
            &[100, 200],
        ),
        ("2.0", "Host: a", &[400]),
    ] {
        let input = format!("GET /get HTTP/{version}\r\n{headers}\r\n\r\n{GET}");
        assert_eq!(statuses(&input), expected, "{headers}");
    }
}
