//! Numbers and lists as people read them.

/// `value` to so many significant digits, with its thousands apart: `98,200`, `16.7`, `0.052`.
pub fn digits(value: f64, significant: i32) -> String {
    if value == 0.0 || !value.is_finite() {
        return if value == 0.0 { "0" } else { "?" }.into();
    }
    let value = round(value, significant);
    let decimals = (significant - 1 - magnitude(value)).max(0) as usize;
    if decimals > 0 {
        format!("{value:.decimals$}")
    } else {
        count(value.round() as u64)
    }
}

pub fn count(number: u64) -> String {
    let plain = number.to_string();
    let groups = plain
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A number that the user chose, in full.
pub fn exact(value: f64) -> String {
    if value.fract() == 0.0 {
        count(value as u64)
    } else {
        value.to_string()
    }
}

/// `1 round`, `5 rounds`
pub fn counted(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(number as u64))
}

/// A share that is never rounded to nothing: `97%`, `1.2%`, `<0.1%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent <= 0.0 => "0%".into(),
        percent if percent < 0.1 => "<0.1%".into(),
        percent if percent < 9.95 => format!("{percent:.1}%").replace(".0%", "%"),
        percent => format!("{percent:.0}%"),
    }
}

pub fn micros(us: f64, significant: i32) -> String {
    scaled(us, significant, &["µs", "ms", "s"])
}

pub fn seconds(seconds: f64) -> String {
    micros(seconds * 1e6, 2)
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, 2, &["B", "kB", "MB", "GB"])
}

pub fn bits(per_second: f64) -> String {
    scaled(per_second, 2, &["bit/s", "kbit/s", "Mbit/s", "Gbit/s"])
}

pub fn rate(per_second: f64) -> String {
    format!("{} req/s", digits(per_second, 3))
}

/// `a`, `a and b`, `a, b and c`
pub fn list(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

fn scaled(value: f64, significant: i32, units: &[&str]) -> String {
    let value = round(value, significant);
    let step = (magnitude(value) / 3).clamp(0, units.len() as i32 - 1);
    let number = digits(value / 1000f64.powi(step), significant);
    format!("{number} {}", units[step as usize])
}

pub fn magnitude(value: f64) -> i32 {
    // The nudge keeps a 1000 that was computed as 999.9999999999999 among the thousands.
    if value > 0.0 {
        (value.log10() + 1e-12).floor().clamp(-300.0, 300.0) as i32
    } else {
        0
    }
}

fn round(value: f64, significant: i32) -> f64 {
    let unit = 10f64.powi(magnitude(value) + 1 - significant);
    (value / unit).round() * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_carries_into_the_next_unit() {
        assert_eq!(micros(999.7, 2), "1.0 ms");
        assert_eq!(micros(3_004_000.0, 3), "3.00 s");
        assert_eq!(micros(0.0, 2), "0 µs");
        assert_eq!(digits(9.97, 2), "10");
    }

    #[test]
    fn a_rare_error_is_not_rounded_away() {
        assert_eq!(percent(1e-6), "<0.1%");
        assert_eq!(percent(0.0), "0%");
        assert_eq!(percent(0.05), "5%");
    }
}
