//! The handle through which other threads start, watch and stop a run.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crate::stats::Published;
use crate::{Nanos, Point};

/// How often a held run looks for its start or its stop. A signal handler could not wake it.
const GATE_CHECK: Duration = Duration::from_millis(1);

/// Good for one run only: its start, window and stop are each set once.
#[derive(Debug, Default)]
pub struct Control {
    held: bool,
    lingers: bool,
    stays_connected: bool,
    prepared: AtomicBool,
    begins: OnceLock<Instant>,
    settled: AtomicBool,
    stopped: AtomicBool,
    window_opens: OnceLock<Instant>,
    replies: AtomicU64,
    /// The sum of their latencies. It may wrap.
    waited: AtomicU64,
    pub(crate) latencies: Published,
}

impl Control {
    /// For a run that starts together with others: once [`Self::is_prepared`], it waits for
    /// [`Self::begin_at`] or [`Self::stop`].
    pub fn held() -> Self {
        Self {
            held: true,
            ..Self::default()
        }
    }

    /// For a run that ends together with others, since a server relieved of one part or stream
    /// would treat the last requests of the rest better. Once [`Self::is_settled`], the run keeps
    /// up its unrecorded load until [`Self::stop`], which then is no interruption: stop all when
    /// all have settled. Left alone, it ends one timeout after its window. A fixed count has no
    /// load to keep up, and ends at once.
    pub fn lingering(self) -> Self {
        Self {
            lingers: true,
            ..self
        }
    }

    /// For a run whose server is inspected afterwards, while it still has a thread for each
    /// connection. Once [`Self::is_settled`], [`crate::run`] keeps them open until [`Self::stop`].
    pub fn staying_connected(self) -> Self {
        Self {
            stays_connected: true,
            ..self
        }
    }

    /// Whether the threads are set up, the connections proven and the server steady, as far as
    /// those were asked for. A run that fails never is.
    pub fn is_prepared(&self) -> bool {
        self.prepared.load(Relaxed)
    }

    /// Sets the start of a held run's warm-up, once. Leave it 10 ms or more: the schedule holds
    /// even if that time has passed, and what was due by then is sent late.
    pub fn begin_at(&self, begins: Instant) {
        self.begins.get_or_init(|| begins);
    }

    /// Whether every request of the window has ended.
    pub fn is_settled(&self) -> bool {
        self.settled.load(Relaxed)
    }

    /// Ends the run within about 100 ms; requests in flight count as `unfinished`.
    /// Safe to call from a signal handler.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Known from the moment the warm-up begins.
    pub fn window_opens(&self) -> Option<Instant> {
        self.window_opens.get().copied()
    }

    /// The `ok` replies so far, warm-up included, a few milliseconds out of date.
    pub fn replies(&self) -> u64 {
        self.replies.load(Relaxed)
    }

    /// The `ok` replies since the last call, for a [`crate::Watcher`] here or on another host.
    pub fn take_recent(&self) -> Point {
        self.latencies.take()
    }

    /// Waits for the time at which a held run is to begin. `None` leaves that to the run.
    pub(crate) fn await_start(&self) -> Option<Instant> {
        self.prepared.store(true, Relaxed);
        while self.held && self.begins.get().is_none() && !self.is_stopped() {
            std::thread::sleep(GATE_CHECK);
        }
        self.begins.get().copied()
    }

    pub(crate) fn await_leave(&self) {
        while self.stays_connected && !self.is_stopped() {
            std::thread::sleep(GATE_CHECK);
        }
    }

    pub(crate) fn lingers(&self) -> bool {
        self.lingers
    }

    pub(crate) fn announce_window(&self, opens: Instant) {
        self.window_opens.get_or_init(|| opens);
    }

    pub(crate) fn announce_settled(&self) {
        self.settled.store(true, Relaxed);
    }

    pub(crate) fn waited(&self) -> Nanos {
        self.waited.load(Relaxed)
    }

    pub(crate) fn add_replies(&self, count: u64, waited: Nanos) {
        self.replies.fetch_add(count, Relaxed);
        self.waited.fetch_add(waited, Relaxed);
    }
}
