//! A reply that is arriving: it is checked in passing, and kept only where its class asks for that.

use super::check::{Check, Progress};
use super::{Buffers, Call, Completion, Compression, Decoder, Head};
use crate::{Class, NEVER, Nanos};

/// How the replies of one class are read.
pub(crate) struct Rule {
    check: Check,
    pub keep_alive: bool,
    /// If set, the headers are kept, and this many bytes of the body.
    keeps: Option<usize>,
}

impl Rule {
    pub(crate) fn new(class: &Class, keep_alive: bool, keeps: Option<usize>) -> Self {
        Self {
            check: Check::new(&class.expect),
            keep_alive: keep_alive && !class.request.asks_to_close(),
            keeps,
        }
    }
}

#[derive(Default)]
pub(crate) struct Kept {
    /// Lines of `Name: value`.
    pub headers: Vec<u8>,
    pub body: Vec<u8>,
    /// The body went on beyond what is kept.
    pub is_cut: bool,
    pub compression: Option<Compression>,
    is_decoded: bool,
    limit: usize,
}

impl Kept {
    fn add(&mut self, piece: &[u8]) {
        let room = self.limit - self.body.len();
        self.body.extend_from_slice(&piece[..piece.len().min(room)]);
        self.is_cut |= piece.len() > room;
    }

    /// Undoes the body's compression. If that cannot be done, the body stays as it came.
    pub(crate) fn decode(&mut self) -> bool {
        let (false, Some(compression), Some(&first)) =
            (self.is_decoded, self.compression, self.body.first())
        else {
            return true;
        };
        let sent = std::mem::take(&mut self.body);
        let mut decoder = Decoder::new(compression, first);
        decoder.feed(&sent, &mut |piece| self.add(piece));
        let is_whole = decoder.finish(&mut |piece| self.add(piece));
        self.is_decoded = is_whole || (self.is_cut && !self.body.is_empty());
        if !self.is_decoded {
            self.body = sent;
        }
        self.is_decoded
    }
}

pub(crate) struct Reading {
    /// [`NEVER`] until some of the reply has come.
    pub first_byte: Nanos,
    pub body_bytes: u64,
    progress: Progress,
    pub kept: Option<Box<Kept>>,
}

impl Default for Reading {
    fn default() -> Self {
        Self {
            first_byte: NEVER,
            body_bytes: 0,
            progress: Progress::default(),
            kept: None,
        }
    }
}

impl Reading {
    /// Before any of the body.
    #[inline]
    pub(crate) fn begin(&mut self, rule: &Rule, buffers: &mut Buffers, now: Nanos) {
        if self.first_byte != NEVER {
            return;
        }
        self.first_byte = now;
        if let Some(limit) = rule.keeps {
            let kept = self.kept.insert(buffers.take_kept());
            kept.body.clear();
            (kept.is_cut, kept.is_decoded, kept.limit) = (false, false, limit);
        }
    }

    #[inline]
    pub(crate) fn headers(&mut self, head: &Head, lines: &[u8]) {
        if let Some(kept) = &mut self.kept {
            lines.clone_into(&mut kept.headers);
            kept.compression = head.compression;
        }
    }

    #[inline]
    pub(crate) fn body(&mut self, rule: &Rule, head: &Head, piece: &[u8]) {
        self.body_bytes += piece.len() as u64;
        rule.check.feed(&mut self.progress, head.compression, piece);
        if let Some(kept) = &mut self.kept {
            kept.add(piece);
        }
    }

    /// Leaves it ready for the next reply.
    #[inline]
    pub(crate) fn end(&mut self, rule: &Rule, call: &Call, head: &Head) -> Completion {
        let is_recorded = head.status == call.message.recorded_status;
        Completion {
            flight: call.flight,
            status: head.status,
            verdict: (rule.check).judge(&mut self.progress, head.status, is_recorded),
            body_bytes: std::mem::take(&mut self.body_bytes),
            first_byte: std::mem::replace(&mut self.first_byte, NEVER),
            was_closed: head.closes && rule.keep_alive,
            kept: self.kept.take(),
        }
    }

    /// Forgets a reply that will not end.
    pub(crate) fn reset(&mut self) {
        (self.first_byte, self.body_bytes, self.kept) = (NEVER, 0, None);
        self.progress.reset();
    }
}
