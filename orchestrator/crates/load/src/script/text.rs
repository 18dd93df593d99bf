//! A part of a request with places for values, each escaped as its place needs.

use std::borrow::Cow;

use super::escape::Escape;
use super::values::Source;
use crate::Request;

/// No name is longer, which spares a search through a large body at each of its braces.
const LONGEST_NAME: usize = 256;

#[derive(Default)]
pub(super) struct Text<'a>(Vec<Piece<'a>>);

enum Piece<'a> {
    Fixed(Cow<'a, [u8]>),
    Value(Value, Escape),
}

/// What a name in braces stands for.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Drawn { source: usize, column: usize },
    Captured(usize),
}

/// Finds the [`Value`] of a name. Braces around any other word stay as they are.
pub(super) type Names<'n> = &'n dyn Fn(&str) -> Option<Value>;

/// The values of one request.
pub(super) struct Fill<'f> {
    pub sources: &'f [Source<'f>],
    pub picks: &'f [u64],
    pub captured: &'f [Vec<u8>],
}

impl<'a> Text<'a> {
    pub(super) fn path(request: &'a Request, names: Names) -> Self {
        let mut text = Self::split(request.path.as_bytes(), Escape::Percent, names);
        if let [Piece::Value(_, escape)] = &mut text.0[..] {
            *escape = Escape::Target;
        }
        text
    }

    pub(super) fn header(value: &'a str, names: Names) -> Self {
        Self::split(value.as_bytes(), Escape::Header, names)
    }

    pub(super) fn body(request: &'a Request, names: Names) -> Self {
        let kind = request.header("Content-Type").unwrap_or_default();
        let kind = kind.to_ascii_lowercase();
        let mut text = Self::split(&request.body, Escape::None, names);
        // A lone value is the whole body, not a field of it.
        if text.0.len() == 1 {
            return text;
        }
        let begins_as_json = matches!(text.0.first(), Some(Piece::Fixed(start))
            if matches!(start.trim_ascii_start(), [b'{' | b'[' | b'"', ..]));
        if begins_as_json || kind.contains("json") {
            text.escape_in_strings();
        } else if kind.starts_with("application/x-www-form-urlencoded") {
            text = Self::split(&request.body, Escape::Percent, names);
        }
        text
    }

    fn split(source: &'a [u8], escape: Escape, names: Names) -> Self {
        let (mut text, mut done) = (Self::default(), 0);
        for brace in memchr::memchr_iter(b'{', source) {
            let after = &source[brace + 1..source.len().min(brace + LONGEST_NAME)];
            if brace >= done
                && let Some(length) = memchr::memchr(b'}', after)
                && let Some(value) = str::from_utf8(&after[..length]).ok().and_then(names)
            {
                text.add(&source[done..brace]);
                text.0.push(Piece::Value(value, escape));
                done = brace + length + 2;
            }
        }
        text.add(&source[done..]);
        text
    }

    /// Fixed pieces in a row become one.
    pub(super) fn add(&mut self, bytes: impl Into<Cow<'a, [u8]>>) {
        match (self.0.last_mut(), bytes.into()) {
            (_, bytes) if bytes.is_empty() => {}
            (Some(Piece::Fixed(last)), bytes) => last.to_mut().extend_from_slice(&bytes),
            (_, bytes) => self.0.push(Piece::Fixed(bytes)),
        }
    }

    pub(super) fn append(&mut self, other: Self) {
        for piece in other.0 {
            match piece {
                Piece::Fixed(bytes) => self.add(bytes),
                value => self.0.push(value),
            }
        }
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
                Piece::Value(_, escape) if in_string => *escape = Escape::Json,
                Piece::Value(..) => {}
            }
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Value> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Fixed(_) => None,
            Piece::Value(value, _) => Some(*value),
        })
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.values().next().is_none()
    }

    #[inline]
    pub(super) fn write(&self, fill: &Fill, out: &mut Vec<u8>) {
        for piece in &self.0 {
            match *piece {
                Piece::Fixed(ref bytes) => out.extend_from_slice(bytes),
                Piece::Value(Value::Drawn { source, column }, escape) => {
                    let values = fill.sources[source].values;
                    values.write(fill.picks[source], column, escape, out);
                }
                Piece::Value(Value::Captured(at), escape) => escape.write(&fill.captured[at], out),
            }
        }
    }

    pub(super) fn to_vec(&self, fill: &Fill) -> Vec<u8> {
        let mut all = Vec::new();
        self.write(fill, &mut all);
        all
    }
}
