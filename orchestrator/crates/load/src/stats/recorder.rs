//! Counts one thread's requests of one class, in constant memory.

use std::collections::BTreeMap;

use super::latency::Histogram;
use super::point_log::{SeriesTape, TraceTape};
use super::series::{Published, Unpublished};
use super::stalls::Stalls;
use super::tenths::Tenths;
use super::{Counts, Failure, Stats};
use crate::http::{Checked, Completion};
use crate::pacer::Timeline;
use crate::{NEVER, Nanos, Shape, Spec};

const STATUSES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Warmup,
    Window,
    Drain,
}

/// A request under way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flight {
    /// Latency and the timeout run from here.
    pub due: Nanos,
    /// [`NEVER`] until it is sent.
    pub sent: Nanos,
    pub phase: Phase,
    class: u16,
    /// Why it is about to be sent once more, as another request to the server.
    hop: Option<Hop>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Hop {
    Redirect,
    Login,
}

const _: () = assert!(crate::MAX_CLASSES <= u16::MAX as usize);

impl Flight {
    /// For a request outside the load.
    pub(crate) fn uncounted(class: usize) -> Self {
        Self {
            due: 0,
            sent: NEVER,
            phase: Phase::Warmup,
            class: class as u16,
            hop: None,
        }
    }

    pub(crate) fn after(self, hop: Hop) -> Self {
        let hop = Some(hop);
        Self { hop, ..self }
    }

    /// Its class, whose recorder has to be told how it ends.
    #[inline]
    pub(crate) fn class(&self) -> usize {
        self.class.into()
    }
}

pub(crate) struct Recorder {
    class: u16,
    timeline: Timeline,
    open_loop: bool,
    /// The plain counters; the rest is filled in at the end.
    stats: Stats,
    body_bytes: u64,
    /// The sum of the latencies of all `ok` replies. It may wrap.
    waited: Nanos,
    /// Requests from before the window's close that have not ended. Those of the warm-up are
    /// waited for too, since part of their time in flight counts towards throughput.
    outstanding: u64,
    last_end: Nanos,
    stalls: Stalls,
    latency: Histogram,
    lower_bounds: Histogram,
    service_time: Histogram,
    service_lower_bounds: Histogram,
    waiting: Histogram,
    waiting_lower_bounds: Histogram,
    lateness: Histogram,
    connect: Histogram,
    first_byte: Histogram,
    tenths: Option<Tenths>,
    series: SeriesTape,
    trace: Option<TraceTape>,
    unpublished: Unpublished,
    statuses: Vec<u64>,
    bad_statuses: Vec<u64>,
    failures: [u64; Failure::ALL.len()],
    /// The ways to fail that only this class has, each with its count.
    reasons: Vec<(String, u64)>,
}

impl Recorder {
    /// No `ok` reply takes longer than `timeout`.
    pub(crate) fn new(
        spec: &Spec,
        class: usize,
        timeline: Timeline,
        timeout: Nanos,
        reasons: Vec<String>,
    ) -> Self {
        let window = timeline.closes - timeline.opens;
        Self {
            class: class as u16,
            timeline,
            open_loop: matches!(spec.shape, Shape::Open { .. }),
            stats: Stats::default(),
            body_bytes: 0,
            waited: 0,
            outstanding: 0,
            last_end: timeline.opens,
            stalls: Stalls::new(timeout),
            latency: Histogram::default(),
            lower_bounds: Histogram::default(),
            service_time: Histogram::default(),
            service_lower_bounds: Histogram::default(),
            waiting: Histogram::default(),
            waiting_lower_bounds: Histogram::default(),
            lateness: Histogram::default(),
            connect: Histogram::default(),
            first_byte: Histogram::default(),
            tenths: (timeline.closes != NEVER).then(|| Tenths::new(timeline)),
            series: SeriesTape::new(window, timeout),
            trace: spec.trace.then(|| TraceTape::new(window, timeout)),
            unpublished: Unpublished::new(),
            statuses: vec![0; STATUSES],
            bad_statuses: vec![0; STATUSES],
            failures: [0; _],
            reasons: reasons.into_iter().map(|name| (name, 0)).collect(),
        }
    }

    /// Takes the timeline of `new`, and keeps what it has counted and what is under way.
    pub(crate) fn continue_as(&mut self, new: Self) {
        *self = Self {
            stats: std::mem::take(&mut self.stats),
            waited: self.waited,
            outstanding: self.outstanding,
            ..new
        };
    }

    pub(crate) fn waited(&self) -> Nanos {
        self.waited
    }

    pub(crate) fn outstanding(&self) -> u64 {
        self.outstanding
    }

    pub(crate) fn ok_ever(&self) -> u64 {
        self.stats.ok_ever
    }

