//! The window step by step.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::buckets::{BUCKETS, Buckets, bucket_of, middle_of, rank_of};
use crate::Nanos;

/// Latency buckets are this many times wider than in the whole window's histogram.
pub(super) const COARSENING: usize = 64;
const COARSE_BUCKETS: usize = BUCKETS / COARSENING;

/// Requests by the time at which they ended, from the opening of the window to its close.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// Seconds a point: 1, or a higher power of two in a window of over 68 minutes.
    pub step_s: u64,
    pub points: Vec<Point>,
}

/// The requests of the window by the time at which they were due, however late they ended. So
/// a point tells how callers fared who came at that time, and the points add up to the counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// Seconds a point: 0.1, doubled as often as it takes to stay within 2,000 points.
    pub step_s: f64,
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub ok: u64,
    pub errors: u64,
    latency: Buckets,
}

impl Point {
    pub(super) fn new(latency: Buckets, errors: u64) -> Self {
        Self {
            ok: latency.total(),
            errors,
            latency,
        }
    }

    /// A quantile of the latency of these `ok` replies, within about 3 % or 2 µs.
    pub fn quantile_us(&self, q: f64) -> Option<f64> {
        let bucket = self.latency.at_rank(rank_of(q, self.ok))?;
        let first = bucket.min(COARSE_BUCKETS - 1) * COARSENING;
        Some(middle_of(first, COARSENING) as f64 / 1e3)
    }

    pub fn merge(&mut self, other: &Self) {
        self.ok += other.ok;
        self.errors += other.errors;
        self.latency.merge(&other.latency);
    }
}

impl Series {
    /// The points whose middle lies between these times as one, or else the point around them.
    pub fn between(&self, from_s: f64, to_s: f64) -> Point {
        let [from, to] = [from_s, to_s].map(|at_s| at_s / self.step_s.max(1) as f64);
        let (first, count) = match (from.round() as usize, to.round() as usize) {
            (first, end) if first < end => (first, end - first),
            _ => (from.midpoint(to) as usize, 1),
        };
        let mut all = Point::default();
        for point in self.points.iter().skip(first).take(count) {
            all.merge(point);
        }
        all
    }

    /// Adds points that lie equally far into their windows.
    pub fn merge(&mut self, other: &Self) {
        let step_s = self.step_s.max(other.step_s);
        let both = [&*self, other].map(|one| (&one.points[..], step_s / one.step_s.max(1)));
        let points = overlay(both);
        *self = Self { step_s, points };
    }
}

impl Trace {
    pub fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    /// Adds points that lie equally far into their windows.
    pub fn merge(&mut self, other: &Self) {
        let step_s = self.step_s.max(other.step_s);
        let both =
            [&*self, other].map(|one| (&one.points[..], (step_s / one.step_s).round() as u64));
        let points = overlay(both);
        *self = Self { step_s, points };
    }
}

/// Adds two lists of points, each given with how many of its points make one of the sum.
fn overlay(lists: [(&[Point], u64); 2]) -> Vec<Point> {
    let mut sum: Vec<Point> = Vec::new();
    for (points, joined) in lists {
        for (index, point) in points.iter().enumerate() {
            let index = index / joined.max(1) as usize;
            sum.resize_with(sum.len().max(index + 1), Point::default);
            sum[index].merge(point);
        }
    }
    sum
}

/// One thread's `ok` replies since it last published them, in a point's buckets.
pub(crate) struct Unpublished([u32; COARSE_BUCKETS]);

/// Those of all threads, since a watcher last took them.
#[derive(Debug)]
pub(crate) struct Published([AtomicU64; COARSE_BUCKETS]);

impl Unpublished {
    pub(crate) fn new() -> Self {
        Self([0; COARSE_BUCKETS])
    }

    #[inline]
    pub(crate) fn ok(&mut self, latency: Nanos) {
        let count = &mut self.0[bucket_of(latency) / COARSENING];
        *count = count.wrapping_add(1);
    }

    pub(crate) fn publish(&mut self, to: &Published) {
        for (ours, theirs) in self.0.iter_mut().zip(&to.0) {
            if *ours > 0 {
                theirs.fetch_add(std::mem::take(ours).into(), Relaxed);
            }
        }
    }
}

impl Default for Published {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; COARSE_BUCKETS])
    }
}

impl Published {
    pub(crate) fn take(&self) -> Point {
        let latency = Buckets::from_dense(self.0.iter().map(|count| count.swap(0, Relaxed)));
        Point::new(latency, 0)
    }
}
