//! One thread's load, with no socket and no clock: an engine reports what happened (`sockets`),
//! calls [`Driver::tick`], and does what is asked of it through [`Io`].

mod batching;
mod counts;
mod endings;
mod sockets;
#[cfg(test)]
mod tests;
mod trips;
mod turns;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::net::SocketAddr;

use self::batching::Batching;
use self::trips::Trips;
use self::turns::InTurns;
use crate::http::{Call, Rule};
use crate::pacer::{Pacer, Timeline};
use crate::protocol::{Connection, Handshake, Transport, Workspace};
use crate::script::{Journeys, Script, Templates};
use crate::share::Share;
use crate::stats::{Ending, HandshakeMeter, Ledger};
use crate::{Error, Failure, MICROSECOND, MILLISECOND, NEVER, Nanos, Spec, nanos};

/// Sends between two looks at the replies. A send keeps the thread in the kernel for several
/// microseconds, during which replies go untimed, so this bounds the error in a latency.
const BURST: usize = 8;
/// Overdue requests written off in one tick, so that a huge backlog cannot block the thread.
const WRITE_OFFS: usize = 4096;

/// What the driver needs of an engine. Connections are numbered from 0.
pub(crate) trait Io {
    fn now(&self) -> Nanos;
    /// Unless it fails at once, [`Driver::connected`] follows.
    fn connect(&mut self, id: usize, addr: SocketAddr) -> Result<(), Failure>;
    /// Returns how many bytes were taken. If not all, [`Driver::writable`] or the end of the
    /// connection follows. The server has at most `unread` bytes to read, these included.
    fn send(&mut self, id: usize, bytes: &[u8], unread: usize) -> usize;
    /// No event of the old socket is reported afterwards.
    fn close(&mut self, id: usize);
    /// Of a connection that the server has closed: whether it left some of our bytes unread.
    fn went_unread(&self, id: usize) -> bool;
}

/// What the threads of a load have in common.
pub(crate) struct Prepared<'a> {
    pub spec: &'a Spec,
    pub templates: Templates<'a>,
    pub transport: Transport,
}

impl<'a> Prepared<'a> {
    pub(crate) fn new(spec: &'a Spec) -> Result<Self, Error> {
        Ok(Self {
            spec,
            templates: Templates::new(spec),
            transport: Transport::new(&spec.address)?,
        })
    }
}

/// A thread's first connections, which are open already, all to the address numbered `addr`.
#[derive(Default)]
pub(crate) struct Adopted {
    /// Each with its TLS handshake, and the time that took.
    pub connections: Vec<(Connection<'static>, Option<(Handshake, Nanos)>)>,
    pub addr: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum SocketState {
    Closed,
    /// `tried` addresses have failed so far.
    Connecting {
        tried: usize,
    },
    Open,
    /// Open, and waiting for room to write.
    Blocked,
    /// The server closed under a request, and it is not yet known whether it had read it.
    InDoubt {
        check_at: Nanos,
    },
}

/// One of the connections asked for, through all its reopenings.
struct Slot<'a> {
    connection: Connection<'a>,
    socket: SocketState,
    /// When the socket began to connect, connected, or came into doubt.
    since: Nanos,
    addr: usize,
    free_since: Nanos,
    /// In one of the queues of connections that can take a request, or resting before that.
    queued: bool,
    /// This socket has carried a complete reply.
    reused: bool,
    ever_ready: bool,
    answered: bool,
    waited_in_vain: bool,
}

pub(crate) struct Driver<'a> {
    spec: &'a Spec,
    share: Share,
    /// The address that worked last.
    addr: usize,
    /// The most telling error met while trying one address after another.
    connect_failure: Failure,
    keep_alive: bool,
    timeout: Nanos,
    timeline: Timeline,
    pacer: Pacer,
    script: Script<'a>,
    /// Set for a journey, whose requests then come from here and not from the script.
    trips: Option<Box<Trips<'a>>>,
    workspace: Workspace,
    ledger: Ledger,
    handshakes: HandshakeMeter,
    /// Only where each reply is followed at once by the next request.
    batching: Option<Batching>,
    /// Set once the window is over, if turns follow.
    turns: Option<Box<InTurns>>,
    slots: Vec<Slot<'a>>,
    /// Connections with room for a request, longest free first.
    free: VecDeque<usize>,
    /// Closed connections of an open loop, which opens one only when no other is free.
    spare: VecDeque<usize>,
    /// Users whose next request does not wait for the pacer, such as one after a redirect.
    pressing: VecDeque<usize>,
    /// When each resting connection becomes free.
    resting: BinaryHeap<Reverse<(Nanos, usize)>>,
    /// When to look for timeouts next, and the soonest that this may be.
    sweep_at: Nanos,
    sweep_not_before: Nanos,
    dispatched: u64,
    opened: u64,
    stray: u64,
    unended: u64,
    stream_limit: Option<u32>,
}

