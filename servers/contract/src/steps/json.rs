//! Takes JSON apart without converting it, so that a number keeps all of its digits.

use std::borrow::Cow;

use serde::de::IgnoredAny;

pub(crate) fn check(text: &str) -> serde_json::Result<()> {
    serde_json::from_str::<IgnoredAny>(text)?;
    // Skipping a string lets half of a surrogate pair pass, which no text can hold.
    let mut rest = if text.contains("\\u") { text } else { "" };
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        strings.next().transpose()?;
        rest = &rest[start + strings.byte_offset()..];
    }
    Ok(())
}

/// The members of a valid array, or the keys and values of a valid object by turns, as written.
pub(crate) fn members(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        // Past the bracket, comma or colon.
        let start = rest.trim_start().get(1..)?.trim_start();
        let mut values = serde_json::Deserializer::from_str(start).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (member, after) = start.split_at(values.byte_offset());
        rest = after;
        Some(member)
    })
}

/// What a string says, and anything else as it was written.
pub(crate) fn unquoted(json: &str) -> Cow<'_, str> {
    let string = json.starts_with('"').then(|| serde_json::from_str(json));
    string.and_then(Result::ok).map_or(json.into(), Cow::Owned)
}
