//! Follows a JSON Pointer (RFC 6901) through a text, without building its values.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::Error;
use crate::error::require;

pub(in crate::script) struct Pointer(Vec<String>);

impl Pointer {
    pub(super) fn new(text: &str) -> Result<Self, Error> {
        require(
            text.is_empty() || text.starts_with('/'),
            format!("{text:?} is not a JSON Pointer: write it like \"/items/0/id\""),
        )?;
        let unescaped = |token: &str| token.replace("~1", "/").replace("~0", "~");
        Ok(Self(text.split('/').skip(1).map(unescaped).collect()))
    }

    /// Appends a string without its quotes and escapes, and any other value but null as written.
    pub(super) fn find(&self, body: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let mut text = str::from_utf8(body).ok()?.trim_start_matches('\u{feff}');
        if self.0.is_empty() {
            text = serde_json::from_str::<&RawValue>(text).ok()?.get();
        }
        for token in &self.0 {
            let mut reader = serde_json::Deserializer::from_str(text);
            text = reader.deserialize_any(Member(token)).ok()??.get();
        }
        match text.as_bytes() {
            b"null" => return None,
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => out.extend_from_slice(inner),
            [b'"', ..] => out.extend(serde_json::from_str::<String>(text).ok()?.bytes()),
            other => out.extend_from_slice(other),
        }
        Some(())
    }
}

/// Finds the member of an object or an array that a token names.
struct Member<'t>(&'t str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some((is_it, value)) =
            map.next_entry_seed(Is(self.0), std::marker::PhantomData)?
        {
            found = if is_it { Some(value) } else { found };
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (wanted, mut found, mut at) = (self.0.parse().ok(), None, 0usize);
        while let Some(value) = items.next_element()? {
            found = if wanted == Some(at) {
                Some(value)
            } else {
                found
            };
            at += 1;
        }
        Ok(found)
    }
}

/// Reads a key as whether it is this one.
struct Is<'t>(&'t str);

impl<'de> DeserializeSeed<'de> for Is<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<bool, D::Error> {
        key.deserialize_str(self)
    }
}

impl Visitor<'_> for Is<'_> {
    type Value = bool;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        Ok(key == self.0)
    }
}
