//! What a reply's status and headers say.

use super::Compression;

/// The limit on a reply's status line and headers, and again on its trailers.
pub const MAX_HEAD_BYTES: usize = 64 * 1024;
pub const MAX_HEADERS: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Head {
    pub status: u16,
    /// The server announced that the connection ends with this reply.
    pub closes: bool,
    pub framing: Framing,
    pub compression: Option<Compression>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Framing {
    Length(u64),
    Chunked,
    #[default]
    UntilClose,
}

/// The names and values in lines of `Name: value`.
pub(crate) fn headers(mut lines: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let next_line = move || {
        let (line, rest) = lines.split_at(memchr::memchr(b'\n', lines)? + 1);
        lines = rest;
        Some(line)
    };
    std::iter::from_fn(next_line).filter_map(|line| {
        let (name, value) = line.split_at(memchr::memchr(b':', line)?);
        Some((name.trim_ascii_end(), value[1..].trim_ascii()))
    })
}

/// The last value of this name, unless it is empty.
pub(crate) fn header<'l>(lines: &'l [u8], name: &str) -> Option<&'l [u8]> {
    let named = headers(lines).filter(|(own, _)| own.eq_ignore_ascii_case(name.as_bytes()));
    Some(named.last()?.1).filter(|value| !value.is_empty())
}

pub(crate) fn decimal(digits: &[u8]) -> Option<u64> {
    // `parse` alone would accept a sign.
    digits.first().filter(|first| first.is_ascii_digit())?;
    str::from_utf8(digits).ok()?.parse().ok()
}
