//! HTTP/2 (RFC 9113): each call has a stream of its own, and ends without regard to the others.

mod frame;
mod hpack;
mod huffman;
mod receiving;
mod request;
mod sending;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

pub(super) use self::request::Encoder;
use super::{Context, Event};
use crate::http::{Call, Head, Reading};
use crate::stats::Flight;
use crate::{Failure, NEVER, Nanos};

/// What the server may send before we say more, on a stream and on the connection. No body is
/// held, so the windows can be too wide ever to slow it.
const WINDOW: u32 = 1 << 30;
const FIRST_WINDOW: u32 = 65_535;
const MAX_STREAM_ID: u32 = (1 << 31) - 1;

pub(super) struct Http2<'a> {
    /// Those that have no stream yet, or none any longer.
    waiting: VecDeque<Call<'a>>,
    /// By rising id.
    streams: VecDeque<Stream<'a>>,
    depth: usize,
    /// The server's. It outlasts the socket, as a guess at the next one's.
    stream_limit: u32,
    is_secure: bool,
    link: Link,
}

struct Stream<'a> {
    id: u32,
    call: Call<'a>,
    /// The bytes of the body that are written, and how many more the server will take.
    written: usize,
    window: i64,
    /// Of the final reply, once that has come.
    head: Option<Head>,
    reading: Reading,
    /// Received since its window was last widened.
    unreturned: u32,
}

/// What ends with the socket.
struct Link {
    has_settings: bool,
    /// Set once no more streams may be opened.
    leaving: Option<Leaving>,
    next_id: u32,
    /// The server's windows: that of the connection, and the first of each stream.
    window: i64,
    stream_window: i64,
    max_frame: usize,
    unreturned: u32,
    /// Frames that go out ahead of any request.
    control: Vec<u8>,
    /// Streams with some of their body still to write.
    uploads: usize,
    /// The length of the requests that have a stream.
    open_bytes: usize,
    /// Written since the server was last heard.
    unheard: usize,
    /// A frame whose end has not arrived.
    partial: Vec<u8>,
    /// The first frame of a block of headers whose end has not arrived, and the block so far.
    continued: Option<frame::Header>,
    block: Vec<u8>,
    decoder: hpack::Decoder,
    /// Frames in a row that brought no reply nearer.
    idle_frames: u32,
    /// The code for our GOAWAY.
    error: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Leaving {
    OurChoice,
    /// By GOAWAY, with this code.
    Server(u32),
}

impl Default for Link {
    fn default() -> Self {
        Self {
            has_settings: false,
            leaving: None,
            next_id: 1,
            window: FIRST_WINDOW.into(),
            stream_window: FIRST_WINDOW.into(),
            max_frame: frame::MAX_PAYLOAD,
            unreturned: 0,
            control: Vec::new(),
            uploads: 0,
            open_bytes: 0,
            unheard: 0,
            partial: Vec::new(),
            continued: None,
            block: Vec::new(),
            decoder: hpack::Decoder::default(),
            idle_frames: 0,
            error: frame::NO_ERROR,
        }
    }
}

impl<'a> Http2<'a> {
    pub(super) fn new(depth: usize, is_secure: bool) -> Self {
        Self {
            waiting: VecDeque::with_capacity(depth),
            streams: VecDeque::with_capacity(depth),
            depth,
            stream_limit: u32::MAX,
            is_secure,
            link: Link::default(),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.waiting.len() + self.streams.len()
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.len() < self.capacity() && self.link.leaving.is_none()
    }

    /// Under a limit of no streams one call still waits, so that it can time out.
    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.depth.min(self.stream_limit.max(1) as usize)
    }

    pub(super) fn held_back_by(&self) -> Option<u32> {
        let limit = self.stream_limit as usize;
        (limit < self.depth && limit <= self.len()).then_some(self.stream_limit)
    }

    #[inline]
    pub(super) fn submit(&mut self, call: Call<'a>) {
        self.waiting.push_back(call);
    }

    pub(super) fn flights(&mut self) -> impl Iterator<Item = &mut Flight> {
        let open = self.streams.iter_mut().map(|stream| &mut stream.call);
        open.chain(&mut self.waiting).map(|call| &mut call.flight)
    }

