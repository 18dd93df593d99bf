//! What the driver has counted, during the run and at its end.

use super::Driver;
use crate::stats::Recorder;
use crate::{Connections, Control, NEVER, Nanos, Outcome, SECOND, seconds};

/// So many requests of a backlog are looked at one by one, so that an interrupted run ends
/// promptly. The rest is reckoned from the rate and the weights.
const BACKLOG_WALKED: usize = 1_000_000;

impl Driver<'_> {
    /// Whether every request that bears on the window has ended.
    pub(crate) fn is_settled(&self, now: Nanos) -> bool {
        self.pacer.is_spent(now) && self.ledger.is_settled()
    }

    pub(crate) fn ok_replies(&self) -> u64 {
        self.ledger.ok_replies()
    }

    pub(crate) fn publish(&mut self, control: &Control) {
        let (replies, waited) = self.ledger.publish(&control.latencies);
        control.add_replies(replies, waited);
    }

    /// Only [`Self::prepare_turns`] may follow, and only if nothing was in flight.
    pub(crate) fn finish(&mut self, now: Nanos) -> Outcome {
        let interrupted = !self.is_settled(now);
        let end = match self.timeline.closes {
            NEVER if !interrupted => self.greatest(Recorder::last_end),
            closes => closes.min(now),
        };
        let elapsed = end.saturating_sub(self.timeline.opens);
        let backlog = self.drain_backlog(now);
        // An interruption cuts every wait short, so only a very long one counts as starvation.
        let too_long = SECOND.max(2 * self.greatest(Recorder::slowest_ok));
        let (mut answered, mut starved) = (0, 0);
        for slot in &mut self.slots {
            let oldest = slot.connection.oldest();
            if oldest.is_some_and(|flight| interrupted && now > flight.due + too_long) {
                match slot.connection.unended() {
                    Some(_) => self.unended += 1,
                    None => slot.waited_in_vain = true,
                }
            }
            let classes = &mut self.ledger.classes;
            (slot.connection).for_each_flight(|it| classes[it.class()].unfinished(*it));
            answered += u64::from(slot.answered);
            starved += u64::from(slot.waited_in_vain && !slot.answered && elapsed > 0);
        }
        let (journeys, waiting) = self
            .trips
            .as_mut()
            .map(|it| it.abandon())
            .unwrap_or_default();
        (journeys.into_iter()).for_each(|flight| self.ledger.abandon_journey(flight));
        (waiting.into_iter()).for_each(|it| self.ledger.classes[it.class()].unfinished(it));
        let late_logins = self.trips.as_ref().filter(|_| !self.spec.has_ramp());
        Outcome {
            threads: 1,
            elapsed_s: seconds(elapsed),
            interrupted,
            connections: Connections {
                asked: self.slots.len() as u64,
                opened: self.opened,
                answered,
            },
            starved,
            stray: self.stray,
            unended: self.unended,
            handshakes: self.handshakes.finish().map(Box::new),
            stream_limit: self.stream_limit,
            late_logins: late_logins.map_or(0, |trips| trips.late_logins),
            ..self.ledger.finish(elapsed, &backlog)
        }
    }

    fn greatest(&self, time: fn(&Recorder) -> Nanos) -> Nanos {
        self.ledger.counted().iter().map(time).fold(0, Nanos::max)
    }

    /// For each class, the scheduled requests of the window that were due and never taken.
    fn drain_backlog(&mut self, now: Nanos) -> Vec<u64> {
        let mut backlog = vec![0; self.spec.classes.len()];
        if self.pacer.is_open() {
            let end = now.min(self.timeline.closes - 1);
            for due in std::iter::from_fn(|| self.pacer.take(end)).take(BACKLOG_WALKED) {
                backlog[self.script.skip(due)] += u64::from(due >= self.timeline.opens);
            }
            let rest = self.script.divide(self.pacer.expected_by(end));
            (backlog.iter_mut().zip(rest)).for_each(|(count, more)| *count += more);
        }
        backlog
    }
}
