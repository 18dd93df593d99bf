//! Takes a value from a reply, for later requests.

mod pointer;

use memchr::memmem;
use regex_lite::{CaptureLocations, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::pointer::Pointer;
use super::cookies::Jar;
use crate::Error;
use crate::error::require;
use crate::http::{Kept, header, is_token};

/// So much of a body is searched.
pub(super) const SEARCHED_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Capture {
    pub name: String,
    pub from: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// A JSON Pointer into the body.
    Json(String),
    Header(String),
    /// A cookie of the user's jar, once this reply has added to it.
    Cookie(String),
    /// The first match in the body: its first group, or all of it if there is no group.
    Regex(String),
}

impl Capture {
    pub fn validate(&self) -> Result<(), Error> {
        Finder::new(&self.from).map(drop)
    }

    pub(super) fn reads_body(&self) -> bool {
        matches!(self.from, Place::Json(_) | Place::Regex(_))
    }
}

/// A [`Place`] made ready for use.
pub(super) enum Finder<'a> {
    Json(Pointer),
    Header(&'a str),
    Cookie(&'a str),
    Regex {
        regex: Regex,
        groups: CaptureLocations,
        /// Every match begins with this, which is far quicker to look for.
        start: &'a str,
    },
}

impl<'a> Finder<'a> {
    pub(super) fn new(place: &'a Place) -> Result<Self, Error> {
        Ok(match place {
            Place::Json(pointer) => Self::Json(Pointer::new(pointer)?),
            Place::Header(name) => {
                require(is_token(name), format!("{name:?} is not a header name"))?;
                Self::Header(name)
            }
            Place::Cookie(name) => Self::Cookie(name),
            Place::Regex(pattern) => {
                let regex = Regex::new(pattern).map_err(|error| {
                    Error::Invalid(format!("this is not a regular expression: {error}"))
                })?;
                let (groups, start) = (regex.capture_locations(), literal_start(pattern));
                Self::Regex {
                    regex,
                    groups,
                    start,
                }
            }
        })
    }

    /// Appends the value to `out`, if the reply has it.
    pub(super) fn find(&mut self, reply: &mut Kept, jar: &Jar, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Header(name) => out.extend_from_slice(header(&reply.headers, name)?),
            Self::Cookie(name) => out.extend_from_slice(jar.value(name.as_bytes())?),
            _ if !reply.decode() => return None,
            Self::Json(pointer) => pointer.find(&reply.body, out)?,
            Self::Regex {
                regex,
                groups,
                start,
            } => {
                let from = memmem::find(&reply.body, start.as_bytes())?;
                let text = String::from_utf8_lossy(&reply.body[from..]);
                regex.captures_read(groups, &text)?;
                let (first, end) = groups.get(usize::from(groups.len() > 1))?;
                out.extend_from_slice(&text.as_bytes()[first..end]);
            }
        }
        Some(())
    }
}

fn literal_start(pattern: &str) -> &str {
    let is_special = |c: char| r"\.+*?()|[]{}^$".contains(c);
    let (start, rest) = pattern.split_at(pattern.find(is_special).unwrap_or(pattern.len()));
    match start.char_indices().last() {
        _ if rest.contains('|') => "",
        // A repeat may leave out the character before it.
        Some((last, _)) if rest.starts_with(['*', '?', '{']) => &start[..last],
        _ => start,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(place: Place, body: &str) -> Option<String> {
        let (mut reply, mut out) = (Kept::default(), Vec::new());
        reply.body = body.into();
        let found = (Finder::new(&place).unwrap()).find(&mut reply, &Jar::default(), &mut out);
        found.map(|()| String::from_utf8(out).unwrap())
    }

    #[test]
    fn a_pointer_gives_a_string_unescaped_and_anything_else_as_written() {
        let body = r#"{"a": [0, {"b/~": "x\"\u00e9"}], "n": 1.50, "o": {"k": 1}, "z": null, "\u0071": true}"#;
        for (pointer, value) in [
            ("/a/1/b~1~0", Some("x\"é")),
            ("/n", Some("1.50")),
            ("/o", Some(r#"{"k": 1}"#)),
            ("/q", Some("true")),
            ("/z", None),
            ("/a/2", None),
            ("/n/0", None),
        ] {
            assert_eq!(find(Place::Json(pointer.into()), body).as_deref(), value);
        }
        assert_eq!(find(Place::Json("/a".into()), r#"{"a": 1"#), None);
        assert_eq!(find(Place::Json("".into()), "\u{feff}7\n").unwrap(), "7");
    }

    #[test]
    fn a_pattern_is_found_wherever_its_literal_start_leads() {
        for (pattern, value) in [
            (r#"csrf" value="(\w+)""#, Some("t0k")),
            (r"valuex?=.\w", Some("value=\"t")),
            ("none|(input)", Some("input")),
            ("^name", None),
            (r"csrf(\d)", None),
        ] {
            let body = r#"<p>csrf</p><input name="csrf" value="t0k">"#;
            assert_eq!(find(Place::Regex(pattern.into()), body).as_deref(), value);
        }
    }
}
