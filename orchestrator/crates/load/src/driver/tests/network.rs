//! An engine and a server in virtual time.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crate::driver::{Adopted, Driver, Io, Prepared};
use crate::pacer::Timeline;
use crate::share::Share;
use crate::{Failure, NEVER, Nanos, Outcome, Spec};

pub(crate) const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

pub(crate) enum Event {
    Connected(Result<(), Failure>),
    Writable,
    Bytes(&'static [u8]),
    Text(String),
    Ended(Option<Failure>),
}

/// The server. Whatever it returns for a request happens at the times given, though never
/// ahead of what it returned for an earlier request on that connection.
pub(crate) trait Script {
    fn request(&mut self, now: Nanos) -> Vec<(Nanos, Event)>;

    /// For a server that reads what it is asked.
    fn read(&mut self, _request: &str, now: Nanos) -> Vec<(Nanos, Event)> {
        self.request(now)
    }

    fn connect(&mut self, now: Nanos) -> (Nanos, Result<(), Failure>) {
        (now, Ok(()))
    }

    /// How many bytes of a write fit in the socket.
    fn room(&mut self, wanted: usize) -> usize {
        wanted
    }
}

/// A server that answers each request well, at the time that the function gives.
impl<F: FnMut(Nanos) -> Nanos> Script for F {
    fn request(&mut self, now: Nanos) -> Vec<(Nanos, Event)> {
        vec![(self(now), Event::Bytes(OK))]
    }
}

/// A server whose function gives, for a request, the status, any header lines and the body of the
/// reply. That comes 10 ms later.
pub(crate) struct Reading<F>(pub F);

impl<F: FnMut(&str, Nanos) -> (u16, String, String)> Script for Reading<F> {
    fn request(&mut self, _: Nanos) -> Vec<(Nanos, Event)> {
        unreachable!()
    }

    fn read(&mut self, request: &str, now: Nanos) -> Vec<(Nanos, Event)> {
        let (status, lines, body) = self.0(request, now);
        let length = body.len();
        let reply = format!("HTTP/1.1 {status} X\r\n{lines}Content-Length: {length}\r\n\r\n{body}");
        vec![(now + 10 * crate::MILLISECOND, Event::Text(reply))]
    }
}

/// For [`Reading`].
pub(crate) fn reply(status: u16, lines: &str, body: &str) -> (u16, String, String) {
    (status, lines.into(), body.into())
}

pub(crate) fn path_of(request: &str) -> &str {
    request.split(' ').nth(1).unwrap()
}

#[derive(Clone, Default)]
struct Socket {
    generation: u32,
    written: Vec<u8>,
    busy_until: Nanos,
}

struct Network<'s, S> {
    script: &'s mut S,
    now: Nanos,
    sockets: Vec<Socket>,
    /// By time, then by order of scheduling.
    events: BTreeMap<(Nanos, u64), (usize, u32, Event)>,
    scheduled: u64,
}

impl<S> Network<'_, S> {
    fn schedule(&mut self, id: usize, at: Nanos, event: Event) {
        self.scheduled += 1;
        let generation = self.sockets[id].generation;
        self.events
            .insert((at, self.scheduled), (id, generation, event));
    }
}

impl<S: Script> Io for Network<'_, S> {
    fn now(&self) -> Nanos {
        self.now
    }

    fn connect(&mut self, id: usize, _: SocketAddr) -> Result<(), Failure> {
        let (at, result) = self.script.connect(self.now);
        self.schedule(id, at, Event::Connected(result));
        Ok(())
    }

    fn send(&mut self, id: usize, bytes: &[u8], _: usize) -> usize {
        let taken = self.script.room(bytes.len());
        if taken < bytes.len() {
            self.schedule(id, self.now + 1000, Event::Writable);
        }
        self.sockets[id].written.extend(&bytes[..taken]);
        while let Some(request) = take_request(&mut self.sockets[id].written) {
            for (at, event) in self.script.read(&request, self.now) {
                let at = at.max(self.sockets[id].busy_until);
                self.sockets[id].busy_until = at;
                self.schedule(id, at, event);
            }
        }
        taken
    }

    fn close(&mut self, id: usize) {
        self.sockets[id] = Socket {
            generation: self.sockets[id].generation + 1,
            ..Socket::default()
        };
    }

    fn went_unread(&self, _: usize) -> bool {
        false
    }
}

/// Takes the first request if it is complete, and panics if it is malformed.
fn take_request(written: &mut Vec<u8>) -> Option<String> {
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head) = request.parse(written).unwrap() else {
        return None;
    };
    assert!(matches!(request.method, Some("GET" | "HEAD" | "POST")));
    assert_eq!(request.headers[0].value, b"test");
    let length = request.headers.iter().find(|h| h.name == "Content-Length");
    let length = length.map_or(0, |h| str::from_utf8(h.value).unwrap().parse().unwrap());
    (written.len() >= head + length)
        .then(|| String::from_utf8(written.drain(..head + length).collect()).unwrap())
}

pub(crate) fn simulate(spec: &Spec, script: &mut impl Script) -> Outcome {
    simulate_part(spec, script, (0, 1), NEVER)
}

/// Runs the part of one of several threads, interrupting it at `stop`.
pub(crate) fn simulate_part(
    spec: &Spec,
    script: &mut impl Script,
    (thread, threads): (u32, u32),
    stop: Nanos,
) -> Outcome {
    let share = Share::new(spec, thread, threads);
    let (prepared, timeline) = (Prepared::new(spec).unwrap(), Timeline::new(spec, 0));
    let mut driver = Driver::new(&prepared, share, timeline, Adopted::default());
    let io = &mut Network {
        script,
        now: 0,
        sockets: vec![Socket::default(); share.connections()],
        events: BTreeMap::new(),
        scheduled: 0,
    };
    while io.now < stop {
        let wake = driver.tick(io.now, io);
        if driver.is_settled(io.now) {
            break;
        }
        let edges = [timeline.opens, timeline.closes, stop].into_iter();
        let next_event = io.events.keys().next().map_or(NEVER, |key| key.0);
        let next = edges
            .filter(|&edge| edge > io.now)
            .fold(wake.min(next_event), Nanos::min);
        assert!(next < NEVER, "the driver would wait for ever");
        io.now = io.now.max(next);
        while let Some(entry) = io.events.first_entry().filter(|e| e.key().0 <= io.now) {
            match entry.remove() {
                (id, generation, _) if generation != io.sockets[id].generation => {}
                (id, _, Event::Connected(result)) => driver.connected(id, result, io),
                (id, _, Event::Writable) => driver.writable(id, io.now, io),
                (id, _, Event::Bytes(bytes)) => driver.received(id, bytes, io.now, io),
                (id, _, Event::Text(text)) => driver.received(id, text.as_bytes(), io.now, io),
                (id, _, Event::Ended(error)) => driver.ended(id, error, io.now, io),
            }
        }
    }
    let mut outcome = driver.finish(io.now);
    outcome.note_offer(spec);
    outcome
}