    pub(crate) fn publish(&mut self, to: &Published) {
        self.unpublished.publish(to);
    }

    pub(crate) fn slowest_ok(&self) -> Nanos {
        self.latency.max()
    }

    /// When the last request of the window ended.
    pub(crate) fn last_end(&self) -> Nanos {
        self.last_end
    }

    /// Open loop: whether the server stalled while `flight` was waiting.
    pub(crate) fn met_a_stall(&self, flight: Flight, now: Nanos) -> bool {
        self.stalls.any_between(flight.due, now)
    }

    /// Every flight begun here must come back to one of the methods that end it.
    #[inline]
    pub(crate) fn begin(&mut self, due: Nanos) -> Flight {
        let phase = self.phase(due);
        self.outstanding += u64::from(phase != Phase::Drain);
        self.stats.requests.total += u64::from(phase == Phase::Window);
        Flight {
            due,
            sent: NEVER,
            phase,
            class: self.class,
            hop: None,
        }
    }

    /// A scheduled request was given a connection that had been free since `free`.
    pub(crate) fn dispatched(&mut self, flight: Flight, free: Nanos, now: Nanos) {
        if flight.phase == Phase::Window {
            let possible = free.max(flight.due);
            self.waiting.record(possible - flight.due);
            self.lateness.record(now.saturating_sub(possible));
        }
    }

    #[inline]
    pub(crate) fn sent(&mut self, flight: &mut Flight, now: Nanos) {
        if let Some(hop) = flight.hop.take() {
            return match hop {
                _ if flight.phase != Phase::Window => self.stats.unrecorded += 1,
                Hop::Redirect => self.stats.redirects += 1,
                Hop::Login => self.stats.relogins += 1,
            };
        }
        let first_time = flight.sent == NEVER;
        self.stats.unrecorded += u64::from(first_time && flight.phase != Phase::Window);
        self.stats.resent += u64::from(!first_time);
        flight.sent = now;
    }

    pub(crate) fn refused(&mut self) {
        self.stats.refused += 1;
    }

    pub(crate) fn resending_in_doubt(&mut self) {
        self.stats.resent_in_doubt += 1;
    }

    pub(crate) fn closed_by_server(&mut self, now: Nanos) {
        self.stats.server_closes += u64::from(self.phase(now) == Phase::Window);
    }

    /// It is about to time out, in the middle of its reply.
    pub(crate) fn unended(&mut self, flight: Flight) {
        self.stats.unended += u64::from(flight.phase == Phase::Window);
    }

    pub(crate) fn connected(&mut self, phase: Phase, took: Nanos) {
        if phase == Phase::Window {
            self.connect.record(took);
        }
    }

    #[inline]
    pub(crate) fn bytes(&mut self, sent: usize, received: usize, now: Nanos) {
        if self.phase(now) == Phase::Window {
            self.stats.bytes_sent += sent as u64;
            self.stats.bytes_received += received as u64;
        }
    }

    #[inline]
    pub(crate) fn replied(&mut self, reply: &Completion, now: Nanos) {
        let (flight, status) = (reply.flight, reply.status);
        let recorded = u64::from(flight.phase == Phase::Window);
        self.statuses[usize::from(status)] += recorded;
        self.stats.server_closes += recorded * u64::from(reply.was_closed);
        match reply.verdict {
            Checked::Ok => {
                self.body_bytes += recorded * reply.body_bytes;
                self.ok(flight, reply.first_byte, now);
            }
            Checked::BadBody => self.error(flight, now, |counts| &mut counts.bad_body),
            Checked::Undecoded => {
                self.stats.undecoded += recorded;
                self.error(flight, now, |counts| &mut counts.bad_body);
            }
            Checked::BadStatus => {
                self.bad_statuses[usize::from(status)] += recorded;
                self.error(flight, now, |counts| &mut counts.bad_status);
            }
        }
    }

    pub(crate) fn failed(&mut self, flight: Flight, failure: Failure, now: Nanos) {
        self.failures[failure as usize] += u64::from(flight.phase == Phase::Window);
        self.error(flight, now, |counts| &mut counts.failed);
    }

    /// For the reason at this place among its own.
    pub(crate) fn failed_for(&mut self, flight: Flight, reason: usize, now: Nanos) {
        self.reasons[reason].1 += u64::from(flight.phase == Phase::Window);
        self.error(flight, now, |counts| &mut counts.failed);
    }

