//! A path or a body with places for drawn values, each escaped as its place needs.

use super::{Class, Key, Values};

/// Written out piece by piece, so that a request needs no memory of its own.
pub(crate) struct Text<'a>(Vec<Piece<'a>>);

enum Piece<'a> {
    Fixed(&'a [u8]),
    Drawn {
        /// Among the class's names, so that one name has one value in a request.
        index: usize,
        values: &'a Values,
        escape: Escape,
    },
}

#[derive(Clone, Copy)]
enum Escape {
    None,
    Percent,
    Json,
}

impl<'a> Text<'a> {
    pub(crate) fn path(class: &'a Class) -> Self {
        Self::split(class, class.request.path.as_bytes(), Escape::Percent)
    }

    pub(crate) fn body(class: &'a Class) -> Self {
        let kind = class.request.header("Content-Type").unwrap_or_default();
        let kind = kind.to_ascii_lowercase();
        let mut text = Self::split(class, &class.request.body, Escape::None);
        // A lone value is the whole body, not a field of it.
        if text.0.len() == 1 {
            return text;
        }
        let begins_as_json = matches!(text.0.first(), Some(Piece::Fixed(start))
            if matches!(start.trim_ascii_start(), [b'{' | b'[' | b'"', ..]));
        if begins_as_json || kind.contains("json") {
            text.escape_in_strings();
        } else if kind.starts_with("application/x-www-form-urlencoded") {
            text = Self::split(class, &class.request.body, Escape::Percent);
        }
        text
    }

    fn split(class: &'a Class, source: &'a [u8], escape: Escape) -> Self {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for brace in memchr::memchr_iter(b'{', source) {
            let is_here = |(name, _): &(String, Values)| {
                let after = source[brace + 1..].strip_prefix(name.as_bytes());
                brace >= done && after.is_some_and(|after| after.starts_with(b"}"))
            };
            if let Some(index) = class.values.iter().position(is_here) {
                let (name, values) = &class.values[index];
                pieces.push(Piece::Fixed(&source[done..brace]));
                pieces.push(Piece::Drawn {
                    index,
                    values,
                    escape,
                });
                done = brace + name.len() + 2;
            }
        }
        pieces.push(Piece::Fixed(&source[done..]));
        pieces.retain(|piece| !matches!(piece, Piece::Fixed([])));
        Self(pieces)
    }

    fn escape_in_strings(&mut self) {
        let mut in_string = false;
        for piece in &mut self.0 {
            match piece {
                Piece::Fixed(bytes) => {
                    let mut bytes = bytes.iter();
                    while let Some(&byte) = bytes.next() {
                        match byte {
                            b'"' => in_string = !in_string,
                            b'\\' => _ = bytes.next(),
                            _ => {}
                        }
                    }
                }
                Piece::Drawn { escape, .. } if in_string => *escape = Escape::Json,
                Piece::Drawn { .. } => {}
            }
        }
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, Piece::Fixed(_)))
    }

    #[inline]
    pub(crate) fn write(&self, key: Key, out: &mut impl FnMut(&[u8])) {
        for piece in &self.0 {
            match *piece {
                Piece::Fixed(bytes) => out(bytes),
                Piece::Drawn {
                    index,
                    values,
                    escape,
                } => write_value(values, key.nth(index as u64), escape, out),
            }
        }
    }

    pub(crate) fn to_vec(&self, key: Key) -> Vec<u8> {
        let mut all = Vec::new();
        self.write(key, &mut |bytes| all.extend_from_slice(bytes));
        all
    }
}

#[inline]
fn write_value(values: &Values, key: Key, escape: Escape, out: &mut impl FnMut(&[u8])) {
    match values {
        &Values::Range(least, most) => {
            let number = least.wrapping_add_unsigned(key.up_to(most.abs_diff(least)));
            if number < 0 {
                out(b"-");
            }
            write_digits::<10>(number.unsigned_abs(), out);
        }
        Values::Lines(lines) => {
            let last = lines.len().saturating_sub(1) as u64;
            if let Some(line) = lines.get(key.up_to(last) as usize) {
                escape.write(line.as_bytes(), out);
            }
        }
    }
}

const DIGITS: &[u8; 16] = b"0123456789ABCDEF";

#[inline]
pub(crate) fn write_digits<const BASE: u64>(mut number: u64, out: &mut impl FnMut(&[u8])) {
    let mut digits = [0; 20];
    for at in (0..digits.len()).rev() {
        digits[at] = DIGITS[(number % BASE) as usize];
        number /= BASE;
        if number == 0 {
            return out(&digits[at..]);
        }
    }
}

impl Escape {
    #[inline]
    fn write(self, mut line: &[u8], out: &mut impl FnMut(&[u8])) {
        while let Some(at) = self.find(line) {
            out(&line[..at]);
            let byte = line[at];
            let [high, low] = [byte >> 4, byte & 15].map(|digit| DIGITS[usize::from(digit)]);
            match (self, byte) {
                (Self::Json, b'"' | b'\\') => out(&[b'\\', byte]),
                (Self::Json, _) => out(&[b'\\', b'u', b'0', b'0', high, low]),
                _ => out(&[b'%', high, low]),
            }
            line = &line[at + 1..];
        }
        out(line);
    }

    /// The first byte that cannot stand as it is.
    #[inline]
    fn find(self, line: &[u8]) -> Option<usize> {
        let mut bytes = line.iter();
        match self {
            Self::None => None,
            Self::Percent => bytes.position(|byte| {
                !byte.is_ascii_alphanumeric() && !matches!(byte, b'-' | b'.' | b'_' | b'~')
            }),
            Self::Json => bytes.position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')),
        }
    }
}
