//! The io_uring engine. Each socket has one standing receive, and a small send that succeeds
//! reports nothing, so a request costs one entry in, one out and a share of a system call.

#![allow(unsafe_code)]

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use io_uring::types::{CancelBuilder, Fd, SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};
use rustix::io::{Errno, ioctl_fionread};
use rustix::net::{self, SendFlags, Shutdown, shutdown, sockopt};

use super::buffers::{self, Buffers};
use super::{Clock, Entry, Reactor, Token, Wait, socket};
use crate::driver::{Driver, Io};
use crate::{Failure, Nanos};

const SUBMISSIONS: u32 = 256;
const COMPLETIONS: u32 = 2048;
/// So much always fits in a socket's send buffer. While a server has no more to read, a send is
/// done by the time that it has been submitted, and needs no word that it went out.
const ALWAYS_FITS: usize = 8 * 1024;
const STAGING_BYTES: usize = 16 * ALWAYS_FITS;
/// Closed sockets whose descriptors may be held until the next submission.
const CLOSING: usize = 8;
/// So many completions end a hold early.
const GATHERED: u32 = 32;

const CONNECT: u8 = 0;
const RECEIVE: u8 = 1;
const SEND: u8 = 2;
const ROOM: u8 = 3;

pub(crate) struct Uring {
    ring: Ring,
    buffers: Buffers,
    completions: Vec<cqueue::Entry>,
}

struct Ring {
    uring: IoUring,
    entries: Vec<Entry>,
    /// A queued entry may still name these, so their numbers must not be reused yet.
    closing: Vec<OwnedFd>,
    /// The bytes of the queued sends. It never grows, so that they stay where the entries say.
    staging: Vec<u8>,
    /// An error met where none can be returned; the next poll ends the run with it.
    broken: Option<io::Error>,
    clock: Clock,
}

impl Uring {
    pub(crate) fn new(connections: usize, clock: Clock) -> io::Result<Self> {
        let uring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)?;
        // SAFETY: receives run only while this thread is inside the ring, and `drop` cancels them
        // before the buffers go.
        let buffers = unsafe { Buffers::register(&uring.submitter())? };
        let mut ring = Ring {
            uring,
            entries: Entry::table(connections),
            closing: Vec::with_capacity(connections + CLOSING),
            staging: Vec::with_capacity(STAGING_BYTES),
            broken: None,
            clock,
        };
        // A sandbox may allow a ring to be made and still forbid its use.
        ring.enter(0, 0)?;
        Ok(Self {
            ring,
            buffers,
            completions: Vec::with_capacity(COMPLETIONS as usize),
        })
    }

    #[inline]
    fn handle(&mut self, completion: &cqueue::Entry, now: Nanos, driver: &mut Driver) {
        let ring = &mut self.ring;
        let token = Token::unpack(completion.user_data());
        let (id, result, flags) = (token.id, completion.result(), completion.flags());
        let is_current = |ring: &Ring| ring.entries[id].generation == token.generation;
        if let Some(buffer) = cqueue::buffer_select(flags) {
            if result > 0 && is_current(ring) {
                // SAFETY: this completion names the buffer and the length.
                let bytes = unsafe { self.buffers.filled(buffer, result as usize) };
                driver.received(id, bytes, now, ring);
            }
            self.buffers.give_back(buffer);
        }
        if cqueue::more(flags) || !is_current(ring) {
            return;
        }
        let error = (result < 0).then(|| Errno::from_raw_os_error(-result));
        match (token.kind, error) {
            (CONNECT, _) => {
                let outcome = match (error, &ring.entries[id].socket) {
                    (Some(errno), _) => Err(errno.into()),
                    (None, Some(socket)) if result & i32::from(libc::POLLERR) != 0 => {
                        socket::handshake_result(socket)
                    }
                    (None, _) => Ok(()),
                };
                if outcome.is_ok() {
                    ring.receive(id);
                }
                driver.connected(id, outcome, ring);
            }
            // The kernel ends a standing receive when it runs out of buffers or of queue.
            (RECEIVE, _) if result > 0 => ring.receive(id),
            (RECEIVE, Some(Errno::NOBUFS | Errno::AGAIN | Errno::INTR)) => ring.receive(id),
            (RECEIVE, _) => driver.ended(id, error.map(Failure::from), now, ring),
            (ROOM, None) => driver.writable(id, now, ring),
            // A send did not fit after all, and its bytes are gone.
            (_, None | Some(Errno::AGAIN)) => driver.ended(id, Some(Failure::Socket), now, ring),
            // Left for the receive to find, after any reply that came before it.
            (_, Some(_)) => {}
        }
    }
}

