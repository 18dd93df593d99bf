//! The chunked transfer coding, decoded as it streams past.

use crate::{Failure, MAX_HEAD_BYTES};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chunked {
    at: State,
    /// The chunk's size while its digits are read, then the bytes left of it.
    size: u64,
    /// Bytes of framing since the last data, so that no line or trailer is endless.
    overhead: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    FirstDigit,
    Digits,
    AfterDigits,
    Extension,
    Data,
    AfterData,
    TrailerStart,
    Trailer,
}

impl Chunked {
    /// Consumes `input` up to the end of the body, and says whether that was reached.
    pub(crate) fn decode(
        &mut self,
        input: &mut &[u8],
        body: &mut impl FnMut(&[u8]),
    ) -> Result<bool, Failure> {
        use State::*;
        while let Some((&byte, rest)) = input.split_first() {
            if self.at == Data {
                body(take(input, &mut self.size));
                if self.size == 0 {
                    (self.at, self.overhead) = (AfterData, 0);
                }
                continue;
            }
            *input = rest;
            self.overhead += 1;
            if self.overhead as usize > MAX_HEAD_BYTES {
                return Err(Failure::HeadTooLarge);
            }
            if let (FirstDigit | Digits, Some(digit)) = (self.at, char::from(byte).to_digit(16)) {
                self.size = self.size.checked_mul(16).ok_or(Failure::BadChunk)? + u64::from(digit);
                self.at = Digits;
                continue;
            }
            self.at = match (self.at, byte) {
                (Digits | AfterDigits | Extension, b'\n') if self.size == 0 => TrailerStart,
                (Digits | AfterDigits | Extension, b'\n') => Data,
                (Digits | AfterDigits, b' ' | b'\t' | b'\r') => AfterDigits,
                (Digits | AfterDigits, b';') | (Extension, _) => Extension,
                (AfterData | TrailerStart, b'\r') => self.at,
                (AfterData, b'\n') => FirstDigit,
                (TrailerStart, b'\n') => return Ok(true),
                (Trailer, b'\n') => TrailerStart,
                (TrailerStart | Trailer, _) => Trailer,
                _ => return Err(Failure::BadChunk),
            };
        }
        Ok(false)
    }
}

/// Takes up to `left` bytes off the front of `input`, and counts them off.
#[inline]
pub(super) fn take<'a>(input: &mut &'a [u8], left: &mut u64) -> &'a [u8] {
    let count = (*left).min(input.len() as u64);
    let (taken, rest) = input.split_at(count as usize);
    *input = rest;
    *left -= count;
    taken
}
