//! A reply's `Content-Encoding`, which is undone as the body streams past.

use std::io::{self, Write};

use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
    /// Any other, or several in a row.
    Other,
}

impl Compression {
    /// Adds what a `Content-Encoding` header says to what is known `so_far`.
    pub(crate) fn add(so_far: &mut Option<Self>, header: &[u8]) {
        let items = header.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        for next in items.filter_map(Self::named) {
            *so_far = Some(so_far.map_or(next, |_| Self::Other));
        }
    }

    /// Of one item of the header. Some servers put a charset there, which changes no byte.
    fn named(name: &[u8]) -> Option<Self> {
        Some(match &name.to_ascii_lowercase()[..] {
            b"gzip" | b"x-gzip" => Self::Gzip,
            b"deflate" => Self::Deflate,
            b"br" => Self::Brotli,
            b"zstd" => Self::Zstd,
            b"compress" | b"x-compress" | b"dcb" | b"dcz" => Self::Other,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Brotli => "br (Brotli)",
            Self::Zstd => "zstd",
            Self::Other => "an unusual Content-Encoding",
        }
    }

    pub fn is_decodable(self) -> bool {
        matches!(self, Self::Gzip | Self::Deflate)
    }
}

/// Each writes into a buffer that is emptied at once, so its memory is bounded.
pub(crate) enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
    Bare(DeflateDecoder<Vec<u8>>),
    /// The body is damaged, or in a coding that we cannot read.
    Stuck,
}

impl Decoder {
    /// For a body whose first byte is `first`.
    pub(crate) fn new(compression: Compression, first: u8) -> Self {
        match compression {
            Compression::Gzip => Self::Gzip(MultiGzDecoder::new(Vec::new())),
            // `deflate` should have zlib's header, and some servers leave it out.
            Compression::Deflate if first & 0x0f == 8 => Self::Zlib(ZlibDecoder::new(Vec::new())),
            Compression::Deflate => Self::Bare(DeflateDecoder::new(Vec::new())),
            Compression::Brotli | Compression::Zstd | Compression::Other => Self::Stuck,
        }
    }

    pub(crate) fn feed(&mut self, mut piece: &[u8], out: &mut impl FnMut(&[u8])) {
        while !piece.is_empty() {
            let taken = match self {
                Self::Gzip(decoder) => decoder.write(piece),
                Self::Zlib(decoder) => decoder.write(piece),
                Self::Bare(decoder) => decoder.write(piece),
                Self::Stuck => return,
            };
            match taken {
                Ok(taken @ 1..) => piece = &piece[taken..],
                Ok(0) | Err(_) => *self = Self::Stuck,
            }
            self.drain(out);
        }
    }

    /// Returns whether the whole body could be decoded.
    pub(crate) fn finish(&mut self, out: &mut impl FnMut(&[u8])) -> bool {
        let finished = match self {
            Self::Gzip(decoder) => decoder.try_finish(),
            Self::Zlib(decoder) => decoder.try_finish(),
            Self::Bare(decoder) => decoder.try_finish(),
            Self::Stuck => Err(io::ErrorKind::InvalidData.into()),
        };
        self.drain(out);
        finished.is_ok()
    }

    fn drain(&mut self, out: &mut impl FnMut(&[u8])) {
        let decoded = match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Zlib(decoder) => decoder.get_mut(),
            Self::Bare(decoder) => decoder.get_mut(),
            Self::Stuck => return,
        };
        out(decoded);
        decoded.clear();
    }
}
