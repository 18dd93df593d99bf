//! One request, from when it is written until its reply has ended.

use std::borrow::Cow;

use super::{Checked, Kept};
use crate::Nanos;
use crate::stats::Flight;

/// A request as HTTP/1.1 has it on the wire, from which other protocols translate it. A part that
/// is the same every time is borrowed from its template.
pub(crate) struct Message<'a> {
    pub head: Cow<'a, [u8]>,
    pub body: Cow<'a, [u8]>,
    /// A status that is as good as any 2xx, because a recording had it. Otherwise 0.
    pub recorded_status: u16,
}

impl Message<'_> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.head.len() + self.body.len()
    }

    /// Whether its reply has no body, whatever the headers say.
    #[inline]
    pub(crate) fn is_head(&self) -> bool {
        self.head.starts_with(b"HEAD ")
    }

    pub(crate) fn into_owned(self) -> Message<'static> {
        Message {
            head: self.head.into_owned().into(),
            body: self.body.into_owned().into(),
            recorded_status: self.recorded_status,
        }
    }
}

/// It keeps its message to the end, so that it can be sent again with the same bytes.
pub(crate) struct Call<'a> {
    pub flight: Flight,
    pub message: Message<'a>,
}

/// A whole reply.
pub(crate) struct Completion {
    pub flight: Flight,
    pub status: u16,
    pub verdict: Checked,
    pub body_bytes: u64,
    pub first_byte: Nanos,
    /// The server ended a connection that the load would have kept.
    pub was_closed: bool,
    /// Where its class asks for that.
    pub kept: Option<Box<Kept>>,
}

/// The memory of ended requests and replies, so that the next ones need not allocate.
#[derive(Default)]
pub(crate) struct Buffers {
    spare: Vec<Vec<u8>>,
    /// How many there are, and how many the load can have in use.
    made: usize,
    most: usize,
    /// Every buffer grows to this at once, and not whenever it happens to get a long request.
    usual_size: usize,
    #[expect(clippy::vec_box, reason = "they are handed out as boxes")]
    kept: Vec<Box<Kept>>,
}

const MOST_USUAL_SIZE: usize = 1024;

impl Buffers {
    #[inline]
    pub(crate) fn take(&mut self) -> Vec<u8> {
        self.spare.pop().unwrap_or_else(|| self.make_more())
    }

    /// Doubles their number, or a mix would allocate at each new record of buffers in use.
    #[cold]
    fn make_more(&mut self) -> Vec<u8> {
        let more = self.made.min(self.most.saturating_sub(self.made)).max(1);
        self.made += more;
        let make = || Vec::with_capacity(self.usual_size);
        self.spare.resize_with(more - 1, make);
        make()
    }

    #[inline(always)]
    pub(crate) fn recycle(&mut self, message: Message) {
        if let Cow::Owned(head) = message.head {
            self.take_back(head);
        }
        if let Cow::Owned(body) = message.body {
            self.take_back(body);
        }
    }

    fn take_back(&mut self, mut buffer: Vec<u8>) {
        if buffer.len().min(MOST_USUAL_SIZE) > self.usual_size {
            self.grow_to(buffer.len());
        }
        buffer.clear();
        buffer.reserve(self.usual_size);
        self.spare.push(buffer);
    }

    #[cold]
    fn grow_to(&mut self, size: usize) {
        self.usual_size = size.next_power_of_two().min(MOST_USUAL_SIZE);
        for buffer in &mut self.spare {
            buffer.reserve(self.usual_size);
        }
    }

    /// Makes room to take back so many, which then allocates nothing.
    pub(crate) fn expect(&mut self, buffers: usize) {
        self.most = buffers;
        self.spare.reserve(buffers);
    }

    pub(crate) fn take_kept(&mut self) -> Box<Kept> {
        self.kept.pop().unwrap_or_default()
    }

    pub(crate) fn recycle_kept(&mut self, kept: Box<Kept>) {
        self.kept.push(kept);
    }
}
