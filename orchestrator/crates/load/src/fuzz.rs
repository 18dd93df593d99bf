//! What must hold whatever bytes a server or a file gives. Each function panics if it does not.
//!
//! The targets in `fuzz/` call these, and so do the tests, with seeded inputs.

use crate::driver::Prepared;
use crate::http::{Buffers, Call, Head, Reading, Rule};
use crate::protocol::rig::Rig;
use crate::script::{Journeys, Sequel};
use crate::share::Share;
use crate::stats::Flight;
use crate::*;

/// Each call ends once or still waits, and in the same way wherever the input is split.
pub fn replies(protocol: Protocol, input: &[u8]) {
    let fates = |step: usize| {
        let mut rig = Rig::new(protocol, 8);
        if protocol == Protocol::Http2 {
            // An empty SETTINGS frame, which requests wait for.
            rig.hear(&[0, 0, 0, 4, 0, 0, 0, 0, 0]).unwrap();
        }
        rig.ask("GET / HTTP/1.1\r\nHost: test\r\n\r\n", b"");
        rig.ask("HEAD / HTTP/1.1\r\nHost: test\r\n\r\n", b"");
        rig.ask("GET / HTTP/1.1\r\nHost: test\r\n\r\n", b"");
        rig.ask("POST / HTTP/1.1\r\nHost: test\r\n\r\n", &[0; 70_000]);
        rig.sent();
        let mut pieces = input.chunks(step);
        if pieces.all(|piece| rig.hear(piece).is_ok() && !rig.is_spent) {
            rig.sent();
            let _ = rig.hear_close();
        }
        // Where a reply has two faults, the split decides which is seen first.
        let is_reply = |fate: &_| matches!(fate, protocol::rig::Fate::Replied(..));
        Vec::from_iter(rig.fates.into_iter().map(|fate| fate.filter(is_reply)))
    };
    let whole = fates(input.len().max(1));
    assert_eq!(whole, fates(1));
    assert_eq!(whole, fates(7));
}

/// Every request of a recording is one that can be sent, and is in one of a few groups.
pub fn recording(text: &str) {
    let Ok(recording) = Recording::read(text, true) else {
        return;
    };
    let grouped: u64 = recording.groups.iter().map(|group| group.count).sum();
    assert!(grouped == recording.len() as u64 && recording.groups.len() <= 20);
    assert!(recording.times().is_sorted());
    for recorded in (0..recording.len()).map(|at| recording.get(at)) {
        let request = Request {
            method: recorded.method.into(),
            ..Request::get(str::from_utf8(recorded.path).unwrap())
        };
        assert!(request.validate().is_ok() && recorded.group < recording.groups.len());
    }
}

/// No capture, cookie or redirect changes the form of the next request. `input` is the headers of a
/// reply, an empty line and its body.
pub fn journey(status: u16, input: &[u8]) {
    let (lines, body) = input.split_at(memchr::memmem::find(input, b"\n\n").unwrap_or(0));
    let places = [
        Place::Json("/a/0".into()),
        Place::Header("A".into()),
        Place::Cookie("a".into()),
        Place::Regex("(?s)a=(.*);".into()),
    ];
    for from in places {
        let spec = capturing(from);
        let prepared = Prepared::new(&spec).unwrap();
        let mut user = Journeys::new(&spec, &prepared.templates, Share::ALONE, 0);
        let mut buffers = Buffers::default();
        user.begin(0, 0);
        let call = Call {
            flight: Flight::uncounted(0),
            message: user.message(0, 0, &mut buffers),
        };
        let rule = Rule::new(&spec.classes[0], true, Some(input.len()));
        let head = Head {
            status,
            ..Head::default()
        };
        let mut reading = Reading::default();
        reading.begin(&rule, &mut buffers, 0);
        reading.headers(&head, lines);
        reading.body(&rule, &head, body);
        let sequel = user.replied(0, &mut reading.end(&rule, &call, &head), 0);
        if sequel != Sequel::Redirected {
            user.ended(0, sequel == Sequel::Judged && status == 200);
        }
        let next = user.message(0, 0, &mut buffers);
        let mut headers = [httparse::EMPTY_HEADER; 8];
        let mut request = httparse::Request::new(&mut headers);
        let length = request.parse(&next.head).unwrap().unwrap();
        assert_eq!(length, next.head.len());
        let mut names = Vec::from_iter(request.headers.iter().map(|header| header.name));
        names.retain(|name| ["Host", "Cookie", "X"].contains(name) || !name.contains('-'));
        let form = (user.class(0), names.join(" ").replace(" Cookie", ""));
        assert!(
            matches!((form.0, &*form.1), (0, "Host") | (1, "Host X")),
            "{form:?}"
        );
        if user.class(0) == 1 {
            let sent: serde_json::Value = serde_json::from_slice(&next.body).unwrap();
            assert!(sent.as_object().unwrap().len() == 1 && sent["x"].is_string());
            assert_eq!(request.path.unwrap().matches(['/', '?']).count(), 3);
        }
    }
}

