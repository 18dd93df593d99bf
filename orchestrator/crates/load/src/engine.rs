//! The engines, which own the sockets and the clock, and the loop that runs a driver on one.

mod buffers;
mod epoll;
mod main_loop;
pub(crate) mod os;
pub(crate) mod socket;
mod turn_loop;
mod uring;
mod warm_loop;

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

pub(crate) use epoll::Epoll;
pub(crate) use main_loop::{Shared, main_loop};
pub(crate) use turn_loop::take_turn;
pub(crate) use uring::Uring;
pub(crate) use warm_loop::warm_up;

use crate::driver::{Driver, Io};
use crate::{Nanos, nanos};

/// An engine: [`Io`], and a way to wait for what comes of it.
pub(crate) trait Reactor {
    fn io(&mut self) -> &mut impl Io;
    /// Takes over a connected socket.
    fn adopt(&mut self, id: usize, socket: OwnedFd) -> io::Result<()>;
    /// Reports events to the driver, and returns whether there were any.
    fn poll(&mut self, wait: Wait, driver: &mut Driver) -> io::Result<bool>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    No,
    /// For the first event, or until this time.
    Until(Nanos),
    /// For several events, but no longer than this.
    Gather(Nanos),
}

/// A run's clock, the same on all its threads.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Instant);

impl Clock {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    #[inline]
    pub(crate) fn now(self) -> Nanos {
        nanos(self.0.elapsed())
    }

    pub(crate) fn time(self, instant: Instant) -> Nanos {
        nanos(instant.saturating_duration_since(self.0))
    }

    pub(crate) fn instant(self, time: Nanos) -> Instant {
        self.0 + Duration::from_nanos(time)
    }
}

/// A connection's current socket, and how many it had before, so that their late events are ignored.
#[derive(Default)]
struct Entry {
    socket: Option<OwnedFd>,
    generation: u32,
    connecting: bool,
}

impl Entry {
    fn table(connections: usize) -> Vec<Self> {
        (0..connections).map(|_| Self::default()).collect()
    }

    fn take(&mut self) -> Option<OwnedFd> {
        self.generation = self.generation.wrapping_add(1);
        self.socket.take()
    }

    fn went_unread(&self) -> bool {
        self.socket.as_ref().is_some_and(socket::went_unread)
    }
}

/// What the kernel hands back with an event.
#[derive(Clone, Copy)]
struct Token {
    id: usize,
    kind: u8,
    generation: u32,
}

const _: () = assert!(crate::MAX_CONNECTIONS < 1 << 24);

impl Token {
    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.generation) << 32 | (self.id as u64) << 8 | u64::from(self.kind)
    }

    #[inline]
    fn unpack(bits: u64) -> Self {
        Self {
            id: (bits as u32 >> 8) as usize,
            kind: bits as u8,
            generation: (bits >> 32) as u32,
        }
    }
}
