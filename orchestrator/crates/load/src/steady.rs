//! Finds the end of a warm-up: when the server no longer gets faster.
//!
//! It watches the mean latency. In a closed loop that is the inverse of the throughput, and under
//! any other load, where the throughput is given, it is what shows the server's speed.

use std::time::{Duration, Instant};

use crate::{Control, Nanos};

const STEP: Duration = Duration::from_millis(50);
pub const SHORTEST_WARMUP: Duration = Duration::from_millis(900);
/// Also where too few replies come to tell.
pub const LONGEST_WARMUP: Duration = Duration::from_secs(30);
/// A third of the time has to hold this many replies.
const LEAST_REPLIES: u64 = 10;
/// The last third may be this much faster than the one before it.
const GAIN: f64 = 1.05;

/// Returns how long that took. `has_failed` ends it early.
pub(crate) fn await_steady(control: &Control, has_failed: impl Fn() -> bool) -> Duration {
    let (started, mut totals) = (Instant::now(), vec![(0, 0)]);
    while started.elapsed() < LONGEST_WARMUP && !control.is_stopped() && !has_failed() {
        std::thread::sleep(STEP);
        totals.push((control.replies(), control.waited()));
        if started.elapsed() >= SHORTEST_WARMUP && is_steady(&totals) {
            break;
        }
    }
    started.elapsed()
}

/// `totals` are the replies and the sum of their latencies, at even times from the start.
fn is_steady(totals: &[(u64, Nanos)]) -> bool {
    let last = totals.len() - 1;
    let mean_latency = |third: usize| {
        let (from, to) = (totals[last * third / 3], totals[last * (third + 1) / 3]);
        let replies = Some(to.0 - from.0).filter(|&replies| replies >= LEAST_REPLIES)?;
        Some(to.1.wrapping_sub(from.1) as f64 / replies as f64)
    };
    let (middle, latest) = (mean_latency(1), mean_latency(2));
    (middle.zip(latest)).is_some_and(|(middle, latest)| middle <= GAIN * latest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The step at which a closed loop with this rate for each step is found steady.
    fn steady_at(rate: impl Fn(u64) -> u64) -> Option<u64> {
        let mut totals = vec![(0, 0)];
        (1..600).find(|&step| {
            totals.push((totals[totals.len() - 1].0 + rate(step), step * 1000));
            step >= 18 && is_steady(&totals)
        })
    }

    #[test]
    fn a_warm_up_lasts_for_as_long_as_the_server_gains() {
        assert_eq!(steady_at(|_| 1000), Some(18));
        assert!((100..300).contains(&steady_at(|step| 10 * step.min(100)).unwrap()));
        assert_eq!(steady_at(|step| step), None);
        assert!(steady_at(|step| u64::from(step % 4 == 0)).unwrap() > 100);
    }
}
