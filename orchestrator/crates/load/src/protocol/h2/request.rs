//! A request's head as a block of HPACK.
//!
//! No header enters the server's table, so a block is the same on every connection, and a head
//! that repeats is translated only once.

use super::hpack::{STATIC_TABLE, write_integer};
use crate::http::headers;

/// These are about one hop of HTTP/1.1, and HTTP/2 forbids them.
const DROPPED: [&str; 6] = [
    "connection",
    "host",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];

#[derive(Default)]
pub(in crate::protocol) struct Encoder {
    head: Vec<u8>,
    block: Vec<u8>,
}

impl Encoder {
    /// `head` is that of a [`crate::http::Message`].
    #[inline]
    pub(super) fn block(&mut self, head: &[u8], is_secure: bool) -> &[u8] {
        if self.head != head {
            head.clone_into(&mut self.head);
            self.block.clear();
            translate(head, is_secure, &mut self.block);
        }
        &self.block
    }
}

fn translate(head: &[u8], is_secure: bool, out: &mut Vec<u8>) {
    let (first, lines) = head.split_at(memchr::memchr(b'\n', head).map_or(0, |at| at + 1));
    let mut words = first.split(|&byte| byte == b' ');
    let mut word = || words.next().unwrap_or_default();
    write_field(b":method", word(), out);
    write_field(b":scheme", if is_secure { b"https" } else { b"http" }, out);
    write_field(b":path", word(), out);
    let is = |name: &[u8], other: &str| name.eq_ignore_ascii_case(other.as_bytes());
    if let Some((_, host)) = headers(lines).find(|(name, _)| is(name, "host")) {
        write_field(b":authority", host, out);
    }
    for (name, value) in headers(lines) {
        let is_dropped = DROPPED.iter().any(|dropped| is(name, dropped))
            || (is(name, "te") && !is(value, "trailers"));
        if !is_dropped {
            write_field(name, value, out);
        }
    }
}

fn write_field(name: &[u8], value: &[u8], out: &mut Vec<u8>) {
    let is_named = |entry: &(&str, &str)| entry.0.as_bytes().eq_ignore_ascii_case(name);
    match STATIC_TABLE.iter().position(is_named) {
        Some(first) => {
            let mut named = STATIC_TABLE[first..].iter().take_while(|it| is_named(it));
            if let Some(later) = named.position(|entry| entry.1.as_bytes() == value) {
                return write_integer(0x80, 7, first + later + 1, out);
            }
            write_integer(0, 4, first + 1, out);
        }
        None => {
            out.push(0);
            write_integer(0, 7, name.len(), out);
            out.extend(name.iter().map(u8::to_ascii_lowercase));
        }
    }
    write_integer(0, 7, value.len(), out);
    out.extend_from_slice(value);
}
