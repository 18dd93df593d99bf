//! Estimates as people read them, with no more digits than their interval supports.

use photofinish_judge::{Estimate, OpenSides};
use photofinish_model::metric::{Metric, Unit};
use photofinish_model::show::{bytes, digits, magnitude, micros};

/// `figure`, with "≥" if it is a lower bound.
pub(crate) fn at_least(is_bound: bool, figure: String) -> String {
    format!("{}{figure}", if is_bound { "≥" } else { "" })
}

/// `figure`, followed by the estimate's spread if it has one.
pub(crate) fn with_spread(figure: String, estimate: Option<&Estimate>) -> String {
    match estimate.and_then(spread) {
        Some(spread) => format!("{figure} {spread}"),
        None => figure,
    }
}

/// What goes before a figure. `None` if it is open both ways, and so says nothing.
pub(crate) fn sign(may_be: OpenSides) -> Option<&'static str> {
    match (may_be.higher, may_be.lower) {
        (false, false) => Some(""),
        (true, false) => Some("≥"),
        (false, true) => Some("≤"),
        (true, true) => None,
    }
}

/// A metric's value in its unit, or bare if that is requests a second.
pub(crate) fn value(metric: Metric, estimate: &Estimate, most_digits: i32) -> String {
    let significant = supported(estimate).min(most_digits);
    match metric.unit() {
        Unit::PerSecond => digits(estimate.value, significant),
        Unit::Micros => micros(estimate.value, significant),
        Unit::Bytes => bytes(estimate.value),
    }
}

/// `±4%`, or `×/÷2.5` where the interval is too lopsided for that.
pub(crate) fn spread(estimate: &Estimate) -> Option<String> {
    Some(match estimate.spread()? {
        spread if spread < 0.0095 => format!("±{:.1}%", (spread * 100.0).max(0.1)),
        spread if spread < 0.5 => format!("±{:.0}%", spread * 100.0),
        spread if spread < 98.0 => format!("×/÷{}", digits(1.0 + spread, 2)),
        _ => "×/÷99+".into(),
    })
}

/// `1.52×`. Near 1 the second decimal is the message, so it is always there.
pub(crate) fn ratio(estimate: &Estimate) -> String {
    match estimate.value {
        value if (0.8..1.25).contains(&value) => format!("{value:.2}×"),
        value if value < 1.0 => format!("{}×", digits(value, 2)),
        value => format!("{}×", digits(value, supported(estimate))),
    }
}

/// The ends of a ratio's interval, rounded outwards so that they claim nothing extra.
pub(crate) fn ends((low, high): (f64, f64)) -> (String, String) {
    let show = |value: f64, outwards: fn(f64) -> f64| {
        let significant = if (1.0..2.0).contains(&value) || high < low * 1.1 && value >= 1.0 {
            3
        } else {
            2
        };
        let unit = 10f64.powi(magnitude(value) + 1 - significant);
        match outwards(value / unit) * unit {
            end if end < 1e-4 => "0".into(),
            end if end > 1e6 => "∞".into(),
            1.0 => "1.00".into(),
            end => digits(end, significant),
        }
    };
    (show(low, f64::floor), show(high, f64::ceil))
}

/// Two digits, or three when the interval is narrower than a step of the second.
fn supported(estimate: &Estimate) -> i32 {
    let step = 10f64.powi(magnitude(estimate.value) - 1);
    match estimate.bounds() {
        Some((low, high)) if (high - low) / 2.0 > step => 2,
        Some(_) => 3,
        // One round says nothing of its own precision.
        None if estimate.value < 20.0 * step => 3,
        None => 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(value: f64, share: f64) -> Estimate {
        let half = (1.0 + share).ln();
        Estimate::from_logs(value.ln(), Some((value.ln() - half, value.ln() + half)))
    }

    #[test]
    fn a_wider_interval_gets_fewer_digits() {
        assert_eq!(
            value(Metric::Throughput, &within(98_211.4, 0.1), 3),
            "98,000"
        );
        assert_eq!(
            value(Metric::Throughput, &within(98_211.4, 0.002), 3),
            "98,200"
        );
        assert_eq!(value(Metric::Throughput, &within(16.667, 0.01), 3), "16.7");
    }

    #[test]
    fn the_ends_of_an_interval_are_rounded_outwards() {
        assert_eq!(ends((0.999, 1.201)), ("0.99".into(), "1.21".into()));
        assert_eq!(ends((1e-30, 1e30)), ("0".into(), "∞".into()));
    }
}
