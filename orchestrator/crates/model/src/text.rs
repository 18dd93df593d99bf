//! Users' files as text, however they were saved.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// UTF-8 with or without a BOM, or UTF-16 with one. The error says what the file is instead.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let is_binary = is_malformed || text.contains('\0');
    if let Some(kind) = kind(bytes, is_binary) {
        return Err(format!("it is {kind}"));
    }
    if is_binary && let Some(at) = text.find(['\0', '\u{fffd}']) {
        let (line, name) = (1 + text[..at].matches('\n').count(), encoding.name());
        return Err(match text[at..].starts_with('\0') {
            true => "it has NUL bytes, so it is not text, or is UTF-16 without a BOM".into(),
            false => format!("line {line} is not valid {name}"),
        } + ": save the file as UTF-8");
    }
    // A CR beside other line ends is data, as in a row of a dump.
    Ok(match text.contains('\n') {
        true => text.into(),
        false => text.replace('\r', "\n"),
    })
}

/// The kinds of file that people give by mistake.
fn kind(bytes: &[u8], is_binary: bool) -> Option<String> {
    let starts = |start: &str| {
        let own = bytes.trim_ascii_start().get(..start.len());
        own.is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
    };
    if is_binary && (starts("PGDMP") || starts("toc.dat")) {
        Some("an archive of pg_dump, not SQL: convert it with `pg_restore --file dump.sql`".into())
    } else if starts("version https://git-lfs") {
        Some("a pointer of Git LFS, not the file itself: run `git lfs pull`".into())
    } else if starts("<!DOCTYPE html") {
        Some("a web page, as a failed download leaves".into())
    } else {
        // Plain text can begin like some binary formats. A BOM can look like one too.
        let is_suspect = is_binary && Encoding::for_bom(bytes).is_none();
        let is_meant = |it: &&str| is_suspect || ["pdf", "rtf"].contains(it);
        let extension = infer::get(bytes).map(|kind| kind.extension());
        let name = extension.filter(is_meant).filter(|&it| it != "sh")?;
        Some(format!(
            "a .{name} file, not plain text: unpack it, or save it as UTF-8 text"
        ))
    }
}

/// The lines of a file of values, without the blank ones and the spaces around each.
pub fn values(text: &str) -> impl Iterator<Item = &str> {
    // Files that were joined keep their BOMs, and DOS ends a file with Ctrl-Z.
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}');
    let lines = text.split(['\n', '\r']);
    lines
        .map(move |line| line.trim_matches(is_padding))
        .filter(|line| !line.is_empty())
}

/// What to send for a body file. That is its bytes, unless it is text that an editor gave a BOM
/// and the request does not say UTF-16: that is sent as plain UTF-8.
pub fn body<'a>(bytes: &'a [u8], headers: &[(String, String)]) -> Cow<'a, [u8]> {
    let says_utf16 = |(name, value): &(String, String)| {
        name.eq_ignore_ascii_case("content-type") && value.to_lowercase().contains("utf-16")
    };
    let has_bom = Encoding::for_bom(bytes).is_some() && !headers.iter().any(says_utf16);
    let text = has_bom.then(|| decode(bytes).ok()).flatten();
    text.map_or(bytes.into(), |text| text.into_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn values_are_the_same_however_they_were_saved() {
        for bytes in [
            "ann\nbé b".into(),
            "\u{feff}ann\r\nbé b\r\n".into(),
            "ann\rbé b\r".into(),
            "ann \n  \n\t\n\u{feff}bé b\n\u{1a}".into(),
            utf16("\u{feff}ann\r\nbé b\r\n"),
        ] {
            let text = decode(&bytes).unwrap();
            assert_eq!(Vec::from_iter(values(&text)), ["ann", "bé b"]);
        }
    }

    #[test]
    fn a_file_of_the_wrong_kind_is_named() {
        for (bytes, said) in [
            (&b"a\nb\xe9\n"[..], "line 2 is not valid UTF-8"),
            (&utf16("ann\n"), "UTF-16 without a BOM"),
            (b"PGDMP\x01\x0e\0", "pg_restore"),
            (b"\x1f\x8b\x08\0\0\0", "a .gz file"),
            (b"PK\x03\x04\x14\0\0\0", "a .zip file"),
            (b"{\\rtf1\\ansi ann}", "a .rtf file"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ] {
            let error = decode(bytes).unwrap_err();
            assert!(error.contains(said), "{error}");
        }
        assert_eq!(decode(b"BMW\nMZ\n").unwrap(), "BMW\nMZ\n");
    }

    #[test]
    fn a_body_loses_only_what_an_editor_added() {
        let wide = utf16("\u{feff}{}");
        let says_so = [("Content-Type".into(), "text/xml; charset=UTF-16".into())];
        assert_eq!(*body("\u{feff}{}".as_bytes(), &[]), *b"{}");
        assert_eq!(*body(&wide, &[]), *b"{}");
        assert_eq!(body(&wide, &says_so), wide);
        assert_eq!(*body(b"\xff\xfe\0\0\r", &[]), *b"\xff\xfe\0\0\r");
    }
}
