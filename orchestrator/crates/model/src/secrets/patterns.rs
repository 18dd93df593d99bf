//! Secrets that can be told by their name or their form.

use std::ops::Range;

/// Whose text it is, which decides how suspicious to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    /// It has the names of cells and servers, which have to stay readable.
    Us,
    /// TOML, with `NAME = "value"` for headers and variables.
    Matrix,
    Server,
}

/// A name that ends in one of these, less its punctuation, is that of a secret wherever it stands.
const SURE: [&str; 15] = [
    "accesskey",
    "accountkey",
    "apikey",
    "authorization",
    "credential",
    "credentials",
    "jwt",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "pwd",
    "secret",
    "secretkey",
    "token",
];
/// These are innocent in JSON or a message, and not in a query, a flag or a variable.
const LIKELY: [&str; 5] = ["auth", "key", "pass", "sig", "signature"];
/// How some well-known kinds of token begin.
const STARTS: [&str; 11] = [
    "AKIA",
    "eyJ",
    "gho_",
    "ghp_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_",
    "xoxb-",
    "xoxp-",
];

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

pub(super) fn is_sure_name(name: &str) -> bool {
    let mut name = name.to_ascii_lowercase();
    name.retain(|c| c.is_ascii_alphanumeric());
    SURE.iter().any(|sign| name.ends_with(sign))
}

fn is_likely_name(name: &str) -> bool {
    let last = name.rsplit(['-', '_']).next().unwrap_or_default();
    LIKELY.iter().any(|word| last.eq_ignore_ascii_case(word))
}

pub(super) fn is_secret_variable(name: &str) -> bool {
    is_likely_name(name) || is_sure_name(name) || name.split('_').any(is_sure_name)
}

/// Whether the argument after this one is a secret.
pub(super) fn is_secret_flag(word: &str) -> bool {
    let is_name = word.starts_with('-') && word.chars().all(is_name_part);
    is_name && !word.starts_with("--no-") && (is_sure_name(word) || is_likely_name(word))
}

/// Whether a header or a variable that the matrix gives is likely to hold a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    const SIGNS: [&str; 7] = [
        "cookie",
        "credential",
        "key",
        "passw",
        "pwd",
        "secret",
        "token",
    ];
    let lower = name.to_ascii_lowercase();
    let mut words = lower.split(|c: char| !c.is_ascii_alphanumeric());
    SIGNS.iter().any(|sign| lower.contains(sign))
        || words.any(|word| word == "salt" || is_secret_variable(word))
}

/// Whether all of its value is a secret. Of a URL, only the password is.
pub fn is_secret_entry(name: &str, value: &str) -> bool {
    let is_scheme = |start| value.starts_with(start);
    let is_path = value.starts_with(['/', '.']);
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    let looks_secret = value.len() >= 12
        && (["Bearer ", "Basic ", "-----BEGIN "]
            .into_iter()
            .chain(STARTS))
        .any(is_scheme)
        || !is_path && runs.any(is_random);
    let is_template = is_braced(value.strip_prefix("Bearer ").unwrap_or(value));
    !is_template && (is_secret_name(name) || looks_secret && passwords(value).next().is_none())
}

fn is_random(run: &str) -> bool {
    let digits = run.bytes().filter(u8::is_ascii_digit).count();
    run.len() >= 24 && (2..run.len() - 2).contains(&digits)
}

pub(super) fn spans(text: &str, author: Author) -> Vec<Range<usize>> {
    let mut spans = Vec::from_iter(passwords(text).chain(private_keys(text)));
    let mut at = 0;
    while let Some(skipped) = text[at..].find(is_name_part) {
        let start = at + skipped;
        at = end_of(text, start, |c| !is_name_part(c));
        spans.extend(token(text, start..at, author));
        spans.extend(value_after(text, start..at, author));
    }
    spans.retain(|span| !is_harmless(&text[span.clone()]));
    spans
}

/// It is masked already, or only says where the secret comes from.
fn is_harmless(value: &str) -> bool {
    let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    value.bytes().all(|byte| byte == b'*')
        || value.starts_with("$.")
        || value.strip_prefix('$').is_some_and(is_variable)
        || is_braced(
            value
                .strip_prefix("Bearer ")
                .unwrap_or(value)
                .trim_start_matches('$'),
        )
}

/// Like `{token}` or `{account.password}`.
pub(super) fn is_braced(value: &str) -> bool {
    let name = value.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|c| is_name_part(c) || c == '.'))
}

fn end_of(text: &str, from: usize, is_end: impl FnMut(char) -> bool) -> usize {
    text[from..].find(is_end).map_or(text.len(), |at| from + at)
}

fn after_spaces(text: &str, from: usize) -> usize {
    end_of(text, from, |c| !matches!(c, ' ' | '\t'))
}

/// Those of URLs.
fn passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let rest = &text[start..end_of(text, start, |c| c.is_whitespace() || c == '"')];
        // The last `@`, since people forget to escape one in a password.
        let (userinfo, _) = rest.rsplit_once('@')?;
        let (user, _) = userinfo.split_once(':')?;
        (!user.contains('/')).then_some(start + user.len() + 1..start + userinfo.len())
    })
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    const EDGE: &str = "PRIVATE KEY-----";
    let starts = text.match_indices("-----BEGIN ").filter_map(|(at, _)| {
        let line = text[at..].lines().next()?;
        Some(at + line.find(EDGE)? + EDGE.len())
    });
    starts.map(|at| {
        at..text[at..]
            .find("-----END")
            .map_or(text.len(), |end| at + end)
    })
}

