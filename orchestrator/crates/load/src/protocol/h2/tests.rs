use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use super::frame::*;
use super::hpack::{Decoder, write_integer};
use super::huffman;
use crate::protocol::rig::{Fate, Rig};
use crate::{Failure, Protocol, fuzz};

const GET: &str = "GET / HTTP/1.1\r\nHost: test\r\n\r\n";
const POST: &str = "POST / HTTP/1.1\r\nHost: test\r\n\r\n";
/// `:status: 200`.
const OK: &[u8] = &[0x88];
const WHOLE: u8 = END_HEADERS | END_STREAM;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    write(kind, flags, stream, payload, &mut out);
    out
}

fn setting(name: u16, value: u32) -> Vec<u8> {
    let payload = [&name.to_be_bytes()[..], &value.to_be_bytes()].concat();
    frame(SETTINGS, 0, 0, &payload)
}

fn goaway(last: u32, code: u32) -> Vec<u8> {
    let payload = [last.to_be_bytes(), code.to_be_bytes()].concat();
    frame(GOAWAY, 0, 0, &payload)
}

/// A header that is spelled out, and enters the table if `is_added`.
fn field(name: &str, value: &[u8], is_added: bool, is_coded: bool) -> Vec<u8> {
    let mut out = vec![0x40 * u8::from(is_added)];
    for text in [name.as_bytes(), value] {
        let text = if is_coded {
            &huffman::encode(text)
        } else {
            text
        };
        write_integer(0x80 * u8::from(is_coded), 7, text.len(), &mut out);
        out.extend(text);
    }
    out
}

fn ok_with(name: &str, value: &str) -> Vec<u8> {
    [OK, &field(name, value.as_bytes(), false, false)].concat()
}

/// What the client has to write.
fn frames(rig: &mut Rig) -> Vec<(Header, Vec<u8>)> {
    let sent = rig.sent();
    let mut rest = sent.strip_prefix(PREFACE).unwrap_or(&sent);
    let next = || {
        let header = Header::read(rest)?;
        let whole = rest.split_off(..HEADER_BYTES + header.length).unwrap();
        Some((header, whole[HEADER_BYTES..].to_vec()))
    };
    std::iter::from_fn(next).collect()
}

fn streams_of(kind: u8, rig: &mut Rig) -> Vec<u32> {
    let frames = frames(rig).into_iter();
    frames
        .filter(|it| it.0.kind == kind)
        .map(|it| it.0.stream)
        .collect()
}

/// With so many GETs on their way, on streams 1, 3 and so on.
fn asking(count: usize) -> Rig {
    let mut rig = Rig::new(Protocol::Http2, 16);
    (0..count).for_each(|_| rig.ask(GET, b""));
    assert!(
        streams_of(HEADERS, &mut rig).is_empty(),
        "it waits for the settings"
    );
    rig.hear(&frame(SETTINGS, 0, 0, &[])).unwrap();
    assert_eq!(streams_of(HEADERS, &mut rig).len(), count);
    rig
}

fn ok(body: &[u8]) -> Option<Fate> {
    Some(Fate::Replied(200, body.into()))
}

/// A reply in any of the forms that the protocol allows. No other frame may come within an item.
fn any_reply(stream: u32, body: &[u8], rng: &mut SmallRng) -> Vec<Vec<u8>> {
    let padded = |payload: &[u8], rng: &mut SmallRng| {
        let padding = rng.random_range(0..20);
        match rng.random() {
            true => (
                PADDED,
                [&[padding], payload, &vec![0; padding.into()]].concat(),
            ),
            false => (0, payload.to_vec()),
        }
    };
    let block = |block: &[u8], end: u8, rng: &mut SmallRng| {
        let (first, rest) = block.split_at(rng.random_range(0..=block.len()));
        let priority = PRIORITY * u8::from(rng.random::<bool>());
        let (flags, payload) = padded(&[&[0; 5][..priority.min(5).into()], first].concat(), rng);
        let is_over = END_HEADERS * u8::from(rest.is_empty());
        let mut out = frame(HEADERS, flags | priority | end | is_over, stream, &payload);
        for (at, piece) in rest.chunks(9).enumerate() {
            let is_over = END_HEADERS * u8::from((at + 1) * 9 >= rest.len());
            out.extend(frame(CONTINUATION, is_over, stream, piece));
        }
        out
    };
    let mut items = Vec::new();
    if rng.random() {
        items.push(block(
            &field(":status", b"103", false, rng.random()),
            0,
            rng,
        ));
    }
    let length = body.len().to_string();
    let length = field(
        "content-length",
        length.as_bytes(),
        rng.random(),
        rng.random(),
    );
    items.push(block(&[OK, &length].concat(), 0, rng));
    for piece in body.chunks(rng.random_range(1..200)) {
        let (flags, payload) = padded(piece, rng);
        items.push(frame(DATA, flags, stream, &payload));
    }
    items.push(match rng.random() {
        true => block(&field("checksum", b"1", true, true), END_STREAM, rng),
        false => frame(DATA, END_STREAM, stream, &[]),
    });
    items
}