impl Reactor for Uring {
    fn io(&mut self) -> &mut impl Io {
        &mut self.ring
    }

    fn adopt(&mut self, id: usize, socket: OwnedFd) -> io::Result<()> {
        self.ring.entries[id].socket = Some(socket);
        self.ring.receive(id);
        self.ring.enter(0, 0)
    }

    fn poll(&mut self, wait: Wait, driver: &mut Driver) -> io::Result<bool> {
        if let Some(error) = self.ring.broken.take() {
            return Err(error);
        }
        match wait {
            Wait::No => self.ring.enter(0, 0),
            Wait::Until(until) => self.ring.enter(1, until.saturating_sub(self.ring.now())),
            Wait::Gather(hold) => self.ring.enter(GATHERED, hold),
        }?;
        let mut completions = std::mem::take(&mut self.completions);
        completions.clear();
        completions.extend(self.ring.uring.completion());
        // Everything in the batch had arrived by now, however long it takes to handle.
        let now = self.ring.now();
        for completion in &completions {
            self.handle(completion, now, driver);
        }
        self.completions = completions;
        Ok(!self.completions.is_empty())
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        // Closing ends each socket's operations. To cancel them all would take quadratic time: over
        // half a second for 10,000 sockets.
        for id in 0..self.ring.entries.len() {
            self.ring.close(id);
        }
        while self.ring.enter(0, 0).is_ok() && self.ring.uring.completion().count() > 0 {}
        // The kernel takes a ring apart in its own time, and would keep what is left until then.
        let submitter = self.ring.uring.submitter();
        let deadline = Timespec::new().sec(1);
        let _ = submitter.register_sync_cancel(Some(deadline), CancelBuilder::any());
        let _ = submitter.unregister_buf_ring(buffers::GROUP);
    }
}

impl Ring {
    /// Submits what is queued and collects completions, waiting up to `wait` for `wanted`.
    #[inline]
    fn enter(&mut self, wanted: u32, wait: Nanos) -> io::Result<()> {
        let queued = self.uring.submission().len() as u32;
        let timeout = Timespec::from(Duration::from_nanos(wait));
        let arguments = SubmitArgs::new().timespec(&timeout);
        let flags = (EnterFlags::GETEVENTS | EnterFlags::EXT_ARG).bits();
        let submitter = self.uring.submitter();
        // SAFETY: EXT_ARG takes exactly this structure, which outlives the call.
        let result = unsafe { submitter.enter(queued, wanted, flags, Some(&arguments)) };
        if let Err(error) = result
            && !matches!(
                error.raw_os_error(),
                Some(libc::ETIME | libc::EINTR | libc::EBUSY | libc::EAGAIN)
            )
        {
            return Err(error);
        }
        self.forget_submitted();
        Ok(())
    }

    fn submit(&mut self) {
        match self.uring.submit() {
            Ok(_) => self.forget_submitted(),
            Err(error) => self.broken = Some(error),
        }
    }

    /// Lets go of what queued entries named, if none is left.
    #[inline]
    fn forget_submitted(&mut self) {
        if self.uring.submission().is_empty() {
            self.closing.clear();
            self.staging.clear();
        }
    }

