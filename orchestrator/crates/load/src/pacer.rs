//! When requests fall due, for every kind of load. Time is an argument.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::schedule::RateSchedule;
use crate::script::Key;
use crate::share::Share;
use crate::{Arrivals, NEVER, Nanos, SECOND, Shape, Spec, Stages, nanos, seconds};

/// The moments that divide a run into warm-up, window and drain.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeline {
    pub begins: Nanos,
    pub opens: Nanos,
    /// [`NEVER`] for a fixed count.
    pub closes: Nanos,
}

impl Timeline {
    pub(crate) fn new(spec: &Spec, begins: Nanos) -> Self {
        let opens = begins + nanos(spec.warmup);
        let closes = match spec.shape {
            Shape::Count { .. } => NEVER,
            _ => opens + nanos(spec.duration),
        };
        Self {
            begins,
            opens,
            closes,
        }
    }

    /// A warm-up whose end is not known yet.
    pub(crate) fn endless(begins: Nanos) -> Self {
        Self {
            begins,
            opens: NEVER,
            closes: NEVER,
        }
    }
}

/// Overdue requests of the open loop are not stored. They are the part of the schedule that has not
/// been taken yet, so a backlog costs no memory however long it grows.
pub(crate) struct Pacer {
    shape: Shape,
    schedule: Option<RateSchedule>,
    /// Those that say how many of the users are wanted.
    user_stages: Option<Stages>,
    think: (Nanos, Nanos),
    share: Share,
    timeline: Timeline,
    rng: SmallRng,
    /// Requests taken; of a fixed count, only those after the warm-up.
    taken: u64,
    /// This thread's part of a fixed count.
    quota: u64,
    /// When the next request falls due.
    next: Nanos,
    /// The place in the schedule of the last Poisson arrival.
    arrival: f64,
    seed: u64,
    /// In turns, the schedule stands still between them. It has then run for `own_time` when the
    /// turn under way ends, which is at `halts`.
    own_time: Nanos,
    halts: Nanos,
    /// When the next scheduled request falls due, counted from the schedule's beginning.
    upcoming: Nanos,
}

impl Pacer {
    pub(crate) fn new(spec: &Spec, share: Share, timeline: Timeline) -> Self {
        // Hashed, so that no thread repeats another under a related seed, such as another stream's.
        let seed = Key::new(spec.seed).nth(!share.first).up_to(u64::MAX);
        let mut pacer = Self {
            shape: spec.shape,
            schedule: RateSchedule::new(spec),
            user_stages: (spec.stages.clone())
                .filter(|_| matches!(spec.shape, Shape::Users { .. })),
            think: (nanos(spec.think().0), nanos(spec.think().1)),
            share,
            timeline,
            rng: SmallRng::seed_from_u64(seed),
            taken: 0,
            quota: match spec.shape {
                Shape::Count { requests, .. } => share.turns(requests),
                _ => 0,
            },
            next: timeline.begins,
            arrival: 0.0,
            seed,
            own_time: 0,
            halts: NEVER,
            upcoming: 0,
        };
        pacer.schedule();
        pacer
    }

