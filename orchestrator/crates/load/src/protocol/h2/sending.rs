//! Gives calls their streams, and writes their bodies as far as the server's windows allow.

use super::{Http2, Leaving, MAX_STREAM_ID, Stream, frame};
use crate::http::{Call, Reading};
use crate::protocol::{Context, Observer, WRITE_BYTES};

/// The first block of headers begins by saying that our table of headers has no room. We never use
/// it, and so no later setting of the server's can call for another such notice.
const NO_TABLE: u8 = 0x20;

impl<'a> Http2<'a> {
    #[inline]
    pub(in crate::protocol) fn wants_to_write(&self) -> bool {
        !self.link.control.is_empty() || self.link.uploads > 0 || self.can_open()
    }

    #[inline]
    fn can_open(&self) -> bool {
        !self.waiting.is_empty()
            && self.link.has_settings
            && self.link.leaving.is_none()
            && self.streams.len() < self.stream_limit as usize
    }

    /// Returns how many bytes the server may have to read.
    pub(in crate::protocol) fn output(
        &mut self,
        context: &mut Context,
        out: &mut Vec<u8>,
        observer: &mut impl Observer,
    ) -> usize {
        if !self.link.control.is_empty() {
            observer.bytes(0, self.link.control.len(), 0);
            out.append(&mut self.link.control);
        }
        while self.can_open()
            && out.len() < WRITE_BYTES
            && let Some(mut call) = self.waiting.pop_front()
        {
            let (class, before) = (call.flight.class(), out.len());
            observer.sending(&mut call.flight);
            self.open(call, context, out);
            observer.bytes(class, out.len() - before, 0);
        }
        if self.link.uploads > 0 {
            self.upload(out, observer);
        }
        self.link.unheard += out.len();
        self.link.open_bytes.max(self.link.unheard)
    }

    #[inline]
    fn open(&mut self, call: Call<'a>, context: &mut Context, out: &mut Vec<u8>) {
        let link = &mut self.link;
        let (id, has_body) = (link.next_id, !call.message.body.is_empty());
        let mut block = context.encoder.block(&call.message.head, self.is_secure);
        let first_block;
        if id == 1 {
            first_block = [&[NO_TABLE], block].concat();
            block = &first_block;
        }
        let (mut kind, mut flags) = (frame::HEADERS, frame::END_STREAM * u8::from(!has_body));
        while block.len() > link.max_frame {
            frame::write(kind, flags, id, &block[..link.max_frame], out);
            (kind, flags, block) = (frame::CONTINUATION, 0, &block[link.max_frame..]);
        }
        frame::write(kind, flags | frame::END_HEADERS, id, block, out);

        link.next_id += 2;
        if link.next_id > MAX_STREAM_ID || !context.rules[call.flight.class()].keep_alive {
            link.leaving = Some(Leaving::OurChoice);
        }
        link.uploads += usize::from(has_body);
        link.open_bytes += call.message.len();
        link.idle_frames = 0;
        self.streams.push_back(Stream {
            id,
            call,
            written: 0,
            window: link.stream_window,
            head: None,
            reading: Reading::default(),
            unreturned: 0,
        });
    }

    /// The oldest stream goes first, which ends each as early as can be.
    fn upload(&mut self, out: &mut Vec<u8>, observer: &mut impl Observer) {
        let link = &mut self.link;
        for stream in &mut self.streams {
            let body = &stream.call.message.body;
            while stream.written < body.len() && out.len() < WRITE_BYTES {
                let window = link.window.min(stream.window).max(0) as usize;
                let rest = &body[stream.written..];
                let length = rest.len().min(window).min(link.max_frame).min(WRITE_BYTES);
                if length == 0 {
                    break;
                }
                let is_last = length == rest.len();
                let flags = frame::END_STREAM * u8::from(is_last);
                frame::write(frame::DATA, flags, stream.id, &rest[..length], out);
                observer.bytes(stream.call.flight.class(), frame::HEADER_BYTES + length, 0);
                stream.written += length;
                stream.window -= length as i64;
                link.window -= length as i64;
                link.uploads -= usize::from(is_last);
                link.idle_frames = 0;
            }
        }
    }
}
