//! The form in which a run records a series or a trace.

use super::buckets::{Buckets, bucket_of};
use super::series::COARSENING;
use super::{Point, Series, Trace};
use crate::{MILLISECOND, Nanos, SECOND};

pub(super) type SeriesTape = PointLog<SECOND, 4096>;
pub(super) type TraceTape = PointLog<{ 100 * MILLISECOND }, 2000>;

/// A row for each `STEP` of the window, which doubles rather than pass `MAX_POINTS`. Room for all
/// rows is reserved, and only those that have been reached are in memory.
pub(super) struct PointLog<const STEP: Nanos, const MAX_POINTS: usize> {
    /// In each row a point's errors, then its coarse latency buckets.
    rows: Vec<u32>,
    width: usize,
    window: Nanos,
    doublings: u32,
}

impl<const STEP: Nanos, const MAX_POINTS: usize> PointLog<STEP, MAX_POINTS> {
    /// No `ok` reply takes longer than `timeout`.
    pub(crate) fn new(window: Nanos, timeout: Nanos) -> Self {
        let points = window.div_ceil(STEP).min(MAX_POINTS as u64) as usize;
        let width = Self::column(timeout) + 1;
        Self {
            rows: Vec::with_capacity(points * width),
            width,
            window,
            doublings: 0,
        }
    }

    #[inline]
    pub(crate) fn ok(&mut self, at: Nanos, latency: Nanos) {
        self.count(at, Self::column(latency));
    }

    pub(crate) fn error(&mut self, at: Nanos) {
        self.count(at, 0);
    }

    #[inline]
    fn column(latency: Nanos) -> usize {
        1 + bucket_of(latency) / COARSENING
    }

    #[inline]
    fn count(&mut self, at: Nanos, column: usize) {
        let count = &mut self.row(at)[column];
        *count = count.saturating_add(1);
    }

    fn points(&mut self, elapsed: Nanos) -> Vec<Point> {
        self.row(elapsed.saturating_sub(1));
        let point = |row: &[u32]| {
            let latency = Buckets::from_dense(row[1..].iter().map(|&count| count.into()));
            Point::new(latency, row[0].into())
        };
        let points = elapsed.div_ceil(STEP << self.doublings) as usize;
        self.rows
            .chunks(self.width)
            .take(points)
            .map(point)
            .collect()
    }

    #[inline]
    fn row(&mut self, at: Nanos) -> &mut [u32] {
        // A request of the window that waited for its connection can count from after the close.
        let steps = at.min(self.window - 1) / STEP;
        if (steps >> self.doublings) as usize * self.width >= self.rows.len() {
            self.reach(steps);
        }
        let start = (steps >> self.doublings) as usize * self.width;
        &mut self.rows[start..start + self.width]
    }

    #[cold]
    fn reach(&mut self, steps: u64) {
        let width = self.width;
        while steps >> self.doublings >= MAX_POINTS as u64 {
            for from in width..self.rows.len() {
                let count = std::mem::take(&mut self.rows[from]);
                let to = &mut self.rows[from / width / 2 * width + from % width];
                *to = to.saturating_add(count);
            }
            self.doublings += 1;
        }
        let end = ((steps >> self.doublings) as usize + 1) * width;
        self.rows.resize(end.max(self.rows.len()), 0);
    }
}

impl SeriesTape {
    pub(crate) fn series(mut self, elapsed: Nanos) -> Series {
        let points = self.points(elapsed);
        let step_s = 1 << self.doublings;
        Series { step_s, points }
    }
}

impl TraceTape {
    pub(crate) fn trace(mut self, elapsed: Nanos) -> Trace {
        match self.points(elapsed) {
            points if points.is_empty() => Trace::default(),
            points => Trace {
                step_s: f64::from(1 << self.doublings) / 10.0,
                points,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NEVER;

    #[test]
    fn a_long_window_widens_its_step_and_loses_nothing() {
        let [mut long, mut short] = [NEVER, 3 * SECOND].map(|span| SeriesTape::new(span, SECOND));
        for second in 0..10_000 {
            long.ok(second * SECOND, 5 * MILLISECOND);
        }
        short.error(2 * SECOND);
        let mut series = short.series(3 * SECOND);
        assert_eq!((series.step_s, series.points[2].errors), (1, 1));

        series.merge(&long.series(10_000 * SECOND));
        assert_eq!((series.step_s, series.points.len()), (4, 2500));
        assert!(series.points.iter().all(|point| point.ok == 4));
        assert_eq!(series.points[0].errors, 1);
        let median = series.points[7].quantile_us(0.5).unwrap();
        assert!((median / 5000.0 - 1.0).abs() < 0.032, "{median}");
    }

    #[test]
    fn traces_of_unequal_steps_merge_at_the_longer() {
        let [mut short, long] = [200, 500].map(|seconds| {
            let mut point_log = TraceTape::new(seconds * SECOND, SECOND);
            (0..seconds * 10).for_each(|tenth| point_log.ok(tenth * SECOND / 10, SECOND));
            point_log.trace(seconds * SECOND)
        });
        assert_eq!((short.step_s, short.points.len()), (0.1, 2000));
        short.merge(&Trace::default());
        short.merge(&long);
        assert_eq!((short.step_s, short.points.len()), (0.4, 1250));
        assert_eq!((short.points[499].ok, short.points[500].ok), (8, 4));
    }
}
