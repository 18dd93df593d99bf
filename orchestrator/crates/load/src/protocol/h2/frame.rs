//! The frames of HTTP/2, and their numbers.

use crate::{Failure, MAX_HEAD_BYTES};

pub(super) const HEADER_BYTES: usize = 9;
/// The longest payload that either side may send, unless the other's settings allow more.
pub(super) const MAX_PAYLOAD: usize = 16_384;

pub(super) const DATA: u8 = 0;
pub(super) const HEADERS: u8 = 1;
pub(super) const RST_STREAM: u8 = 3;
pub(super) const SETTINGS: u8 = 4;
pub(super) const PUSH_PROMISE: u8 = 5;
pub(super) const PING: u8 = 6;
pub(super) const GOAWAY: u8 = 7;
pub(super) const WINDOW_UPDATE: u8 = 8;
pub(super) const CONTINUATION: u8 = 9;

pub(super) const END_STREAM: u8 = 0x1;
pub(super) const ACK: u8 = 0x1;
pub(super) const END_HEADERS: u8 = 0x4;
pub(super) const PADDED: u8 = 0x8;
pub(super) const PRIORITY: u8 = 0x20;

pub(super) const ENABLE_PUSH: u16 = 2;
pub(super) const MAX_CONCURRENT_STREAMS: u16 = 3;
pub(super) const INITIAL_WINDOW_SIZE: u16 = 4;
pub(super) const MAX_FRAME_SIZE: u16 = 5;
const MAX_HEADER_LIST_SIZE: u16 = 6;

pub(super) const NO_ERROR: u32 = 0;
pub(super) const PROTOCOL_ERROR: u32 = 1;
pub(super) const REFUSED_STREAM: u32 = 7;
pub(super) const CANCEL: u32 = 8;
pub(super) const COMPRESSION_ERROR: u32 = 9;
pub(super) const ENHANCE_YOUR_CALM: u32 = 11;

pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub length: usize,
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
}

impl Header {
    /// `None` if `bytes` are too few.
    #[inline]
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        let &[high, middle, low, kind, flags, a, b, c, d] = bytes.first_chunk()?;
        Some(Self {
            length: u32::from_be_bytes([0, high, middle, low]) as usize,
            kind,
            flags,
            stream: number([a, b, c, d]),
        })
    }

    #[inline]
    pub(super) fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The payload of DATA or HEADERS, less its padding and its priority.
    #[inline]
    pub(super) fn content(self, mut payload: &[u8]) -> Result<&[u8], Failure> {
        let mut padding = 0;
        if self.has(PADDED) {
            padding = (*payload.split_off_first().ok_or(Failure::BadFrame)?).into();
        }
        let skipped = 5 * usize::from(self.kind == HEADERS && self.has(PRIORITY));
        let end = payload.len().checked_sub(padding);
        (end.and_then(|end| payload.get(skipped..end))).ok_or(Failure::BadFrame)
    }
}

/// A stream's id or a window's growth, whose first bit is reserved.
#[inline]
pub(super) fn number(bytes: [u8; 4]) -> u32 {
    u32::from_be_bytes(bytes) & !(1 << 31)
}

#[inline]
pub(super) fn write(kind: u8, flags: u8, stream: u32, payload: &[u8], out: &mut Vec<u8>) {
    let [_, high, middle, low] = (payload.len() as u32).to_be_bytes();
    let [a, b, c, d] = stream.to_be_bytes();
    out.extend_from_slice(&[high, middle, low, kind, flags, a, b, c, d]);
    out.extend_from_slice(payload);
}

pub(super) fn write_preface(window: u32, out: &mut Vec<u8>) {
    let mut settings = Vec::new();
    for (name, value) in [
        (ENABLE_PUSH, 0),
        (INITIAL_WINDOW_SIZE, window),
        (MAX_HEADER_LIST_SIZE, MAX_HEAD_BYTES as u32),
    ] {
        settings.extend(name.to_be_bytes());
        settings.extend(value.to_be_bytes());
    }
    out.extend_from_slice(PREFACE);
    write(SETTINGS, 0, 0, &settings, out);
}

pub(super) fn write_window_update(stream: u32, growth: u32, out: &mut Vec<u8>) {
    write(WINDOW_UPDATE, 0, stream, &growth.to_be_bytes(), out);
}

pub(super) fn write_reset(stream: u32, code: u32, out: &mut Vec<u8>) {
    write(RST_STREAM, 0, stream, &code.to_be_bytes(), out);
}

/// The server has opened no stream, so the last one that we processed is 0.
pub(super) fn write_goaway(code: u32, out: &mut Vec<u8>) {
    write(GOAWAY, 0, 0, &u64::from(code).to_be_bytes(), out);
}
