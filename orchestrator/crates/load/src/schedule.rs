//! The open loop's rate over time, for all hosts together.

use std::sync::Arc;

use crate::{Recording, Shape, Spec, Traffic};

/// A request's *place* in the schedule is the number of requests expected before it. Times are
/// seconds from the beginning of the warm-up.
pub(crate) enum RateSchedule {
    Stretches(Vec<Stretch>),
    Recorded(Recorded),
}

pub(crate) struct Stretch {
    from_s: f64,
    place: f64,
    rate: f64,
    /// What the rate gains each second.
    slope: f64,
}

/// A log that repeats without end, and starts afresh as the window opens.
pub(crate) struct Recorded {
    recording: Arc<Recording>,
    length_s: f64,
    pace: f64,
    opens_s: f64,
    /// The number of the first request, where that of the window is 0.
    first: f64,
}

impl RateSchedule {
    /// `None` outside the open loop.
    pub(crate) fn new(spec: &Spec) -> Option<Self> {
        let Shape::Open { rate, .. } = spec.shape else {
            return None;
        };
        let opens_s = spec.warmup.as_secs_f64();
        if let Traffic::Replay(replay) = &spec.traffic
            && let Some((pace, length_s)) = replay.pace.zip(replay.recording.length_s())
        {
            let mut recorded = Recorded {
                recording: replay.recording.clone(),
                length_s,
                pace,
                opens_s,
                first: 0.0,
            };
            recorded.first = recorded.place_at(0.0);
            return Some(Self::Recorded(recorded));
        }
        let mut stretches = vec![Stretch {
            from_s: 0.0,
            place: 0.0,
            rate: spec.stages.as_ref().map_or(rate, |it| it.warm_up_value()),
            slope: 0.0,
        }];
        let steps = (spec.rate_changes.iter()).map(|&(at, rate)| (at.as_secs_f64(), rate, 0.0));
        let ramps = spec.stages.iter().flat_map(|stages| stages.ramps());
        for (at_s, rate, slope) in steps.chain(ramps) {
            let from_s = opens_s + at_s;
            stretches.push(Stretch {
                from_s,
                place: stretches[stretches.len() - 1].place_at(from_s),
                rate,
                slope,
            });
        }
        Some(Self::Stretches(stretches))
    }

    pub(crate) fn place_at(&self, at_s: f64) -> f64 {
        match self {
            Self::Stretches(all) => last(all, |it| it.from_s <= at_s).place_at(at_s),
            Self::Recorded(recorded) => recorded.place_at(at_s),
        }
    }

    /// When the request at `place` falls due: never, if the rate has dropped to 0 for good.
    #[inline]
    pub(crate) fn time_s(&self, place: f64) -> f64 {
        match self {
            // A request that is due at a change belongs after it, however the place was rounded.
            Self::Stretches(all) => last(all, |it| it.place * (1.0 - 1e-14) <= place).time_s(place),
            Self::Recorded(recorded) => recorded.time_s(place),
        }
    }

    pub(crate) fn mean_rate(&self, from_s: f64, to_s: f64) -> f64 {
        if let Self::Stretches(all) = self
            && let only = last(all, |it| it.from_s < to_s)
            && only.from_s <= from_s
            && only.slope == 0.0
        {
            return only.rate;
        }
        (self.place_at(to_s) - self.place_at(from_s)) / (to_s - from_s)
    }

    /// How far the rate ever gets above the one that it starts with.
    pub(crate) fn rise(&self) -> f64 {
        match self {
            Self::Stretches(all) => {
                (all.iter().map(|it| it.rate - all[0].rate)).fold(0.0, f64::max)
            }
            Self::Recorded(_) => 0.0,
        }
    }

    /// Which of a recording's requests is at place 0.
    pub(crate) fn first_recorded(&self) -> u64 {
        match self {
            Self::Stretches(_) => 0,
            Self::Recorded(it) => it.first.rem_euclid(it.recording.len() as f64) as u64,
        }
    }
}

#[inline]
fn last(all: &[Stretch], has_begun: impl Fn(&Stretch) -> bool) -> &Stretch {
    &all[all[1..].partition_point(has_begun)]
}

impl Stretch {
    fn place_at(&self, at_s: f64) -> f64 {
        let since = at_s - self.from_s;
        self.place + since * (self.rate + self.slope * since / 2.0)
    }

    #[inline]
    fn time_s(&self, place: f64) -> f64 {
        let since = (place - self.place).max(0.0);
        let mean_rate = match self.slope {
            0.0 => self.rate,
            _ if since == 0.0 => return self.from_s,
            slope => {
                let rate_then = (self.rate.powi(2) + 2.0 * slope * since).max(0.0).sqrt();
                self.rate.midpoint(rate_then)
            }
        };
        match mean_rate {
            0.0 => f64::INFINITY,
            rate => self.from_s + since / rate,
        }
    }
}

impl Recorded {
    fn place_at(&self, at_s: f64) -> f64 {
        let (times, logged_s) = (self.recording.times(), (at_s - self.opens_s) * self.pace);
        let within = times.partition_point(|&time| time < logged_s.rem_euclid(self.length_s));
        logged_s.div_euclid(self.length_s) * times.len() as f64 + within as f64 - self.first
    }

    #[inline]
    fn time_s(&self, place: f64) -> f64 {
        let (times, number) = (self.recording.times(), place + self.first);
        let count = times.len() as f64;
        let within = times[number.rem_euclid(count) as usize];
        self.opens_s + (number.div_euclid(count) * self.length_s + within) / self.pace
    }
}
