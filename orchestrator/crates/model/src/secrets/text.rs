//! Secrets that can be told by their name or their form.

use super::MASK;

/// Whether a header or an environment variable of this name is likely to hold a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    const SIGNS: [&str; 8] = [
        "authorization",
        "cookie",
        "credential",
        "key",
        "passw",
        "pwd",
        "secret",
        "token",
    ];
    const WORDS: [&str; 5] = ["auth", "pass", "passphrase", "salt", "signature"];
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    SIGNS.iter().any(|sign| name.contains(sign)) || words.any(|word| WORDS.contains(&word))
}

/// Whether a value is a well-known kind of token, or a long run of random letters and digits.
pub(crate) fn looks_secret(value: &str) -> bool {
    const STARTS: [&str; 12] = [
        "Bearer ",
        "Basic ",
        "-----BEGIN ",
        "eyJ",
        "ghp_",
        "github_pat_",
        "glpat-",
        "sk-",
        "sk_",
        "xoxb-",
        "xoxp-",
        "AKIA",
    ];
    let is_random = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 24 && (2..run.len() - 2).contains(&digits)
    };
    let is_path = value.starts_with(['/', '.']);
    value.len() >= 12 && STARTS.iter().any(|start| value.starts_with(start))
        || !is_path
            && value
                .split(|c: char| !c.is_ascii_alphanumeric())
                .any(is_random)
}

/// Masks the password of every URL in `text`, and the value of every `password=`, `token=` and
/// the like.
pub fn mask_urls(text: &str) -> String {
    let mask_word = |word| {
        let word = match password_in(word) {
            Some(password) => [&word[..password.start], MASK, &word[password.end..]].concat(),
            None => word.into(),
        };
        word.split_inclusive(['&', ';'])
            .map(mask_parameter)
            .collect::<String>()
    };
    text.split_inclusive(char::is_whitespace)
        .map(mask_word)
        .collect()
}

/// Where the password of a URL lies.
pub(crate) fn password_in(word: &str) -> Option<std::ops::Range<usize>> {
    let (scheme, rest) = word.split_once("://")?;
    // The last `@`, since people forget to escape one in a password.
    let (userinfo, _) = rest.rsplit_once('@')?;
    let (user, password) = userinfo.split_once(':')?;
    let start = scheme.len() + "://".len() + user.len() + 1;
    (!user.contains('/')).then_some(start..start + password.len())
}

/// The names that give a secret away in a query or an argument, where a bare `key` is innocent.
const PARAMETERS: [&str; 7] = [
    "password", "passwd", "secret", "token", "apikey", "api_key", "api-key",
];

/// Whether the argument after this one is a secret.
pub(crate) fn is_secret_flag(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    word.starts_with('-') && PARAMETERS.iter().any(|name| word.ends_with(name))
}

fn mask_parameter(piece: &str) -> String {
    let lower = piece.to_ascii_lowercase();
    let is_secret = |at: &usize| PARAMETERS.iter().any(|name| lower[..*at].ends_with(name));
    let Some(at) = lower.match_indices('=').map(|(at, _)| at).find(is_secret) else {
        return piece.into();
    };
    let quotes = piece[at + 1..].starts_with(['"', '\'']);
    let (before, value) = piece.split_at(at + 1 + usize::from(quotes));
    let end = value.find(|c: char| "&;\"'".contains(c) || c.is_whitespace());
    format!("{before}{MASK}{}", &value[end.unwrap_or(value.len())..])
}

/// Masks the quoted text in JSON's `"password": "…"` and the like, and in SQL's `PASSWORD '…'`.
pub(crate) fn mask_quoted(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let ends = PARAMETERS
        .iter()
        .flat_map(|name| lower.match_indices(name).map(|(at, name)| at + name.len()));
    let mut secrets: Vec<_> = ends.filter_map(|end| quoted_after(text, end)).collect();
    secrets.sort_by_key(|secret| secret.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= copied {
            masked.extend([&text[copied..secret.start], MASK]);
            copied = secret.end;
        }
    }
    masked + &text[copied..]
}

