//! What this model lacks for waiting: ways to park the coroutine where a library would block its
//! worker thread or expect tokio.

mod link;
mod timed;

use std::time::Duration;

use may::coroutine::{self, JoinHandle};
use may::sync::Blocker;
use photofinish_sync::Sleeper;

pub use link::{Link, Wire};
pub use timed::TimedStream;

#[allow(unsafe_code)]
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    // SAFETY: no coroutine here holds a thread-local across a wait, and `STACK_BYTES` covers the
    // deepest of them, PostgreSQL's handshake.
    unsafe { coroutine::spawn(work) }
}

/// A coroutine at the gate of a pool. may's own semaphore passes over the waiters that have timed
/// out by recursion, and a stall leaves more of them than a coroutine's stack has room for.
pub struct Parked(Blocker);

impl Sleeper for Parked {
    fn current() -> Parked {
        Parked(Blocker::new(true))
    }

    fn sleep(&self, at_most: Option<Duration>) {
        // may rounds down to milliseconds, and takes none to mean for ever.
        let at_most = at_most.map(|it| it + Duration::from_millis(1));
        if self.0.park(at_most).is_err() {
            coroutine::yield_now();
        }
    }

    fn wake(&self) {
        self.0.unpark();
    }
}

pub fn sleep(duration: Duration) {
    if !duration.is_zero() {
        coroutine::sleep(duration);
        // may resumes a sleeper on its one timer thread; this moves it back to a worker.
        coroutine::yield_now();
    }
}
