//! Keeps secrets out of what is saved or printed.
//!
//! The store passes every record through [`masked`], and the commands pass every line through
//! [`mask`]. So a new field or message needs no code here. A secret is known by its name or its
//! form, or because this process has [`learn`]t it.

mod fields;
mod known;
mod patterns;

use std::ops::Range;

pub use self::fields::{mask_assignment, mask_matrix, masked, number_secret_params};
pub use self::known::{learn, learn_entry, learn_environment, learn_plan};
use self::patterns::Author;
pub use self::patterns::is_secret_entry;

const MASK: &str = "***";

/// For text that we wrote, or that a matrix gave.
pub fn mask(text: &str) -> String {
    replace(text, spans(text, Author::Us), |_| MASK.into())
}

/// For a log or a reply, whose secrets we may never have seen. It masks more, and so may hit an id.
pub fn mask_foreign(text: &str) -> String {
    replace(text, spans(text, Author::Server), |_| MASK.into())
}

/// For the text of a matrix. No byte moves, so an error can still point at its place.
pub fn mask_in_place(text: &str) -> String {
    let stars = |secret: &str| {
        let star = |byte| if byte == b'\n' { '\n' } else { '*' };
        secret.bytes().map(star).collect()
    };
    replace(text, spans(text, Author::Matrix), stars)
}

/// Replaces what [`mask_foreign`] would. `with` gets the word before each secret, and the secret.
pub fn replace_named(text: &str, mut with: impl FnMut(&str, &str) -> String) -> String {
    let named = |secret: &str| {
        let before = &text[..secret.as_ptr().addr() - text.as_ptr().addr()];
        let mut words = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
        with(
            words.find(|word| !word.is_empty()).unwrap_or("secret"),
            secret,
        )
    };
    replace(text, spans(text, Author::Server), named)
}

fn spans(text: &str, author: Author) -> Vec<Range<usize>> {
    [known::spans(text), patterns::spans(text, author)].concat()
}

/// Spans that overlap are replaced as one.
fn replace(
    text: &str,
    mut spans: Vec<Range<usize>>,
    mut with: impl FnMut(&str) -> String,
) -> String {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    let (mut masked, mut copied) = (String::new(), 0);
    for span in spans {
        masked += &text[copied..span.start];
        masked += &with(&text[span.clone()]);
        copied = span.end;
    }
    masked + &text[copied..]
}

#[cfg(test)]
mod tests;
