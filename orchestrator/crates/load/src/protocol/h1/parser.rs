//! Finds where each reply ends, however its bytes are split.

use super::Heads;
use super::chunked::{Chunked, take};
use crate::http::{Framing, Head};
use crate::{Failure, MAX_HEAD_BYTES};

#[derive(Default)]
pub(crate) struct Parser {
    state: State,
    head: Head,
    /// The start of a head whose end has not arrived. Bodies are never kept.
    partial: Vec<u8>,
}

#[derive(Default)]
enum State {
    #[default]
    Head,
    Length(u64),
    Chunked(Chunked),
    UntilClose,
}

impl Parser {
    /// Consumes `input` up to the end of a final reply and returns its head, or all of it and
    /// returns `None`. A reply to HEAD is `bodiless` whatever its headers say.
    #[inline]
    pub(crate) fn parse(
        &mut self,
        input: &mut &[u8],
        heads: &mut Heads,
        bodiless: bool,
        mut body: impl FnMut(&Head, &[u8]),
    ) -> Result<Option<Head>, Failure> {
        while matches!(self.state, State::Head) {
            let Some(head) = self.read_head(input, heads)? else {
                return Ok(None);
            };
            self.head = head;
            self.state = match head.framing {
                _ if head.status < 200 && head.status != 101 => State::Head,
                _ if bodiless => State::Length(0),
                Framing::Length(length) => State::Length(length),
                Framing::Chunked => State::Chunked(Chunked::default()),
                Framing::UntilClose => State::UntilClose,
            };
        }
        let mut body = |piece: &[u8]| body(&self.head, piece);
        let complete = match &mut self.state {
            State::Length(left) => {
                body(take(input, left));
                *left == 0
            }
            State::Chunked(chunks) => chunks.decode(input, &mut body)?,
            State::UntilClose | State::Head => {
                body(std::mem::take(input));
                false
            }
        };
        if complete {
            self.state = State::Head;
        }
        Ok(complete.then_some(self.head))
    }

    /// The server closed in good order, which completes a reply that had no other framing.
    pub(crate) fn end(&self) -> Result<Head, Failure> {
        match self.state {
            State::UntilClose => Ok(Head {
                closes: true,
                ..self.head
            }),
            State::Head if self.partial.is_empty() => Err(Failure::Closed),
            _ => Err(Failure::CutShort),
        }
    }

    /// The head of a reply whose body has not ended.
    pub(crate) fn unended(&self) -> Option<Head> {
        (!matches!(self.state, State::Head)).then_some(self.head)
    }

    pub(crate) fn reset(&mut self) {
        self.state = State::Head;
        self.partial.clear();
    }

    #[inline]
    fn read_head(&mut self, input: &mut &[u8], heads: &mut Heads) -> Result<Option<Head>, Failure> {
        if self.partial.is_empty() {
            skip_blank_lines(input);
            if let Some(head) = heads.repeated(input) {
                return Ok(Some(head));
            }
        }
        self.gather_head(input, heads)
    }

    fn gather_head(
        &mut self,
        input: &mut &[u8],
        heads: &mut Heads,
    ) -> Result<Option<Head>, Failure> {
        let kept = self.partial.len();
        let start = self.partial.iter().chain(*input);
        if !start.zip(b"HTTP/1.").all(|(got, wanted)| got == wanted) {
            return Err(Failure::NotHttp);
        }
        let allowed = &input[..input.len().min(MAX_HEAD_BYTES - kept)];
        // The byte `back` places before `at`, which may have come in an earlier piece.
        let before = |at: usize, back: usize| match at.checked_sub(back) {
            Some(index) => allowed[index],
            None => self.partial[kept + at - back],
        };
        let end = memchr::memchr_iter(b'\n', allowed)
            .find(|&at| before(at, 1) == b'\n' || [before(at, 2), before(at, 1)] == *b"\n\r");
        let Some(end) = end else {
            if kept + allowed.len() == MAX_HEAD_BYTES {
                return Err(Failure::HeadTooLarge);
            }
            self.partial.extend_from_slice(std::mem::take(input));
            return Ok(None);
        };
        let (last_piece, rest) = input.split_at(end + 1);
        *input = rest;
        if kept == 0 {
            return heads.parse(last_piece).map(Some);
        }
        self.partial.extend_from_slice(last_piece);
        let head = heads.parse(&self.partial);
        self.partial.clear();
        head.map(Some)
    }
}

/// Some servers follow a body with a line break that its length leaves out.
#[inline]
pub(super) fn skip_blank_lines(input: &mut &[u8]) {
    while let [b'\r' | b'\n', rest @ ..] = input {
        *input = rest;
    }
}

#[cfg(test)]
mod tests;