/// Replies on the first streams, mingled, with their bodies.
fn any_replies(count: u32, rng: &mut SmallRng) -> (Vec<u8>, Vec<Vec<u8>>) {
    let mut body = |_| Vec::from_iter((0..rng.random_range(0..300)).map(|_| rng.random()));
    let bodies = Vec::from_iter((0..count).map(&mut body));
    let reply = |nth: u32| any_reply(2 * nth + 1, &bodies[nth as usize], rng).into_iter();
    let mut replies = Vec::from_iter((0..count).map(reply));
    replies.push(vec![frame(PING, 0, 0, &[7; 8]), frame(0xfa, 0xff, 1, b"unknown")].into_iter());
    let mut input = Vec::new();
    while !replies.is_empty() {
        replies.shuffle(rng);
        match replies[0].next() {
            Some(item) => input.extend(item),
            None => _ = replies.swap_remove(0),
        }
    }
    (input, bodies)
}

#[test]
fn replies_in_any_form_and_order_reach_their_own_calls_wherever_the_bytes_are_split() {
    for seed in 0..500 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (mut rig, (input, bodies)) = (asking(5), any_replies(5, rng));
        for piece in input.chunks(*[1, 5, 100, 1 << 20].choose(rng).unwrap()) {
            rig.hear(piece).unwrap();
        }
        assert_eq!(
            rig.fates,
            Vec::from_iter(bodies.iter().map(|it| ok(it))),
            "{seed}"
        );
        let [(pong, payload)] = &frames(&mut rig)[..] else {
            panic!("only the PING needs an answer");
        };
        assert_eq!(
            (pong.kind, pong.flags, &payload[..]),
            (PING, ACK, &[7; 8][..])
        );
    }
}

#[test]
fn damaged_frames_end_each_call_once() {
    let sample = |seed| {
        let (replies, _) = any_replies(3, &mut SmallRng::seed_from_u64(seed));
        let reset = frame(RST_STREAM, 0, 7, &REFUSED_STREAM.to_be_bytes());
        [
            setting(INITIAL_WINDOW_SIZE, 9),
            reset,
            replies,
            goaway(5, 0),
        ]
        .concat()
    };
    for input in fuzz::tests::damaged(&Vec::from_iter((0..50).map(sample)), 3000) {
        fuzz::replies(Protocol::Http2, &input);
    }
}

#[test]
fn a_timeout_resets_its_own_stream_and_what_still_comes_on_it_is_passed_over() {
    let mut rig = asking(2);
    rig.expire(0);
    assert_eq!(streams_of(RST_STREAM, &mut rig), [1]);
    // The second reply takes its status from the table entry that the first one makes.
    let late = frame(HEADERS, WHOLE, 1, &field(":status", b"200", true, false));
    rig.hear(&[late, frame(HEADERS, WHOLE, 3, &[0x80 + 62])].concat())
        .unwrap();
    assert_eq!(rig.fates, [Some(Fate::TimedOut), ok(b"")]);
    assert!(!rig.is_spent);
}

#[test]
fn what_the_server_did_not_process_is_sent_again() {
    let mut rig = asking(4);
    rig.hear(&frame(RST_STREAM, 0, 1, &REFUSED_STREAM.to_be_bytes()))
        .unwrap();
    assert_eq!(streams_of(HEADERS, &mut rig), [9]);
    rig.hear(&goaway(3, NO_ERROR)).unwrap();
    assert_eq!((rig.refusals, rig.is_spent, rig.sent()), (4, false, vec![]));
    rig.hear(&frame(HEADERS, WHOLE, 3, OK)).unwrap();
    assert_eq!(rig.fates, [None, ok(b""), None, None]);
    assert!(rig.is_spent);
    rig.reconnect();
    rig.hear(&frame(SETTINGS, 0, 0, &[])).unwrap();
    assert_eq!(streams_of(HEADERS, &mut rig), [1, 3, 5]);
}

