//! Decodes a connection's blocks of headers (RFC 7541).
//!
//! The crates for this allocate for every header, and a load decodes a block for every reply.

use std::collections::VecDeque;

use super::huffman;
use crate::http::{Compression, Framing, Head, decimal};
use crate::{Failure, MAX_HEAD_BYTES, MAX_HEADERS};

/// The size that the server's table may have, since our settings leave it as it is.
const TABLE_BYTES: usize = 4096;
/// What an entry costs beside its name and its value.
const ENTRY_BYTES: usize = 32;

/// What a block says.
#[derive(Default)]
pub(super) struct Fields {
    /// Its status is 0 if the block has none.
    pub head: Head,
    /// The headers, as lines of `name: value`.
    pub lines: Vec<u8>,
    /// Why this is no well-formed reply.
    pub fault: Option<Failure>,
}

pub(super) struct Decoder {
    /// Newest first: a name and a value in a row, and the length of the name.
    table: VecDeque<(Vec<u8>, usize)>,
    size: usize,
    capacity: usize,
    /// The field being read, in the form of an entry.
    field: Vec<u8>,
    fields: Fields,
    /// Under load a server repeats its block byte for byte. Once that leaves the table as it
    /// finds it, the block need not be decoded again.
    last: Vec<u8>,
    is_settled: bool,
    /// What the repeats of `last` have added to the table.
    added: usize,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            table: VecDeque::new(),
            size: 0,
            capacity: TABLE_BYTES,
            field: Vec::new(),
            fields: Fields::default(),
            last: Vec::new(),
            is_settled: false,
            added: 0,
        }
    }
}

impl Decoder {
    /// After an error the table is lost, and the connection with it.
    #[inline]
    pub(super) fn decode(&mut self, block: &[u8]) -> Result<&Fields, Failure> {
        if self.last != block {
            block.clone_into(&mut self.last);
            (self.is_settled, self.added) = (false, 0);
        }
        if !self.is_settled {
            self.read(block)?;
        }
        Ok(&self.fields)
    }

    fn read(&mut self, mut block: &[u8]) -> Result<(), Failure> {
        (self.fields.head, self.fields.fault) = (Head::default(), None);
        self.fields.lines.clear();
        let (mut count, mut bytes, mut uses_table, mut resizes) = (0, 0, false, false);
        while let Some(&first) = block.first() {
            if first & 0xe0 == 0x20 {
                self.capacity = read_integer(&mut block, 5)?;
                if count > 0 || self.capacity > TABLE_BYTES {
                    return Err(Failure::BadCompression);
                }
                self.evict(0);
                resizes = true;
                continue;
            }
            let (is_whole, is_added) = (first & 0x80 != 0, first & 0xc0 == 0x40);
            let prefix = if is_whole {
                7
            } else {
                4 + 2 * u32::from(is_added)
            };
            let index = read_integer(&mut block, prefix)?;
            uses_table |= index > STATIC_TABLE.len();
            let name_length = self.read_field(index, is_whole, &mut block)?;
            let (name, value) = self.field.split_at(name_length);
            self.fields.add(name, value, count);
            (count, bytes) = (count + 1, bytes + self.field.len());
            if count > MAX_HEADERS || bytes > MAX_HEAD_BYTES {
                return Err(Failure::HeadTooLarge);
            }
            if is_added {
                self.insert(name_length);
            }
        }
        // A table that holds nothing but this block's entries stays as it is when they come again.
        let is_full_of_it = !uses_table && self.added > self.capacity;
        self.is_settled = !resizes && (self.added == 0 || is_full_of_it);
        Ok(())
    }

    /// Fills `field`, and returns the length of its name.
    fn read_field(
        &mut self,
        index: usize,
        is_whole: bool,
        block: &mut &[u8],
    ) -> Result<usize, Failure> {
        self.field.clear();
        let mut known_value = &[][..];
        if index == 0 && !is_whole {
            read_string(block, &mut self.field)?;
        } else {
            let fixed = STATIC_TABLE.get(index.wrapping_sub(1));
            let fixed = fixed.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
            let added = || {
                let (entry, name) = self.table.get(index.checked_sub(STATIC_TABLE.len() + 1)?)?;
                Some(entry.split_at(*name))
            };
            let (name, value) = fixed.or_else(added).ok_or(Failure::BadCompression)?;
            self.field.extend_from_slice(name);
            known_value = value;
        }
        let name_length = self.field.len();
        match is_whole {
            true => self.field.extend_from_slice(known_value),
            false => read_string(block, &mut self.field)?,
        }
        Ok(name_length)
    }

    fn insert(&mut self, name_length: usize) {
        let size = self.field.len() + ENTRY_BYTES;
        self.added = self.added.saturating_add(size);
        let mut entry = self.evict(size);
        if size <= self.capacity {
            entry.clone_from(&self.field);
            self.table.push_front((entry, name_length));
            self.size += size;
        }
    }