impl<'a> Driver<'a> {
    pub(crate) fn new(
        prepared: &'a Prepared<'a>,
        share: Share,
        timeline: Timeline,
        adopted: Adopted,
    ) -> Self {
        let Prepared {
            spec, templates, ..
        } = prepared;
        let (count, depth) = (share.connections(), spec.depth() as usize);
        let (opened, mut handshakes) = (adopted.connections.len(), HandshakeMeter::default());
        let mut slots = Vec::with_capacity(count);
        for (connection, handshake) in adopted.connections {
            handshake.inspect(|&(handshake, took)| handshakes.record(handshake, took));
            slots.push(Slot::new(connection, SocketState::Open, adopted.addr));
        }
        let closed = || Connection::new(&prepared.transport, depth);
        slots.resize_with(count, || Slot::new(closed(), SocketState::Closed, 0));

        let rule = |class| {
            let keeps = spec.journey().map(|_| Journeys::keeps(class));
            Rule::new(class, spec.keep_alive, keeps)
        };
        let mut workspace = Workspace::new(spec.all_classes().map(rule).collect(), depth);
        workspace.context.buffers.expect(2 * count * depth);
        let trips = |_| Trips::new(Journeys::new(spec, templates, share, timeline.opens), count);
        let mut driver = Self {
            spec,
            share,
            addr: adopted.addr,
            connect_failure: Failure::Refused,
            keep_alive: spec.keeps_connections(),
            timeout: nanos(spec.timeout),
            timeline,
            pacer: Pacer::new(spec, share, timeline),
            script: Script::new(spec, templates, share, timeline),
            trips: spec.journey().map(trips).map(Box::new),
            workspace,
            ledger: Ledger::new(spec, timeline),
            handshakes,
            batching: spec.is_flat_out().then(|| {
                let lanes = count * spec.multiplex as usize;
                Batching::new(lanes, spec.pipeline as usize, spec.classes.len())
            }),
            turns: None,
            slots,
            free: VecDeque::with_capacity(count),
            spare: VecDeque::with_capacity(count),
            pressing: VecDeque::with_capacity(count),
            resting: BinaryHeap::with_capacity(count),
            sweep_at: NEVER,
            sweep_not_before: 0,
            dispatched: 0,
            opened: opened as u64,
            stray: 0,
            unended: 0,
            stream_limit: None,
        };
        for id in 0..count {
            let wait = driver.pacer.joins_at(id) - timeline.begins;
            driver.release(id, timeline.begins, wait);
        }
        driver
    }

    /// Ends a warm-up that had no set length. What is in flight goes on, as a part of the new one.
    pub(crate) fn restart(&mut self, timeline: Timeline) {
        self.timeline = timeline;
        self.pacer = Pacer::new(self.spec, self.share, timeline);
        self.script.restart(self.spec, self.share, timeline);
        self.ledger.restart(self.spec, timeline);
        if let Some(trips) = &mut self.trips {
            trips.restart(self.spec, self.share, timeline);
        }
    }

    /// Does what is due, and returns when to be called again at the latest.
    pub(crate) fn tick(&mut self, now: Nanos, io: &mut impl Io) -> Nanos {
        if now >= self.sweep_at.max(self.sweep_not_before) {
            self.sweep(now, io);
        }
        while let Some(&Reverse((at, id))) = self.resting.peek()
            && at <= now
        {
            self.resting.pop();
            self.enqueue(id);
        }
        let mut wake = NEVER;
        if self.pacer.is_open() {
            self.write_off_overdue(now);
            wake = self.pacer.next_due().saturating_add(self.timeout);
        }
        for _ in 0..BURST {
            if self.next_send() > now {
                break;
            }
            let next = (self.pressing.pop_front()).or_else(|| self.free.pop_front());
            if let Some(id) = next.or_else(|| self.spare.pop_front()) {
                self.dispatch(id, io);
            }
        }
        if let Some(&Reverse((at, _))) = self.resting.peek() {
            wake = wake.min(at);
        }
        wake.min(self.next_send())
            .min(self.sweep_at.max(self.sweep_not_before))
    }

    /// When the next request can go out, as far as is known now.
    #[inline]
    pub(crate) fn next_send(&self) -> Nanos {
        if !self.pressing.is_empty() {
            self.timeline.begins
        } else if self.free.is_empty() && self.spare.is_empty() {
            NEVER
        } else {
            self.pacer.next_due()
        }
    }

    /// For how long replies may be left to gather without lengthening the latency.
    pub(crate) fn hold(&self) -> Nanos {
        self.batching.as_ref().map_or(0, Batching::hold)
    }

    /// Grows whenever a connection is given work.
    pub(crate) fn dispatched(&self) -> u64 {
        self.dispatched
    }

