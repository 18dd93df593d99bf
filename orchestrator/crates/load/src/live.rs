//! The rate and the latency of the last few seconds, for a progress line. No result uses them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Control, Point};

/// Long enough to smooth replies that come in waves.
const RECENT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Live {
    /// `ok` replies a second, warm-up or not.
    pub throughput: f64,
    pub p99_us: Option<f64>,
}

/// Follows one run with [`Self::look`], or several streams or hosts with [`Self::look_at`].
pub struct Watcher {
    /// The replies between looks, each with the time of the earlier look.
    recent: VecDeque<(Instant, Point)>,
    looked: Instant,
}

impl Watcher {
    pub fn new(started: Instant) -> Self {
        Self {
            recent: VecDeque::new(),
            looked: started,
        }
    }

    pub fn look(&mut self, control: &Control, now: Instant) -> Live {
        self.look_at(control.take_recent(), now)
    }

    /// `replies` is the merge of every [`Control::take_recent`] since the last look.
    pub fn look_at(&mut self, replies: Point, now: Instant) -> Live {
        self.recent.retain(|(from, _)| now - *from <= RECENT);
        let from = std::mem::replace(&mut self.looked, now);
        self.recent.push_back((from, replies));
        let mut all = Point::default();
        self.recent.iter().for_each(|(_, point)| all.merge(point));
        let span = (now - self.recent[0].0).max(Duration::from_millis(1));
        Live {
            throughput: all.ok as f64 / span.as_secs_f64(),
            p99_us: all.quantile_us(0.99),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MILLISECOND;
    use crate::stats::Unpublished;

    #[test]
    fn the_figures_follow_the_last_few_seconds() {
        let (control, start) = (Control::default(), Instant::now());
        let (mut watcher, mut thread) = (Watcher::new(start), Unpublished::new());
        let mut second = |at, replies, ms| {
            (0..replies).for_each(|_| thread.ok(ms * MILLISECOND));
            thread.publish(&control.latencies);
            let live = watcher.look(&control, start + Duration::from_secs(at));
            (live.throughput, live.p99_us.map(|us| (us / 1e3).round()))
        };
        assert_eq!(second(1, 0, 0), (0.0, None));
        assert_eq!(second(2, 100, 8), (50.0, Some(8.0)));
        assert_eq!(second(3, 20, 1), (40.0, Some(8.0)));
        assert_eq!(second(7, 30, 1), (10.0, Some(1.0)));
    }
}
