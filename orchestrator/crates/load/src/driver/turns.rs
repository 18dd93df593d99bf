//! The driver's part in turns, which follow the window on the same connections.

use super::Driver;
use crate::pacer::Timeline;
use crate::stats::{Ledger, Recorder, TurnMeter};
use crate::{NEVER, Nanos, Sliced, Turn, nanos};

/// A turn lasts at least five waves of replies, so this part of it lets the others end their last.
const LINGER_PARTS: Nanos = 5;

pub(super) struct InTurns {
    /// Other threads or hosts load the server too, and may need a little longer for their turn.
    has_company: bool,
    /// The earliest time at which the turn under way stops sending.
    sends_until: Nanos,
}

impl Driver<'_> {
    /// Sends nothing more until the next turn.
    pub(crate) fn pause(&mut self) {
        self.pacer.halt();
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.pressing.is_empty() && self.slots.iter().all(|slot| slot.connection.is_empty())
    }

    /// After [`Self::finish`], with nothing in flight. From here on, every request is counted.
    pub(crate) fn prepare_turns(&mut self) {
        self.timeline = Timeline {
            begins: 0,
            opens: 0,
            closes: NEVER,
        };
        self.pacer.rewind();
        let in_flight = self
            .slots
            .iter()
            .map(|slot| slot.connection.capacity() as u64);
        let meter = TurnMeter::new((!self.pacer.is_open()).then(|| in_flight.sum()));
        self.ledger = Ledger::for_turns(self.spec, meter);
        self.turns = Some(Box::new(InTurns {
            has_company: self.slots.len() < self.spec.shape.connections() as usize,
            sends_until: 0,
        }));
    }

    pub(crate) fn begin_turn(&mut self, begins: Nanos, turn: Turn) {
        let turns = self.turns.as_mut().expect("the turns were prepared");
        let length = nanos(turn.length);
        self.ledger
            .turns
            .iter_mut()
            .for_each(|it| it.begin(begins, turn));
        let lingers = turns.has_company && !self.pacer.is_open();
        turns.sends_until = begins + length + if lingers { length / LINGER_PARTS } else { 0 };
        self.pacer.resume(begins, length);
    }

    /// Pauses once the turn has sent all that it should, and says whether it has.
    pub(crate) fn pause_if_spent(&mut self, now: Nanos) -> bool {
        let turns = self.turns.as_ref().expect("the turns were prepared");
        let is_spent = match self.pacer.is_open() {
            true => self.pacer.next_due() == NEVER,
            false => self.ledger.turns.as_ref().is_none_or(TurnMeter::is_over),
        };
        let is_spent = is_spent && now >= turns.sends_until;
        if is_spent {
            self.pause();
        }
        is_spent
    }

    /// When [`Self::pause_if_spent`] has to be called, even if nothing happens.
    pub(crate) fn sends_until(&self) -> Nanos {
        self.turns.as_ref().map_or(NEVER, |turns| turns.sends_until)
    }

    pub(crate) fn finish_turns(self) -> Sliced {
        Sliced {
            classes: self.ledger.counted().iter().map(Recorder::counts).collect(),
            halves: self.ledger.turns.map(TurnMeter::finish).unwrap_or_default(),
        }
    }
}
