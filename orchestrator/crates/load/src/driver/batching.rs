//! When replies may be left to gather for a moment, to save waking up for each.
//!
//! We do that only in a closed loop whose every request queues at the server. There the latency
//! equals the requests in flight divided by the server's throughput. Time that a reply waits here
//! is taken off its next request's wait in that queue, so the latency stays the same. Under any
//! other load the wait would add to the latency, so replies are read at once.

use crate::{MICROSECOND, NEVER, Nanos};

/// A queue is standing when every recent reply took this many times the quickest ever of its class.
/// Against the quickest of all classes, a round of slow requests would pass for a queue.
const QUEUED: Nanos = 4;
/// A hold is at most this part of the quickest recent latency, which bounds the harm when a
/// server that has merely become slower is taken for one with a queue.
const PARTS: Nanos = 32;
const LONGEST: Nanos = 50 * MICROSECOND;
/// A hold must be expected to gather this many lanes' replies, or its timer costs more than it saves.
const WORTHWHILE: u64 = 2;

pub(super) struct Batching {
    /// Connections, or HTTP/2's streams. The replies of one lane come together, and wake us once.
    lanes: u64,
    /// Replies between two decisions: as many as can be in flight.
    round: u64,
    seen: u64,
    quickest_of_round: Nanos,
    has_all_queued: bool,
    /// For each class.
    quickest_ever: Vec<Nanos>,
    hold: Nanos,
}

impl Batching {
    pub(crate) fn new(lanes: usize, pipeline: usize, classes: usize) -> Self {
        Self {
            lanes: lanes as u64,
            round: (lanes * pipeline) as u64,
            seen: 0,
            quickest_of_round: NEVER,
            has_all_queued: true,
            quickest_ever: vec![NEVER; classes],
            hold: 0,
        }
    }

    pub(crate) fn hold(&self) -> Nanos {
        self.hold
    }

    #[inline]
    pub(crate) fn observe(&mut self, class: usize, latency: Nanos) {
        // A login has no class here.
        let Some(quickest) = self.quickest_ever.get_mut(class) else {
            return;
        };
        *quickest = latency.min(*quickest);
        self.has_all_queued &= latency >= QUEUED * *quickest;
        self.quickest_of_round = self.quickest_of_round.min(latency);
        self.seen += 1;
        if self.seen == self.round {
            let quickest = std::mem::replace(&mut self.quickest_of_round, NEVER);
            self.seen = 0;
            let hold = LONGEST.min(quickest / PARTS);
            let queued = std::mem::replace(&mut self.has_all_queued, true);
            let worthwhile = hold * self.lanes >= WORTHWHILE * quickest;
            self.hold = if queued && worthwhile { hold } else { 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hold after one first reply and three rounds of these latencies.
    fn hold_us(connections: usize, first_us: Nanos, latencies_us: &[Nanos]) -> Nanos {
        let mut batching = Batching::new(connections, 1, 1);
        let later = latencies_us.iter().cycle().take(3 * connections);
        for latency in [first_us].iter().chain(later) {
            batching.observe(0, latency * MICROSECOND);
        }
        batching.hold() / MICROSECOND
    }

    #[test]
    fn replies_are_held_only_behind_a_standing_queue_and_only_briefly() {
        assert_eq!(hold_us(100, 25, &[640, 700]), 20);
        assert_eq!(hold_us(10_000, 25, &[80_000]), 50);
        assert_eq!(hold_us(100, 640, &[640]), 0, "a plain delay");
        assert_eq!(hold_us(100, 25, &[640, 640, 30]), 0, "some do not queue");
        assert_eq!(hold_us(10, 25, &[640]), 0, "too few connections");
        assert_eq!(hold_us(100, 25, &[200_000]), 0, "too few replies");
    }

    #[test]
    fn a_round_of_slow_requests_is_no_queue() {
        let mut batching = Batching::new(100, 1, 2);
        batching.observe(0, 25 * MICROSECOND);
        (0..300).for_each(|_| batching.observe(1, 640 * MICROSECOND));
        assert_eq!(batching.hold(), 0);
    }
}
