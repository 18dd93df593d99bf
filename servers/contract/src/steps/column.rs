//! A column's value, from PostgreSQL's binary form to the JSON that its own `to_json` gives.

mod number;
mod time;

use std::error::Error;
use std::fmt::Write;
use std::net::IpAddr;

use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Kind, Type};

/// Whether a column of this type can be neither sent nor kept. A cast to `text` always mends that.
pub(super) fn unsupported_column(kind: &Type) -> bool {
    match kind.kind() {
        Kind::Array(inner) | Kind::Domain(inner) => unsupported_column(inner),
        _ => scalar(kind).is_none(),
    }
}

/// Rows as an array of objects. This and all below give `None` for bytes that make no sense.
pub(crate) fn rows(rows: &[Row]) -> Option<String> {
    let mut json = String::from("[");
    for row in rows {
        separate(&mut json);
        json.push('{');
        for (index, column) in row.columns().iter().enumerate() {
            separate(&mut json);
            string(column.name(), &mut json);
            json.push(':');
            value(column.type_(), bytes(row, index)?, &mut json)?;
        }
        json.push('}');
    }
    json.push(']');
    Some(json)
}

/// A column's bytes, of which NULL has none.
pub(crate) fn bytes(row: &Row, index: usize) -> Option<Option<&[u8]>> {
    struct Raw<'a>(&'a [u8]);
    impl<'a> FromSql<'a> for Raw<'a> {
        fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
            Ok(Raw(raw))
        }
        fn accepts(_: &Type) -> bool {
            true
        }
    }
    let raw: Option<Raw> = row.try_get(index).ok()?;
    Some(raw.map(|raw| raw.0))
}

pub(crate) fn value(kind: &Type, bytes: Option<&[u8]>, json: &mut String) -> Option<()> {
    let Some(bytes) = bytes else {
        return json.write_str("null").ok();
    };
    match kind.kind() {
        Kind::Array(element) => array(element, Bytes(bytes), json),
        Kind::Domain(base) => value(base, Some(bytes), json),
        _ => scalar(kind)?(&mut Bytes(bytes), json),
    }
}

/// The bytes of a value that have not been read yet.
struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn i16(&mut self) -> Option<i16> {
        self.take().map(i16::from_be_bytes)
    }

    fn i32(&mut self) -> Option<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn i64(&mut self) -> Option<i64> {
        self.take().map(i64::from_be_bytes)
    }

    fn text(&self) -> Option<&'a str> {
        str::from_utf8(self.0).ok()
    }
}

type Writer = fn(&mut Bytes, &mut String) -> Option<()>;

fn scalar(kind: &Type) -> Option<Writer> {
    Some(match *kind {
        Type::BOOL => |bytes, json| write!(json, "{}", bytes.take()? != [0]).ok(),
        Type::INT2 => |bytes, json| write!(json, "{}", bytes.i16()?).ok(),
        Type::INT4 => |bytes, json| write!(json, "{}", bytes.i32()?).ok(),
        Type::INT8 => |bytes, json| write!(json, "{}", bytes.i64()?).ok(),
        Type::OID => |bytes, json| write!(json, "\"{}\"", bytes.i32()?.cast_unsigned()).ok(),
        Type::FLOAT4 => |bytes, json| number::float(f32::from_be_bytes(bytes.take()?), 6, json),
        Type::FLOAT8 => |bytes, json| number::float(f64::from_be_bytes(bytes.take()?), 15, json),
        Type::NUMERIC => number::numeric,
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::VOID => text,
        Type::JSON => |bytes, json| json.write_str(bytes.text()?).ok(),
        Type::JSONB => |bytes, json| json.write_str(bytes.text()?.strip_prefix('\x01')?).ok(),
        Type::UUID => uuid,
        Type::BYTEA => bytea,
        Type::INET | Type::CIDR => network,
        Type::DATE => time::date,
        Type::TIME => time::time,
        Type::TIMETZ => time::time_with_zone,
        Type::TIMESTAMP => |bytes, json| time::timestamp(bytes.i64()?, "", json),
        Type::TIMESTAMPTZ => |bytes, json| time::timestamp(bytes.i64()?, "+00:00", json),
        Type::INTERVAL => time::interval,
        _ => match kind.kind() {
            Kind::Enum(_) => text,
            Kind::Simple if kind.name() == "citext" => text,
            _ => return None,
        },
    })
}

/// Puts a comma before all but the first member of an array or object.
fn separate(json: &mut String) {
    if !json.ends_with(['[', '{']) {
        json.push(',');
    }
}

fn text(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    bytes.text().map(|text| string(text, json))
}

fn string(mut text: &str, json: &mut String) {
    let special = |byte| byte < b' ' || byte == b'"' || byte == b'\\';
    json.push('"');
    while let Some(at) = text.bytes().position(special) {
        json.push_str(&text[..at]);
        let _ = match text.as_bytes()[at] {
            b'\x08' => json.write_str("\\b"),
            b'\x0c' => json.write_str("\\f"),
            byte @ (b'\n' | b'\r' | b'\t' | b'"' | b'\\') => {
                write!(json, "{}", byte.escape_ascii())
            }
            byte => write!(json, "\\u{byte:04x}"),
        };
        text = &text[at + 1..];
    }
    json.push_str(text);
    json.push('"');
}

fn hex(bytes: &[u8], json: &mut String) {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    json.extend(nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)));
}

fn bytea(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    json.push_str(r#""\\x"#);
    hex(bytes.0, json);
    json.write_char('"').ok()
}

fn uuid(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    for (before, length) in [('"', 4), ('-', 2), ('-', 2), ('-', 2), ('-', 6)] {
        json.push(before);
        hex(bytes.0.split_off(..length)?, json);
    }
    json.write_char('"').ok()
}

fn network(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    let [_family, prefix, is_cidr, length] = bytes.take()?;
    let (address, whole) = match length {
        4 => (IpAddr::from(bytes.take::<4>()?), 32),
        _ => (IpAddr::from(bytes.take::<16>()?), 128),
    };
    match is_cidr {
        0 if prefix == whole => write!(json, "\"{address}\"").ok(),
        _ => write!(json, "\"{address}/{prefix}\"").ok(),
    }
}

fn array(element: &Type, mut bytes: Bytes, json: &mut String) -> Option<()> {
    let (dimensions, _has_null, _element) = (bytes.i32()?, bytes.i32()?, bytes.i32()?);
    let length = |_| {
        let (length, _first_index) = (bytes.i32()?, bytes.i32()?);
        Some(length)
    };
    let lengths: Vec<i32> = (0..dimensions).map(length).collect::<Option<_>>()?;
    match lengths[..] {
        [] => json.write_str("[]").ok(),
        _ => elements(element, &lengths, &mut bytes, json),
    }
}

fn elements(element: &Type, lengths: &[i32], bytes: &mut Bytes, json: &mut String) -> Option<()> {
    let Some((&length, inner)) = lengths.split_first() else {
        return match usize::try_from(bytes.i32()?) {
            Ok(size) => value(element, Some(bytes.0.split_off(..size)?), json),
            Err(_) => value(element, None, json),
        };
    };
    json.push('[');
    for _ in 0..length {
        separate(json);
        elements(element, inner, bytes, json)?;
    }
    json.write_char(']').ok()
}
