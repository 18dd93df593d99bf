//! The loop of a load thread in one turn.

use std::io;
use std::time::Duration;

use super::main_loop::{Shared, choose_wait};
use super::{Reactor, Wait};
use crate::driver::Driver;
use crate::turn::PATIENCE;
use crate::{Lap, Nanos, Turn, nanos};

pub(crate) fn take_turn(
    reactor: &mut impl Reactor,
    driver: &mut Driver,
    turn: Turn,
    shared: &Shared,
) -> io::Result<Lap> {
    // The server may have closed connections since the last turn.
    reactor.poll(Wait::No, driver)?;
    let (begins, length) = (shared.clock.time(turn.begins), nanos(turn.length));
    let (ok_before, gives_up) = (driver.ok_replies(), begins + length + nanos(PATIENCE));
    driver.begin_turn(begins, turn);
    let (mut now, mut had_events) = (shared.clock.now(), false);
    while now < gives_up && !driver.pause_if_spent(now) {
        let edge = Some(driver.sends_until()).filter(|&edge| edge > now);
        let until = driver.tick(now, reactor.io()).min(edge.unwrap_or(gives_up));
        // An open loop that was behind has just sent its last request.
        if driver.pause_if_spent(now) {
            break;
        }
        let wait = choose_wait(driver, shared, now, until, had_events);
        had_events = reactor.poll(wait, driver)?;
        now = shared.clock.now();
    }
    let is_drained = now < gives_up && drain(reactor, driver, shared)?;
    let since = |time: Nanos| Duration::from_nanos(shared.clock.now().saturating_sub(time));
    Ok(Lap {
        ok: driver.ok_replies() - ok_before,
        took: since(begins),
        drain: since(now),
        is_stuck: !is_drained,
    })
}

/// Sends nothing more, and waits for what is in flight. False if that takes too long.
pub(super) fn drain(
    reactor: &mut impl Reactor,
    driver: &mut Driver,
    shared: &Shared,
) -> io::Result<bool> {
    driver.pause();
    let mut now = shared.clock.now();
    let gives_up = now + nanos(PATIENCE);
    loop {
        let until = driver.tick(now, reactor.io()).min(gives_up);
        if driver.is_idle() || now >= gives_up {
            return Ok(driver.is_idle());
        }
        reactor.poll(Wait::Until(until), driver)?;
        now = shared.clock.now();
    }
}
