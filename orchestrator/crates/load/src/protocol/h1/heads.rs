//! Parses a reply's status line and headers.

use std::mem::MaybeUninit;

use crate::http::{Compression, Framing, Head, decimal};
use crate::{Failure, MAX_HEADERS};

/// Parses heads and remembers the last. Under load a server repeats its head byte for byte until
/// the date changes, and comparing is several times cheaper than parsing.
#[derive(Default)]
pub(crate) struct Heads {
    bytes: Vec<u8>,
    head: Head,
}

impl Heads {
    /// Takes the last head off the front of `input`, if that is what it starts with.
    #[inline]
    pub(crate) fn repeated(&self, input: &mut &[u8]) -> Option<Head> {
        if self.bytes.is_empty() {
            return None;
        }
        *input = input.strip_prefix(&*self.bytes)?;
        Some(self.head)
    }

    #[inline]
    pub(crate) fn last(&self) -> &[u8] {
        &self.bytes
    }

    /// `bytes` is a whole head, its blank line included.
    pub(crate) fn parse(&mut self, bytes: &[u8]) -> Result<Head, Failure> {
        let mut room = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut reply = httparse::Response::new(&mut []);
        let parsed = httparse::ParserConfig::default()
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .parse_response_with_uninit_headers(&mut reply, bytes, &mut room);
        let status = match (parsed, reply.code) {
            (Ok(httparse::Status::Complete(_)), Some(status @ 100..)) => status,
            (Err(httparse::Error::TooManyHeaders), _) => return Err(Failure::HeadTooLarge),
            _ => return Err(Failure::BadHead),
        };

        let (mut length, mut chunked, mut compression) = (None, None, None);
        let (mut close, mut keep_alive) = (false, false);
        for header in reply.headers.iter() {
            let is = |name: &str| header.name.eq_ignore_ascii_case(name);
            let items = header.value.split(|&b| b == b',').map(<[u8]>::trim_ascii);
            if is("content-length") {
                for item in items {
                    let value = decimal(item).ok_or(Failure::BadLength)?;
                    if *length.get_or_insert(value) != value {
                        return Err(Failure::BadLength);
                    }
                }
            } else if is("transfer-encoding") {
                for item in items {
                    if !item.is_empty() && !item.eq_ignore_ascii_case(b"identity") {
                        chunked = Some(item.eq_ignore_ascii_case(b"chunked"));
                    }
                }
            } else if is("connection") {
                for item in items {
                    close |= item.eq_ignore_ascii_case(b"close");
                    keep_alive |= item.eq_ignore_ascii_case(b"keep-alive");
                }
            } else if is("content-encoding") {
                Compression::add(&mut compression, header.value);
            }
        }

        self.head = Head {
            status,
            // After a 101 the connection no longer speaks HTTP.
            closes: close || (reply.version == Some(0) && !keep_alive) || status == 101,
            framing: match (chunked, length) {
                _ if matches!(status, 100..200 | 204 | 304) => Framing::Length(0),
                (Some(true), _) => Framing::Chunked,
                (None, Some(length)) => Framing::Length(length),
                (Some(false), _) | (None, None) => Framing::UntilClose,
            },
            compression,
        };
        bytes.clone_into(&mut self.bytes);
        Ok(self.head)
    }
}
