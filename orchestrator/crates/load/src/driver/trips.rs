//! The driver's part in journeys: which request a user makes when, and how a journey is counted.
//!
//! A step is one request in every figure, even if it takes several. It is timed from when it first
//! fell due, through any redirects and any login that it had to wait for.

use super::Driver;
use super::sockets::RECONNECT_PAUSE;
use crate::http::{Call, Completion};
use crate::pacer::Timeline;
use crate::script::{Journeys, KeySource, Sequel};
use crate::share::Share;
use crate::stats::{Flight, Hop};
use crate::{Failure, Nanos, Spec};

pub(super) struct Trips<'a> {
    journeys: Journeys<'a>,
    trips: Vec<Trip>,
    /// Users whose first login ended in the window.
    pub late_logins: u64,
}

#[derive(Clone, Copy, Default)]
struct Trip {
    is_under_way: bool,
    /// The journey's own, if it is being counted.
    whole: Option<Flight>,
    /// The latencies of its steps so far.
    spent: Nanos,
    /// A step that waits for a login.
    parked: Option<Flight>,
    /// A request that goes on after a redirect.
    carried: Option<Flight>,
    /// A user logs in on joining. If that fails, each journey tries again.
    has_tried_login: bool,
}

impl<'a> Trips<'a> {
    pub(super) fn new(journeys: Journeys<'a>, users: usize) -> Self {
        Self {
            journeys,
            trips: vec![Trip::default(); users],
            late_logins: 0,
        }
    }

    pub(super) fn restart(&mut self, spec: &Spec, share: Share, timeline: Timeline) {
        (self.journeys).restart(KeySource::new(spec.seed, share, timeline.opens));
    }

    #[inline]
    pub(super) fn is_under_way(&self, id: usize) -> bool {
        self.trips[id].is_under_way || self.trips[id].carried.is_some()
    }

    /// Whether the user's next request only carries on what has been begun.
    #[inline]
    fn is_chained(&self, id: usize) -> bool {
        let trip = &self.trips[id];
        trip.carried.is_some()
            || trip.parked.is_some()
            || !(trip.has_tried_login || self.journeys.is_logged_in(id))
    }

    /// At a rate, the pacer only says when a journey begins.
    #[inline]
    pub(super) fn is_pressing(&self, id: usize, is_at_rate: bool) -> bool {
        self.is_chained(id) || (is_at_rate && self.trips[id].is_under_way)
    }

    #[inline]
    pub(super) fn replied(&mut self, id: usize, reply: &mut Completion, now: Nanos) -> Sequel {
        let (sequel, trip) = (self.journeys.replied(id, reply, now), &mut self.trips[id]);
        match sequel {
            Sequel::Redirected => trip.carried = Some(reply.flight.after(Hop::Redirect)),
            Sequel::LoggedOut => trip.parked = Some(reply.flight.after(Hop::Login)),
            Sequel::Judged | Sequel::Uncaptured(_) | Sequel::TooManyRedirects => {}
        }
        sequel
    }

    /// Takes what is under way as the figures end: the journeys, and then the requests that are on
    /// no connection.
    pub(super) fn abandon(&mut self) -> (Vec<Flight>, Vec<Flight>) {
        let wholes = Vec::from_iter(self.trips.iter_mut().filter_map(|it| it.whole.take()));
        let waiting = |trip: &mut Trip| [trip.parked.take(), trip.carried.take()];
        let waiting = self.trips.iter_mut().flat_map(waiting).flatten();
        (wholes, waiting.collect())
    }
}

impl Driver<'_> {
    /// Gives a free user the next request, if one is due.
    pub(super) fn take_step(&mut self, id: usize, now: Nanos) {
        let (slot, ledger) = (&mut self.slots[id], &mut self.ledger);
        let Some(trips) = self.trips.as_mut().filter(|_| slot.connection.is_empty()) else {
            return;
        };
        let (is_chained, is_open) = (trips.is_chained(id), self.pacer.is_open());
        let (trip, journeys) = (&mut trips.trips[id], &mut trips.journeys);
        if !is_chained {
            let due = match is_open && trip.is_under_way {
                true => Some(slot.free_since),
                false => self.pacer.take(now),
            };
            let Some(due) = due else {
                return self.release(id, now, 0);
            };
            if !std::mem::replace(&mut trip.is_under_way, true) {
                journeys.begin(id, due);
                (trip.whole, trip.spent) = (ledger.begin_journey(due, now), 0);
            }
            let recorder = &mut ledger.classes[journeys.step(id)];
            let flight = *trip.parked.insert(recorder.begin(due));
            if is_open {
                recorder.dispatched(flight, slot.free_since, now);
            }
        }
        let step = || trip.parked.take_if(|_| journeys.is_logged_in(id));
        let flight = (trip.carried.take().or_else(step))
            .unwrap_or_else(|| ledger.classes[journeys.class(id)].begin(now));
        let message = journeys.message(id, now, &mut self.workspace.context.buffers);
        slot.connection.submit(Call { flight, message });
        self.sweep_at = self.sweep_at.min(flight.due + self.timeout);
    }

    /// Returns how long the user rests.
    #[inline]
    pub(super) fn step_ended(
        &mut self,
        id: usize,
        flight: Flight,
        is_ok: bool,
        now: Nanos,
    ) -> Nanos {
        let Some(trips) = &mut self.trips else {
            return 0;
        };
        let (trip, journeys) = (&mut trips.trips[id], &mut trips.journeys);
        journeys.ended(id, is_ok);
        if self.ledger.is_login(flight.class()) {
            if is_ok && !journeys.is_logged_in(id) {
                return 0;
            }
            let is_first = !std::mem::replace(&mut trip.has_tried_login, true);
            trips.late_logins += u64::from(is_first && now >= self.timeline.opens);
            return match trip.parked.take_if(|_| !is_ok) {
                // Without this, a user who cannot log in would make no error, only less load.
                Some(step) => self.failed(id, step, Failure::Login, now),
                None => RECONNECT_PAUSE * Nanos::from(!is_ok),
            };
        }
        trip.spent += now.saturating_sub(flight.due);
        if journeys.step(id) == 0 {
            trip.is_under_way = false;
            if let Some(whole) = trip.whole.take() {
                let failed_at = (!is_ok).then_some(flight.class());
                self.ledger.end_journey(whole, trip.spent, failed_at, now);
            }
        }
        match self.pacer.is_open() && !trip.is_under_way {
            true => 0,
            false => self.pacer.pause(),
        }
    }
}