#[test]
fn the_servers_limit_on_streams_is_obeyed_and_told() {
    let mut rig = Rig::new(Protocol::Http2, 3);
    (0..3).for_each(|_| rig.ask(GET, b""));
    rig.hear(&setting(MAX_CONCURRENT_STREAMS, 2)).unwrap();
    assert_eq!(streams_of(HEADERS, &mut rig), [1, 3]);
    assert_eq!(rig.connection.held_back_by(), Some(2));
    rig.hear(&frame(HEADERS, WHOLE, 3, OK)).unwrap();
    assert_eq!(streams_of(HEADERS, &mut rig), [5]);
}

#[test]
fn a_body_goes_out_whole_and_never_beyond_a_window() {
    for seed in 0..50 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let body = Vec::from_iter((0..rng.random_range(1..200_000)).map(|at| at as u8));
        let (mut rig, mut received) = (asking(0), Vec::new());
        let mut windows = [65_535, rng.random_range(0..100_000)];
        rig.hear(&setting(INITIAL_WINDOW_SIZE, windows[1])).unwrap();
        rig.ask(POST, &body);
        while received.len() < body.len() {
            for (header, payload) in frames(&mut rig).into_iter().filter(|it| it.0.kind == DATA) {
                assert!(payload.len() <= MAX_PAYLOAD);
                windows = windows.map(|it| it.checked_sub(payload.len() as u32).unwrap());
                received.extend(payload);
                assert_eq!(header.has(END_STREAM), received.len() == body.len());
            }
            assert!(
                windows.contains(&0) || received.len() == body.len(),
                "it held back"
            );
            let (stream, growth) = (rng.random_range(0..2), rng.random_range(1..30_000u32));
            windows[stream as usize] += growth;
            rig.hear(&frame(WINDOW_UPDATE, 0, stream, &growth.to_be_bytes()))
                .unwrap();
        }
        assert!(received == body);
    }
}

#[test]
fn a_reply_longer_than_our_window_gets_more() {
    let (mut rig, piece) = (asking(1), frame(DATA, 0, 1, &[0; MAX_PAYLOAD]));
    rig.hear(&frame(HEADERS, END_HEADERS, 1, OK)).unwrap();
    (0..super::WINDOW as usize / MAX_PAYLOAD / 2).for_each(|_| rig.hear(&piece).unwrap());
    assert_eq!(streams_of(WINDOW_UPDATE, &mut rig), [0, 1]);
}

#[test]
fn a_long_head_is_continued_and_has_no_header_of_one_hop() {
    let (mut rig, long) = (asking(0), "x".repeat(20_000));
    rig.ask(
        &format!("GET /a HTTP/1.1\r\nHost: h\r\nConnection: x\r\nBig: {long}\r\n\r\n"),
        b"",
    );
    let [(first, start), (second, end)] = &frames(&mut rig)[..] else {
        panic!("it takes two frames");
    };
    assert_eq!(
        (first.flags, second.kind, second.flags),
        (END_STREAM, CONTINUATION, END_HEADERS)
    );
    let block = [&start[..], end].concat();
    let lines = Decoder::default().decode(&block).unwrap().lines.clone();
    let expected = ":method: GET\r\n:scheme: http\r\n:path: /a\r\n:authority: h\r\nbig: ";
    assert_eq!(
        String::from_utf8(lines).unwrap(),
        format!("{expected}{long}\r\n")
    );
}

#[test]
fn a_malformed_reply_costs_only_its_own_stream() {
    let headers = |block: &[u8]| frame(HEADERS, WHOLE, 1, block);
    for (input, failure) in [
        (headers(&[]), Failure::BadHead),
        (headers(&[0x88, 0x88]), Failure::BadHead),
        (headers(&ok_with("a", "b\r\nc: d")), Failure::BadHead),
        (headers(&ok_with("content-length", "1")), Failure::BadLength),
        (headers(&ok_with("content-length", "x")), Failure::BadLength),
        (frame(DATA, END_STREAM, 1, b"early"), Failure::BadFrame),
        (frame(RST_STREAM, 0, 1, &[0, 0, 0, 2]), Failure::StreamReset),
    ] {
        let mut rig = asking(2);
        rig.hear(&[input, frame(HEADERS, WHOLE, 3, OK)].concat())
            .unwrap();
        assert_eq!(rig.fates, [Some(Fate::Failed(failure)), ok(b"")]);
    }
}

