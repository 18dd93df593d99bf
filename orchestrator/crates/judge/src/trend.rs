//! Whether throughput had settled when the window opened.

use std::time::Duration;

use photofinish_model::plan::Workload;
use photofinish_model::record::Measurement;
use schemars::JsonSchema;
use serde::Serialize;

use super::interval::mean;

/// The least change across the window, and the least t statistic of its slope, that flag a trial.
const CHANGE: f64 = 0.15;
const STEADINESS: f64 = 3.5;
/// With no other round to bear it out, a trend has to be larger than a shared machine's own swings.
const CHANGE_ALONE: f64 = 0.4;
/// Those swings are larger still within a window shorter than this.
const SHORT_WINDOW: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Trend {
    /// From the window's start to its end along the fitted line, as a share of the mean.
    pub change: f64,
    /// How far into the window throughput reached its final level, unless it never did.
    pub settled_after_s: Option<f64>,
}

/// Only the part of the window before the first event can show one.
pub(crate) fn of_trial(workload: &Workload, measurement: &Measurement) -> Option<Trend> {
    if workload.has_changing_load() {
        return None;
    }
    let (tenths, window_s) = (&measurement.stats().tenths, measurement.load.elapsed_s);
    let calm = workload
        .events
        .first()
        .map_or(1.0, |event| event.at.as_secs_f64() / window_s);
    let count = ((calm * tenths.len() as f64) as usize).min(tenths.len());
    of_tenths(
        &tenths[..count],
        window_s * count as f64 / tenths.len() as f64,
    )
}

fn of_tenths(tenths: &[f64], window_s: f64) -> Option<Trend> {
    let level = mean(tenths.iter().copied()).filter(|level| *level > 0.0 && tenths.len() >= 6)?;
    let count = tenths.len() as f64;
    let points = || {
        (0..)
            .map(|at| f64::from(at) - (count - 1.0) / 2.0)
            .zip(tenths)
    };
    let spread: f64 = points().map(|(x, _)| x * x).sum();
    let slope = points().map(|(x, y)| x * y).sum::<f64>() / spread;
    let residue: f64 = points().map(|(x, y)| (y - level - slope * x).powi(2)).sum();
    let error = (residue / (count - 2.0) / spread).sqrt();
    let change = slope * (count - 1.0) / level;
    // A step early in the window fits a line badly, but is too large to be noise.
    let steady = slope.abs() >= STEADINESS * error
        || change.abs() >= CHANGE_ALONE && slope.abs() >= 2.5 * error;
    (change.abs() >= CHANGE && steady).then(|| {
        let end = mean(tenths[tenths.len() - 3..].iter().copied()).unwrap_or(level);
        let short = |tenth: &f64| (end - tenth) * change.signum() > change.abs() * level / 5.0;
        let settled = tenths.iter().rposition(short).map_or(1, |last| last + 1);
        Trend {
            change,
            settled_after_s: (settled + 4 <= tenths.len())
                .then(|| settled as f64 / count * window_s),
        }
    })
}

/// The trends of a cell's trials that agree well enough to be the server's and not the machine's.
pub(crate) fn agreed(trends: &[Trend], trials: usize, window: Duration) -> Option<Vec<Trend>> {
    [1.0, -1.0].into_iter().find_map(|direction: f64| {
        let least = match trials {
            1 if window < SHORT_WINDOW => 2.0 * CHANGE_ALONE,
            1 => CHANGE_ALONE,
            _ => CHANGE,
        };
        let same = trends
            .iter()
            .filter(|trend| trend.change * direction >= least);
        let same: Vec<_> = same.copied().collect();
        (2 * same.len() > trials).then_some(same)
    })
}

/// A warm-up that would have covered these trends, in whole seconds.
pub(crate) fn warmup_to_try(trends: &[Trend], warmup: Duration, window: Duration) -> Duration {
    let needed = |trend: &Trend| match trend.settled_after_s {
        Some(settled_s) => 1.5 * settled_s,
        None => 2.0 * window.as_secs_f64(),
    };
    let more_s = trends.iter().map(needed).fold(0.0, f64::max);
    Duration::from_secs((warmup.as_secs_f64() + more_s).ceil() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_step_is_flagged_with_a_warmup_that_covers_it() {
        let tenths = [41.0, 40.0, 42.0, 41.0, 55.0, 54.0, 56.0, 55.0, 55.0, 54.0];
        let trend = of_tenths(&tenths, 10.0).unwrap();
        assert_eq!(trend.settled_after_s, Some(4.0));
        assert_eq!(warmup_to_try(&[trend], 2 * SECOND, 10 * SECOND), 8 * SECOND);
    }

    #[test]
    fn a_climb_that_never_ends_asks_for_more_than_the_window() {
        let tenths: Vec<_> = (10..20).map(f64::from).collect();
        let trend = of_tenths(&tenths, 10.0).unwrap();
        assert_eq!(
            warmup_to_try(&[trend], 2 * SECOND, 10 * SECOND),
            22 * SECOND
        );
    }

    #[test]
    fn level_empty_and_idle_windows_have_no_trend() {
        for tenths in [&[5.0; 10][..], &[0.0; 10], &[], &[f64::NAN; 10]] {
            assert_eq!(of_tenths(tenths, 1.0), None);
        }
    }

    #[test]
    fn trends_in_opposite_directions_are_the_machines() {
        let trend = |change| Trend {
            change,
            settled_after_s: None,
        };
        assert_eq!(agreed(&[trend(0.3), trend(-0.3)], 3, SECOND), None);
        assert_eq!(agreed(&[trend(0.5)], 1, SECOND), None);
        assert!(agreed(&[trend(0.5)], 1, 5 * SECOND).is_some());
        assert!(agreed(&[trend(0.3), trend(0.2)], 3, SECOND).is_some());
    }
}
