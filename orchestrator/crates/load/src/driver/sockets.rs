//! What the driver makes of the things that happen to a socket.

use super::{Driver, Io, SocketState};
use crate::protocol::Event;
use crate::{Failure, MILLISECOND, Nanos};

/// The pause after a failed connect, without which a closed loop would spin on a dead port.
pub(super) const RECONNECT_PAUSE: Nanos = 10 * MILLISECOND;
/// How long after its close a server's reset may take to show that it left a request unread.
const DOUBT: Nanos = 25 * MILLISECOND;
/// A close that comes later than this after a request did not merely cross it on the way.
const CROSSING: Nanos = 500 * MILLISECOND;

impl Driver<'_> {
    pub(crate) fn connected(&mut self, id: usize, result: Result<(), Failure>, io: &mut impl Io) {
        let (now, addrs) = (io.now(), &self.spec.address.addrs);
        let slot = &mut self.slots[id];
        let SocketState::Connecting { tried } = slot.socket else {
            return;
        };
        if let Err(failure) = result {
            // An address of a family that this machine lacks says nothing about the server. Nor
            // does a refusal at the next address, if the right one had no local port left.
            let is_out_of_ports = self.connect_failure == Failure::NoPorts
                && (self.opened > 0 || addrs[self.addr].is_ipv4());
            if tried == 0 || (failure == Failure::Refused && !is_out_of_ports) {
                self.connect_failure = failure;
            }
            if tried + 1 < addrs.len() {
                io.close(id);
                slot.addr = (slot.addr + 1) % addrs.len();
                return self.try_address(id, tried + 1, now, io);
            }
            let failure = if tried == 0 {
                failure
            } else {
                self.connect_failure
            };
            return self.fail(id, failure, now, io);
        }

        self.addr = slot.addr;
        self.opened += 1;
        if let Some(flight) = slot.connection.oldest() {
            self.ledger.classes[flight.class()].connected(flight.phase, now - slot.since);
        }
        (slot.socket, slot.since) = (SocketState::Open, now);
        if let Err(failure) = slot.connection.start(&mut self.workspace) {
            return self.fail(id, failure, now, io);
        }
        self.take_events(id, now, 0, io);
        self.write(id, now, io);
    }

    #[inline]
    pub(super) fn write(&mut self, id: usize, now: Nanos, io: &mut impl Io) {
        let (slot, observer) = (&mut self.slots[id], &mut self.ledger.observer(now));
        let send = |bytes: &[u8], unread| io.send(id, bytes, unread);
        if !(slot.connection).transmit(&mut self.workspace, observer, send) {
            slot.socket = SocketState::Blocked;
        }
    }

    /// Sends whatever the connection has come to owe, such as an acknowledgement.
    #[inline]
    fn write_if_wanted(&mut self, id: usize, now: Nanos, io: &mut impl Io) {
        let slot = &self.slots[id];
        if slot.socket == SocketState::Open && slot.connection.wants_to_write() {
            self.write(id, now, io);
        }
    }

    #[inline]
    pub(crate) fn is_blocked(&self, id: usize) -> bool {
        self.slots[id].socket == SocketState::Blocked
    }

    pub(crate) fn writable(&mut self, id: usize, now: Nanos, io: &mut impl Io) {
        if self.is_blocked(id) {
            self.slots[id].socket = SocketState::Open;
            self.write(id, now, io);
        }
    }

    #[inline]
    pub(crate) fn received(&mut self, id: usize, input: &[u8], now: Nanos, io: &mut impl Io) {
        let (connection, workspace) = (&mut self.slots[id].connection, &mut self.workspace);
        let result = connection.receive(input, now, workspace, &mut self.ledger.observer(now));
        if !self.take_events(id, now, 0, io) {
            return;
        }
        match result {
            Ok(false) => self.write_if_wanted(id, now, io),
            Ok(true) => self.ended(id, None, now, io),
            Err(failure) => {
                let is_idle = self.slots[id].connection.is_empty();
                self.stray += u64::from(is_idle && failure == Failure::NotHttp);
                self.fail(id, failure, now, io);
            }
        }
    }

    /// The server closed the connection: in good order, or with `error`.
    pub(crate) fn ended(
        &mut self,
        id: usize,
        error: Option<Failure>,
        now: Nanos,
        io: &mut impl Io,
    ) {
        let slot = &mut self.slots[id];
        if !matches!(slot.socket, SocketState::Open | SocketState::Blocked) {
            return;
        }
        let Some(oldest) = slot.connection.oldest() else {
            if slot.reused && self.keep_alive {
                self.ledger.classes[0].closed_by_server(now);
            }
            return self.close(id, io);
        };
        if !slot.connection.is_ready() {
            return self.fail(id, Failure::ClosedInHandshake, now, io);
        }
        let Err(failure) = error.map_or_else(|| slot.connection.end(&mut self.workspace), Err)
        else {
            self.take_events(id, now, 0, io);
            return;
        };
        // A close between requests may cross the next request on its way, and is no error.
        let may_have_crossed = slot.reused
            && self.spec.depth() == 1
            && slot.connection.is_unanswered()
            && now.saturating_sub(oldest.sent) < CROSSING;
        match failure {
            Failure::Closed if may_have_crossed => {
                slot.since = now;
                self.settle_doubt(id, now, io);
            }
            Failure::Reset if may_have_crossed => {
                self.ledger.classes[oldest.class()].resending_in_doubt();
                self.ledger.classes[oldest.class()].closed_by_server(now);
                self.reopen(id, now, io);
            }
            _ => self.fail(id, failure, now, io),
        }
    }

    /// A server that closed without reading the request closed between requests; one that read
    /// it first has dropped it.
    pub(super) fn settle_doubt(&mut self, id: usize, now: Nanos, io: &mut impl Io) {
        let slot = &mut self.slots[id];
        if io.went_unread(id) {
            let class = slot.connection.oldest().map_or(0, |flight| flight.class());
            self.ledger.classes[class].closed_by_server(now);
            self.reopen(id, now, io);
        } else if now - slot.since >= DOUBT {
            self.fail(id, Failure::Closed, now, io);
        } else {
            let check_at = now + MILLISECOND;
            slot.socket = SocketState::InDoubt { check_at };
            self.sweep_at = self.sweep_at.min(check_at);
        }
    }

    /// Some of its requests have reached their deadline.
    pub(super) fn time_out(&mut self, id: usize, now: Nanos, io: &mut impl Io) {
        let slot = &mut self.slots[id];
        match slot.socket {
            SocketState::InDoubt { .. } => return self.fail(id, Failure::Closed, now, io),
            SocketState::Connecting { .. } => {
                self.addr = (slot.addr + 1) % self.spec.address.addrs.len();
            }
            _ => {}
        }
        (slot.connection).expire(now - self.timeout, &mut self.workspace);
        if self.take_events(id, now, 0, io) {
            self.write_if_wanted(id, now, io);
        }
    }

    pub(super) fn open(&mut self, id: usize, now: Nanos, io: &mut impl Io) {
        self.slots[id].addr = self.addr;
        self.try_address(id, 0, now, io);
    }

    fn try_address(&mut self, id: usize, tried: usize, now: Nanos, io: &mut impl Io) {
        let slot = &mut self.slots[id];
        (slot.socket, slot.since) = (SocketState::Connecting { tried }, now);
        if let Err(failure) = io.connect(id, self.spec.address.addrs[slot.addr]) {
            self.connected(id, Err(failure), io);
        }
    }

    /// Closes the socket, and sends the requests that were on it again over a new one.
    pub(super) fn reopen(&mut self, id: usize, now: Nanos, io: &mut impl Io) {
        self.close(id, io);
        if !self.slots[id].connection.is_empty() {
            self.open(id, now, io);
        }
    }

    fn fail(&mut self, id: usize, failure: Failure, now: Nanos, io: &mut impl Io) {
        let connection = &mut self.slots[id].connection;
        let may_spin = !connection.is_ready() && !self.pacer.is_open() && !self.pacer.is_count();
        connection.fail(failure, &mut self.workspace);
        let events = &mut self.workspace.context.events;
        events.push(Event::Spent { by_server: false });
        self.take_events(id, now, RECONNECT_PAUSE * Nanos::from(may_spin), io);
    }

    fn close(&mut self, id: usize, io: &mut impl Io) {
        let slot = &mut self.slots[id];
        if slot.socket == SocketState::Open
            && let last @ [_, ..] = slot.connection.farewell(&mut self.workspace)
        {
            // It has to leave at once, ahead of the close.
            io.send(id, last, usize::MAX);
        }
        io.close(id);
        (slot.socket, slot.reused) = (SocketState::Closed, false);
        slot.connection.restart();
    }
}