#[test]
fn a_server_that_breaks_the_protocol_or_floods_gets_a_named_failure() {
    let unended = |more: Vec<u8>| [frame(HEADERS, 0, 1, OK), more].concat();
    let bomb = [field("a", &[b'b'; 4000], true, false), vec![0x80 + 62; 90]].concat();
    for (input, failure) in [
        (frame(DATA, 0, 0, b""), Failure::BadFrame),
        (frame(HEADERS, WHOLE, 5, OK), Failure::BadFrame),
        (frame(DATA, 0, 1, &[0; MAX_PAYLOAD + 1]), Failure::BadFrame),
        (frame(DATA, PADDED, 1, &[9, 0]), Failure::BadFrame),
        (
            frame(PUSH_PROMISE, END_HEADERS, 1, &[0, 0, 0, 2]),
            Failure::BadFrame,
        ),
        (
            frame(WINDOW_UPDATE, 0, 0, &[0x7f, 0xff, 0xff, 0xff]),
            Failure::BadFrame,
        ),
        (setting(MAX_FRAME_SIZE, 0), Failure::BadFrame),
        (unended(frame(PING, 0, 0, &[0; 8])), Failure::BadFrame),
        (
            frame(HEADERS, WHOLE, 1, &[0x80 + 62]),
            Failure::BadCompression,
        ),
        (frame(HEADERS, WHOLE, 1, &bomb), Failure::HeadTooLarge),
        (
            unended(frame(CONTINUATION, 0, 1, &[0; 9000]).repeat(99)),
            Failure::HeadTooLarge,
        ),
        (
            unended(frame(CONTINUATION, 0, 1, &[]).repeat(20_000)),
            Failure::Flood,
        ),
        (frame(PING, 0, 0, &[0; 8]).repeat(20_000), Failure::Flood),
        (frame(SETTINGS, 0, 0, &[]).repeat(20_000), Failure::Flood),
        (
            frame(
                HEADERS,
                END_HEADERS,
                1,
                &field(":status", b"100", false, false),
            )
            .repeat(20_000),
            Failure::Flood,
        ),
    ] {
        let mut rig = asking(1);
        assert_eq!(rig.hear(&input), Err(failure));
        assert_eq!(rig.fates, [Some(Fate::Failed(failure))]);
    }
    let mut rig = Rig::new(Protocol::Http2, 1);
    assert_eq!(
        rig.hear(b"HTTP/1.1 400 Bad Request\r\n"),
        Err(Failure::NotHttp2)
    );
    let mut rig = asking(1);
    rig.hear(&goaway(1, PROTOCOL_ERROR)).unwrap();
    assert_eq!(rig.hear_close(), Err(Failure::WentAway));
}

#[test]
fn the_table_of_headers_keeps_the_newest_that_fit_even_when_blocks_repeat() {
    for seed in 0..100 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (mut decoder, mut table) = (Decoder::default(), Vec::<String>::new());
        for _ in 0..20 {
            let letter = rng.random_range('a'..='z').to_string();
            let value = letter.repeat(rng.random_range(0..900));
            let block = field("n", value.as_bytes(), true, rng.random());
            for _ in 0..*[1, 2, 150].choose(rng).unwrap() {
                decoder.decode(&block).unwrap();
                table.insert(0, format!("n: {value}\r\n"));
            }
            while table.iter().map(|line| line.len() + 28).sum::<usize>() > 4096 {
                table.pop();
            }
            for (at, line) in table.iter().enumerate() {
                let mut block = Vec::new();
                write_integer(0x80, 7, 62 + at, &mut block);
                assert_eq!(decoder.decode(&block).unwrap().lines, line.as_bytes());
            }
        }
    }
}

#[test]
fn huffman_decodes_every_byte_and_refuses_bad_padding() {
    let decode = |coded: &[u8]| {
        let mut text = Vec::new();
        huffman::decode(coded, &mut text).map(|()| text)
    };
    // RFC 7541, C.4.2.
    assert_eq!(
        decode(&[0xa8, 0xeb, 0x10, 0x64, 0x9c, 0xbf]).unwrap(),
        b"no-cache"
    );
    let all = Vec::from_iter(0..=255);
    assert_eq!(decode(&huffman::encode(&all)).unwrap(), all);
    for bad in [&[0x00][..], &[0x07, 0xff], &[0xff; 4]] {
        assert_eq!(decode(bad), Err(Failure::BadCompression));
    }
}
