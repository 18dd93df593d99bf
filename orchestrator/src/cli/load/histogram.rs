//! A latency distribution as bars of text.

use photofinish_load::Latency;
use photofinish_model::show::{count, percent};

use super::text::time;

const ROWS: i32 = 12;
const LONGEST_BAR: f64 = 40.0;
/// No row is narrower than this factor, which three digits can still show.
const FINEST: f64 = 1.02;

/// Each row spans the same factor, so that one slow reply does not squeeze the rest into one row.
pub(crate) fn lines(latency: &Latency) -> Vec<String> {
    let mut rows = rows(&latency.answered().distribution());
    if latency.given_up() > 0 {
        rows.push(("no reply".into(), latency.given_up()));
    }
    let most = rows.iter().map(|(_, replies)| *replies).max().unwrap_or(1);
    let width = count(most).len();
    let line = |(label, replies): (String, u64)| {
        let bar = match (replies as f64 / most as f64 * LONGEST_BAR).round() as usize {
            0 if replies > 0 => "▏".into(),
            length => "■".repeat(length),
        };
        let share = percent(replies as f64 / latency.len() as f64);
        format!("{label:>11}  {:>width$} {share:>6}  {bar}", count(replies))
            .trim_end()
            .into()
    };
    rows.into_iter().map(line).collect()
}

fn rows(times: &[(f64, u64)]) -> Vec<(String, u64)> {
    let (Some(&(least, _)), Some(&(most, _))) = (times.first(), times.last()) else {
        return Vec::new();
    };
    let span = most / least.max(1.0);
    let rows = ((span.ln() / FINEST.ln()) as i32).clamp(1, ROWS);
    let mut rest = times;
    let row = |above: i32| {
        let edge = most / span.powf(f64::from(above) / f64::from(rows));
        let within;
        (within, rest) = rest.split_at(rest.partition_point(|(us, _)| *us <= edge));
        (
            format!("≤ {}", time(edge)),
            within.iter().map(|(_, replies)| replies).sum(),
        )
    };
    (0..rows).rev().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_is_in_one_row_and_a_rare_one_shows() {
        let replies = [&[100.0; 997][..], &[150.0, 409_600.0]].concat();
        let lines = lines(&Latency::from_micros(&replies, &[3e7]));
        assert_eq!(
            lines[0],
            format!("   ≤ 200 µs  998   100%  {}", "■".repeat(40))
        );
        assert_eq!(lines[1], "   ≤ 400 µs    0     0%");
        assert_eq!(
            lines[11..],
            ["   ≤ 410 ms    1   0.1%  ▏", "   no reply    1   0.1%  ▏"]
        );
    }

    #[test]
    fn equal_times_make_one_row() {
        assert_eq!(lines(&Latency::from_micros(&[5e3; 3], &[])).len(), 1);
    }
}