    pub(super) fn oldest(&mut self) -> Option<Flight> {
        self.flights().min_by_key(|flight| flight.due).copied()
    }

    pub(super) fn unended(&self) -> Option<(Head, &Reading)> {
        let mut streams = self.streams.iter();
        streams.find_map(|stream| Some((stream.head?, &stream.reading)))
    }

    pub(super) fn is_unanswered(&self) -> bool {
        let is_unanswered = |stream: &Stream| stream.reading.first_byte == NEVER;
        self.link.leaving.is_none() && self.streams.iter().all(is_unanswered)
    }

    /// Requests wait for the server's settings, which may allow fewer streams than we want.
    pub(super) fn is_ready(&self) -> bool {
        self.link.has_settings
    }

    pub(super) fn start(&mut self, _: &mut Context) {
        frame::write_preface(WINDOW, &mut self.link.control);
        frame::write_window_update(0, WINDOW - FIRST_WINDOW, &mut self.link.control);
    }

    /// A close completes no reply.
    pub(super) fn end(&mut self, _: &mut Context) -> Result<(), Failure> {
        Err(match self.link.leaving {
            Some(Leaving::Server(code)) if code != frame::NO_ERROR => Failure::WentAway,
            _ if self.unended().is_some() => Failure::CutShort,
            _ => Failure::Closed,
        })
    }

    /// Calls without a stream are spared, unless the socket never got as far as giving any.
    pub(super) fn fail(&mut self, failure: Failure, context: &mut Context) {
        let fail = |flight| Event::Failed(flight, failure);
        if failure == Failure::WentAway || self.link.next_id == 1 {
            (self.waiting.drain(..)).for_each(|call| context.give_up(call, fail));
        }
        (self.streams.drain(..)).for_each(|stream| context.give_up(stream.call, fail));
    }

    pub(super) fn expire(&mut self, due: Nanos, context: &mut Context) {
        let timed_out = |is_in_body| move |flight| Event::TimedOut { flight, is_in_body };
        for at in (0..self.streams.len()).rev() {
            if self.streams[at].call.flight.due <= due {
                let stream = self.reset(at, frame::CANCEL);
                context.give_up(stream.call, timed_out(stream.head.is_some()));
            }
        }
        for at in (0..self.waiting.len()).rev() {
            if self.waiting[at].flight.due <= due
                && let Some(call) = self.waiting.remove(at)
            {
                context.give_up(call, timed_out(false));
            }
        }
        match self.is_ready() {
            true => _ = self.leave_if_drained(context),
            false => context.events.push(Event::Spent { by_server: false }),
        }
    }

    pub(super) fn farewell(&self, out: &mut Vec<u8>) {
        if self.link.has_settings {
            frame::write_goaway(self.link.error, out);
        }
    }

    pub(super) fn restart(&mut self) {
        while let Some(stream) = self.streams.pop_back() {
            self.waiting.push_front(stream.call);
        }
        self.link = Link::default();
    }

    #[inline]
    fn remove(&mut self, at: usize) -> Stream<'a> {
        let stream = self.streams.remove(at).expect("the stream was just found");
        self.link.uploads -= usize::from(stream.written < stream.call.message.body.len());
        self.link.open_bytes -= stream.call.message.len();
        stream
    }

    /// Ends one stream from our side.
    fn reset(&mut self, at: usize, code: u32) -> Stream<'a> {
        frame::write_reset(self.streams[at].id, code, &mut self.link.control);
        self.remove(at)
    }

    /// Returns whether the socket is spent. One that is left in error is not, until the server
    /// closes it: its calls then fail, and do not meet the same error again and again.
    #[inline]
    fn leave_if_drained(&self, context: &mut Context) -> bool {
        let by_server = match self.link.leaving {
            _ if !self.streams.is_empty() => return false,
            Some(Leaving::OurChoice) => false,
            Some(Leaving::Server(code)) if code == frame::NO_ERROR || self.waiting.is_empty() => {
                true
            }
            None | Some(Leaving::Server(_)) => return false,
        };
        context.events.push(Event::Spent { by_server });
        true
    }
}
