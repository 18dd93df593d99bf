//! Sets the hosts' monotonic clocks against ours, from round trips. Wall clocks play no part.

use std::time::Duration;

use photofinish_protocol::{Request, Time, TrialError};

use super::Runners;

const ROUND_TRIPS: usize = 5;
/// For the load's threads to wake and lay out their connections, and for a first snapshot.
const LEAST_LEAD: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// Its time less ours.
    offset_s: f64,
    /// The shortest. The host read its clock at some time within it.
    round_trip_s: f64,
}

impl Clock {
    fn from_round_trip(sent: Time, theirs: Time, received: Time) -> Self {
        Self {
            offset_s: theirs.0 - (sent.0 + received.0) / 2.0,
            round_trip_s: received.0 - sent.0,
        }
    }

    pub(crate) fn theirs(self, ours: Time) -> Time {
        Time(ours.0 + self.offset_s)
    }

    /// The most by which [`Self::theirs`] is wrong.
    pub(crate) fn error_s(self) -> f64 {
        self.round_trip_s / 2.0
    }
}

/// Each host's clock, and a time of ours that a request will reach them all before.
pub(crate) async fn agree(
    runners: &Runners,
    connections: u32,
) -> Result<(Vec<Clock>, Time), TrialError> {
    let mut readings = vec![Vec::new(); runners.hosts.len()];
    for _ in 0..ROUND_TRIPS {
        let trips = (0..runners.hosts.len()).map(|host| {
            let sent = Time::now();
            let theirs = runners.timed_call(host, Request::Time);
            async move {
                let (theirs, received) = theirs.await?;
                Ok(Clock::from_round_trip(sent, theirs, received))
            }
        });
        let clocks = super::runners::all(trips.collect()).await?;
        for (all, clock) in readings.iter_mut().zip(clocks) {
            all.push(clock);
        }
    }
    for all in &mut readings {
        all.sort_by(|a, b| a.round_trip_s.total_cmp(&b.round_trip_s));
    }
    let usual = readings.iter().map(|all| all[ROUND_TRIPS / 2].round_trip_s);
    let lead = LEAST_LEAD + Duration::from_nanos(500) * connections;
    let begins = Time::now().0 + lead.as_secs_f64() + 4.0 * usual.fold(0.0, f64::max);
    Ok((readings.iter().map(|all| all[0]).collect(), Time(begins)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_bounds_a_round_trip_however_lopsided() {
        for way_there in [0.0, 0.25, 1.0] {
            let read = Time(1000.0 + 5.0 + way_there);
            let clock = Clock::from_round_trip(Time(5.0), read, Time(6.0));
            assert_eq!(clock.error_s(), 0.5);
            assert_eq!(clock.theirs(Time(7.0)).0 - 1007.0, way_there - 0.5);
        }
    }
}
