//! Writes a value so that it stays within its place in a request.

#[derive(Clone, Copy)]
pub(super) enum Escape {
    None,
    /// A part of a path, a query or a form.
    Percent,
    /// Inside a JSON string.
    Json,
    /// In a header's value, where a line break would begin another header.
    Header,
    /// The whole of a path, or a URL whose path it is.
    Target,
}

impl Escape {
    #[inline]
    pub(super) fn write(self, text: &[u8], out: &mut Vec<u8>) {
        let is_reserved = |byte: u8| !byte.is_ascii_alphanumeric() && !b"-._~".contains(&byte);
        match self {
            Self::None => out.extend_from_slice(text),
            Self::Percent => replace(text, is_reserved, write_percent, out),
            Self::Json => write_in_json(text, out),
            Self::Header => replace(text, |it| it.is_ascii_control(), write_percent, out),
            Self::Target => write_target(text, out),
        }
    }
}

/// A path as it is written, or that of a URL. Only what no request line can hold is encoded.
pub(crate) fn write_target(text: &[u8], out: &mut Vec<u8>) {
    let path = without_origin(text);
    let path = &path[..memchr::memchr(b'#', path).unwrap_or(path.len())];
    if !path.starts_with(b"/") {
        out.push(b'/');
    }
    write_graphic(path, out);
}

/// JSON has to be UTF-8. Other bytes, which a header or a cookie may have, are taken for Latin-1.
fn write_in_json(text: &[u8], out: &mut Vec<u8>) {
    let is_special = |byte| matches!(byte, ..b' ' | b'"' | b'\\');
    for chunk in text.utf8_chunks() {
        replace(chunk.valid().as_bytes(), is_special, write_json, out);
        (chunk.invalid().iter()).for_each(|&byte| write_json(byte, out));
    }
}

pub(super) fn write_graphic(text: &[u8], out: &mut Vec<u8>) {
    replace(text, |byte| !byte.is_ascii_graphic(), write_percent, out);
}

/// What follows the host and the port, if `text` is a URL.
pub(super) fn without_origin(text: &[u8]) -> &[u8] {
    let after = |scheme: &[u8]| {
        let (start, rest) = text.split_at_checked(scheme.len())?;
        start.eq_ignore_ascii_case(scheme).then_some(rest)
    };
    match after(b"http://").or_else(|| after(b"https://")) {
        Some(rest) => &rest[memchr::memchr3(b'/', b'?', b'#', rest).unwrap_or(rest.len())..],
        None => text,
    }
}

#[inline]
fn replace(
    mut text: &[u8],
    is_special: impl Fn(u8) -> bool,
    write: impl Fn(u8, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    while let Some(at) = text.iter().position(|&byte| is_special(byte)) {
        out.extend_from_slice(&text[..at]);
        write(text[at], out);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789ABCDEF"[usize::from(digit)])
}

fn write_percent(byte: u8, out: &mut Vec<u8>) {
    out.push(b'%');
    out.extend(hex(byte));
}

fn write_json(byte: u8, out: &mut Vec<u8>) {
    match byte {
        b'"' | b'\\' => out.extend([b'\\', byte]),
        _ => out.extend(b"\\u00".iter().chain(&hex(byte))),
    }
}

#[inline]
pub(crate) fn write_digits(number: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
