//! Throughput in each tenth of the window.

use crate::Nanos;
use crate::pacer::Timeline;

const TENTHS: usize = 10;

/// Spreads each `ok` reply over the tenths of the window in which it was in flight.
pub(super) struct Tenths {
    edges: [Nanos; TENTHS + 1],
    pub ok: [f64; TENTHS],
    /// The tenth in which the last reply ended, and most likely all of the next one lies.
    current: usize,
}

impl Tenths {
    pub(crate) fn new(Timeline { opens, closes, .. }: Timeline) -> Self {
        Self {
            edges: std::array::from_fn(|i| opens + (closes - opens) * i as u64 / TENTHS as u64),
            ok: [0.0; TENTHS],
            current: 0,
        }
    }

    #[inline]
    pub(crate) fn credit(&mut self, sent: Nanos, ended: Nanos) {
        let ended = ended.max(sent + 1);
        if sent >= self.edges[self.current] && ended <= self.edges[self.current + 1] {
            self.ok[self.current] += 1.0;
            return;
        }
        for (tenth, edges) in self.edges.windows(2).enumerate() {
            let inside = ended.min(edges[1]).saturating_sub(sent.max(edges[0]));
            if inside > 0 {
                self.ok[tenth] += inside as f64 / (ended - sent) as f64;
                self.current = tenth;
            }
        }
    }
}
