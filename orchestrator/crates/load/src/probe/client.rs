//! One connection that blocks its thread, on the same machine as the load's.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags};

use crate::engine::os::timespec;
use crate::engine::socket;
use crate::http::{Call, Completion, Message, header};
use crate::protocol::{Connection, Event, Handshake, Observer, Transport, Workspace};
use crate::stats::Flight;
use crate::{Control, Error, Failure, Nanos, ServerAddress, nanos};

const STOP_CHECK: Duration = Duration::from_millis(20);

/// The time that a series of blocking calls has.
#[derive(Clone, Copy)]
pub(super) struct Deadline<'a> {
    started: Instant,
    timeout: Duration,
    control: Option<&'a Control>,
}

impl<'a> Deadline<'a> {
    pub(super) fn new(timeout: Duration, control: Option<&'a Control>) -> Self {
        Self {
            started: Instant::now(),
            timeout,
            control,
        }
    }

    fn left(self) -> Duration {
        self.timeout.saturating_sub(self.started.elapsed())
    }

    fn wait(self, socket: &OwnedFd, flags: PollFlags) -> Result<(), Error> {
        while !self.left().is_zero() && !self.control.is_some_and(Control::is_stopped) {
            let wait = timespec(nanos(self.left().min(STOP_CHECK)));
            match poll(&mut [PollFd::new(socket, flags)], Some(&wait)) {
                Ok(0) | Err(Errno::INTR) => {}
                Ok(_) => return Ok(()),
                Err(errno) => return Err(Error::system("wait for a socket")(errno)),
            }
        }
        Err(Error::TimedOut(self.timeout))
    }

    /// Tries every address, from the one numbered `first`, and says which worked.
    fn connect(self, address: &ServerAddress, first: usize) -> Result<(OwnedFd, usize), Error> {
        let count = address.addrs.len();
        let (mut error, mut is_settled) = (Error::TimedOut(self.timeout), false);
        for tried in 0..count {
            let addr = (first + tried) % count;
            // An address that never answers must leave time for the others.
            let turn = Self::new(self.left() / (count - tried) as u32, self.control);
            let result = match socket::connect(address.addrs[addr]) {
                Ok(socket) if turn.wait(&socket, PollFlags::OUT).is_err() => continue,
                Ok(socket) => socket::handshake_result(&socket).map(|()| socket),
                Err(failure) => Err(failure),
            };
            match result {
                Ok(socket) => return Ok((socket, addr)),
                // Every machine has IPv4, so this one is out of ports, whatever the others say.
                Err(Failure::NoPorts) if address.addrs[addr].is_ipv4() => {
                    (error, is_settled) = (Error::Failed(Failure::NoPorts), true);
                }
                Err(_) if is_settled => {}
                Err(failure) => {
                    (error, is_settled) = (Error::Failed(failure), failure == Failure::Refused)
                }
            }
        }
        Err(error)
    }
}

/// Where to connect, and how.
#[derive(Clone, Copy)]
pub(super) struct Dial<'d> {
    pub address: &'d ServerAddress,
    pub transport: &'d Transport,
    /// The address to try first, and the most calls that the connection will ever hold.
    pub addr: usize,
    pub depth: usize,
}

pub(super) struct Client {
    pub socket: OwnedFd,
    pub connection: Connection<'static>,
    pub addr: usize,
    pub handshake: Option<(Handshake, Nanos)>,
    /// Whether it can carry another request.
    pub is_reusable: bool,
    connected: Instant,
}

/// These requests count in no figure.
struct Uncounted;

impl Observer for Uncounted {
    fn sending(&mut self, _: &mut Flight) {}
    fn bytes(&mut self, _: usize, _: usize, _: usize) {}
}

impl Client {
    /// Returns once every handshake is over.
    pub(super) fn open(
        dial: Dial,
        workspace: &mut Workspace,
        deadline: Deadline,
    ) -> Result<Self, Error> {
        let (socket, addr) = deadline.connect(dial.address, dial.addr)?;
        let mut client = Self {
            socket,
            connection: Connection::new(dial.transport, dial.depth),
            addr,
            handshake: None,
            is_reusable: true,
            connected: Instant::now(),
        };
        client.connection.start(workspace).map_err(Error::Failed)?;
        workspace.context.events.clear();
        while !client.connection.is_ready() {
            client.step(workspace, deadline)?;
        }
        Ok(client)
    }

    /// The reply is read by the rule of this `class`.
    pub(super) fn exchange(
        &mut self,
        class: usize,
        message: Message<'static>,
        workspace: &mut Workspace,
        deadline: Deadline,
    ) -> Result<Completion, Error> {
        let flight = Flight::uncounted(class);
        self.connection.submit(Call { flight, message });
        loop {
            if let Some(reply) = self.step(workspace, deadline)? {
                self.is_reusable &= self.transmit(workspace);
                return Ok(reply);
            }
        }
    }

    pub(super) fn close(mut self, workspace: &mut Workspace) {
        if let last @ [_, ..] = self.connection.farewell(workspace) {
            let _ = net::send(&self.socket, last, SendFlags::NOSIGNAL);
        }
    }

    fn transmit(&mut self, workspace: &mut Workspace) -> bool {
        // An error is left for the next receive to find.
        let send =
            |bytes: &[u8], _| net::send(&self.socket, bytes, SendFlags::NOSIGNAL).unwrap_or(0);
        self.connection.transmit(workspace, &mut Uncounted, send)
    }

    /// Writes what there is, and reads once.
    fn step(
        &mut self,
        workspace: &mut Workspace,
        deadline: Deadline,
    ) -> Result<Option<Completion>, Error> {
        let mut flags = PollFlags::IN;
        flags.set(PollFlags::OUT, !self.transmit(workspace));
        (deadline.wait(&self.socket, flags)).map_err(|error| self.unended().unwrap_or(error))?;
        let (mut buffer, was_ready) = ([0; 16 * 1024], self.connection.is_ready());
        let received = match net::recv(&self.socket, &mut buffer[..], RecvFlags::empty()) {
            Ok((0, _)) => Ok(true),
            Ok((count, _)) => {
                (self.connection).receive(&buffer[..count], 0, workspace, &mut Uncounted)
            }
            Err(Errno::AGAIN | Errno::INTR) => Ok(false),
            Err(errno) => Err(errno.into()),
        };
        self.is_reusable &= received == Ok(false);
        let result = match received {
            Ok(true) | Err(Failure::Reset) if !was_ready => Err(Failure::ClosedInHandshake),
            Ok(true) if !self.connection.is_empty() => self.connection.end(workspace),
            other => other.map(drop),
        };
        let mut outcome = result.map(|()| None);
        for event in workspace.context.events.drain(..) {
            match event {
                Event::Secured(it) => self.handshake = Some((it, nanos(self.connected.elapsed()))),
                Event::Replied(reply) => outcome = Ok(Some(reply)),
                Event::Failed(_, failure) => outcome = Err(failure),
                Event::Spent { .. } if matches!(outcome, Ok(None)) => {
                    outcome = Err(Failure::Closed)
                }
                Event::Spent { .. } => self.is_reusable = false,
                Event::Ready | Event::Refused(_) | Event::TimedOut { .. } => {}
            }
        }
        outcome.map_err(Error::Failed)
    }

    fn unended(&self) -> Option<Error> {
        let (head, reading) = self.connection.unended()?;
        let kind = (reading.kept.as_ref()).and_then(|it| header(&it.headers, "content-type"));
        Some(Error::Unended {
            status: head.status,
            content_type: kind.map(|it| String::from_utf8_lossy(it).into()),
        })
    }
}
