//! The epoll engine. A socket is registered once, edge-triggered, so a request costs one send,
//! one receive and a share of a wait.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::os::timespec;
use super::{Clock, Entry, Reactor, Token, Wait, socket};
use crate::driver::{Driver, Io};
use crate::{Failure, NEVER, Nanos};

const EVENTS: usize = 256;
const BUFFER_BYTES: usize = 64 * 1024;
/// Reads from one socket before the others get their turn.
const READS: usize = 4;
const TIMER: u64 = u64::MAX;

const ENDED: EventFlags = EventFlags::RDHUP
    .union(EventFlags::HUP)
    .union(EventFlags::ERR);
const INTEREST: EventFlags = ENDED
    .union(EventFlags::IN)
    .union(EventFlags::OUT)
    .union(EventFlags::ET);

pub(crate) struct Epoll {
    sockets: Sockets,
    events: Vec<Event>,
    buffer: Vec<u8>,
    /// epoll's own timeout is in whole milliseconds, too coarse for a schedule.
    timer: OwnedFd,
    timer_fires: Nanos,
}

struct Sockets {
    epoll: OwnedFd,
    entries: Vec<Entry>,
    clock: Clock,
}

impl Epoll {
    pub(crate) fn new(connections: usize, clock: Clock) -> io::Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let interest = EventFlags::IN | EventFlags::ET;
        epoll::add(&epoll, &timer, EventData::new_u64(TIMER), interest)?;
        Ok(Self {
            sockets: Sockets {
                epoll,
                entries: Entry::table(connections),
                clock,
            },
            events: Vec::with_capacity(EVENTS),
            buffer: vec![0; BUFFER_BYTES],
            timer,
            timer_fires: NEVER,
        })
    }

    fn wake_at(&mut self, until: Nanos) -> io::Result<()> {
        if until < self.timer_fires {
            let setting = Itimerspec {
                it_interval: timespec(0),
                // Zero would disarm it.
                it_value: timespec(until.saturating_sub(self.sockets.now()).max(1)),
            };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)?;
            self.timer_fires = until;
        }
        Ok(())
    }

    #[inline]
    fn handle(&mut self, token: Token, flags: EventFlags, driver: &mut Driver) -> io::Result<()> {
        let (sockets, id) = (&mut self.sockets, token.id);
        let Some(socket) = sockets.current(token) else {
            return Ok(());
        };
        if sockets.entries[id].connecting {
            let result = if flags.contains(EventFlags::ERR) {
                socket::handshake_result(socket)
            } else {
                Ok(())
            };
            sockets.entries[id].connecting = false;
            driver.connected(id, result, sockets);
        }
        if flags.intersects(ENDED | EventFlags::IN) {
            self.read(token, flags.intersects(ENDED), driver)?;
        }
        let sockets = &mut self.sockets;
        if flags.contains(EventFlags::OUT) && driver.is_blocked(id) {
            driver.writable(id, sockets.now(), sockets);
        }
        Ok(())
    }

    #[inline]
    fn read(&mut self, token: Token, to_the_end: bool, driver: &mut Driver) -> io::Result<()> {
        let (sockets, id) = (&mut self.sockets, token.id);
        for _ in 0..READS {
            let Some(socket) = sockets.current(token) else {
                return Ok(());
            };
            let result = net::recv(socket, &mut self.buffer[..], RecvFlags::empty());
            let now = sockets.now();
            match result {
                Ok((count @ 1.., _)) => {
                    driver.received(id, &self.buffer[..count], now, sockets);
                    // A short read has emptied the socket, which saves a call to learn so.
                    if count < BUFFER_BYTES && !to_the_end {
                        return Ok(());
                    }
                }
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => return Ok(()),
                end => {
                    driver.ended(id, end.err().map(Failure::from), now, sockets);
                    return Ok(());
                }
            }
        }
        if let Some(socket) = sockets.current(token) {
            // Raises the event again for what is left.
            let data = EventData::new_u64(token.pack());
            epoll::modify(&sockets.epoll, socket, data, INTEREST)?;
        }
        Ok(())
    }
}

impl Reactor for Epoll {
    fn io(&mut self) -> &mut impl Io {
        &mut self.sockets
    }

    fn adopt(&mut self, id: usize, socket: OwnedFd) -> io::Result<()> {
        Ok(self.sockets.register(id, socket, false)?)
    }

    fn poll(&mut self, wait: Wait, driver: &mut Driver) -> io::Result<bool> {
        match wait {
            Wait::No => {}
            Wait::Until(until) => self.wake_at(until)?,
            // epoll cannot wait for more than one event.
            Wait::Gather(hold) => std::thread::sleep(Duration::from_nanos(hold)),
        }
        let at_once = (!matches!(wait, Wait::Until(_))).then_some(timespec(0));
        self.events.clear();
        let room = spare_capacity(&mut self.events);
        match epoll::wait(&self.sockets.epoll, room, at_once.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        for index in 0..self.events.len() {
            let Event { flags, data, .. } = self.events[index];
            match data.u64() {
                TIMER => self.timer_fires = NEVER,
                bits => self.handle(Token::unpack(bits), flags, driver)?,
            }
        }
        Ok(!self.events.is_empty())
    }
}

impl Sockets {
    #[inline]
    fn current(&self, token: Token) -> Option<&OwnedFd> {
        let entry = &self.entries[token.id];
        entry
            .socket
            .as_ref()
            .filter(|_| entry.generation == token.generation)
    }

    fn register(&mut self, id: usize, socket: OwnedFd, connecting: bool) -> Result<(), Errno> {
        let entry = &mut self.entries[id];
        let token = Token {
            id,
            kind: 0,
            generation: entry.generation,
        };
        let data = EventData::new_u64(token.pack());
        epoll::add(&self.epoll, &socket, data, INTEREST)?;
        (entry.socket, entry.connecting) = (Some(socket), connecting);
        Ok(())
    }
}

impl Io for Sockets {
    #[inline]
    fn now(&self) -> Nanos {
        self.clock.now()
    }

    fn connect(&mut self, id: usize, addr: SocketAddr) -> Result<(), Failure> {
        Ok(self.register(id, socket::connect(addr)?, true)?)
    }

    #[inline]
    fn send(&mut self, id: usize, bytes: &[u8], _: usize) -> usize {
        // An error is left for the receiving side to find, after any reply that came before it.
        let send = |socket| net::send(socket, bytes, SendFlags::NOSIGNAL).ok();
        self.entries[id].socket.as_ref().and_then(send).unwrap_or(0)
    }

    fn close(&mut self, id: usize) {
        self.entries[id].take();
    }

    fn went_unread(&self, id: usize) -> bool {
        self.entries[id].went_unread()
    }
}
