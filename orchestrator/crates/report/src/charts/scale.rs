//! From figures to positions and labels.

use photofinish_judge::{CellResult, Metric};
use photofinish_model::metric;
use photofinish_model::show::{digits, exact, micros};

use crate::wording::figures::at_least;

pub(crate) const OFFERED_RATE: &str = "offered rate (req/s)";
/// Figures that span more than this factor get a logarithmic scale.
const WIDE: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    PerSecond,
    PerMinute,
    Micros,
    Bytes,
    Threads,
    Seconds,
    Minutes,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scale {
    pub low: f64,
    pub high: f64,
    pub is_log: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Unit {
    pub(crate) fn of(metric: Metric) -> Self {
        match metric.unit() {
            metric::Unit::PerSecond => Self::PerSecond,
            metric::Unit::Micros => Self::Micros,
            metric::Unit::Bytes => Self::Bytes,
        }
    }

    /// The unit, where the ticks do not carry it.
    pub(crate) fn name(self) -> Option<&'static str> {
        match self {
            Self::PerSecond => Some("req/s"),
            Self::PerMinute => Some("requests a minute"),
            Self::Threads => Some("threads"),
            Self::Micros | Self::Bytes | Self::Seconds | Self::Minutes => None,
        }
    }

    /// For hovering.
    pub(crate) fn exact(self, value: f64) -> String {
        match self {
            Self::PerSecond if value >= 1e3 => format!("{} req/s", exact(value.round())),
            Self::PerSecond => format!("{} req/s", digits(value, 4)),
            Self::PerMinute => format!("{} a minute", digits(value, 4)),
            Self::Micros => micros(value, 4),
            Self::Bytes => format!("{} MB", digits(value / 1e6, 4)),
            Self::Threads => exact((value * 10.0).round() / 10.0),
            Self::Seconds | Self::Minutes => self.tick((value * 100.0).round() / 100.0),
        }
    }

    fn tick(self, value: f64) -> String {
        let units: &[&str] = match self {
            Self::PerSecond | Self::PerMinute | Self::Threads => &["", "k", "M"],
            Self::Micros => &[" µs", " ms", " s"],
            Self::Bytes => &[" B", " kB", " MB", " GB"],
            Self::Seconds => &[" s"],
            Self::Minutes => &[" min"],
        };
        if value == 0.0 {
            return "0".into();
        }
        let step = (((value.log10() + 1e-9) / 3.0) as usize).min(units.len() - 1);
        let number = (value / 1e3f64.powi(step as i32) * 1e6).round() / 1e6;
        format!("{number}{}", units[step])
    }
}

impl Scale {
    /// From zero, so that lengths compare.
    pub(crate) fn linear(most: f64, unit: Unit) -> Self {
        let least = if unit == Unit::Threads { 3.0 } else { 1e-3 };
        let most = if most.is_finite() {
            most.max(least)
        } else {
            least
        };
        let step = round_numbers(most / 5.0)
            .find(|step| step * 5.0 >= most)
            .unwrap_or(most);
        let ticks = (0..=(most / step - 1e-9).ceil() as u32).map(|tick| f64::from(tick) * step);
        Self::through(ticks.collect(), false, unit)
    }

    /// Linear, unless that would flatten the smaller figures.
    pub(crate) fn fitting(values: &[f64], unit: Unit) -> Self {
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let most = values.iter().copied().fold(0.0, f64::max);
        if !(least > 0.0 && most > least * WIDE && most.is_finite()) {
            return Self::linear(most, unit);
        }
        let low = round_numbers(least)
            .take_while(|n| *n <= least)
            .last()
            .unwrap_or(least);
        let high = round_numbers(most).find(|n| *n >= most).unwrap_or(most);
        let mut ticks: Vec<_> = round_numbers(low)
            .skip_while(|n| *n < low)
            .take_while(|n| *n <= high)
            .collect();
        if ticks.len() > 7 {
            ticks.retain(|tick| (tick.log10() - tick.log10().round()).abs() < 1e-9);
        }
        let every = ticks.len().div_ceil(7).max(1);
        let sparse = ticks.into_iter().step_by(every);
        Self {
            low,
            high,
            ..Self::through(sparse.collect(), true, unit)
        }
    }

    /// Labels at 0, 1, 2 and so on, with a margin.
    pub(crate) fn ordinal(labels: &[String]) -> Self {
        Self {
            low: -0.35,
            high: labels.len() as f64 - 0.65,
            is_log: false,
            ticks: (0..).map(f64::from).zip(labels.iter().cloned()).collect(),
        }
    }

    /// Ends the scale at `high`, and not at a round number beyond it.
    pub(crate) fn up_to(mut self, high: f64) -> Self {
        self.high = high;
        self.ticks.retain(|(tick, _)| *tick <= high * 1.001);
        self
    }

    /// Where `value` lies between the pixels `from` and `to`, or the nearer of them.
    pub(crate) fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let share = if self.is_log {
            (value / self.low).ln() / (self.high / self.low).ln()
        } else {
            (value - self.low) / (self.high - self.low)
        };
        let share = if share.is_nan() {
            0.0
        } else {
            share.clamp(0.0, 1.0)
        };
        super::frame::px(from + share * (to - from))
    }

    fn through(ticks: Vec<f64>, is_log: bool, unit: Unit) -> Self {
        let labelled = ticks.iter().map(|&tick| (tick, unit.tick(tick)));
        Self {
            low: 0.0,
            high: ticks.last().copied().unwrap_or(1.0),
            is_log,
            ticks: labelled.collect(),
        }
    }
}

/// 1, 2, 5, 10, 20 and so on, from the power of ten below `value`.
fn round_numbers(value: f64) -> impl Iterator<Item = f64> {
    let first = value.log10().floor() as i32;
    (first..=f64::MAX_10_EXP).flat_map(|power| [1.0, 2.0, 5.0].map(|n| n * 10f64.powi(power)))
}

/// A cell's figure in full, with its bound and its interval.
pub(crate) fn exact_estimate(cell: &CellResult, metric: Metric) -> Option<String> {
    let (estimate, unit) = (cell.metrics.get(&metric)?, Unit::of(metric));
    let interval = estimate.bounds().map_or(String::new(), |(low, high)| {
        format!(" (95%: {} to {})", unit.exact(low), unit.exact(high))
    });
    let figure = unit.exact(estimate.value) + &interval;
    Some(at_least(cell.at_least.contains(&metric), figure))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> String {
        let labels: Vec<_> = scale.ticks.into_iter().map(|tick| tick.1).collect();
        labels.join("|")
    }

    #[test]
    fn ticks_are_round_and_cover_the_figures() {
        assert_eq!(
            labels(Scale::linear(98_211.0, Unit::PerSecond)),
            "0|20k|40k|60k|80k|100k"
        );
        assert_eq!(
            labels(Scale::linear(0.25, Unit::PerSecond)),
            "0|0.05|0.1|0.15|0.2|0.25"
        );
        assert_eq!(labels(Scale::linear(1.0, Unit::Threads)), "0|1|2|3");
        assert_eq!(
            labels(Scale::fitting(&[600.0, 1300.0], Unit::Micros)),
            "0|500 µs|1 ms|1.5 ms"
        );
        let wide = Scale::fitting(&[30.0, 3e6], Unit::Micros);
        assert_eq!((wide.low, wide.high), (20.0, 5e6));
        assert_eq!(wide.place(1e4, 0.0, 100.0), 50.0);
        assert_eq!(labels(wide), "100 µs|1 ms|10 ms|100 ms|1 s");
    }
}
