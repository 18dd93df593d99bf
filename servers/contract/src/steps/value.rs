//! A value from a request or a row. It is sent as text, so PostgreSQL parses it for any type.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::Row;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

use super::{column, json};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Null,
    Text(String),
    /// Valid JSON, as it was written. What it stands for depends on the parameter's type.
    Json(String),
}

impl Value {
    pub(crate) fn of_column(row: &Row, name: &str) -> Option<Value> {
        let index = row.columns().iter().position(|it| it.name() == name)?;
        let (kind, mut json) = (row.columns()[index].type_(), String::new());
        let Some(bytes) = column::bytes(row, index)? else {
            return Some(Value::Null);
        };
        column::value(kind, Some(bytes), &mut json)?;
        Some(match is_json(kind) || element(kind).is_some() {
            true => Value::Json(json),
            false => Value::Text(json::unquoted(&json).into()),
        })
    }

    pub(crate) fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Value::Null => None,
            Value::Text(text) => Some(text.into()),
            Value::Json(json) => Some(json::unquoted(json)),
        }
    }

    fn for_parameter(&self, kind: &Type) -> Option<Cow<'_, str>> {
        match (self, element(kind)) {
            (Value::Json(json), _) if is_json(kind) => Some(json.into()),
            (Value::Json(json), Some(element)) if json.starts_with('[') => {
                Some(array(json, element, MAX_DIMENSIONS).into())
            }
            _ => self.text(),
        }
    }
}

/// PostgreSQL's own limit. Here it bounds the recursion, for which a coroutine has little room.
const MAX_DIMENSIONS: u8 = 6;

/// A JSON array as an array's literal.
fn array(json: &str, element: &Type, dimensions: u8) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    let literal = |member: &str| match member {
        "null" => "NULL".into(),
        _ if is_json(element) => quoted(member),
        _ if member.starts_with('[') && dimensions > 1 => array(member, element, dimensions - 1),
        _ => quoted(&json::unquoted(member)),
    };
    let members: Vec<_> = json::members(json).map(literal).collect();
    format!("{{{}}}", members.join(","))
}

fn base(kind: &Type) -> &Type {
    match kind.kind() {
        Kind::Domain(inner) => base(inner),
        _ => kind,
    }
}

fn is_json(kind: &Type) -> bool {
    matches!(*base(kind), Type::JSON | Type::JSONB)
}

fn element(kind: &Type) -> Option<&Type> {
    match base(kind).kind() {
        Kind::Array(element) => Some(element),
        _ => None,
    }
}

impl ToSql for Value {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = self.for_parameter(kind) else {
            return Ok(IsNull::Yes);
        };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_sent_as_the_parameter_needs_it() {
        for (json, kind, sent) in [
            (r#""a\nb""#, Type::TEXT, "a\nb"),
            (r#""a""#, Type::JSONB, r#""a""#),
            (
                "0.10000000000000000001",
                Type::NUMERIC,
                "0.10000000000000000001",
            ),
            ("[1, 2]", Type::JSON, "[1, 2]"),
            ("[ ]", Type::INT4_ARRAY, "{}"),
            (
                "[[1, null], [3,4]]",
                Type::INT4_ARRAY,
                r#"{{"1",NULL},{"3","4"}}"#,
            ),
            (
                r#"["a\",\\", "NULL"]"#,
                Type::TEXT_ARRAY,
                r#"{"a\",\\","NULL"}"#,
            ),
            (r#"[[1], "a"]"#, Type::JSONB_ARRAY, r#"{"[1]","\"a\""}"#),
            (r#""{1,2}""#, Type::INT4_ARRAY, "{1,2}"),
        ] {
            assert_eq!(Value::Json(json.into()).for_parameter(&kind).unwrap(), sent);
        }
    }
}