    /// The request was given up on after `waited`. In the open loop, one that never got an open
    /// connection is `unsent`.
    pub(crate) fn timed_out(&mut self, flight: Flight, waited: Nanos, now: Nanos) {
        if flight.phase == Phase::Window {
            self.lower_bounds.record(waited);
            if self.open_loop && flight.sent != NEVER {
                let in_service = (flight.due + waited).saturating_sub(flight.sent);
                self.service_lower_bounds.record(in_service);
            }
        }
        if self.open_loop && flight.sent == NEVER {
            self.error(flight, now, |counts| &mut counts.unsent);
        } else {
            self.error(flight, now, |counts| &mut counts.timed_out);
        }
    }

    /// A scheduled request found no free connection within `timeout`.
    pub(crate) fn never_dispatched(&mut self, due: Nanos, timeout: Nanos, now: Nanos) {
        let flight = self.begin(due);
        if flight.phase == Phase::Window {
            self.waiting_lower_bounds.record(timeout);
        }
        self.timed_out(flight, timeout, now);
    }

    pub(crate) fn unfinished(&mut self, flight: Flight) {
        self.stats.requests.unfinished += u64::from(flight.phase == Phase::Window);
    }

    /// `backlog` counts scheduled requests that an interruption left undispatched.
    pub(crate) fn finish(mut self, elapsed: Nanos, backlog: u64) -> Stats {
        self.stats.requests.total += backlog;
        self.stats.requests.unfinished += backlog;
        let counts = self.counts();
        Stats {
            latency: self.latency.with_lower_bounds(&self.lower_bounds),
            service_time: self
                .service_time
                .with_lower_bounds(&self.service_lower_bounds),
            waiting: self.waiting.with_lower_bounds(&self.waiting_lower_bounds),
            lateness: self.lateness.latency(),
            connect: self.connect.latency(),
            first_byte: self.first_byte.latency(),
            tenths: self.tenths.map_or(Vec::new(), |tenths| tenths.ok.into()),
            series: self.series.series(elapsed),
            trace: self
                .trace
                .map(|point_log| point_log.trace(elapsed))
                .unwrap_or_default(),
            ..counts
        }
    }

    /// What became of the requests, without their times.
    pub(crate) fn counts(&self) -> Stats {
        let mut failures = named(Failure::ALL.into_iter(), &self.failures);
        failures.extend(self.reasons.iter().filter(|it| it.1 > 0).cloned());
        Stats {
            statuses: named(0..STATUSES, &self.statuses),
            bad_statuses: named(0..STATUSES, &self.bad_statuses),
            failures,
            body_bytes: Some(self.body_bytes),
            ..self.stats.clone()
        }
    }

    #[inline]
    fn phase(&self, time: Nanos) -> Phase {
        if time < self.timeline.opens {
            Phase::Warmup
        } else if time < self.timeline.closes {
            Phase::Window
        } else {
            Phase::Drain
        }
    }

    #[inline]
    pub(super) fn ok(&mut self, flight: Flight, first_byte: Nanos, now: Nanos) {
        let latency = now.saturating_sub(flight.due);
        let sent = flight.sent.min(now);
        self.stats.ok_ever += 1;
        self.waited = self.waited.wrapping_add(latency);
        if self.open_loop {
            self.stalls.ok(now);
        }
        self.unpublished.ok(latency);
        if let Some(tenths) = &mut self.tenths {
            tenths.credit(sent, now);
        }
        if self.phase(now) == Phase::Window {
            self.series.ok(now - self.timeline.opens, latency);
        }
        if self.end(flight, now) {
            self.stats.requests.ok += 1;
            self.latency.record(latency);
            self.first_byte.record(first_byte.saturating_sub(sent));
            if self.open_loop {
                self.service_time.record(now - sent);
            }
            if let Some(trace) = &mut self.trace {
                trace.ok(flight.due - self.timeline.opens, latency);
            }
        }
    }

    fn error(&mut self, flight: Flight, now: Nanos, kind: fn(&mut Counts) -> &mut u64) {
        if self.phase(now) == Phase::Window {
            self.series.error(now - self.timeline.opens);
        }
        if self.end(flight, now) {
            *kind(&mut self.stats.requests) += 1;
            if let Some(trace) = &mut self.trace {
                trace.error(flight.due - self.timeline.opens);
            }
        } else if flight.phase == Phase::Warmup && now >= self.timeline.opens {
            self.stats.warmup_errors += 1;
        }
    }

    /// Returns whether the request is one of the window's.
    #[inline]
    fn end(&mut self, flight: Flight, now: Nanos) -> bool {
        self.outstanding -= u64::from(flight.phase != Phase::Drain);
        if flight.phase == Phase::Window {
            self.last_end = now;
        }
        flight.phase == Phase::Window
    }
}

fn named(names: impl Iterator<Item = impl ToString>, counts: &[u64]) -> BTreeMap<String, u64> {
    let seen = names.zip(counts).filter(|&(_, &count)| count > 0);
    seen.map(|(name, &n)| (name.to_string(), n)).collect()
}
