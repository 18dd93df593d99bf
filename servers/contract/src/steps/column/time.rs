//! Dates, times and intervals. PostgreSQL counts days and microseconds from the start of 2000.

use std::fmt::Write;

use super::Bytes;

const SECOND: u64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND as i64;
const INFINITY: &str = r#""infinity""#;
const MINUS_INFINITY: &str = r#""-infinity""#;

pub(crate) fn date(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    match bytes.i32()? {
        i32::MAX => json.write_str(INFINITY).ok(),
        i32::MIN => json.write_str(MINUS_INFINITY).ok(),
        days => {
            json.push('"');
            let era = day(days.into(), json)?;
            write!(json, "{era}\"").ok()
        }
    }
}

pub(crate) fn timestamp(micros: i64, zone: &str, json: &mut String) -> Option<()> {
    match micros {
        i64::MAX => json.write_str(INFINITY).ok(),
        i64::MIN => json.write_str(MINUS_INFINITY).ok(),
        _ => {
            json.push('"');
            let era = day(micros.div_euclid(DAY), json)?;
            json.push('T');
            clock(micros.rem_euclid(DAY), json)?;
            write!(json, "{zone}{era}\"").ok()
        }
    }
}

pub(crate) fn time(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    json.push('"');
    clock(bytes.i64()?, json)?;
    json.write_char('"').ok()
}

pub(crate) fn time_with_zone(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    json.push('"');
    clock(bytes.i64()?, json)?;
    let seconds_west = bytes.i32()?;
    json.push(if seconds_west > 0 { '-' } else { '+' });
    clock(i64::from(seconds_west) * SECOND as i64, json)?;
    // An offset's seconds, and then its minutes, are left out when they are zero.
    for _ in 0..2 {
        json.truncate(json.strip_suffix(":00").unwrap_or(json).len());
    }
    json.write_char('"').ok()
}

/// As in `1 year -2 days +03:04:05`: a part after a negative one shows its sign.
pub(crate) fn interval(bytes: &mut Bytes, json: &mut String) -> Option<()> {
    let (micros, days, months) = (bytes.i64()?, bytes.i32()?, bytes.i32()?);
    match (micros, days, months) {
        (i64::MAX, i32::MAX, i32::MAX) => return json.write_str(INFINITY).ok(),
        (i64::MIN, i32::MIN, i32::MIN) => return json.write_str(MINUS_INFINITY).ok(),
        _ => json.push('"'),
    }
    let (mut gap, mut plus) = ("", "");
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            let sign = if count < 0 { "" } else { plus };
            let plural = if count == 1 { "" } else { "s" };
            write!(json, "{gap}{sign}{count} {unit}{plural}").ok()?;
            (gap, plus) = (" ", if count < 0 { "+" } else { "" });
        }
    }
    if micros != 0 || gap.is_empty() {
        json.extend([gap, if micros < 0 { "-" } else { plus }]);
        clock(micros, json)?;
    }
    json.write_char('"').ok()
}

/// Writes a length of time without its sign.
fn clock(micros: i64, json: &mut String) -> Option<()> {
    let (seconds, fraction) = (
        micros.unsigned_abs() / SECOND,
        micros.unsigned_abs() % SECOND,
    );
    let (hours, minutes) = (seconds / 3_600, seconds / 60 % 60);
    write!(json, "{hours:02}:{minutes:02}:{:02}", seconds % 60).ok()?;
    if fraction > 0 {
        write!(json, ".{fraction:06}").ok()?;
        json.truncate(json.trim_end_matches('0').len());
    }
    Some(())
}

/// Writes the Gregorian date, and gives what must end the value.
fn day(days: i64, json: &mut String) -> Option<&'static str> {
    // Years are counted from March here, so that a leap day is the last day of its period.
    const FROM_MARCH: [i64; 12] = [31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29];
    const FOUR_CENTURIES: i64 = 146_097;
    let since_march = days - (31 + 29);
    let mut year = 2000 + 400 * since_march.div_euclid(FOUR_CENTURIES);
    let mut left = since_march.rem_euclid(FOUR_CENTURIES);
    for (years, length, most) in [(100, 36_524, 3), (4, 1_461, 24), (1, 365, 3)] {
        let whole = (left / length).min(most);
        year += whole * years;
        left -= whole * length;
    }
    let mut month = 0;
    while left >= FROM_MARCH[month] {
        left -= FROM_MARCH[month];
        month += 1;
    }
    year += i64::from(month >= 10);
    let (year, era) = if year > 0 {
        (year, "")
    } else {
        (1 - year, " BC")
    };
    write!(
        json,
        "{year:04}-{:02}-{:02}",
        (month + 2) % 12 + 1,
        left + 1
    )
    .ok()?;
    Some(era)
}
