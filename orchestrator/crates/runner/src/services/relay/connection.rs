//! One connection through the relay. Bytes, their end and a reset all take the same time to cross.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use socket2::{SockAddr, Socket};

use crate::os::{self, Poller, Readiness};

/// How much may be on its way in one direction before the sender has to wait, as in TCP's window.
const WINDOW: usize = 4 << 20;
const CLIENT: usize = 0;
const TARGET: usize = 1;

enum Piece {
    Bytes(Vec<u8>),
    End,
    Reset,
}

/// A socket, and what is on its way to it.
struct Side {
    socket: Socket,
    watched: Readiness,
    /// It has not ended what it sends.
    sends: bool,
    /// It has neither been given the end, nor failed.
    receives: bool,
    /// It takes no more for now.
    full: bool,
    coming: VecDeque<(Instant, Piece)>,
    bytes: usize,
}

pub(crate) struct Connection {
    sides: [Side; 2],
    one_way: Duration,
    /// When the handshake would be over. Nothing sets out sooner.
    opens: Instant,
    alarm: Option<Instant>,
    was_reset: bool,
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl Connection {
    pub(crate) fn open(
        client: Socket,
        upstream: Socket,
        address: &SockAddr,
        one_way: Duration,
    ) -> Self {
        let dialled = upstream.connect(address);
        let side = |socket: Socket| {
            // A Unix socket has no such option, and needs none.
            let _ = socket.set_tcp_nodelay(true);
            Side {
                socket,
                watched: Readiness::default(),
                sends: true,
                receives: true,
                full: false,
                coming: VecDeque::new(),
                bytes: 0,
            }
        };
        let mut connection = Self {
            sides: [side(client), side(upstream)],
            one_way,
            opens: Instant::now() + 2 * one_way,
            alarm: None,
            was_reset: false,
        };
        match dialled {
            Ok(()) => {}
            Err(error) if os::is_in_progress(&error) => {
                connection.sides[TARGET].full = true;
            }
            Err(_) => connection.fail(TARGET),
        }
        connection
    }

    pub(crate) fn is_over(&self) -> bool {
        let is_done = |side: &Side| !side.receives && side.coming.is_empty();
        self.was_reset || self.sides.iter().all(is_done)
    }

    pub(crate) fn ready(&mut self, side: usize, readiness: Readiness, buffer: &mut [u8]) {
        if readiness.read {
            self.take(side, buffer);
        }
        if readiness.write {
            self.sides[side].full = false;
        }
        self.deliver(buffer);
    }

    pub(crate) fn on_alarm(&mut self, alarm: Instant, buffer: &mut [u8]) {
        self.alarm.take_if(|set| *set == alarm);
        self.deliver(buffer);
    }

    /// When it next has something to deliver, unless it is to be woken by then anyway.
    pub(crate) fn new_alarm(&mut self) -> Option<Instant> {
        let open = self.sides.iter().filter(|side| !side.full);
        let due = open.filter_map(|side| Some(side.coming.front()?.0)).min()?;
        let is_new = self.alarm.is_none_or(|set| due < set);
        is_new.then(|| *self.alarm.insert(due))
    }

    /// The sides' tokens are `token` and the next.
    pub(crate) fn watch(&mut self, poller: &Poller, token: u64) -> io::Result<()> {
        for index in [CLIENT, TARGET] {
            let has_room = self.sides[1 - index].bytes < WINDOW;
            let side = &mut self.sides[index];
            let (read, write) = (side.sends && has_room, side.full);
            let before = std::mem::replace(&mut side.watched, Readiness { read, write });
            poller.watch(&side.socket, token + index as u64, before, side.watched)?;
        }
        Ok(())
    }

    /// Reads once, and says whether that gave bytes.
    fn take(&mut self, from: usize, buffer: &mut [u8]) -> bool {
        if !self.sides[from].sends {
            return false;
        }
        match (&self.sides[from].socket).read(buffer) {
            Ok(0) => {
                self.sides[from].sends = false;
                self.send(from, Piece::End);
            }
            Ok(length) => {
                self.send(from, Piece::Bytes(buffer[..length].into()));
                return true;
            }
            Err(error) if is_transient(&error) => {}
            Err(_) => self.fail(from),
        }
        false
    }

    fn send(&mut self, from: usize, piece: Piece) {
        let due = Instant::now().max(self.opens) + self.one_way;
        let to = &mut self.sides[1 - from];
        match &piece {
            Piece::Reset => {}
            _ if !to.receives => return,
            Piece::Bytes(bytes) => to.bytes += bytes.len(),
            Piece::End => {}
        }
        to.coming.push_back((due, piece));
    }

    fn fail(&mut self, index: usize) {
        let side = &mut self.sides[index];
        (side.sends, side.receives, side.full, side.bytes) = (false, false, false, 0);
        side.coming.clear();
        self.send(index, Piece::Reset);
    }

    fn deliver(&mut self, buffer: &mut [u8]) {
        let now = Instant::now();
        for to in [CLIENT, TARGET] {
            match self.sides[to].deliver(now) {
                Ok(was_reset) => self.was_reset |= was_reset,
                Err(_) => {
                    // What it sent last, such as why it closed, has to arrive before the reset.
                    while self.take(to, buffer) {}
                    self.fail(to);
                }
            }
        }
    }
}

impl Side {
    /// Hands over what is due, and says whether that was a reset.
    fn deliver(&mut self, now: Instant) -> io::Result<bool> {
        while !self.full
            && let Some((_, piece)) = self.coming.front_mut().filter(|(due, _)| *due <= now)
        {
            match piece {
                Piece::Bytes(bytes) => {
                    let sent = match self.socket.send_with_flags(bytes, os::NO_SIGPIPE) {
                        Err(error) if is_transient(&error) => 0,
                        sent => sent?,
                    };
                    self.bytes -= sent;
                    if sent < bytes.len() {
                        bytes.drain(..sent);
                        self.full = true;
                        break;
                    }
                }
                Piece::End => {
                    self.socket.shutdown(Shutdown::Write)?;
                    self.receives = false;
                }
                Piece::Reset => {
                    // Closing it now sends a reset.
                    let _ = self.socket.set_linger(Some(Duration::ZERO));
                    return Ok(true);
                }
            }
            self.coming.pop_front();
        }
        Ok(false)
    }
}
