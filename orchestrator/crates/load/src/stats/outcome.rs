//! The result of a run.

use serde::{Deserialize, Serialize};

use super::class::is_zero;
use super::{Handshakes, StageStats, Stats};
use crate::schedule::RateSchedule;
use crate::{Engine, Protocol, Spec};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connections {
    pub asked: u64,
    /// Handshakes completed, reopenings included.
    pub opened: u64,
    /// How many of `asked` got a reply once the window had opened.
    pub answered: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The engine that was used.
    pub engine: Engine,
    pub threads: u32,
    /// The length of the window, or as much of it as had passed when the run was stopped.
    pub elapsed_s: f64,
    pub interrupted: bool,
    /// One for each of [`Spec::classes`], in that order.
    pub classes: Vec<Stats>,
    pub connections: Connections,
    /// Connections that waited for a reply in vain and got none once the window had opened.
    pub starved: u64,
    /// Times that a server sent bytes which no request had asked for.
    pub stray: u64,
    /// Replies that began and were given up on, those of the warm-up included.
    pub unended: u64,
    /// Open loop: the mean over the window. For a journey, that of all its steps.
    pub offered_rate: Option<f64>,
    /// Open loop: how far the rate rose above that of the warm-up, at most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_rise: Option<f64>,
    /// The share of the window for which the busiest thread worked, busy-waiting left out.
    pub busy: f64,
    /// CPU time of all threads over the window, busy-waiting included.
    pub cpu_s: f64,
    /// How long it took until the server was steady, where that was waited for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady_after_s: Option<f64>,
    #[serde(skip_serializing_if = "Protocol::is_http1")]
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handshakes: Option<Box<Handshakes>>,
    /// The server's limit on HTTP/2's streams, if that held the load back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_limit: Option<u32>,
    /// Whole journeys. The latency of one is the sum of its steps'.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journey: Option<Box<Stats>>,
    /// One for each request of the login, counted over the whole run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logins: Vec<Stats>,
    /// Users who were to be there from the start, and whose login ended after the warm-up.
    #[serde(skip_serializing_if = "is_zero")]
    pub late_logins: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStats>,
}

/// Adds lists whose items belong together by their place.
fn merge_each<T: Default>(all: &mut Vec<T>, more: &[T], merge: fn(&mut T, &T)) {
    all.resize_with(all.len().max(more.len()), T::default);
    all.iter_mut()
        .zip(more)
        .for_each(|(one, more)| merge(one, more));
}

impl Outcome {
    /// Adds a part of the same load that ran at the same time, on another thread or host.
    /// To pool trials that ran one after another, merge their [`Stats`].
    pub fn merge(&mut self, other: &Outcome) {
        if self.engine == Engine::Auto {
            self.engine = other.engine;
        }
        self.threads += other.threads;
        self.elapsed_s = self.elapsed_s.max(other.elapsed_s);
        self.interrupted |= other.interrupted;
        merge_each(&mut self.classes, &other.classes, Stats::merge);
        merge_each(&mut self.logins, &other.logins, Stats::merge);
        merge_each(&mut self.stages, &other.stages, StageStats::merge);
        if let Some(more) = &other.journey {
            self.journey.get_or_insert_default().merge(more);
        }
        if let Some(more) = &other.handshakes {
            self.handshakes.get_or_insert_default().merge(more);
        }
        if !other.protocol.is_http1() {
            self.protocol = other.protocol;
        }
        self.stream_limit = self.stream_limit.or(other.stream_limit);
        self.late_logins += other.late_logins;
        let waits = self.steady_after_s.into_iter().chain(other.steady_after_s);
        self.steady_after_s = waits.reduce(f64::max);
        self.connections.asked += other.connections.asked;
        self.connections.opened += other.connections.opened;
        self.connections.answered += other.connections.answered;
        self.starved += other.starved;
        self.stray += other.stray;
        self.unended += other.unended;
        for (rate, more) in [
            (&mut self.offered_rate, other.offered_rate),
            (&mut self.rate_rise, other.rate_rise),
        ] {
            if let Some(more) = more {
                *rate.get_or_insert(0.0) += more;
            }
        }
        self.busy = self.busy.max(other.busy);
        self.cpu_s += other.cpu_s;
    }

    /// Fills in what `spec` offered in as much of the window as has passed.
    pub(crate) fn note_offer(&mut self, spec: &Spec) {
        let Some(schedule) = RateSchedule::new(spec) else {
            return;
        };
        let span_s = if self.interrupted && self.elapsed_s > 0.0 {
            self.elapsed_s
        } else {
            spec.duration.as_secs_f64()
        };
        let opens_s = spec.warmup.as_secs_f64();
        let steps = spec.journey().map_or(1, |_| spec.classes.len()) as f64;
        let own = |rate| steps * spec.part.rate(rate, spec.shape.connections());
        self.offered_rate = Some(own(schedule.mean_rate(opens_s, opens_s + span_s)));
        self.rate_rise = (schedule.rise() > 0.0).then(|| own(schedule.rise()));
    }

    /// The same, but for its classes.
    pub fn with_classes(&self, classes: &[Stats]) -> Self {
        Self {
            classes: classes.into(),
            handshakes: self.handshakes.clone(),
            journey: self.journey.clone(),
            logins: self.logins.clone(),
            stages: self.stages.clone(),
            ..*self
        }
    }

    /// All classes merged.
    pub fn stats(&self) -> Stats {
        let mut all = Stats::default();
        self.classes.iter().for_each(|class| all.merge(class));
        all
    }

    /// `ok` replies a second.
    pub fn throughput(&self) -> f64 {
        if self.elapsed_s > 0.0 && !self.classes.is_empty() {
            self.classes.iter().map(Stats::credited).sum::<f64>() / self.elapsed_s
        } else {
            0.0
        }
    }
}
