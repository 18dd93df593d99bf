//! Waiting for descriptors, and for a timer that is finer than a millisecond.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

/// For `send`: a peer that has gone is an error, and not a signal.
pub(crate) const NO_SIGPIPE: i32 = libc::MSG_NOSIGNAL;

/// Whether a non-blocking `connect` has only not finished yet.
pub(crate) fn is_in_progress(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EINPROGRESS)
}

/// False if `limit` passed first.
pub(crate) fn await_input(stream: BorrowedFd, limit: Option<Duration>) -> io::Result<bool> {
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    Ok(poll(&mut [PollFd::new(&stream, PollFlags::IN)], limit.as_ref())? > 0)
}

/// What a socket is watched for, or is ready for. One that has failed is ready for both.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Readiness {
    pub read: bool,
    pub write: bool,
}

pub(crate) struct Poller {
    epoll: OwnedFd,
    timer: OwnedFd,
    events: Vec<epoll::Event>,
}

impl Poller {
    /// The timer is reported with `timer_token`.
    pub(crate) fn new(timer_token: u64) -> io::Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        // On its edge, so that the timer need not be read.
        let edge = EventFlags::IN | EventFlags::ET;
        epoll::add(&epoll, &timer, EventData::new_u64(timer_token), edge)?;
        Ok(Self {
            epoll,
            timer,
            events: Vec::with_capacity(256),
        })
    }

    /// Changes what `socket` is watched for, from `before` to `wanted`.
    pub(crate) fn watch(
        &self,
        socket: &impl AsFd,
        token: u64,
        before: Readiness,
        wanted: Readiness,
    ) -> io::Result<()> {
        let (mut flags, data) = (EventFlags::empty(), EventData::new_u64(token));
        flags.set(EventFlags::IN, wanted.read);
        flags.set(EventFlags::OUT, wanted.write);
        match before {
            _ if before == wanted => {}
            _ if before == Readiness::default() => epoll::add(&self.epoll, socket, data, flags)?,
            // Left in the set, a socket that has hung up would wake us without end.
            _ if flags.is_empty() => epoll::delete(&self.epoll, socket)?,
            _ => epoll::modify(&self.epoll, socket, data, flags)?,
        }
        Ok(())
    }

    pub(crate) fn set_timer(&self, left: Duration) -> io::Result<()> {
        let time = Itimerspec {
            it_interval: Default::default(),
            it_value: left.try_into().map_err(io::Error::other)?,
        };
        timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &time)?;
        Ok(())
    }

    /// Blocks, and then adds each token that is ready to `ready`.
    pub(crate) fn wait(&mut self, ready: &mut Vec<(u64, Readiness)>) -> io::Result<()> {
        match epoll::wait(&self.epoll, spare_capacity(&mut self.events), None) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        for epoll::Event { flags, data, .. } in self.events.drain(..) {
            let (read, write) = (flags != EventFlags::OUT, flags != EventFlags::IN);
            ready.push((data.u64(), Readiness { read, write }));
        }
        Ok(())
    }
}
