//! All that one thread counts.

use super::stages::StageMeter;
use super::{Ending, Flight, Outcome, Published, Recorder, Stats, TurnMeter};
use crate::pacer::Timeline;
use crate::protocol::Observer;
use crate::{NEVER, Nanos, Spec, nanos};

/// Logins are counted whenever they happen, which is mostly before the window.
const ALWAYS: Timeline = Timeline {
    begins: 0,
    opens: 0,
    closes: NEVER,
};

pub(crate) struct Ledger {
    /// One for each of [`Spec::all_classes`].
    pub classes: Vec<Recorder>,
    /// The place of the first that belongs to a login.
    logins: usize,
    journey: Option<Recorder>,
    stages: Option<StageMeter>,
    /// Set once the window is over, if turns follow.
    pub turns: Option<TurnMeter>,
    /// What [`Self::publish`] has told of.
    published: (u64, Nanos),
}

impl Ledger {
    pub(crate) fn new(spec: &Spec, timeline: Timeline) -> Self {
        let (logins, timeout) = (spec.classes.len(), nanos(spec.timeout));
        let recorder = |(at, class): (usize, &crate::Class)| {
            let captures = class.captures.iter();
            let reasons = captures.map(|it| format!("nothing to capture as {}", it.name));
            let timeline = if at < logins { timeline } else { ALWAYS };
            Recorder::new(spec, at, timeline, timeout, reasons.collect())
        };
        let journey = |_| {
            let reasons = (1..=logins).map(|step| format!("ended at step {step}"));
            Recorder::new(
                spec,
                0,
                timeline,
                timeout * logins as Nanos,
                reasons.collect(),
            )
        };
        Self {
            classes: spec.all_classes().enumerate().map(recorder).collect(),
            logins,
            journey: spec.journey().map(journey),
            stages: (spec.stages.as_ref()).map(|it| StageMeter::new(it, timeline.opens)),
            turns: None,
            published: (0, 0),
        }
    }

    /// For turns, in which every request is counted, and no journey as a whole.
    pub(crate) fn for_turns(spec: &Spec, meter: TurnMeter) -> Self {
        Self {
            journey: None,
            turns: Some(meter),
            ..Self::new(spec, ALWAYS)
        }
    }

    /// Moves the window, before anything has fallen in it.
    pub(crate) fn restart(&mut self, spec: &Spec, timeline: Timeline) {
        let new = Self::new(spec, timeline);
        let pairs = self.classes[..self.logins].iter_mut().zip(new.classes);
        for (old, new) in pairs.chain(self.journey.as_mut().zip(new.journey)) {
            old.continue_as(new);
        }
    }

    #[inline]
    pub(crate) fn is_login(&self, class: usize) -> bool {
        class >= self.logins
    }

    /// Those whose requests make the figures.
    pub(crate) fn counted(&self) -> &[Recorder] {
        &self.classes[..self.logins]
    }

    /// Whether every request and journey that bears on the window has ended.
    pub(crate) fn is_settled(&self) -> bool {
        (self.counted().iter().chain(&self.journey)).all(|it| it.outstanding() == 0)
    }

    pub(crate) fn ok_replies(&self) -> u64 {
        self.counted().iter().map(Recorder::ok_ever).sum()
    }

    /// Returns the `ok` replies since the last call, and the sum of their latencies.
    pub(crate) fn publish(&mut self, to: &Published) -> (u64, Nanos) {
        (self.classes[..self.logins].iter_mut()).for_each(|it| it.publish(to));
        let waited = self.counted().iter().map(Recorder::waited);
        let now = (self.ok_replies(), waited.fold(0, Nanos::wrapping_add));
        let before = std::mem::replace(&mut self.published, now);
        (now.0 - before.0, now.1.wrapping_sub(before.1))
    }

    #[inline]
    pub(crate) fn observer(&mut self, now: Nanos) -> impl Observer {
        (&mut self.classes[..], now)
    }

    /// Every request that ends is told of here, beside its recorder.
    #[inline]
    pub(crate) fn meter(&mut self, ending: Ending, due: Nanos, now: Nanos) {
        if let Some(turns) = &mut self.turns {
            turns.ended(ending == Ending::Ok, due, now);
        }
        if let Some(stages) = &mut self.stages {
            stages.ended(ending, due, now);
        }
    }

    /// A scheduled request, and any journey that it would have begun, found no free connection.
    pub(crate) fn never_dispatched(&mut self, class: usize, due: Nanos, wait: Nanos, now: Nanos) {
        for recorder in [&mut self.classes[class]]
            .into_iter()
            .chain(&mut self.journey)
        {
            recorder.never_dispatched(due, wait, now);
        }
    }

    #[inline]
    pub(crate) fn begin_journey(&mut self, due: Nanos, now: Nanos) -> Option<Flight> {
        let recorder = self.journey.as_mut()?;
        let mut flight = recorder.begin(due);
        recorder.sent(&mut flight, now);
        Some(flight)
    }

    /// Its latency is the time `spent` on its steps, without the pauses between them.
    #[inline]
    pub(crate) fn end_journey(
        &mut self,
        mut flight: Flight,
        spent: Nanos,
        failed_at: Option<usize>,
        now: Nanos,
    ) {
        let Some(recorder) = &mut self.journey else {
            return;
        };
        flight.due = now.saturating_sub(spent).max(flight.due);
        match failed_at {
            None => recorder.ok(flight, now, now),
            Some(step) => recorder.failed_for(flight, step, now),
        }
    }

    pub(crate) fn abandon_journey(&mut self, flight: Flight) {
        self.journey.iter_mut().for_each(|it| it.unfinished(flight));
    }

    /// `backlog` counts, for each class, the scheduled requests that an interruption left.
    pub(crate) fn finish(&mut self, elapsed: Nanos, backlog: &[u64]) -> Outcome {
        let finish = |(recorder, &backlog): (Recorder, _)| recorder.finish(elapsed, backlog);
        // Only their outcomes and their latency are of use.
        let apart = |stats: Stats| Stats {
            service_time: Default::default(),
            first_byte: Default::default(),
            series: Default::default(),
            trace: Default::default(),
            ..stats
        };
        let logins = self.classes.drain(self.logins..).map(|it| it.finish(0, 0));
        let logins = logins.map(apart).collect();
        self.logins = 0;
        Outcome {
            classes: self.classes.drain(..).zip(backlog).map(finish).collect(),
            logins,
            journey: (self.journey.take().zip(backlog.first())).map(|it| apart(finish(it)).into()),
            stages: self.stages.take().map_or(Vec::new(), StageMeter::finish),
            ..Outcome::default()
        }
    }
}

impl Observer for (&mut [Recorder], Nanos) {
    #[inline]
    fn sending(&mut self, flight: &mut Flight) {
        self.0[flight.class()].sent(flight, self.1);
    }

    #[inline]
    fn bytes(&mut self, class: usize, sent: usize, received: usize) {
        self.0[class].bytes(sent, received, self.1);
    }
}
