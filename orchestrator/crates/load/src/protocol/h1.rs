//! HTTP/1.1: replies come in the order of the requests, so whatever ends one request badly ends
//! those behind it too.

mod chunked;
mod heads;
mod parser;

use std::collections::VecDeque;

pub(super) use self::heads::Heads;
use self::parser::{Parser, skip_blank_lines};
use super::{Context, Event, Observer, WRITE_BYTES};
use crate::http::{Call, Head, Reading};
use crate::stats::Flight;
use crate::{Failure, NEVER, Nanos};

pub(super) struct Http1<'a> {
    /// Those without a reply, oldest first.
    calls: VecDeque<Call<'a>>,
    depth: usize,
    is_ready: bool,
    /// So many calls are written whole, and so many bytes of the next.
    written: usize,
    offset: usize,
    /// The length of all the calls.
    bytes: usize,
    parser: Parser,
    reading: Reading,
}

impl<'a> Http1<'a> {
    pub(super) fn new(depth: usize) -> Self {
        Self {
            calls: VecDeque::with_capacity(depth),
            depth,
            is_ready: false,
            written: 0,
            offset: 0,
            bytes: 0,
            parser: Parser::default(),
            reading: Reading::default(),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.calls.len() < self.depth
    }

    pub(super) fn capacity(&self) -> usize {
        self.depth
    }

    #[inline]
    pub(super) fn submit(&mut self, call: Call<'a>) {
        self.bytes += call.message.len();
        self.calls.push_back(call);
    }

    pub(super) fn flights(&mut self) -> impl Iterator<Item = &mut Flight> {
        self.calls.iter_mut().map(|call| &mut call.flight)
    }

    pub(super) fn oldest(&self) -> Option<Flight> {
        Some(self.calls.front()?.flight)
    }

    pub(super) fn unended(&self) -> Option<(Head, &Reading)> {
        Some((self.parser.unended()?, &self.reading))
    }

    pub(super) fn is_unanswered(&self) -> bool {
        self.reading.first_byte == NEVER
    }

    pub(super) fn is_ready(&self) -> bool {
        self.is_ready
    }

    pub(super) fn start(&mut self, context: &mut Context) {
        self.is_ready = true;
        context.events.push(Event::Ready);
    }

    #[inline]
    pub(super) fn wants_to_write(&self) -> bool {
        self.is_ready && self.written < self.calls.len()
    }

    /// Returns how many bytes the server may have to read.
    #[inline]
    pub(super) fn output(
        &mut self,
        _: &mut Context,
        out: &mut Vec<u8>,
        observer: &mut impl Observer,
    ) -> usize {
        while self.wants_to_write() && out.len() < WRITE_BYTES {
            let (call, before) = (&mut self.calls[self.written], out.len());
            if self.offset == 0 {
                observer.sending(&mut call.flight);
            }
            let mut skip = self.offset;
            for part in [&call.message.head, &call.message.body] {
                let rest = &part[skip.min(part.len())..];
                skip = skip.saturating_sub(part.len());
                out.extend_from_slice(&rest[..rest.len().min(WRITE_BYTES - out.len())]);
            }
            observer.bytes(call.flight.class(), out.len() - before, 0);
            self.offset += out.len() - before;
            if self.offset == call.message.len() {
                (self.written, self.offset) = (self.written + 1, 0);
            }
        }
        self.bytes
    }

    #[inline]
    pub(super) fn receive(
        &mut self,
        mut input: &[u8],
        now: Nanos,
        context: &mut Context,
        observer: &mut impl Observer,
    ) -> Result<(), Failure> {
        while !input.is_empty() {
            let before = input.len();
            let Some(call) = self.calls.front() else {
                observer.bytes(0, 0, before);
                return unasked(input, context);
            };
            let class = call.flight.class();
            let rule = &context.rules[class];
            self.reading.begin(rule, &mut context.buffers, now);
            let had_head = self.parser.unended().is_some();
            let body = |head: &Head, piece: &[u8]| self.reading.body(rule, head, piece);
            let bodiless = call.message.is_head();
            let parsed = (self.parser).parse(&mut input, &mut context.heads, bodiless, body);
            let head = parsed.inspect_err(|_| observer.bytes(class, 0, before))?;
            if !had_head && let Some(head) = head.or(self.parser.unended()) {
                self.reading.headers(&head, context.heads.last());
            }
            if head.is_some_and(|head| !self.complete(&head, context)) {
                // What follows the last reply on a connection counts with it.
                input = &[];
            }
            observer.bytes(class, 0, before - input.len());
        }
        Ok(())
    }

    /// Returns whether the connection can go on.
    #[inline]
    fn complete(&mut self, head: &Head, context: &mut Context) -> bool {
        let call = self.take().expect("a reply is read only for a call");
        let rule = &context.rules[call.flight.class()];
        let completion = self.reading.end(rule, &call, head);
        // A server may answer before it has the whole request, whose rest is then in the way.
        let goes_on = self.written > 0 && !head.closes && rule.keep_alive;
        self.written = self.written.saturating_sub(1);
        context.buffers.recycle(call.message);
        context.events.push(Event::Replied(completion));
        if !goes_on {
            context.events.push(Event::Spent { by_server: false });
        }
        goes_on
    }

    #[inline]
    fn take(&mut self) -> Option<Call<'a>> {
        let call = self.calls.pop_front()?;
        self.bytes -= call.message.len();
        Some(call)
    }

    pub(super) fn end(&mut self, context: &mut Context) -> Result<(), Failure> {
        self.complete(&self.parser.end()?, context);
        Ok(())
    }

    pub(super) fn fail(&mut self, failure: Failure, context: &mut Context) {
        while let Some(call) = self.take() {
            context.give_up(call, |flight| Event::Failed(flight, failure));
        }
    }

    pub(super) fn expire(&mut self, _: Nanos, context: &mut Context) {
        let mut is_in_body = self.parser.unended().is_some();
        while let Some(call) = self.take() {
            let is_in_body = std::mem::take(&mut is_in_body);
            context.give_up(call, |flight| Event::TimedOut { flight, is_in_body });
        }
        context.events.push(Event::Spent { by_server: false });
    }

    pub(super) fn restart(&mut self) {
        (self.is_ready, self.written, self.offset) = (false, 0, 0);
        self.parser.reset();
        self.reading.reset();
    }
}

/// Bytes that no request asked for.
#[cold]
fn unasked(mut input: &[u8], context: &mut Context) -> Result<(), Failure> {
    skip_blank_lines(&mut input);
    match input.get(8..12) {
        _ if input.is_empty() => {}
        // Some servers say 408 as they close an idle connection.
        Some(b" 408") => context.events.push(Event::Spent { by_server: false }),
        _ => return Err(Failure::NotHttp),
    }
    Ok(())
}