/// A word that is a secret by its own form.
fn token(text: &str, word: Range<usize>, author: Author) -> Option<Range<usize>> {
    let own = &text[word.clone()];
    if own.len() >= 20 && STARTS.iter().any(|start| own.starts_with(start)) {
        let is_mixed = own.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        // The parts of a JWT are joined by dots.
        let end = end_of(text, word.end, |c| !is_name_part(c) && c != '.');
        return is_mixed.then_some(word.start..end);
    }
    let is_in_path = text[..word.start].ends_with('/');
    let is_unnamed = author == Author::Server && own.len() >= 24 && !is_in_path;
    (is_unnamed && own.split(['-', '_']).any(is_random)).then_some(word)
}

/// The value that follows `name`, if the two together make it a secret.
fn value_after(text: &str, name: Range<usize>, author: Author) -> Option<Range<usize>> {
    let (before, word) = (&text[..name.start], &text[name.clone()]);
    let next = after_spaces(text, name.end);
    let is_spaced = next > name.end;
    // In a cell's id, `[token=a]` is an axis.
    let is_axis = || {
        let own = before.rsplit([' ', '\n', ']']).next().unwrap_or_default();
        author != Author::Server && own.contains('[') && before.ends_with(['[', ','])
    };
    let is_assigned = || match author {
        Author::Matrix => is_secret_name(word),
        Author::Us | Author::Server => is_sure_name(word),
    };
    match text[next..].chars().next()? {
        '=' => {
            let is_marked = before.ends_with(['?', '&', ';'])
                || word.starts_with('-')
                || !word.contains(char::is_lowercase);
            let is_secret = || is_sure_name(word) || is_marked && is_likely_name(word);
            match quoted(text, after_spaces(text, next + 1)) {
                Some(value)
                    if !before.ends_with(['?', '&']) || text[next + 1..].starts_with('\'') =>
                {
                    (is_assigned() || is_secret()).then_some(value)
                }
                _ if is_spaced => None,
                _ => (is_secret() && !is_axis()).then(|| bare(text, next + 1)),
            }
        }
        ':' if !is_spaced => header(text, name, author),
        '\'' if is_spaced => {
            quoted(text, next).filter(|_| is_sure_name(word) || is_secret_flag(word))
        }
        '"' | '\'' | '\\' if !is_spaced => {
            let closed = end_of(text, next, |c| c != '\\') + 1;
            text.get(closed - 1..closed)
                .filter(|it| ["\"", "'"].contains(it))?;
            let mark = after_spaces(text, closed);
            let is_secret = match text[mark..].chars().next()? {
                ':' => is_sure_name(word) || word.to_ascii_lowercase().ends_with("cookie"),
                '=' => is_assigned(),
                ',' => is_secret_flag(word),
                _ => false,
            };
            is_secret.then(|| quoted(text, end_of(text, mark + 1, |c| !c.is_whitespace())))?
        }
        '-' => None,
        _ if is_spaced && (word == "Bearer" || is_secret_flag(word)) => {
            Some(quoted(text, next).unwrap_or(bare(text, next)))
        }
        _ => None,
    }
}

/// `Name: value`. In our own text that is usually a cell and a message, unless it is in quotes.
fn header(text: &str, name: Range<usize>, author: Author) -> Option<Range<usize>> {
    let (word, start) = (&text[name.clone()], after_spaces(text, name.end + 1));
    let opening = text[..name.start].chars().next_back();
    let quote = opening.filter(|c| matches!(c, '"' | '\''));
    if author != Author::Server && quote.is_none() {
        return None;
    }
    let lower = word.to_ascii_lowercase();
    if lower.ends_with("authorization") || lower.ends_with("cookie") {
        let is_end = |c| matches!(c, '\r' | '\n') || Some(c) == quote;
        return Some(quoted(text, start).unwrap_or(start..end_of(text, start, is_end)));
    }
    is_sure_name(word).then_some(())?;
    let unquoted = text[bare(text, start)].trim_end_matches([',', '.']);
    let value = quoted(text, start).unwrap_or(start..start + unquoted.len());
    // Not "invalid token: expired".
    let own = &text[value.clone()];
    (own.len() >= 6 && own.contains(|c: char| !c.is_ascii_lowercase())).then_some(value)
}

fn bare(text: &str, start: usize) -> Range<usize> {
    let is_end = |c: char| c.is_whitespace() || "&;\"'`\\".contains(c);
    start..end_of(text, start, is_end)
}

/// Inside the quotes that open at `at`, which may be escaped themselves. Text that was cut short
/// has no closing quote, and ends with its line.
fn quoted(text: &str, at: usize) -> Option<Range<usize>> {
    let quote = ["\\\"", "\"", "'"]
        .into_iter()
        .find(|quote| text[at..].starts_with(quote))?;
    let start = at + quote.len();
    let mut end = start;
    while let Some(c) = text[end..].chars().next().filter(|&c| c != '\n') {
        let rest = &text[end..];
        end += match quote {
            "'" if rest.starts_with("''") => 2,
            _ if rest.starts_with(quote) => break,
            "\"" if rest.starts_with("\\\"") || rest.starts_with("\\\\") => 2,
            "\\\"" if rest.starts_with("\\\\\\\"") => 4,
            _ => c.len_utf8(),
        };
    }
    Some(start..end)
}