    /// Gives a free connection the requests that are due.
    #[inline]
    fn dispatch(&mut self, id: usize, io: &mut impl Io) {
        let now = io.now();
        self.slots[id].queued = false;
        self.dispatched += 1;
        let is_between_journeys = (self.trips.as_ref()).is_none_or(|it| !it.is_under_way(id));
        match self
            .pacer
            .idles_until(id, now)
            .filter(|_| is_between_journeys)
        {
            Some(wanted_at) => return self.release(id, now, wanted_at - now),
            None if self.trips.is_some() => self.take_step(id, now),
            None => self.take_requests(id, now),
        }
        let slot = &self.slots[id];
        match slot.socket {
            SocketState::Open => self.write(id, now, io),
            SocketState::Closed if !slot.connection.is_empty() => self.open(id, now, io),
            _ => {}
        }
    }

    #[inline]
    fn take_requests(&mut self, id: usize, now: Nanos) {
        let slot = &mut self.slots[id];
        while slot.connection.has_room()
            && let Some(due) = self.pacer.take(now)
        {
            let (class, message) = (self.script).next(id, due, &mut self.workspace.context.buffers);
            let recorder = &mut self.ledger.classes[class];
            let flight = recorder.begin(due);
            slot.connection.submit(Call { flight, message });
            self.sweep_at = self.sweep_at.min(due + self.timeout);
            if self.pacer.is_open() {
                recorder.dispatched(flight, slot.free_since, now);
                // The next request should not queue behind this one if another connection is free.
                if slot.connection.has_room() {
                    slot.queued = true;
                    self.free.push_back(id);
                }
                break;
            }
        }
        self.note_stream_limit(id);
    }

    #[inline]
    fn note_stream_limit(&mut self, id: usize) {
        // An open loop that has other connections is not held back by this one's limit.
        if let Some(limit) = self.slots[id].connection.held_back_by()
            && (!self.pacer.is_open() || self.free.is_empty())
        {
            self.stream_limit = Some(limit);
        }
    }

    /// Lets a connection take requests again after `pause`.
    #[inline]
    fn release(&mut self, id: usize, now: Nanos, pause: Nanos) {
        let slot = &mut self.slots[id];
        if std::mem::replace(&mut slot.queued, true) {
            return;
        }
        slot.free_since = now.saturating_add(pause);
        match pause {
            0 => self.enqueue(id),
            _ => self.resting.push(Reverse((slot.free_since, id))),
        }
    }

    #[inline]
    fn enqueue(&mut self, id: usize) {
        let is_open = self.pacer.is_open();
        if (self.trips.as_ref()).is_some_and(|it| it.is_pressing(id, is_open)) {
            self.pressing.push_back(id);
        } else if is_open && self.slots[id].socket == SocketState::Closed && self.spec.depth() == 1
        {
            self.spare.push_back(id);
        } else {
            self.free.push_back(id);
        }
    }

    fn write_off_overdue(&mut self, now: Nanos) {
        let Some(overdue) = now.checked_sub(self.timeout) else {
            return;
        };
        for due in std::iter::from_fn(|| self.pacer.take(overdue)).take(WRITE_OFFS) {
            let class = self.script.skip(due);
            self.ledger.never_dispatched(class, due, self.timeout, now);
            (self.ledger).meter(Ending::GivenUp(self.timeout), due, now);
        }
    }

    /// Finds timeouts by walking all connections now and then, which costs a request nothing.
    /// A late sweep changes no figure: a reply past its deadline is a timeout all the same.
    fn sweep(&mut self, now: Nanos, io: &mut impl Io) {
        self.sweep_at = NEVER;
        self.sweep_not_before = now + MILLISECOND.max(self.slots.len() as Nanos * MICROSECOND);
        for id in 0..self.slots.len() {
            if let SocketState::InDoubt { check_at } = self.slots[id].socket {
                if check_at <= now {
                    self.settle_doubt(id, now, io);
                } else {
                    self.sweep_at = self.sweep_at.min(check_at);
                }
            }
            if self.deadline(id) <= now {
                self.time_out(id, now, io);
            }
            self.sweep_at = self.sweep_at.min(self.deadline(id));
        }
    }

    fn deadline(&mut self, id: usize) -> Nanos {
        let oldest = self.slots[id].connection.oldest();
        oldest.map_or(NEVER, |flight| flight.due + self.timeout)
    }
}

impl<'a> Slot<'a> {
    fn new(connection: Connection<'a>, socket: SocketState, addr: usize) -> Self {
        let is_open = socket == SocketState::Open;
        Self {
            connection,
            socket,
            since: 0,
            addr,
            free_since: 0,
            queued: false,
            reused: is_open,
            ever_ready: is_open,
            answered: false,
            waited_in_vain: false,
        }
    }
}
