//! The open loop's rate over time, for all hosts together.

use crate::{Shape, Spec};

/// A request's *place* in the schedule is the number of requests expected before it.
pub(crate) struct RateSchedule(Vec<Stretch>);

struct Stretch {
    /// Seconds from the beginning of the warm-up.
    from_s: f64,
    place: f64,
    rate: f64,
}

impl RateSchedule {
    /// `None` outside the open loop.
    pub(crate) fn new(spec: &Spec) -> Option<Self> {
        let Shape::Open { rate, .. } = spec.shape else {
            return None;
        };
        let mut schedule = Self(vec![Stretch {
            from_s: 0.0,
            place: 0.0,
            rate,
        }]);
        for &(at, rate) in &spec.rate_changes {
            let from_s = (spec.warmup + at).as_secs_f64();
            let place = schedule.place_at(from_s);
            schedule.0.push(Stretch {
                from_s,
                place,
                rate,
            });
        }
        Some(schedule)
    }

    pub(crate) fn place_at(&self, at_s: f64) -> f64 {
        let stretch = self.last(|stretch| stretch.from_s <= at_s);
        stretch.place + (at_s - stretch.from_s) * stretch.rate
    }

    /// When the request at `place` falls due: never, if the rate has dropped to 0 for good.
    #[inline]
    pub(crate) fn time_s(&self, place: f64) -> f64 {
        // A request that is due at a change belongs after it, whichever way the place was rounded.
        let stretch = self.last(|stretch| stretch.place * (1.0 - 1e-14) <= place);
        if stretch.rate == 0.0 {
            return f64::INFINITY;
        }
        stretch.from_s + (place - stretch.place).max(0.0) / stretch.rate
    }

    pub(crate) fn mean_rate(&self, from_s: f64, to_s: f64) -> f64 {
        match self.last(|stretch| stretch.from_s < to_s) {
            only if only.from_s <= from_s => only.rate,
            _ => (self.place_at(to_s) - self.place_at(from_s)) / (to_s - from_s),
        }
    }

    /// How far the rate ever gets above the one that it starts with.
    pub(crate) fn rise(&self) -> f64 {
        let rises = self.0.iter().map(|stretch| stretch.rate - self.0[0].rate);
        rises.fold(0.0, f64::max)
    }

    #[inline]
    fn last(&self, has_begun: impl Fn(&Stretch) -> bool) -> &Stretch {
        &self.0[self.0[1..].partition_point(has_begun)]
    }
}
