use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::MAX_HEADERS;

/// The status, whether the connection ends with it, and the body.
type Parsed = (u16, bool, Vec<u8>);

/// Parses the pieces and then the close, up to the first failure or the last reply.
fn parse<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Parsed>, Option<Failure>) {
    let (mut parser, mut heads) = (Parser::default(), Heads::default());
    let (mut replies, mut body) = (Vec::new(), Vec::new());
    for mut piece in pieces {
        while !piece.is_empty() {
            match parser.parse(&mut piece, &mut heads, false, |_, b| {
                body.extend_from_slice(b)
            }) {
                Ok(Some(head)) => replies.push((head.status, head.closes, body.split_off(0))),
                Ok(None) => assert!(piece.is_empty()),
                Err(failure) => return (replies, Some(failure)),
            }
        }
    }
    let failure = parser
        .end()
        .map(|head| replies.push((head.status, head.closes, body)));
    (replies, failure.err().filter(|&f| f != Failure::Closed))
}

fn split<'a>(mut bytes: &'a [u8], rng: &mut SmallRng) -> Vec<&'a [u8]> {
    let longest = *[1, 3, 20, 200].choose(rng).unwrap();
    let mut next = || bytes.split_off(..rng.random_range(1..=longest).min(bytes.len()));
    std::iter::from_fn(|| next().filter(|piece| !piece.is_empty())).collect()
}

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

/// Replies that end by themselves: the bytes, the status, whether they close, and the body.
const FRAMED: [(&str, u16, bool, &str); 13] = [
    (
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
        200,
        false,
        "ok",
    ),
    ("HTTP/1.1 200\nCONTENT-LENGTH:\t2 \n\nok", 200, false, "ok"),
    (
        "HTTP/1.1 200 OK\r\nContent-Length: 2, 02\r\n\r\n\r\n\r\n",
        200,
        false,
        "\r\n",
    ),
    (
        "HTTP/1.1 500 Ó\r\nA: b\r\n c\r\nContent-Length: 0\r\n\r\n",
        500,
        false,
        "",
    ),
    (
        "HTTP/1.1 200 OK\r\nConnection: x, Close\r\nContent-Length: 0\r\n\r\n",
        200,
        true,
        "",
    ),
    (
        "HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\n!",
        200,
        true,
        "!",
    ),
    (
        "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n",
        200,
        false,
        "",
    ),
    (
        "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 No\r\n\r\n",
        204,
        false,
        "",
    ),
    (
        "HTTP/1.1 304 Same\r\nTransfer-Encoding: chunked\r\n\r\n",
        304,
        false,
        "",
    ),
    (
        "HTTP/1.1 101 Switching\r\nUpgrade: x\r\n\r\n",
        101,
        true,
        "",
    ),
    (
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n\
         1;a=\"b\"\r\n0\r\n00A \r\n\r\n34567890\r\n0\r\nSum: 1\r\nB: 2\r\n\r\n",
        200,
        false,
        "0\r\n34567890",
    ),
    (
        "HTTP/1.1 200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n1\nz\n0\n\n",
        200,
        false,
        "z",
    ),
    (
        "\r\nHTTP/1.1  999  Odd\r\nContent-Length : 1\r\n\r\nx",
        999,
        false,
        "x",
    ),
];

#[test]
fn any_split_of_any_series_of_replies_parses_the_same() {
    let mut rng = SmallRng::seed_from_u64(1);
    for _ in 0..5_000 {
        let (mut stream, mut expected) = (String::new(), Vec::new());
        for _ in 0..rng.random_range(1..6) {
            let &(bytes, status, closes, body) = FRAMED.choose(&mut rng).unwrap();
            stream += bytes;
            expected.push((status, closes, body.into()));
        }
        if rng.random() {
            stream += "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n\r\nHTTP/1.1 rest";
            expected.push((200, true, b"\r\nHTTP/1.1 rest".into()));
        }
        assert_eq!(
            parse(split(stream.as_bytes(), &mut rng)),
            (expected, None),
            "{stream:?}"
        );
    }
}

#[test]
fn a_reply_that_is_cut_anywhere_is_no_reply() {
    for (bytes, ..) in FRAMED {
        for end in 0..bytes.trim_end().len() {
            assert_eq!(
                parse([&bytes.as_bytes()[..end]]).0,
                [],
                "{bytes:?} at {end}"
            );
        }
    }
}

#[test]
fn each_fault_has_its_name_however_it_is_split() {
    let with = |headers: &str| format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n");
    let long = "x".repeat(MAX_HEAD_BYTES);
    for (bytes, failure) in [
        ("<html>".into(), Failure::NotHttp),
        ("HTTP/2 200\r\n\r\n".into(), Failure::NotHttp),
        ("HTTP/1.1 20 OK\r\n\r\n".into(), Failure::BadHead),
        ("HTTP/1.1 099 OK\r\n\r\n".into(), Failure::BadHead),
        (with("no colon"), Failure::BadHead),
        (with("Content-Length: +1"), Failure::BadLength),
        (with("Content-Length:"), Failure::BadLength),
        (
            with("Content-Length: 18446744073709551616"),
            Failure::BadLength,
        ),
        (
            with("Content-Length: 1\r\nContent-Length: 2"),
            Failure::BadLength,
        ),
        (
            with("Content-Length: 18446744073709551615"),
            Failure::CutShort,
        ),
        (with(&format!("A: {long}")), Failure::HeadTooLarge),
        (
            with(&vec!["A: b"; MAX_HEADERS + 1].join("\r\n")),
            Failure::HeadTooLarge,
        ),
        (
            format!("{CHUNKED}0\r\nA: {long}\r\n\r\n"),
            Failure::HeadTooLarge,
        ),
        (format!("{CHUNKED}\r\n"), Failure::BadChunk),
        (format!("{CHUNKED}1 1\r\n"), Failure::BadChunk),
        (format!("{CHUNKED}1\r\nab\r\n"), Failure::BadChunk),
        (format!("{CHUNKED}10000000000000000\r\n"), Failure::BadChunk),
    ] {
        for size in [1, 7, usize::MAX] {
            let parsed = parse(bytes.as_bytes().chunks(size));
            assert_eq!(parsed, (Vec::new(), Some(failure)), "{bytes:.80}");
        }
    }
}

#[test]
fn no_bytes_make_it_panic_or_depend_on_the_split() {
    let mut rng = SmallRng::seed_from_u64(2);
    let mut failures = 0;
    for _ in 0..50_000 {
        let reply = FRAMED.choose(&mut rng).unwrap().0;
        let mut bytes = reply.repeat(2).into_bytes();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..bytes.len());
            let byte = *[rng.random(), b'\r', b'\n', b' ', b'f', b'9']
                .choose(&mut rng)
                .unwrap();
            match rng.random_range(0..3) {
                0 => bytes[at] = byte,
                1 => bytes.insert(at, byte),
                _ => drop(bytes.remove(at)),
            }
        }
        let whole = parse([&bytes[..]]);
        assert_eq!(
            parse(split(&bytes, &mut rng)),
            whole,
            "{}",
            bytes.escape_ascii()
        );
        failures += u32::from(whole.1.is_some());
    }
    assert!((10_000..45_000).contains(&failures), "{failures}");
}
