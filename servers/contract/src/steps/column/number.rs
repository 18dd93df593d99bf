//! Floats and `numeric`, with every digit. What JSON has no number for becomes a string.

use std::fmt::{Display, LowerExp, Write};

use super::Bytes;

const NAN: &str = r#""NaN""#;
const INFINITY: &str = r#""Infinity""#;
const MINUS_INFINITY: &str = r#""-Infinity""#;

/// The fewest digits that read back the same, with an exponent from `plain_digits` digits on.
pub(crate) fn float(
    value: impl Display + LowerExp,
    plain_digits: i32,
    json: &mut String,
) -> Option<()> {
    let scientific = format!("{value:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        let name = match scientific.as_str() {
            "inf" => INFINITY,
            "-inf" => MINUS_INFINITY,
            _ => NAN,
        };
        return json.write_str(name).ok();
    };
    match exponent.parse().ok()? {
        exponent if (-4..plain_digits).contains(&exponent) => write!(json, "{value}").ok(),
        exponent => write!(json, "{digits}e{exponent:+03}").ok(),
    }
}

/// Its digits come in groups of four. The first is worth 10,000 to the power of `weight`.
pub(crate) fn numeric(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    let (_groups, weight) = (bytes.i16()?, i32::from(bytes.i16()?));
    let (sign, decimals) = (bytes.i16()?.cast_unsigned(), bytes.i16()?.cast_unsigned());
    match sign {
        0x0000 => {}
        0x4000 => json.push('-'),
        0xC000 => return json.write_str(NAN).ok(),
        0xD000 => return json.write_str(INFINITY).ok(),
        0xF000 => return json.write_str(MINUS_INFINITY).ok(),
        _ => return None,
    }
    let (groups, _) = bytes.0.as_chunks();
    // Groups of zeros at either end are not sent.
    let group = |power: i32| {
        let sent = usize::try_from(weight - power).ok();
        let sent = sent.and_then(|index| groups.get(index));
        sent.map_or(0, |&group| u16::from_be_bytes(group))
    };
    write!(json, "{}", group(weight.max(0))).ok()?;
    for power in (0..weight).rev() {
        write!(json, "{:04}", group(power)).ok()?;
    }
    if decimals > 0 {
        json.push('.');
        let end = json.len() + usize::from(decimals);
        for place in 1..=i32::from(decimals.div_ceil(4)) {
            write!(json, "{:04}", group(-place)).ok()?;
        }
        json.truncate(end);
    }
    Some(())
}
