//! The part of a connection pool that doesn't wait: its limits and its bookkeeping.

mod entry;

use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use self::entry::{Effect, PoolEntry};
use crate::{CallError, CallResult, PoolLimits, Service, Unavailable};

/// An outage under load must not turn into a benchmark of the log.
const LOG_EVERY: Duration = Duration::from_secs(1);

/// A pool as `/status` shows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolUse {
    pub size: usize,
    pub in_use: usize,
    pub waiting: usize,
    /// The waits for a connection that have ended since the start, with one or with a refusal.
    #[serde(default)]
    pub calls: u64,
    /// The time that they took together.
    #[serde(default)]
    pub waited_s: f64,
}

/// Counts a pool's callers, keeps them to its limits, and logs its failures.
pub struct Ledger {
    service: Service,
    size: usize,
    limits: PoolLimits,
    /// The requests that have a connection or wait for one.
    callers: AtomicUsize,
    /// The requests that wait for a thread, and will ask for a connection once they have it.
    queued: AtomicUsize,
    calls: AtomicU64,
    waited_ns: AtomicU64,
    /// Goes up each time that the service drops its connections, as in a restart.
    generation: AtomicU64,
    last_logged: Mutex<Option<Instant>>,
}

/// A request that a [`Ledger`] counts, until it is dropped.
pub struct Caller<'a> {
    ledger: &'a Ledger,
    count: &'a AtomicUsize,
    since: Instant,
}

impl Ledger {
    pub fn new(service: Service, size: usize, limits: PoolLimits) -> Ledger {
        Ledger {
            service,
            size,
            limits,
            callers: AtomicUsize::new(0),
            queued: AtomicUsize::new(0),
            calls: AtomicU64::new(0),
            waited_ns: AtomicU64::new(0),
            generation: AtomicU64::new(0),
            last_logged: Mutex::new(None),
        }
    }

    /// Takes in a request that wants a connection now.
    pub fn enter(&self) -> Result<Caller<'_>, Unavailable> {
        let limit = self.places_beside(self.queued.load(Relaxed));
        self.count(&self.callers, limit.map(|places| self.size + places))
    }

    /// Takes in a request that must first wait for a thread.
    pub fn queue(&self) -> Result<Caller<'_>, Unavailable> {
        self.count(&self.queued, self.places_beside(self.usage().waiting))
    }

    /// The part of `max_waiting` that `waiting` requests leave. Waits for a thread and for a
    /// connection share it.
    fn places_beside(&self, waiting: usize) -> Option<usize> {
        Some((self.limits.max_waiting? as usize).saturating_sub(waiting))
    }

    fn count<'a>(
        &'a self,
        count: &'a AtomicUsize,
        limit: Option<usize>,
    ) -> Result<Caller<'a>, Unavailable> {
        let one_more = |now| limit.is_none_or(|limit| now < limit).then_some(now + 1);
        if count.fetch_update(Relaxed, Relaxed, one_more).is_err() {
            self.calls.fetch_add(1, Relaxed);
            return Err(Unavailable::TooManyWaiting(self.service));
        }
        Ok(Caller {
            ledger: self,
            count,
            since: Instant::now(),
        })
    }

    pub fn usage(&self) -> PoolUse {
        let callers = self.callers.load(Relaxed);
        PoolUse {
            size: self.size,
            in_use: callers.min(self.size),
            waiting: callers.saturating_sub(self.size),
            calls: self.calls.load(Relaxed),
            waited_s: self.waited_ns.load(Relaxed) as f64 / 1e9,
        }
    }

    fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    /// Notes the loss of a connection. All that were opened in its generation count as one loss.
    fn end_generation(&self, generation: u64) {
        self.generation.fetch_max(generation + 1, Relaxed);
    }

    /// An entry for a connection opened at the start: empty, and logged, if that failed.
    pub fn entry<C>(&self, opened: CallResult<C>) -> PoolEntry<C> {
        PoolEntry::new(opened.map_err(|error| self.report(&error)).ok())
    }

    /// Logs the cause, and gives what the client is told.
    pub fn report(&self, error: &CallError) -> Unavailable {
        if let Ok(mut last) = self.last_logged.try_lock()
            && last.is_none_or(|last| last.elapsed() >= LOG_EVERY)
        {
            *last = Some(Instant::now());
            let (service, mut error) = (self.service, error.to_string());
            if error.contains("no encryption") || error.contains("SSL") {
                error += ". The built-in servers have no TLS to PostgreSQL";
            }
            // `eprintln!` would panic in a handler once nobody reads the log.
            let _ = writeln!(
                io::stderr(),
                "warning: {service} failed, so its endpoints answer 503 until it works: {error}"
            );
        }
        Unavailable::Failed(self.service)
    }
}

impl Caller<'_> {
    pub fn ledger(&self) -> &Ledger {
        self.ledger
    }

    pub fn waited(&self) -> Duration {
        self.since.elapsed()
    }

    /// Adds the time for which it has waited for a thread.
    pub fn having_waited(mut self, time: Duration) -> Self {
        self.since -= time;
        self
    }

    /// How much longer it may wait, if there is a limit.
    pub fn time_left(&self) -> Option<Duration> {
        Some(self.ledger.limits.timeout?.0.saturating_sub(self.waited()))
    }

    /// Records the end of the wait. No `permit` means that it timed out.
    pub fn end_wait<T>(&self, permit: Option<T>) -> Result<T, Unavailable> {
        match permit {
            Some(permit) => {
                self.count_wait();
                Ok(permit)
            }
            None => Err(self.time_out()),
        }
    }

    pub fn time_out(&self) -> Unavailable {
        self.count_wait();
        Unavailable::TimedOut(self.ledger.service)
    }

    fn count_wait(&self) {
        let waited = self.waited().as_nanos() as u64;
        self.ledger.waited_ns.fetch_add(waited, Relaxed);
        self.ledger.calls.fetch_add(1, Relaxed);
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_that_wait_for_a_thread_share_the_limit_with_those_that_wait_for_a_connection() {
        let limits = PoolLimits {
            timeout: None,
            max_waiting: Some(2),
        };
        let ledger = Ledger::new(Service::Memcached, 1, limits);
        let too_many = Some(Unavailable::TooManyWaiting(Service::Memcached));
        let (_served, waiting) = (ledger.enter().unwrap(), ledger.enter().unwrap());
        let _queued = ledger.queue().unwrap();
        assert_eq!(ledger.queue().err(), too_many);
        assert_eq!(ledger.enter().err(), too_many);
        drop(waiting);
        assert!(ledger.queue().is_ok());
        let _waiting = ledger.enter().unwrap();
        assert_eq!((ledger.usage().waiting, ledger.usage().calls), (1, 2));
    }
}
