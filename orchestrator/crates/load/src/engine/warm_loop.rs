//! The loop of a load thread in a warm-up whose end is not known yet.

use std::io;
use std::sync::mpsc::TryRecvError;

use super::Reactor;
use super::main_loop::{Shared, choose_wait};
use crate::driver::Driver;
use crate::pacer::Timeline;
use crate::{MILLISECOND, NEVER, Nanos};

/// Less than the notice that a start is given.
const CHECK_EVERY: Nanos = 2 * MILLISECOND;

/// Loads the server until the timeline that `ask` comes to give begins. `None` if none will come.
pub(crate) fn warm_up(
    reactor: &mut impl Reactor,
    driver: &mut Driver,
    shared: &Shared,
    ask: impl Fn() -> Result<Timeline, TryRecvError>,
) -> io::Result<Option<Timeline>> {
    let (mut timeline, mut check_at, mut had_events) = (None::<Timeline>, 0, false);
    loop {
        let now = shared.clock.now();
        if now >= check_at {
            driver.publish(shared.control);
            check_at = now + CHECK_EVERY;
            match timeline.map_or_else(&ask, Ok) {
                Ok(given) => timeline = Some(given),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => return Ok(None),
            }
        }
        let begins = timeline.map_or(NEVER, |it| it.begins);
        if now >= begins {
            return Ok(timeline);
        }
        let until = driver.tick(now, reactor.io()).min(check_at).min(begins);
        had_events = reactor.poll(choose_wait(driver, shared, now, until, had_events), driver)?;
    }
}
