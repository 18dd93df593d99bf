//! Durations, ranges and percentages as people type them, in the matrix and on the command line.

use std::time::Duration;

/// The longest duration that any setting takes.
pub const MAX_DURATION: Duration = Duration::from_secs(24 * 60 * 60);

/// Reads `10s`, `10 s`, `1m30s` or `1.5s`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text.starts_with('-') {
        return Err("a duration cannot be negative".into());
    }
    if text != "0" && text.parse::<f64>().is_ok_and(f64::is_finite) {
        return Err(format!(
            "a duration needs a unit: write \"{text}s\" for seconds or \"{text}ms\" for milliseconds"
        ));
    }
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) | Err(humantime::DurationError::NumberOverflow) => {
            Err("the limit for a duration is 24h".into())
        }
        Err(_) => Err(format!(
            "{text:?} is not a duration: write it like \"250ms\", \"1.5s\" or \"1m30s\""
        )),
    }
}

/// Like [`duration`], for a setting that zero would make meaningless.
pub fn positive_duration(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        Duration::ZERO => Err("this duration must be longer than zero".into()),
        duration => Ok(duration),
    }
}

/// Reads `0.5s..1s`, or one duration as a range of no width.
pub fn duration_range(text: &str) -> Result<(Duration, Duration), String> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    let (low, high) = (duration(low)?, duration(high)?);
    if low > high {
        return Err("a range starts with the shorter duration, like \"0.5s..1s\"".into());
    }
    Ok((low, high))
}

/// Reads `5%` as 0.05.
pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').map(str::trim);
    match number.and_then(|number| number.parse::<f64>().ok()) {
        Some(value) if (0.0..=100.0).contains(&value) => Ok(value / 100.0),
        Some(_) => Err("a percentage here lies between 0% and 100%".into()),
        None => Err(format!(
            "{text:?} is not a percentage: write it like \"5%\" or \"0.5%\""
        )),
    }
}

/// A duration in a form that [`duration`] reads back.
pub fn show_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    if duration.is_zero() {
        "0s".into()
    } else if seconds == 0 {
        format!("{}ms", duration.as_nanos() as f64 / 1e6)
    } else if seconds < 60 || duration.subsec_nanos() > 0 {
        format!("{}s", duration.as_secs_f64())
    } else {
        humantime::format_duration(duration).to_string()
    }
}

/// Saves a duration as a number of seconds.
pub mod seconds {
    use std::time::Duration;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub mod option {
        use super::*;

        #[derive(serde::Serialize, Deserialize)]
        struct Seconds(#[serde(with = "super")] Duration);

        pub fn serialize<S: Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
            serde::Serialize::serialize(&time.map(Seconds), to)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            from: D,
        ) -> Result<Option<Duration>, D::Error> {
            Ok(Option::<Seconds>::deserialize(from)?.map(|seconds| seconds.0))
        }
    }

    pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_f64(duration.as_secs_f64())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(from)?).map_err(D::Error::custom)
    }
}

/// CPU numbers as the kernel lists them: `0-3,6`.
pub fn show_cpus(cpus: &[usize]) -> String {
    let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Users' text made safe for a terminal: control characters other than line ends are spelt out.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            // These reorder the text that follows, or are not allowed in XML.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                safe.extend(character.escape_default())
            }
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, ms) in [
            ("10s", 10_000),
            ("10 s", 10_000),
            ("1m30s", 90_000),
            ("1m 30s", 90_000),
            ("1.5s", 1_500),
            (" 250ms ", 250),
            ("0", 0),
        ] {
            let read = duration(text).unwrap();
            assert_eq!(read, Duration::from_millis(ms), "{text}");
            assert_eq!(duration(&show_duration(read)), Ok(read));
        }
    }

    #[test]
    fn a_bad_duration_names_the_cause() {
        for (text, cause) in [
            ("10", "needs a unit"),
            ("-1s", "negative"),
            ("1,5s", "not a duration"),
            ("25h", "limit"),
            ("1M", "limit"),
            ("99999999999999999999999s", "limit"),
        ] {
            assert!(duration(text).unwrap_err().contains(cause), "{text}");
        }
        assert!(positive_duration("0s").is_err());
    }

    #[test]
    fn ranges_and_percentages() {
        let ms = Duration::from_millis;
        assert_eq!(duration_range("0.5s..1s"), Ok((ms(500), ms(1000))));
        assert_eq!(duration_range("1s"), Ok((ms(1000), ms(1000))));
        assert!(duration_range("2s..1s").is_err());
        assert_eq!(percent("5 %"), Ok(0.05));
        for text in ["5", "nan%", "101%", "-1%"] {
            assert!(percent(text).is_err(), "{text}");
        }
    }
}
