//! Notices when a server that had been answering gave no `ok` reply for half a timeout.

use crate::{NEVER, Nanos};

pub(super) struct Stalls {
    least: Nanos,
    last_ok: Nanos,
    /// When the last stall ended, or 0.
    resumed: Nanos,
}

impl Stalls {
    pub(crate) fn new(timeout: Nanos) -> Self {
        Self {
            least: timeout / 2,
            last_ok: NEVER,
            resumed: 0,
        }
    }

    #[inline]
    pub(crate) fn ok(&mut self, now: Nanos) {
        if self.is_on(now) {
            self.resumed = now;
        }
        self.last_ok = now;
    }

    pub(crate) fn any_between(&self, from: Nanos, now: Nanos) -> bool {
        self.is_on(now) || self.resumed > from
    }

    #[inline]
    fn is_on(&self, now: Nanos) -> bool {
        now.saturating_sub(self.last_ok) > self.least
    }
}
