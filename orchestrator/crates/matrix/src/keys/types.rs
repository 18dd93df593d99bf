//! The types of the keys: how each looks in the schema, and how the plain ones are read.

use std::fmt::Display;
use std::time::Duration;

use photofinish_contract::Period;
use photofinish_model::plan::Warmup;
use photofinish_model::slicing::Slice;
use photofinish_model::units;
use serde_json::{Value as Json, json};

use super::Keys;
use super::choices::Choices;
use crate::mistake::{Result, closest};
use crate::tree::Node;
use crate::{limits, schema};

pub(crate) trait Type: Sync {
    fn schema(&self) -> Json;
}

/// A type that can be read with no regard to the rest of the file.
pub(crate) trait Plain: Type {
    type Value;

    fn read(&self, node: &Node) -> Result<Self::Value>;
}

/// Declares each `Name(fields) => its schema`, and `, Value = how to read it` for a plain one.
macro_rules! types {
    ($(
        $(#[$doc:meta])*
        $name:ident $(($($field:ident: $of:ty),+))? => $schema:expr $(, $value:ty = $read:expr)?;
    )+) => {$(
        $(#[$doc])*
        pub(crate) struct $name $(($(pub $of),+))?;

        impl Type for $name {
            fn schema(&self) -> Json {
                $(let Self($($field),+) = self;)?
                $schema
            }
        }

        $(impl Plain for $name {
            type Value = $value;

            fn read(&self, node: &Node) -> Result<$value> {
                let read: fn(&Self, &Node) -> Result<$value> = $read;
                read(self, node)
            }
        })?
    )+};
}

types! {
    Text => json!({ "type": "string" }), String = |_, node| node.text().map(Into::into);
    Switch => json!({ "type": "boolean" }), bool = |_, node| node.switch();
    Scalar => schema::reference("scalar");
    Percent => json!({ "type": "string", "pattern": r"%\s*$", "examples": ["5%"] }),
        f64 = |_, node| node.quantity(units::percent);
    Weight => json!({ "type": "number", "exclusiveMinimum": 0 }),
        f64 = |_, node| node.number(0.000_001..=1e6);
    /// Any number, from the least to a limit that the schema leaves out.
    Number(least: f64, _limit: f64) => json!({ "type": "number", "minimum": least }),
        f64 = |&Number(least, limit), node| node.number(least..=limit);
    /// A port or a status: a whole number whose two ends are both in the schema.
    Code(least: u16, most: u16) => json!({ "type": "integer", "minimum": least, "maximum": most }),
        u16 = |&Code(least, most), node| node.integer(least..=most);

    Time => time(), Duration = |_, node| node.quantity(units::duration);
    PositiveTime => time(), Duration = |_, node| node.quantity(units::positive_duration);
    TimeRange => time(), (Duration, Duration) = |_, node| node.quantity(units::duration_range);
    PoolTime => time(), Period = |_, node| pool_time(node);
    Delay => time(), Duration = |_, node| delay(node);
    WarmupLength => json!({ "anyOf": [{ "const": "auto" }, time()] }), Warmup = |_, node| warmup(node);
    SliceLength => json!({ "anyOf": [{ "const": "auto" }, { "const": "off" }, time()] }),
        Slice = |_, node| slice(node);

    Cpus => json!({ "type": ["string", "integer"], "examples": ["0-3,6"] });
    UrlPath => json!({ "type": "string", "pattern": "^[/{]" });
    TextLike(example: &'static str) => json!({ "type": "string", "examples": [example] });

    Either(one: Inner, other: Inner) => json!({ "anyOf": [one.schema(), other.schema()] });
    List(item: Inner) => json!({ "type": "array", "items": item.schema() });
    NonEmptyList(item: Inner) => schema::non_empty_list(item.schema());
    /// A table with these keys.
    Nested(keys: fn() -> Keys) => schema::object(&keys(), false.into());
    /// A table whose names are the user's.
    Named(item: Inner) => json!({ "type": "object", "additionalProperties": item.schema() });
    AnyTable => json!({ "type": "object" });
    Selector => schema::object(&super::selector::keys(), json!({
        "description": "An axis, with a value, a list of them or { per_cpu = 2 }.",
    }));
}

type Inner = &'static dyn Type;

fn time() -> Json {
    schema::reference("time")
}

fn pool_time(node: &Node) -> Result<Period> {
    Period::new(Time.read(node)?).ok_or_else(|| node.mistake("the least is 1ms"))
}

fn delay(node: &Node) -> Result<Duration> {
    let delay = Some(Time.read(node)?).filter(|delay| *delay <= limits::DELAY);
    let message = format!("the limit for a delay is {:?}", limits::DELAY);
    delay.ok_or_else(|| node.mistake(message))
}

fn warmup(node: &Node) -> Result<Warmup> {
    match node.text() {
        Ok(word) if closest(word, &["auto"]).is_some() => node.choice(&[("auto", Warmup::Auto)]),
        _ => Time.read(node).map(Warmup::Length),
    }
}

fn slice(node: &Node) -> Result<Slice> {
    const WORDS: [(&str, Slice); 2] = [("auto", Slice::Auto), ("off", Slice::Off)];
    const FORMS: &str = r#""auto", "off" or a time like "20ms""#;
    let text = node.scalar_text().map_err(|_| node.expected(FORMS))?;
    if text.starts_with(char::is_alphabetic) {
        return match closest(&text, &WORDS.map(|(word, _)| word)) {
            Some(_) => node.choice(&WORDS),
            None => Err(node.mistake(format!("expected {FORMS}"))),
        };
    }
    let length = Some(Time.read(node)?).filter(|length| *length >= Duration::from_millis(1));
    let too_short = || node.mistake(r#"the least is 1ms, and "off" gives whole trials"#);
    length.map(Slice::Length).ok_or_else(too_short)
}

/// A whole number, from the least to a limit that the schema leaves out.
pub(crate) struct Count<T>(pub T, pub T);

impl<T: serde::Serialize + Sync> Type for Count<T> {
    fn schema(&self) -> Json {
        json!({ "type": "integer", "minimum": self.0 })
    }
}

impl<T: serde::Serialize + Sync + Copy + TryFrom<i64> + PartialOrd + Display> Plain for Count<T> {
    type Value = T;

    fn read(&self, node: &Node) -> Result<T> {
        node.integer(self.0..=self.1)
    }
}

/// One of these names, each with what it stands for.
pub(crate) struct Choice<T>(pub fn() -> Choices<T>);

impl<T> Type for Choice<T> {
    fn schema(&self) -> Json {
        json!({ "enum": Vec::from_iter(self.0().iter().map(|(name, _)| name)) })
    }
}

impl<T: Clone> Plain for Choice<T> {
    type Value = T;

    fn read(&self, node: &Node) -> Result<T> {
        node.choice(&self.0())
    }
}