    /// Makes so much room, and returns memory that an entry can use.
    fn evict(&mut self, room: usize) -> Vec<u8> {
        let mut freed = Vec::new();
        while self.size + room > self.capacity
            && let Some((entry, _)) = self.table.pop_back()
        {
            self.size -= entry.len() + ENTRY_BYTES;
            freed = entry;
        }
        freed
    }
}

impl Fields {
    /// `place` is its own among the block's fields.
    fn add(&mut self, name: &[u8], value: &[u8], place: usize) {
        let breaks_line = |text: &[u8]| memchr::memchr3(b'\r', b'\n', 0, text).is_some();
        match (name, decimal(value)) {
            (b":status", Some(status @ 100..1000)) if place == 0 && status != 101 => {
                return self.head.status = status as u16;
            }
            ([] | [b':', ..], _) => self.fault = Some(Failure::BadHead),
            _ if breaks_line(name) || breaks_line(value) => self.fault = Some(Failure::BadHead),
            (b"content-length", length) => match length.map(Framing::Length) {
                Some(framing) if [Framing::UntilClose, framing].contains(&self.head.framing) => {
                    self.head.framing = framing;
                }
                _ => self.fault = Some(Failure::BadLength),
            },
            (b"content-encoding", _) => Compression::add(&mut self.head.compression, value),
            _ => {}
        }
        for piece in [name, b": ", value, b"\r\n"] {
            self.lines.extend_from_slice(piece);
        }
    }
}

/// Its first byte holds `prefix` bits of it.
fn read_integer(block: &mut &[u8], prefix: u32) -> Result<usize, Failure> {
    let mut next = || block.split_off_first().ok_or(Failure::BadCompression);
    let most = (1 << prefix) - 1;
    let mut value = usize::from(*next()?) & most;
    if value < most {
        return Ok(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = next()?;
        value += usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(value);
        }
    }
    Err(Failure::BadCompression)
}

/// `marks` fills the first byte above the `prefix`.
pub(super) fn write_integer(marks: u8, prefix: u32, value: usize, out: &mut Vec<u8>) {
    let most = (1 << prefix) - 1;
    out.push(marks | value.min(most) as u8);
    if let Some(mut rest) = value.checked_sub(most) {
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
}

fn read_string(block: &mut &[u8], out: &mut Vec<u8>) -> Result<(), Failure> {
    let is_coded = block.first().is_some_and(|first| first & 0x80 != 0);
    let length = read_integer(block, 7)?;
    let text = block.split_off(..length).ok_or(Failure::BadCompression)?;
    match is_coded {
        true => huffman::decode(text, out)?,
        false => out.extend_from_slice(text),
    }
    Ok(())
}

/// RFC 7541, appendix A. Its entries are numbered from 1.
pub(super) const STATIC_TABLE: [(&str, &str); 61] = [
    (":authority", ""),
    (":method", "GET"),
    (":method", "POST"),
    (":path", "/"),
    (":path", "/index.html"),
    (":scheme", "http"),
    (":scheme", "https"),
    (":status", "200"),
    (":status", "204"),
    (":status", "206"),
    (":status", "304"),
    (":status", "400"),
    (":status", "404"),
    (":status", "500"),
    ("accept-charset", ""),
    ("accept-encoding", "gzip, deflate"),
    ("accept-language", ""),
    ("accept-ranges", ""),
    ("accept", ""),
    ("access-control-allow-origin", ""),
    ("age", ""),
    ("allow", ""),
    ("authorization", ""),
    ("cache-control", ""),
    ("content-disposition", ""),
    ("content-encoding", ""),
    ("content-language", ""),
    ("content-length", ""),
    ("content-location", ""),
    ("content-range", ""),
    ("content-type", ""),
    ("cookie", ""),
    ("date", ""),
    ("etag", ""),
    ("expect", ""),
    ("expires", ""),
    ("from", ""),
    ("host", ""),
    ("if-match", ""),
    ("if-modified-since", ""),
    ("if-none-match", ""),
    ("if-range", ""),
    ("if-unmodified-since", ""),
    ("last-modified", ""),
    ("link", ""),
    ("location", ""),
    ("max-forwards", ""),
    ("proxy-authenticate", ""),
    ("proxy-authorization", ""),
    ("range", ""),
    ("referer", ""),
    ("refresh", ""),
    ("retry-after", ""),
    ("server", ""),
    ("set-cookie", ""),
    ("strict-transport-security", ""),
    ("transfer-encoding", ""),
    ("user-agent", ""),
    ("vary", ""),
    ("via", ""),
    ("www-authenticate", ""),
];