    /// Whether requests fall due by the clock rather than when a connection is free.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.shape, Shape::Open { .. })
    }

    pub(crate) fn is_count(&self) -> bool {
        matches!(self.shape, Shape::Count { .. })
    }

    /// The earliest time at which [`Self::take`] yields a request.
    pub(crate) fn next_due(&self) -> Nanos {
        self.next
    }

    /// Takes a request that is due, and returns the time from which it counts.
    #[inline]
    pub(crate) fn take(&mut self, now: Nanos) -> Option<Nanos> {
        if now < self.next {
            return None;
        }
        match self.shape {
            Shape::Open { .. } => {
                let due = self.next;
                self.taken += 1;
                self.schedule();
                return Some(due);
            }
            Shape::Count { .. } if now >= self.timeline.opens => {
                if self.taken == self.quota {
                    self.next = NEVER;
                    return None;
                }
                self.taken += 1;
            }
            _ => {}
        }
        Some(now)
    }

    /// Nothing falls due until [`Self::resume`].
    pub(crate) fn halt(&mut self) {
        self.next = NEVER;
    }

    /// Starts the schedule afresh for the turns, so that every server meets the same arrivals.
    pub(crate) fn rewind(&mut self) {
        (self.taken, self.arrival, self.halts) = (0, 0.0, 0);
        self.rng = SmallRng::seed_from_u64(!self.seed);
        self.schedule();
    }

    /// A turn. The open loop's schedule goes on from where it stood, and halts after `length`.
    pub(crate) fn resume(&mut self, begins: Nanos, length: Nanos) {
        self.timeline.begins = begins.saturating_sub(self.own_time);
        self.own_time += length;
        self.halts = begins + length;
        self.next = begins;
        if self.is_open() {
            self.place_upcoming();
        }
    }

    /// Whether every request of the window has been taken.
    pub(crate) fn is_spent(&self, now: Nanos) -> bool {
        match self.shape {
            Shape::Count { .. } => self.taken == self.quota && now >= self.timeline.opens,
            Shape::Open { .. } => now.min(self.next) >= self.timeline.closes,
            _ => now >= self.timeline.closes,
        }
    }

    /// When this thread's `nth` connection starts to take requests.
    pub(crate) fn joins_at(&self, nth: usize) -> Nanos {
        match self.shape {
            Shape::Users {
                spawn_rate: Some(rate),
                ..
            } => {
                let wait = rounded(self.share.turn(nth as u64) as f64 / rate);
                self.timeline.begins.saturating_add(wait)
            }
            _ => self.timeline.begins,
        }
    }

    /// If the stages have no place for this thread's `nth` user now: when they next do.
    #[inline]
    pub(crate) fn idles_until(&self, nth: usize, now: Nanos) -> Option<Nanos> {
        let (stages, opens) = (self.user_stages.as_ref()?, self.timeline.opens);
        let now_s = seconds(now) - seconds(opens);
        let wanted_s = stages.next_wanted_s(self.share.turn(nth as u64), now_s);
        let wanted = wanted_s.map_or(NEVER, |wanted_s| now + rounded(wanted_s - now_s));
        (wanted > now).then_some(wanted)
    }

    /// How long a connection rests after a request.
    #[inline]
    pub(crate) fn pause(&mut self) -> Nanos {
        match self.think {
            (_, 0) => 0,
            (least, most) => self.rng.random_range(least..=most),
        }
    }

    /// How many of the window's requests that are not yet taken should be due by `end`.
    pub(crate) fn expected_by(&self, end: Nanos) -> u64 {
        let place = |time: Nanos| {
            let at_s = seconds(time.saturating_sub(self.timeline.begins));
            self.schedule.as_ref().map_or(0.0, |s| s.place_at(at_s))
        };
        let rest = place(end) - place(self.next.max(self.timeline.opens));
        (rest * self.share.fraction()) as u64
    }

    fn schedule(&mut self) {
        let (Shape::Open { arrivals, .. }, Some(schedule)) = (self.shape, &self.schedule) else {
            return;
        };
        let place = match arrivals {
            // From the index, so that rounding does not add up.
            Arrivals::Even => self.share.turn(self.taken) as f64,
            Arrivals::Poisson => {
                self.arrival -= (1.0 - self.rng.random::<f64>()).ln() / self.share.fraction();
                self.arrival
            }
        };
        self.upcoming = rounded(schedule.time_s(place));
        self.place_upcoming();
    }

    #[inline]
    fn place_upcoming(&mut self) {
        let due = self.timeline.begins.saturating_add(self.upcoming);
        self.next = if due < self.halts { due } else { NEVER };
    }
}

fn rounded(seconds: f64) -> Nanos {
    (seconds * SECOND as f64 + 0.5) as Nanos
}
