//! The values that a request gives: in its path, else in its query, else in its body.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use super::json;
use super::value::Value;
use crate::route::split;

type Found = Result<Option<Value>, String>;

/// The error is the reason for a 400. The body is looked at only if a value is still missing.
pub(crate) fn values<'a>(
    names: &[&'a str],
    pattern: &str,
    target: &str,
    body: &[u8],
) -> Result<BTreeMap<&'a str, Value>, String> {
    let (path, query) = split(target);
    let (mut values, mut parsed) = (BTreeMap::new(), None);
    for &name in names {
        let mut value = in_path(name, pattern, path)?;
        if value.is_none() {
            value = in_form(name, query)?;
        }
        if value.is_none() {
            value = match parsed.get_or_insert_with(|| ParsedBody::parse(body)) {
                Ok(ParsedBody::Form(form)) => in_form(name, form)?,
                Ok(ParsedBody::Object(fields)) => in_object(name, fields)?,
                Err(reason) => return Err(reason.clone()),
            };
        }
        let missing = || format!("{name} is missing: give it in the query or in the body");
        values.insert(name, value.ok_or_else(missing)?);
    }
    Ok(values)
}

enum ParsedBody<'a> {
    Object(Vec<(Cow<'a, str>, &'a str)>),
    Form(&'a str),
}

impl ParsedBody<'_> {
    /// By its first character and not its Content-Type, which `curl -d` gets wrong for JSON.
    fn parse(body: &[u8]) -> Result<ParsedBody<'_>, String> {
        let text = str::from_utf8(body).map_err(|_| "the body is not UTF-8")?;
        if !text.trim_start().starts_with('{') {
            return Ok(ParsedBody::Form(text.trim_end_matches(['\r', '\n'])));
        }
        json::check(text).map_err(|error| format!("the body is not valid JSON: {error}"))?;
        let mut members = json::members(text);
        let field = || Some((json::unquoted(members.next()?), members.next()?));
        Ok(ParsedBody::Object(std::iter::from_fn(field).collect()))
    }
}

fn in_path(name: &str, pattern: &str, path: &str) -> Found {
    let named = |it: &str| it.strip_prefix('{').and_then(|it| it.strip_suffix('}')) == Some(name);
    let mut segments = pattern.split('/').zip(path.split('/'));
    let found = segments.find(|(pattern, _)| named(pattern));
    found.map(|(_, text)| decode(name, text)).transpose()
}

fn in_form(name: &str, form: &str) -> Found {
    let pairs = form.split('&');
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let named = pairs.filter(|(key, _)| percent_decode_str(key).eq(name.bytes()));
    let value = only(name, named)?.map(|(_, text)| decode(name, &text.replace('+', " ")));
    value.transpose()
}

fn in_object(name: &str, fields: &[(Cow<str>, &str)]) -> Found {
    let named = fields.iter().filter(|(key, _)| key == name);
    Ok(only(name, named)?.map(|&(_, json)| match json {
        "null" => Value::Null,
        _ => Value::Json(json.into()),
    }))
}

fn only<T>(name: &str, mut found: impl Iterator<Item = T>) -> Result<Option<T>, String> {
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => Err(format!("{name} is given more than once")),
    }
}

fn decode(name: &str, text: &str) -> Result<Value, String> {
    let text = percent_decode_str(text).decode_utf8();
    let text = text.map_err(|_| format!("{name} is not UTF-8"))?;
    Ok(Value::Text(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(name: &str, target: &str, body: &str) -> Result<Value, String> {
        values(&[name], "/a/{id}", target, body.as_bytes()).map(|values| values[name].clone())
    }

    #[test]
    fn the_path_wins_over_the_query_and_that_over_the_body() {
        let text = |text: &str| Ok(Value::Text(text.into()));
        let json = |json: &str| Ok(Value::Json(json.into()));
        assert_eq!(find("id", "/a/1+%2F?id=2", "{broken"), text("1+/"));
        assert_eq!(find("b", "/a/1?%62=x+y%2B", "b=3"), text("x y+"));
        assert_eq!(find("b", "/a/1?b", ""), text(""));
        assert_eq!(find("b", "/a/1", "a=1&b=%C3%A9\n"), text("é"));
        let body = r#" { "a" : {"b": 0}, "\u0062": 1e400,"c":[1, "]"] ,"d":null} "#;
        assert_eq!(find("b", "/a/1", body), json("1e400"));
        assert_eq!(find("c", "/a/1", body), json(r#"[1, "]"]"#));
        assert_eq!(find("d", "/a/1", body), Ok(Value::Null));
    }

    #[test]
    fn each_refusal_gives_its_reason() {
        for (target, body, reason) in [
            ("/a/1", "", "b is missing"),
            ("/a/1", "{}", "b is missing"),
            ("/a/1", r#"{"a": {"b": 1}}"#, "b is missing"),
            ("/a/1?b=1&b=1", "", "more than once"),
            ("/a/1", r#"{"b": 1, "b": 1}"#, "more than once"),
            ("/a/1?b=%ff", "", "b is not UTF-8"),
            ("/a/1", r#"{"b": 1"#, "not valid JSON"),
            ("/a/1", r#"{"b": 1} 2"#, "not valid JSON"),
            ("/a/1", r#"{"b": "\ud800"}"#, "not valid JSON"),
        ] {
            let error = find("b", target, body).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }
}
