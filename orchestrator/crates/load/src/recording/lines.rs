//! Files with a request on each line: a path or a URL, perhaps after a method, or a line of an
//! access log in the common or the combined format of nginx and Apache.

use super::{Reader, Reason};

struct Line<'t> {
    method: &'t str,
    target: &'t str,
    status: u16,
    /// Only a log has it: `10/Oct/2025:13:55:36 -0700`.
    time: Option<&'t str>,
}

/// Whether a text that starts with a bracket is a log all the same.
pub(super) fn is_log(text: &str) -> bool {
    let first = text.trim_start().lines().next();
    first.is_some_and(|line| line.starts_with('[') && logged(line).is_some())
}

pub(super) fn read(text: &str, with_writes: bool, reader: &mut Reader) {
    let (mut seconds, mut last, mut unescaped) = (Vec::new(), ("", None), Vec::new());
    for (at, line) in text.lines().enumerate() {
        // Files that were joined keep their BOMs, and DOS ends a file with Ctrl-Z.
        let line =
            line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}'));
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let added = logged(line)
            .unwrap_or_else(|| listed(line))
            .and_then(|line| {
                let is_write = matches!(line.method, "POST" | "PUT" | "PATCH" | "DELETE");
                if is_write && !with_writes {
                    return Err(Reason::Write);
                }
                let mut target = line.target.as_bytes();
                if line.time.is_some() && target.contains(&b'\\') {
                    target = unescape(target, &mut unescaped);
                }
                reader.add(line.method, target, line.status)?;
                if let Some(time) = line.time {
                    if time != last.0 {
                        last = (time, second_of(time));
                    }
                    seconds.extend(last.1);
                }
                Ok(())
            });
        added.unwrap_or_else(|reason| reader.leave_out(reason, at + 1));
    }
    if seconds.len() == reader.recording.entries.len() {
        put_in_order(&seconds, reader);
    }
}

/// `None` if it is no line of a log.
fn logged(line: &str) -> Option<Result<Line<'_>, Reason>> {
    let quote = memchr::memchr(b'"', line.as_bytes())?;
    let (before, rest) = (&line[..quote], &line[quote + 1..]);
    let closes = memchr::memrchr(b']', before.as_bytes())?;
    let time = &before[memchr::memrchr(b'[', &before.as_bytes()[..closes])? + 1..closes];
    let mut quotes = memchr::memchr_iter(b'"', rest.as_bytes());
    let end = quotes.find(|&at| !rest[..at].ends_with('\\') || rest[..at].ends_with("\\\\"))?;
    let status = rest[end + 1..].trim_start().get(..3);
    let status = status.and_then(|it| it.parse().ok()).unwrap_or(0);
    let request = rest[..end].split_once(' ').and_then(|(method, rest)| {
        let (target, version) = rest.rsplit_once(' ')?;
        (version.starts_with("HTTP/") && is_target(target)).then_some(Line {
            method,
            target,
            status,
            time: Some(time),
        })
    });
    Some(request.ok_or(Reason::NoRequest))
}

fn listed(line: &str) -> Result<Line<'_>, Reason> {
    // A spreadsheet quotes a cell that has a comma.
    let quoted = line.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    let line = quoted.unwrap_or(line);
    let (method, target) = match line.split_once([' ', '\t']) {
        Some((method, rest)) if !is_target(line) => (method, rest.trim_start()),
        _ => ("GET", line),
    };
    match is_target(target) && method.bytes().all(|byte| byte.is_ascii_uppercase()) {
        true => Ok(Line {
            method,
            target,
            status: 0,
            time: None,
        }),
        false if method == "GET" && target.contains("://") => Err(Reason::NotHttp),
        false => Err(Reason::Unreadable),
    }
}

pub(super) fn is_target(text: &str) -> bool {
    let starts = |scheme: &str| {
        let own = text.as_bytes().get(..scheme.len());
        own.is_some_and(|own| own.eq_ignore_ascii_case(scheme.as_bytes()))
    };
    text.starts_with('/') || starts("http://") || starts("https://")
}

/// Undoes a log's `\x22`, `\"` and `\\`.
fn unescape<'b>(mut text: &[u8], out: &'b mut Vec<u8>) -> &'b [u8] {
    let hex = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    out.clear();
    while let [first, rest @ ..] = text {
        let (byte, length) = match (first, rest) {
            (b'\\', [b'x', a, b, ..]) => hex(&[*a, *b]).map_or((b'\\', 1), |byte| (byte, 4)),
            (b'\\', [next @ (b'"' | b'\\'), ..]) => (*next, 2),
            _ => (*first, 1),
        };
        out.push(byte);
        text = &text[length..];
    }
    out
}

/// Counted from some day long ago.
fn second_of(time: &str) -> Option<i64> {
    const MONTHS: &str = "MarAprMayJunJulAugSepOctNovDecJanFeb";
    let mut parts = time.split(['/', ':', ' ']);
    let day: i64 = parts.next()?.parse::<u8>().ok()?.into();
    let month = MONTHS.find(parts.next().filter(|it| it.len() == 3)?)? as i64 / 3;
    let mut number = || parts.next()?.parse::<i16>().ok().map(i64::from);
    // Years that begin in March have their leap day last.
    let year = number()? - month / 10;
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    let (hour, minute, second, zone) = (number()?, number()?, number()?, number().unwrap_or(0));
    Some(((days * 24 + hour - zone / 100) * 60 + minute - zone % 100) * 60 + second)
}

/// A line is written when its request ends, and logs get joined, so their order is only rough.
/// They have whole seconds, over each of which its requests are spread evenly.
fn put_in_order(seconds: &[i64], reader: &mut Reader) {
    let recording = &mut reader.recording;
    let mut timed = Vec::from_iter(seconds.iter().copied().zip(recording.entries.drain(..)));
    timed.sort_by_key(|&(second, _)| second);
    for same in timed.chunk_by(|a, b| a.0 == b.0) {
        let second = (same[0].0 - timed[0].0) as f64;
        let time = |nth| second + (nth as f64 + 0.5) / same.len() as f64;
        recording.times.extend((0..same.len()).map(time));
    }
    recording.entries.extend(timed.iter().map(|it| it.1));
}
