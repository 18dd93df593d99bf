//! What the driver makes of a connection's events: each request that ends is counted here.

use super::{Driver, Io};
use crate::http::{Checked, Completion};
use crate::protocol::Event;
use crate::script::Sequel;
use crate::stats::{Ending, Flight, Phase};
use crate::{Failure, NEVER, Nanos};

impl Driver<'_> {
    /// Returns whether the socket is still the same. If a request has ended, the connection rests
    /// for at least `rest`.
    #[inline]
    pub(super) fn take_events(
        &mut self,
        id: usize,
        now: Nanos,
        rest: Nanos,
        io: &mut impl Io,
    ) -> bool {
        let mut events = std::mem::take(&mut self.workspace.context.events);
        let (mut pause, mut is_spent) = (None, false);
        // In place, since moving a reply that was only just written stalls the CPU.
        for event in &mut events {
            match *event {
                Event::Replied(ref mut reply) => pause = Some(self.replied(id, reply, now)),
                Event::Failed(flight, failure) => {
                    pause = Some(self.failed(id, flight, failure, now));
                }
                Event::TimedOut { flight, is_in_body } => {
                    pause = Some(self.timed_out(id, flight, is_in_body, now));
                }
                Event::Refused(flight) => self.ledger.classes[flight.class()].refused(),
                Event::Secured(handshake) => {
                    let took = now.saturating_sub(self.slots[id].since);
                    self.handshakes.record(handshake, took);
                }
                Event::Ready => {
                    self.note_stream_limit(id);
                    self.ready(id, now);
                }
                Event::Spent { by_server } => {
                    if by_server && self.keep_alive {
                        self.ledger.classes[0].closed_by_server(now);
                    }
                    is_spent = true;
                }
            }
        }
        events.clear();
        self.workspace.context.events = events;
        if is_spent {
            self.reopen(id, now, io);
        }
        match pause {
            Some(pause) => self.release(id, now, pause.max(rest)),
            // A connection that was on its way out had no room, and has now.
            None if is_spent && self.slots[id].connection.has_room() => self.release(id, now, 0),
            None => {}
        }
        !is_spent
    }

    /// The handshakes of a kept connection do not count in the latency of its first requests.
    fn ready(&mut self, id: usize, now: Nanos) {
        let slot = &mut self.slots[id];
        if !std::mem::replace(&mut slot.ever_ready, true)
            && self.keep_alive
            && !self.pacer.is_open()
        {
            slot.connection.for_each_flight(|flight| flight.due = now);
        }
    }

    /// This and the next two return how long the connection rests.
    #[inline]
    fn replied(&mut self, id: usize, reply: &mut Completion, now: Nanos) -> Nanos {
        let (slot, flight) = (&mut self.slots[id], reply.flight);
        slot.reused = true;
        slot.answered |= now >= self.timeline.opens;
        let is_late = now > flight.due + self.timeout;
        let sequel = match self.trips.as_mut().filter(|_| !is_late) {
            Some(trips) => trips.replied(id, reply, now),
            None => Sequel::Judged,
        };
        if let Some(kept) = reply.kept.take() {
            self.workspace.context.buffers.recycle_kept(kept);
        }
        let recorder = &mut self.ledger.classes[flight.class()];
        let ending = match sequel {
            _ if is_late => {
                recorder.timed_out(flight, self.timeout, now);
                Ending::GivenUp(self.timeout)
            }
            Sequel::Judged => {
                recorder.replied(reply, now);
                match reply.verdict {
                    Checked::Ok => Ending::Ok,
                    _ => Ending::Error,
                }
            }
            Sequel::Uncaptured(capture) => {
                recorder.failed_for(flight, capture, now);
                Ending::Error
            }
            Sequel::TooManyRedirects => return self.failed(id, flight, Failure::Redirects, now),
            Sequel::Redirected | Sequel::LoggedOut => return 0,
        };
        if let Some(batching) = self.batching.as_mut().filter(|_| ending == Ending::Ok) {
            batching.observe(flight.class(), now.saturating_sub(flight.due));
        }
        self.request_ended(id, flight, ending, now)
    }

    pub(super) fn failed(&mut self, id: usize, flight: Flight, why: Failure, now: Nanos) -> Nanos {
        self.ledger.classes[flight.class()].failed(flight, why, now);
        self.request_ended(id, flight, Ending::Error, now)
    }

    fn timed_out(&mut self, id: usize, flight: Flight, is_in_body: bool, now: Nanos) -> Nanos {
        let waited = self.timeout.min(now.saturating_sub(flight.due));
        // A request sent with little of its time left says nothing about its connection.
        let had_a_chance = flight.sent == NEVER || flight.sent <= flight.due + waited / 2;
        // Nor does a stall, for which an open loop opens connections that it never needs again.
        let recorder = &mut self.ledger.classes[flight.class()];
        let is_telling = had_a_chance
            && !recorder.met_a_stall(flight, now)
            && now >= self.timeline.opens
            && flight.phase != Phase::Drain;
        let slot = &mut self.slots[id];
        // Those behind a reply that began did not wait in vain either.
        slot.waited_in_vain |= is_telling && !is_in_body && slot.connection.is_unanswered();
        if is_in_body {
            self.unended += u64::from(had_a_chance && now >= self.timeline.opens);
            recorder.unended(flight);
        }
        recorder.timed_out(flight, waited, now);
        self.request_ended(id, flight, Ending::GivenUp(waited), now)
    }

    #[inline]
    fn request_ended(&mut self, id: usize, flight: Flight, ending: Ending, now: Nanos) -> Nanos {
        if !self.ledger.is_login(flight.class()) {
            self.ledger.meter(ending, flight.due, now);
        }
        match self.trips {
            Some(_) => self.step_ended(id, flight, ending == Ending::Ok, now),
            None => self.pacer.pause(),
        }
    }
}
