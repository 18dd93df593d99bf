//! A curl command, as a browser or an API's documentation gives it.

use anyhow::{Context, Result, bail, ensure};
use photofinish_load::{Request, har};
use photofinish_model::url::Url;

/// They change nothing in the request.
const NEEDLESS: &str = "--silent --show-error --verbose --include --fail --insecure --location \
    --globoff --http1.1 --http2 --path-as-is -s -S -v -i -f -k -L -g";

pub(super) fn read(text: &str) -> Result<har::Entry> {
    ensure!(
        !text.contains("^\""),
        "it is written for Windows' cmd: copy it as cURL for bash"
    );
    let words = words(text).context("a quote in it is never closed")?;
    let mut words = words.into_iter().skip_while(|word| word != "curl").skip(1);
    let (mut url, mut method, mut data, mut headers) = (None, None, Vec::new(), Vec::new());
    let mut is_query = false;
    while let Some(word) = words.next() {
        let is_needless = |flag: &str| NEEDLESS.split(' ').any(|it| it == flag);
        let is_short = word.starts_with('-') && !word.starts_with("--") && word.is_ascii();
        if is_needless(&word)
            || is_short && word[1..].chars().all(|it| is_needless(&format!("-{it}")))
        {
            continue;
        }
        let (flag, attached) = match word.split_at_checked(2).filter(|_| is_short) {
            Some((flag, rest)) if !rest.is_empty() => (flag, Some(rest.to_owned())),
            _ => (&*word, None),
        };
        let mut value = || {
            attached
                .clone()
                .or_else(|| words.next())
                .with_context(|| format!("{flag} needs a value"))
        };
        let mut header =
            |name: &str, value: &str| headers.push((name.to_owned(), value.trim().to_owned()));
        match flag {
            "-X" | "--request" => method = Some(value()?),
            "-I" | "--head" => method = Some("HEAD".into()),
            "-G" | "--get" => is_query = true,
            "-H" | "--header" => {
                let line = value()?;
                let (name, value) = line
                    .split_once(':')
                    .unwrap_or((line.trim_end_matches(';'), ""));
                header(name, value);
            }
            "-b" | "--cookie" => header("Cookie", &value()?),
            "-A" | "--user-agent" => header("User-Agent", &value()?),
            "-e" | "--referer" => header("Referer", &value()?),
            // Like any credential, its value will come from the environment.
            "-u" | "--user" | "--oauth2-bearer" => {
                header("Authorization", value().map(|_| "Basic")?)
            }
            "--compressed" => header("Accept-Encoding", "gzip"),
            "-d" | "--data" | "--data-raw" | "--data-binary" | "--data-ascii" | "--json" => {
                let value = value()?;
                ensure!(
                    flag == "--data-raw" || !value.starts_with('@'),
                    "{flag} {value} names a file: leave it out, and add `body_file` to the workload"
                );
                data.push(value);
                (flag == "--json").then(|| header("Content-Type", "application/json"));
            }
            "-o" | "--output" | "-m" | "--max-time" | "--cacert" | "-w" | "--write-out" => {
                drop(value()?)
            }
            "--url" => url = Some(value()?),
            // What follows is another command.
            "|" | ";" | "&&" => break,
            _ if flag.starts_with('-') => bail!("curl's {flag} is not known here: leave it out"),
            _ => url = url.or(Some(word)),
        }
    }
    let url = url.context("it is neither a HAR file nor a curl command with a URL")?;
    let mut request = Request {
        headers,
        ..Request::get(&Url::parse(&url)?.path)
    };
    if is_query && !data.is_empty() {
        let mark = if request.path.contains('?') { '&' } else { '?' };
        request.path += &format!("{mark}{}", data.join("&"));
    } else if !data.is_empty() {
        (request.method, request.body) = ("POST".into(), data.join("&").into());
        let form = (
            "Content-Type".into(),
            "application/x-www-form-urlencoded".into(),
        );
        let is_typed = request.header("Content-Type").is_some();
        request.headers.extend((!is_typed).then_some(form));
    }
    request.method = method.unwrap_or(request.method);
    request.headers.retain(|(name, _)| !har::is_dropped(name));
    Ok(har::Entry {
        url,
        request,
        status: 0,
        content_type: String::new(),
    })
}

/// As bash splits them, with the `$'…'` that browsers write. Nothing is expanded.
fn words(text: &str) -> Option<Vec<String>> {
    let text = text.replace("\r\n", "\n");
    let (mut chars, mut words, mut word) = (text.chars().peekable(), Vec::new(), None::<String>);
    while let Some(c) = chars.next() {
        let is_escaped = c == '$' && chars.next_if_eq(&'\'').is_some();
        match if is_escaped { '\'' } else { c } {
            // An editor may leave spaces after the backslash that joins two lines.
            '\\' if chars
                .clone()
                .find(|it| *it != ' ')
                .is_none_or(|it| it == '\n') =>
            {
                chars.find(|it| *it == '\n');
            }
            '\\' => word.get_or_insert_default().extend(chars.next()),
            '#' if word.is_none() => _ = chars.find(|it| *it == '\n'),
            quote @ ('\'' | '"') => {
                let word = word.get_or_insert_default();
                loop {
                    match chars.next()? {
                        c if c == quote => break,
                        '\\' if is_escaped => word.push(escape(&mut chars)?),
                        '\\' if quote == '"' => {
                            word.push(chars.next_if(|it| "\"\\$`".contains(*it)).unwrap_or('\\'))
                        }
                        c => word.push(c),
                    }
                }
            }
            c if c.is_whitespace() => words.extend(word.take()),
            c => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    Some(words)
}

/// What follows a backslash in `$'…'`.
fn escape(chars: &mut impl Iterator<Item = char>) -> Option<char> {
    let (digits, radix) = match chars.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => (2, 16),
        'u' => (4, 16),
        '0' => (2, 8),
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&String::from_iter(chars.take(digits)), radix).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_from_a_browser_gives_its_request() {
        let text = "$ curl -sSL 'https://a.example/x?y=1' \\ \r\n  -H \"X-A: \\\"b\\\"\" -XPUT \\\n  \
            -H 'Content-Length: 3' --data-raw $'it\\'s\\n\\u0021' | jq .";
        let request = read(text).unwrap().request;
        assert_eq!((&*request.method, &*request.path), ("PUT", "/x?y=1"));
        assert_eq!(request.body, b"it's\n!");
        assert_eq!(
            (request.header("x-a"), request.headers.len()),
            (Some("\"b\""), 2)
        );
    }

    #[test]
    fn what_cannot_be_carried_over_is_named() {
        for (text, cause) in [
            ("curl -F a=b http://a", "-F"),
            ("curl -d @x.json http://a", "body_file"),
            ("curl 'http://a", "never closed"),
            ("curl ^\"http://a^\"", "for bash"),
            ("GET /", "neither"),
        ] {
            let error = read(text).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
