use std::collections::BTreeSet;

use super::*;

impl Class {
    fn check(&self) -> Result<(), Error> {
        self.validate(1, &[])
    }
}

const NASTY: &str = "a \"é\"\\/&=\r\n{w}";

fn class(path: &str, content_type: &str, body: &str, values: &[(&str, Values)]) -> Class {
    let mut class = Class::new(Request::get(path), Expect::default());
    class.request.body = body.into();
    if !content_type.is_empty() {
        let header = ("content-type".into(), content_type.into());
        class.request.headers.push(header);
    }
    class.values = values.iter().map(|v| (v.0.into(), v.1.clone())).collect();
    class
}

fn fixed_values() -> [(&'static str, Values); 2] {
    [
        ("n", Values::Range(-7, -7)),
        ("w", Values::Lines(vec![NASTY.into()])),
    ]
}

#[test]
fn a_line_is_escaped_as_its_place_needs() {
    let percent = "a%20%22%C3%A9%22%5C%2F%26%3D%0D%0A%7Bw%7D";
    let json = r#"a \"é\"\\/&=\u000D\u000A{w}"#;
    assert_eq!(
        serde_json::from_str::<String>(&format!("\"{json}\"")).unwrap(),
        NASTY
    );
    let form = "application/x-www-form-urlencoded; charset=utf-8";
    for (content_type, body, expected) in [
        ("", r#"{"a":"{w}","b":{n}}"#, r#"{"a":"JSON","b":-7}"#),
        ("", r#" ["\"{w}\\",{w}]"#, r#" ["\"JSON\\",RAW]"#),
        ("application/json", r#"{n} "{w}""#, r#"-7 "JSON""#),
        (form, "a={w}&b={n}", "a=PERCENT&b=-7"),
        (form, r#"{"a":"{w}"}"#, r#"{"a":"JSON"}"#),
        (form, "{w}", "RAW"),
        ("application/json", "{w}", "RAW"),
        ("text/xml", r#"<a b="{w}"/>"#, r#"<a b="RAW"/>"#),
        ("", "x{{n}}{other}{n{n}{", "x{-7}{other}{n-7{"),
    ] {
        let class = class("/{w}?n={n}&{x}", content_type, body, &fixed_values());
        class.check().unwrap();
        let request = class.sample(1);
        assert_eq!(request.path, format!("/{percent}?n=-7&{{x}}"));
        let expected = expected.replace("JSON", json).replace("PERCENT", percent);
        assert_eq!(
            String::from_utf8(request.body).unwrap(),
            expected.replace("RAW", NASTY)
        );
    }
}

#[test]
fn a_name_has_one_value_in_a_request_and_names_are_independent() {
    let values = [("a", Values::Range(-1, 1)), ("b", Values::Range(-1, 1))];
    let class = class("/{a},{b}", "", "/{a},{b}", &values);
    let mut seen = BTreeSet::new();
    for request in (0..200).map(|seed| class.sample(seed)) {
        assert_eq!(request.path.as_bytes(), request.body);
        seen.insert(request.path);
    }
    let pairs = (-1..=1).flat_map(|a| (-1..=1).map(move |b| format!("/{a},{b}")));
    assert_eq!(seen, pairs.collect());
}

#[test]
fn a_range_can_be_as_wide_as_its_type() {
    let draw = |least, most, seed| {
        let request = class("/{n}", "", "", &[("n", Values::Range(least, most))]).sample(seed);
        request.path[1..].parse::<i64>().unwrap()
    };
    assert_eq!(draw(i64::MIN, i64::MIN, 0), i64::MIN);
    let negative = (0..400).filter(|&seed| draw(i64::MIN, i64::MAX, seed) < 0);
    assert!((160..240).contains(&negative.count()));
}

#[test]
fn a_bad_class_names_the_cause() {
    let one = |name, values| class("/{n}", "", "", &[(name, values)]);
    let mut weightless = one("n", Values::Range(1, 2));
    weightless.weight = f64::NAN;
    let mut measured = class("/", "", "{n}", &fixed_values());
    let length = ("Content-Length".into(), "2".into());
    measured.request.headers.push(length);
    let twice = [("n", Values::Range(1, 2)), ("n", Values::Range(1, 2))];
    for (class, cause) in [
        (weightless, "weight"),
        (one("n", Values::Range(2, 1)), "2..1 of n is empty"),
        (one("n", Values::Lines(Vec::new())), "no lines"),
        (one("n}", Values::Range(1, 2)), "without braces"),
        (class("/", "", "", &twice), "more than once"),
        (class("/a b{n}", "", "", &fixed_values()), "percent-encode"),
        (class("{w}/", "", "", &fixed_values()), "must start with"),
        (measured, "leave out the header Content-Length"),
    ] {
        let message = class.check().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