/// Where the value of the name that ends at `end` lies, inside its quotes.
fn quoted_after(text: &str, end: usize) -> Option<std::ops::Range<usize>> {
    let (value, quote) = match text[end..].strip_prefix('"') {
        Some(rest) => (rest.trim_start().strip_prefix(':')?, '"'),
        None => (text[end..].strip_prefix(char::is_whitespace)?, '\''),
    };
    let value = value.trim_start().strip_prefix(quote)?;
    let mut chars = value.char_indices().peekable();
    let start = text.len() - value.len();
    while let Some((at, c)) = chars.next() {
        if quote == '"' && c == '\\' {
            chars.next();
        } else if c == quote
            && chars
                .next_if(|&(_, next)| next == '\'' && quote == next)
                .is_none()
        {
            return Some(start..start + at);
        }
    }
    None
}

/// Masks the rest of a line on which a server has logged such a header.
pub(crate) fn mask_headers(text: &str) -> String {
    let mask_line = |line: &str| {
        let lower = line.to_ascii_lowercase();
        let after = |name: &str| {
            let mut ends = lower.match_indices(name).map(|(at, _)| at + name.len());
            ends.find_map(|end| {
                let rest = lower[end..]
                    .trim_start_matches(['"', '\''])
                    .strip_prefix(':')?;
                Some(line.len() - rest.len())
            })
        };
        match ["authorization", "cookie"]
            .into_iter()
            .filter_map(after)
            .min()
        {
            Some(at) => format!("{} {MASK}{}", &line[..at], &line[line.trim_end().len()..]),
            None => line.into(),
        }
    };
    text.split_inclusive('\n').map(mask_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_secrets_of_json_and_sql_are_masked_whole() {
        for (text, masked) in [
            (
                r#"{"Password" : "a\"b", "n": "é", "access_token":"x"}"#,
                r#"{"Password" : "***", "n": "é", "access_token":"***"}"#,
            ),
            (
                "CREATE ROLE r PASSWORD 'it''s'; SELECT 'a'",
                "CREATE ROLE r PASSWORD '***'; SELECT 'a'",
            ),
            (
                r#"{"kind": "token", "tokens": "3"}"#,
                r#"{"kind": "token", "tokens": "3"}"#,
            ),
            (
                "SELECT 'token', 'b', password FROM t",
                "SELECT 'token', 'b', password FROM t",
            ),
        ] {
            assert_eq!(mask_quoted(text), masked);
        }
    }

    #[test]
    fn passwords_in_urls_are_masked_and_the_rest_is_kept() {
        for (text, masked) in [
            ("postgres://me:pw@db/x", "postgres://me:***@db/x"),
            ("at postgres://me:p@w/1@db\n", "at postgres://me:***@db\n"),
            (
                "postgres://db?password=pw&a=1",
                "postgres://db?password=***&a=1",
            ),
            ("PGPASSWORD=pw psql", "PGPASSWORD=*** psql"),
            (
                "Host=db;Password='pw';Port=1",
                "Host=db;Password='***';Port=1",
            ),
            (
                "/a?key=1&access_token=t&api_key=k",
                "/a?key=1&access_token=***&api_key=***",
            ),
            ("postgres://me@db:5432/x", "postgres://me@db:5432/x"),
            ("http://db/a:b@c", "http://db/a:b@c"),
        ] {
            assert_eq!(mask_urls(text), masked);
        }
    }

    #[test]
    fn logged_headers_are_masked() {
        assert_eq!(
            mask_headers("Set-Cookie: id=1\r\nno cookie jar\n{\"authorization\":\"x\"}"),
            "Set-Cookie: ***\r\nno cookie jar\n{\"authorization\": ***"
        );
    }

    #[test]
    fn a_token_is_told_from_a_setting() {
        for secret in ["Bearer abcdefgh", "0123456789abcdef0123456789abcdef"] {
            assert!(looks_secret(secret), "{secret}");
        }
        for setting in [
            "production",
            "--max-old-space-size=4096",
            "/nix/store/0123456789abcdef0123456789abcdef",
        ] {
            assert!(!looks_secret(setting), "{setting}");
        }
        assert!(is_secret_name("DB_PASS") && !is_secret_name("BYPASS_CACHE"));
    }
}
