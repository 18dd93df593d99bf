//! What each of the server's frames does. Whatever it sends, the memory held stays bounded.

use super::frame::{self, HEADER_BYTES, Header};
use super::{Http2, Leaving, WINDOW};
use crate::http::Framing;
use crate::protocol::{Context, Event, Observer};
use crate::{Failure, MAX_HEAD_BYTES, Nanos};

/// More frames than this in a row, of which none brings a reply nearer, are a flood.
const MAX_IDLE_FRAMES: u32 = 10_000;
/// So are frames whose acknowledgements pile up because the server does not read them.
const MAX_CONTROL_BYTES: usize = 64 * 1024;
const MAX_WINDOW: i64 = (1 << 31) - 1;

impl Http2<'_> {
    pub(in crate::protocol) fn receive(
        &mut self,
        input: &[u8],
        now: Nanos,
        context: &mut Context,
        observer: &mut impl Observer,
    ) -> Result<(), Failure> {
        self.link.unheard = 0;
        let read = self.read_frames(input, now, context, observer);
        read.inspect_err(|failure| {
            self.link.error = match failure {
                Failure::BadCompression => frame::COMPRESSION_ERROR,
                Failure::Flood | Failure::HeadTooLarge => frame::ENHANCE_YOUR_CALM,
                _ => frame::PROTOCOL_ERROR,
            }
        })
    }

    #[inline]
    fn read_frames(
        &mut self,
        mut input: &[u8],
        now: Nanos,
        context: &mut Context,
        observer: &mut impl Observer,
    ) -> Result<(), Failure> {
        while !input.is_empty() {
            let is_split = !self.link.partial.is_empty();
            let length = self.frame_length(if is_split { &self.link.partial } else { input })?;
            let class = if !is_split && length <= input.len() {
                let (whole, rest) = input.split_at(length);
                input = rest;
                self.frame(whole, now, context)?
            } else {
                let missing = length - self.link.partial.len();
                let (piece, rest) = input.split_at(missing.min(input.len()));
                self.link.partial.extend_from_slice(piece);
                input = rest;
                if self.link.partial.len() < self.frame_length(&self.link.partial)? {
                    continue;
                }
                let mut whole = std::mem::take(&mut self.link.partial);
                let class = self.frame(&whole, now, context)?;
                whole.clear();
                self.link.partial = whole;
                class
            };
            observer.bytes(class, 0, length);
            if self.leave_if_drained(context) {
                break;
            }
        }
        Ok(())
    }

    /// Of the frame that starts here, as far as its bytes tell.
    #[inline]
    fn frame_length(&self, start: &[u8]) -> Result<usize, Failure> {
        let Some(header) = Header::read(start) else {
            return Ok(HEADER_BYTES);
        };
        if !self.link.has_settings && !matches!(header.kind, frame::SETTINGS | frame::GOAWAY) {
            return Err(Failure::NotHttp2);
        }
        require(header.length <= frame::MAX_PAYLOAD).map(|()| HEADER_BYTES + header.length)
    }

    /// Returns the class that its bytes count under.
    #[inline]
    fn frame(&mut self, whole: &[u8], now: Nanos, context: &mut Context) -> Result<usize, Failure> {
        let header = Header::read(whole).ok_or(Failure::BadFrame)?;
        let payload = &whole[HEADER_BYTES..];
        self.link.idle_frames += 1;
        if self.link.idle_frames > MAX_IDLE_FRAMES || self.link.control.len() > MAX_CONTROL_BYTES {
            return Err(Failure::Flood);
        }
        let expected = self.link.continued.map(|first| first.stream);
        require(expected == (header.kind == frame::CONTINUATION).then_some(header.stream))?;
        let at = self.find(header.stream);
        let class = at.map_or(0, |at| self.streams[at].call.flight.class());
        let was_opened = header.stream % 2 == 1 && header.stream < self.link.next_id;
        match header.kind {
            frame::DATA | frame::HEADERS | frame::RST_STREAM => require(was_opened)?,
            frame::WINDOW_UPDATE => require(was_opened || header.stream == 0)?,
            frame::SETTINGS | frame::PING | frame::GOAWAY => require(header.stream == 0)?,
            _ => {}
        }
        match header.kind {
            frame::DATA => self.data(header, payload, at, context),
            frame::HEADERS if header.has(frame::END_HEADERS) => {
                self.headers(header, header.content(payload)?, at, now, context)
            }
            frame::HEADERS => {
                self.link.continued = Some(header);
                header.content(payload)?.clone_into(&mut self.link.block);
                Ok(())
            }
            frame::CONTINUATION => self.continuation(header, payload, at, now, context),
            frame::RST_STREAM => self.stream_reset(word(payload)?, at, context),
            frame::SETTINGS => self.settings(header, payload, context),
            frame::PING => self.ping(header, payload),
            frame::GOAWAY => self.goaway(payload, context),
            frame::WINDOW_UPDATE => self.widen(header, frame::number(word(payload)?), at),
            // Our settings forbid it.
            frame::PUSH_PROMISE => Err(Failure::BadFrame),
            _ => Ok(()),
        }?;
        Ok(class)
    }

    /// Replies mostly come in the order of their requests.
    #[inline]
    fn find(&self, id: u32) -> Option<usize> {
        match self.streams.front()?.id == id {
            true => Some(0),
            false => self.streams.binary_search_by_key(&id, |it| it.id).ok(),
        }
    }

    #[inline]
    fn data(
        &mut self,
        header: Header,
        payload: &[u8],
        at: Option<usize>,
        context: &mut Context,
    ) -> Result<(), Failure> {
        let (piece, link) = (header.content(payload)?, &mut self.link);
        if !piece.is_empty() {
            link.idle_frames = 0;
        }
        give_back(0, &mut link.unreturned, header, &mut link.control);
        // It may have been on its way when we reset the stream.
        let Some(at) = at else { return Ok(()) };
        let stream = &mut self.streams[at];
        let Some(head) = &stream.head else {
            return self.refuse(at, Failure::BadFrame, context);
        };
        let rule = &context.rules[stream.call.flight.class()];
        stream.reading.body(rule, head, piece);
        match header.has(frame::END_STREAM) {
            true => self.complete(at, context),
            false => give_back(stream.id, &mut stream.unreturned, header, &mut link.control),
        }
        Ok(())
    }

    fn continuation(
        &mut self,
        header: Header,
        payload: &[u8],
        at: Option<usize>,
        now: Nanos,
        context: &mut Context,
    ) -> Result<(), Failure> {
        if self.link.block.len() + payload.len() > MAX_HEAD_BYTES {
            return Err(Failure::HeadTooLarge);
        }
        self.link.block.extend_from_slice(payload);
        let Some(first) = (self.link.continued).take_if(|_| header.has(frame::END_HEADERS)) else {
            return Ok(());
        };
        let block = std::mem::take(&mut self.link.block);
        self.headers(first, &block, at, now, context)
    }

    /// A block is decoded even if its stream is gone, since it may change the table of headers.
    #[inline]
    fn headers(
        &mut self,
        header: Header,
        block: &[u8],
        at: Option<usize>,
        now: Nanos,
        context: &mut Context,
    ) -> Result<(), Failure> {
        let fields = self.link.decoder.decode(block)?;
        let Some(at) = at else { return Ok(()) };
        let (stream, is_last) = (&mut self.streams[at], header.has(frame::END_STREAM));
        let rule = &context.rules[stream.call.flight.class()];
        stream.reading.begin(rule, &mut context.buffers, now);
        match (fields.fault, stream.head, fields.head.status) {
            (Some(fault), ..) => return self.refuse(at, fault, context),
            // Trailers.
            (_, Some(_), 0) if is_last => {}
            (_, None, 100..200) if !is_last => {}
            (_, None, 200..) => {
                stream.head = Some(fields.head);
                stream.reading.headers(&fields.head, &fields.lines);
                self.link.idle_frames = 0;
            }
            _ => return self.refuse(at, Failure::BadHead, context),
        }
        if is_last {
            self.complete(at, context);
        }
        Ok(())
    }

    /// A malformed reply costs only its own stream.
    #[cold]
    fn refuse(&mut self, at: usize, why: Failure, context: &mut Context) -> Result<(), Failure> {
        let stream = self.reset(at, frame::PROTOCOL_ERROR);
        context.give_up(stream.call, |flight| Event::Failed(flight, why));
        Ok(())
    }

    #[inline]
    fn complete(&mut self, at: usize, context: &mut Context) {
        let stream = &self.streams[at];
        // A server may answer before it has the whole request, and then needs no more of it.
        let mut stream = match stream.written < stream.call.message.body.len() {
            true => self.reset(at, frame::CANCEL),
            false => self.remove(at),
        };
        let (head, call) = (stream.head.unwrap_or_default(), stream.call);
        let is_bodiless = call.message.is_head() || matches!(head.status, 204 | 304);
        let event = match head.framing {
            Framing::Length(length) if length != stream.reading.body_bytes && !is_bodiless => {
                Event::Failed(call.flight, Failure::BadLength)
            }
            _ => {
                let rule = &context.rules[call.flight.class()];
                Event::Replied(stream.reading.end(rule, &call, &head))
            }
        };
        context.events.push(event);
        context.buffers.recycle(call.message);
    }

    fn stream_reset(
        &mut self,
        code: [u8; 4],
        at: Option<usize>,
        context: &mut Context,
    ) -> Result<(), Failure> {
        let Some(at) = at else { return Ok(()) };
        self.link.idle_frames = 0;
        if u32::from_be_bytes(code) == frame::REFUSED_STREAM && self.streams[at].head.is_none() {
            self.take_back(at, context);
        } else {
            let call = self.remove(at).call;
            context.give_up(call, |flight| Event::Failed(flight, Failure::StreamReset));
        }
        Ok(())
    }

    /// The server did not process this stream, so its call waits for another.
    fn take_back(&mut self, at: usize, context: &mut Context) {
        let call = self.remove(at).call;
        context.events.push(Event::Refused(call.flight));
        self.waiting.push_front(call);
    }

    fn goaway(&mut self, payload: &[u8], context: &mut Context) -> Result<(), Failure> {
        let &[a, b, c, d, ref code @ ..] = payload.first_chunk::<8>().ok_or(Failure::BadFrame)?;
        if !self.link.has_settings {
            return Err(Failure::WentAway);
        }
        self.link.leaving = Some(Leaving::Server(u32::from_be_bytes(*code)));
        let last = frame::number([a, b, c, d]);
        while self.streams.back().is_some_and(|stream| stream.id > last) {
            self.take_back(self.streams.len() - 1, context);
        }
        Ok(())
    }

    fn settings(
        &mut self,
        header: Header,
        payload: &[u8],
        context: &mut Context,
    ) -> Result<(), Failure> {
        let (settings, rest) = payload.as_chunks::<6>();
        require(rest.is_empty())?;
        if header.has(frame::ACK) {
            return require(settings.is_empty());
        }
        let link = &mut self.link;
        if !std::mem::replace(&mut link.has_settings, true) {
            self.stream_limit = u32::MAX;
            context.events.push(Event::Ready);
        }
        for &[high, low, ref value @ ..] in settings {
            let value = u32::from_be_bytes(*value);
            match u16::from_be_bytes([high, low]) {
                frame::MAX_CONCURRENT_STREAMS => self.stream_limit = value,
                frame::INITIAL_WINDOW_SIZE => {
                    require(i64::from(value) <= MAX_WINDOW)?;
                    let before = std::mem::replace(&mut link.stream_window, value.into());
                    let change = link.stream_window - before;
                    self.streams.iter_mut().for_each(|it| it.window += change);
                }
                frame::MAX_FRAME_SIZE => {
                    link.max_frame = value as usize;
                    require((frame::MAX_PAYLOAD..1 << 24).contains(&link.max_frame))?;
                }
                _ => {}
            }
        }
        frame::write(frame::SETTINGS, frame::ACK, 0, &[], &mut link.control);
        Ok(())
    }

    fn ping(&mut self, header: Header, payload: &[u8]) -> Result<(), Failure> {
        require(payload.len() == 8)?;
        if !header.has(frame::ACK) {
            frame::write(frame::PING, frame::ACK, 0, payload, &mut self.link.control);
        }
        Ok(())
    }

    fn widen(&mut self, header: Header, growth: u32, at: Option<usize>) -> Result<(), Failure> {
        let window = match at {
            Some(at) => &mut self.streams[at].window,
            None if header.stream == 0 => &mut self.link.window,
            None => return Ok(()),
        };
        *window += i64::from(growth);
        require(growth > 0 && *window <= MAX_WINDOW)
    }
}

/// Counts a DATA frame against one of our windows, and widens that again when half is used.
#[inline]
fn give_back(stream: u32, unreturned: &mut u32, header: Header, control: &mut Vec<u8>) {
    *unreturned += header.length as u32;
    if *unreturned >= WINDOW / 2 {
        frame::write_window_update(stream, std::mem::take(unreturned), control);
    }
}

fn word(payload: &[u8]) -> Result<[u8; 4], Failure> {
    payload.try_into().map_err(|_| Failure::BadFrame)
}

#[inline]
fn require(holds: bool) -> Result<(), Failure> {
    holds.then_some(()).ok_or(Failure::BadFrame)
}
