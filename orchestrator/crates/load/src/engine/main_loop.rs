//! The loop of a load thread.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::turn_loop::drain;
use super::{Clock, Reactor, Wait, os};
use crate::driver::Driver;
use crate::pacer::Timeline;
use crate::{Control, MICROSECOND, MILLISECOND, NEVER, Nanos, Outcome, seconds};

/// How often a thread publishes its count and looks for a stop.
const CHECK_EVERY: Nanos = 20 * MILLISECOND;
/// How long before a send time a thread stops sleeping: more than it takes to wake an idle CPU.
const SPIN_LEAD: Nanos = 250 * MICROSECOND;

/// What the threads of a run share. Each keeps up its load until all have settled, since a
/// server relieved of some connections would treat the last requests better than the rest.
pub(crate) struct Shared<'a> {
    pub control: &'a Control,
    pub clock: Clock,
    pub unsettled: AtomicU32,
    /// A thread has failed, so the others need not go on.
    pub abandoned: AtomicBool,
    /// Busy-wait for send times.
    pub spin: bool,
    /// For how long after the window the load is kept up for the sake of other runs.
    pub linger: Nanos,
    /// Whether turns follow the window.
    pub takes_turns: bool,
}

/// A thread's CPU time at one moment, and how much of it was busy-waiting.
#[derive(Clone, Copy)]
struct CpuTime {
    cpu: Nanos,
    spun: Nanos,
}

/// Also says whether turns can follow, for which nothing may be left in flight.
pub(crate) fn main_loop(
    reactor: &mut impl Reactor,
    driver: &mut Driver,
    timeline: Timeline,
    shared: &Shared,
) -> io::Result<(Outcome, bool)> {
    let usage = |spun| CpuTime {
        cpu: os::thread_cpu_time(),
        spun,
    };
    let (mut at_open, mut at_close) = (None, None);
    let (mut spun, mut check_at) = (0, 0);
    let (mut settled, mut had_events) = (false, false);
    let lingers_until = match timeline.closes {
        NEVER => 0,
        closes => closes + shared.linger,
    };
    let mut now = shared.clock.now();
    loop {
        if now >= check_at {
            driver.publish(shared.control);
            if shared.control.is_stopped() || shared.abandoned.load(Relaxed) {
                break;
            }
            let edge = if now < timeline.opens {
                timeline.opens
            } else if now < timeline.closes {
                at_open.get_or_insert_with(|| usage(spun));
                timeline.closes
            } else {
                at_close.get_or_insert_with(|| usage(spun));
                NEVER
            };
            check_at = edge.min(now + CHECK_EVERY);
        }

        let dispatched = driver.dispatched();
        let until = driver.tick(now, reactor.io()).min(check_at);
        if !settled && driver.is_settled(now) {
            settled = true;
            at_close.get_or_insert_with(|| usage(spun));
            if shared.unsettled.fetch_sub(1, Relaxed) == 1 {
                shared.control.announce_settled();
            }
        }
        if settled && now >= lingers_until && shared.unsettled.load(Relaxed) == 0 {
            break;
        }
        let wait = choose_wait(driver, shared, now, until, had_events);
        had_events = reactor.poll(wait, driver)?;

        let before = std::mem::replace(&mut now, shared.clock.now());
        if shared.spin && wait == Wait::No && !had_events && driver.dispatched() == dispatched {
            // A long gap is time in which the thread did not run at all.
            spun += (now - before).min(20 * MICROSECOND);
        }
    }

    driver.publish(shared.control);
    let end = at_close.unwrap_or_else(|| usage(spun));
    let start = at_open.unwrap_or(end);
    let cpu = end.cpu.saturating_sub(start.cpu);
    let working = cpu.saturating_sub(end.spun.saturating_sub(start.spun));
    let is_drained = shared.takes_turns && settled && drain(reactor, driver, shared)?;
    let mut outcome = driver.finish(now);
    outcome.cpu_s = seconds(cpu);
    if outcome.elapsed_s > 0.0 {
        outcome.busy = (seconds(working) / outcome.elapsed_s).min(1.0);
    }
    Ok((outcome, is_drained))
}

/// How to wait for replies, if the driver has nothing else to do before `until`.
#[inline]
pub(super) fn choose_wait(
    driver: &Driver,
    shared: &Shared,
    now: Nanos,
    mut until: Nanos,
    had_events: bool,
) -> Wait {
    if shared.spin {
        until = until.min(driver.next_send().saturating_sub(SPIN_LEAD));
    }
    match driver.hold() {
        _ if until <= now => Wait::No,
        hold @ 1.. if had_events && now + hold < until => Wait::Gather(hold),
        _ => Wait::Until(until),
    }
}