/// Two steps, of which the second puts what the first captures in every place.
fn capturing(from: Place) -> Spec {
    let mut first = Class::new(Request::get("/a/b"), Expect::default());
    let name = "v".into();
    (first.captures, first.follows_redirects) = (vec![Capture { name, from }], true);
    let second = Request {
        method: "POST".into(),
        path: "/x/{v}?x={v}".into(),
        headers: vec![("X".into(), "a{v}".into())],
        body: r#"{"x": "{v}"}"#.into(),
    };
    let address = ServerAddress::new(Vec::new(), "test");
    let mut spec = Spec::new(address, first, Shape::Closed { connections: 1 });
    spec.classes.push(Class::new(second, Expect::default()));
    spec.traffic = Traffic::Journey(Journey::default());
    spec
}

#[cfg(test)]
pub(crate) mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Each is one of the samples with a few bytes changed, dropped or copied.
    pub(crate) fn damaged(
        samples: &[impl AsRef<[u8]>],
        count: u64,
    ) -> impl Iterator<Item = Vec<u8>> {
        (0..count).map(|seed| {
            let rng = &mut SmallRng::seed_from_u64(seed);
            let mut bytes = samples.choose(rng).unwrap().as_ref().to_vec();
            for _ in 0..rng.random_range(0..4) {
                let (at, other) = (
                    rng.random_range(0..bytes.len()),
                    rng.random_range(0..bytes.len()),
                );
                match rng.random_range(0..4) {
                    0 => bytes[at] = rng.random(),
                    1 => bytes[at] = *b"\r\n\0\"\\/ ;%\x01\x04".choose(rng).unwrap(),
                    2 => _ = bytes.remove(at),
                    _ => bytes.insert(at, bytes[other]),
                }
            }
            bytes
        })
    }

    #[test]
    fn damaged_http1_ends_each_call_once() {
        let sample = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n\
            HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 No\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n";
        damaged(&[sample], 2000).for_each(|input| replies(Protocol::Http1, &input));
    }

    #[test]
    fn no_reply_can_add_a_header_or_a_field_to_the_next_request() {
        let samples = [
            "A: b\rInjected: 1\r\nSet-Cookie: a=b\rInjected: 1; Path=/\r\n\n{\"a\": [\"b\\r\\nInjected: 1\"]}",
            "A: \", \"y\": \"\r\nSet-Cookie: a=\"/../?\"; Max-Age=9\r\n\na=\r\nInjected: 1\r\n\r\nGET / HTTP/1.1;",
            "Location: ../c d?e\rInjected: 1#f\r\nSet-Cookie: b=c\r\n\n{\"a\": [{\"b\": \"\\\"\"}]}",
            "Location: //host:1/ HTTP/1.1\r\n\n{\"a\": [\"\\u0000\\ud83d\\ude00\\\\\"]}",
        ];
        for input in damaged(&samples, 1500) {
            journey(200, &input);
            journey(302, &input);
        }
    }
}