    /// Queues a send that reports only a failure. False if there is no room for it.
    #[inline]
    fn stage(&mut self, id: usize, bytes: &[u8]) -> bool {
        let has_room = |ring: &mut Self| {
            ring.staging.len() + bytes.len() <= STAGING_BYTES && !ring.uring.submission().is_full()
        };
        if !has_room(self) {
            self.submit();
            if !has_room(self) {
                return false;
            }
        }
        let start = self.staging.len();
        self.staging.extend_from_slice(bytes);
        let staged = self.staging[start..].as_ptr();
        self.push(id, SEND, |fd| {
            // With DONTWAIT the kernel never comes back to the bytes after the submission.
            let flags = libc::MSG_NOSIGNAL | libc::MSG_WAITALL | libc::MSG_DONTWAIT;
            let send = opcode::Send::new(fd, staged, bytes.len() as u32).flags(flags);
            send.build().flags(squeue::Flags::SKIP_SUCCESS)
        });
        true
    }

    /// Queues an operation on the connection's socket.
    #[inline]
    fn push(&mut self, id: usize, kind: u8, build: impl FnOnce(Fd) -> squeue::Entry) {
        let Entry {
            socket: Some(socket),
            generation,
            ..
        } = &self.entries[id]
        else {
            return;
        };
        let token = Token {
            id,
            kind,
            generation: *generation,
        };
        let entry = build(Fd(socket.as_raw_fd())).user_data(token.pack());
        // SAFETY: the only memory that an entry names is in `staging`, which stays as it is
        // until the entry has been submitted.
        while unsafe { self.uring.submission().push(&entry) }.is_err() && self.broken.is_none() {
            self.submit();
        }
    }

    fn receive(&mut self, id: usize) {
        self.push(id, RECEIVE, |fd| {
            opcode::RecvMulti::new(fd, buffers::GROUP).build()
        });
    }
}

impl Io for Ring {
    #[inline]
    fn now(&self) -> Nanos {
        self.clock.now()
    }

    fn connect(&mut self, id: usize, addr: SocketAddr) -> Result<(), Failure> {
        if self.closing.len() >= CLOSING {
            self.submit();
        }
        self.entries[id].socket = Some(socket::connect(addr)?);
        self.push(id, CONNECT, |fd| {
            opcode::PollAdd::new(fd, libc::POLLOUT as u32).build()
        });
        Ok(())
    }

    #[inline]
    fn send(&mut self, id: usize, bytes: &[u8], unread: usize) -> usize {
        if unread <= ALWAYS_FITS && self.stage(id, bytes) {
            return bytes.len();
        }
        // This one goes past the ring, and must not overtake those that are queued there.
        if !self.staging.is_empty() {
            self.submit();
        }
        let socket = self.entries[id].socket.as_ref();
        let taken = match socket.map(|socket| net::send(socket, bytes, SendFlags::NOSIGNAL)) {
            Some(Ok(taken)) => taken,
            Some(Err(Errno::AGAIN)) => 0,
            // Left for the receive to find, after any reply that came before it.
            _ => return 0,
        };
        if taken < bytes.len() {
            self.push(id, ROOM, |fd| {
                opcode::PollAdd::new(fd, libc::POLLOUT as u32).build()
            });
        }
        taken
    }

    fn close(&mut self, id: usize) {
        if let Some(socket) = self.entries[id].take() {
            // A close over unread bytes resets the connection, but the standing receive is about
            // to take them. A server that had filled the window would then be stuck for minutes.
            if ioctl_fionread(&socket).is_ok_and(|unread| unread > 0) {
                let _ = sockopt::set_socket_linger(&socket, Some(Duration::ZERO));
            }
            // Ends the operations that wait on the socket, and would otherwise keep it open.
            let _ = shutdown(&socket, Shutdown::Both);
            self.closing.push(socket);
        }
    }

    fn went_unread(&self, id: usize) -> bool {
        self.entries[id].went_unread()
    }
}
