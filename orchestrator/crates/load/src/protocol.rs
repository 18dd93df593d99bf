//! A connection as bytes in and bytes out, with no socket and no clock: HTTP/1.1 or HTTP/2, in
//! clear or under TLS. It takes calls, and reports what became of them as [`Event`]s.

mod h1;
mod h2;
#[cfg(any(test, fuzzing))]
pub(crate) mod rig;
mod tls;

use self::h1::{Heads, Http1};
use self::h2::{Encoder, Http2};
pub(crate) use self::tls::Handshake;
pub use self::tls::{Tls, Trust, cryptography};
use crate::http::{Buffers, Call, Completion, Head, Reading, Rule};
use crate::stats::Flight;
use crate::{Error, Failure, Nanos, Protocol, ServerAddress};

/// Requests go out in writes of up to about this size.
const WRITE_BYTES: usize = 64 * 1024;

pub(crate) enum Event {
    /// The TLS handshake is done.
    Secured(Handshake),
    /// Requests can go out from now on.
    Ready,
    Replied(Completion),
    Failed(Flight, Failure),
    /// `is_in_body` if the reply had begun.
    TimedOut {
        flight: Flight,
        is_in_body: bool,
    },
    /// The server said that it did not process this request, which will go out again.
    Refused(Flight),
    /// The socket has to be closed. The calls that are left can go out on the next.
    Spent {
        by_server: bool,
    },
}

/// Who is told of the bytes and requests that pass, by class. The bytes are HTTP's, without TLS.
pub(crate) trait Observer {
    fn sending(&mut self, flight: &mut Flight);
    fn bytes(&mut self, class: usize, sent: usize, received: usize);
}

/// What the connections of a thread share, so that each stays small.
#[derive(Default)]
pub(crate) struct Workspace {
    pub context: Context,
    /// HTTP's bytes on their way in or out, and the same as TLS records.
    plain: Vec<u8>,
    sealed: Vec<u8>,
}

/// The part of a [`Workspace`] that the machines use.
#[derive(Default)]
pub(crate) struct Context {
    /// One for each class.
    pub rules: Vec<Rule>,
    pub buffers: Buffers,
    /// For the caller to take after each call.
    pub events: Vec<Event>,
    heads: Heads,
    encoder: Encoder,
}

impl Workspace {
    /// A connection has at most `depth` calls.
    pub(crate) fn new(rules: Vec<Rule>, depth: usize) -> Self {
        let mut workspace = Self::default();
        workspace.context.rules = rules;
        workspace.context.events.reserve(depth + 2);
        workspace.plain.reserve(2 * WRITE_BYTES);
        workspace
    }
}

impl Context {
    /// Ends a call that got no whole reply.
    fn give_up(&mut self, call: Call, event: impl FnOnce(Flight) -> Event) {
        self.events.push(event(call.flight));
        self.buffers.recycle(call.message);
    }
}

/// How to speak to one server, prepared once for all connections.
pub(crate) struct Transport {
    protocol: Protocol,
    tls: Option<tls::Client>,
}

impl Transport {
    pub(crate) fn new(address: &ServerAddress) -> Result<Self, Error> {
        let client = |tls| tls::Client::new(tls, address.protocol);
        Ok(Self {
            protocol: address.protocol,
            tls: address.tls.as_ref().map(client).transpose()?,
        })
    }
}

/// It lasts through all the sockets that are opened for it.
pub(crate) struct Connection<'a> {
    machine: Machine<'a>,
    tls: Option<Box<tls::Session>>,
    /// What the socket has not taken yet.
    unsent: Vec<u8>,
    /// The most that the server has ever had to read at once on this socket.
    most_unread: usize,
}

enum Machine<'a> {
    Http1(Http1<'a>),
    Http2(Box<Http2<'a>>),
}

/// The two machines have the same methods, and this calls that of either.
macro_rules! either {
    ($machine:expr, $it:ident => $call:expr) => {
        match $machine {
            Machine::Http1($it) => $call,
            Machine::Http2($it) => $call,
        }
    };
}

impl<'a> Connection<'a> {
    /// It holds at most `depth` calls.
    pub(crate) fn new(transport: &Transport, depth: usize) -> Self {
        let is_secure = transport.tls.is_some();
        Self {
            machine: match transport.protocol {
                Protocol::Http1 => Machine::Http1(Http1::new(depth)),
                Protocol::Http2 => Machine::Http2(Box::new(Http2::new(depth, is_secure))),
            },
            tls: transport.tls.as_ref().map(|it| Box::new(it.session())),
            unsent: Vec::new(),
            most_unread: 0,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        either!(&self.machine, it => it.len())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        either!(&self.machine, it => it.has_room())
    }

    /// The most calls that it takes at once.
    pub(crate) fn capacity(&self) -> usize {
        either!(&self.machine, it => it.capacity())
    }

    /// The server's limit on streams, if that is why there is no room.
    pub(crate) fn held_back_by(&self) -> Option<u32> {
        match &self.machine {
            Machine::Http1(_) => None,
            Machine::Http2(it) => it.held_back_by(),
        }
    }

    #[inline]
    pub(crate) fn submit(&mut self, call: Call<'a>) {
        either!(&mut self.machine, it => it.submit(call));
    }

    pub(crate) fn for_each_flight(&mut self, visit: impl FnMut(&mut Flight)) {
        either!(&mut self.machine, it => it.flights().for_each(visit));
    }

    /// The call that fell due first.
    pub(crate) fn oldest(&mut self) -> Option<Flight> {
        either!(&mut self.machine, it => it.oldest())
    }

    /// The head and the rest of the first reply that has begun and not ended.
    pub(crate) fn unended(&self) -> Option<(Head, &Reading)> {
        either!(&self.machine, it => it.unended())
    }

    /// Whether no byte of any reply that it waits for has come.
    pub(crate) fn is_unanswered(&self) -> bool {
        either!(&self.machine, it => it.is_unanswered())
    }

    /// Whether every handshake is over.
    pub(crate) fn is_ready(&self) -> bool {
        either!(&self.machine, it => it.is_ready())
    }

    /// The socket has connected.
    pub(crate) fn start(&mut self, workspace: &mut Workspace) -> Result<(), Failure> {
        match &mut self.tls {
            Some(tls) => return tls.start(),
            None => either!(&mut self.machine, it => it.start(&mut workspace.context)),
        }
        Ok(())
    }

    /// Gives `send` what there is to write, and returns whether it took all. `send` also learns
    /// how many bytes, these included, the server may have to read.
    #[inline]
    pub(crate) fn transmit(
        &mut self,
        workspace: &mut Workspace,
        observer: &mut impl Observer,
        mut send: impl FnMut(&[u8], usize) -> usize,
    ) -> bool {
        if !self.unsent.is_empty() {
            let taken = send(&self.unsent, usize::MAX);
            self.unsent.drain(..taken);
            if !self.unsent.is_empty() {
                return false;
            }
        }
        let Workspace {
            context,
            plain,
            sealed,
        } = workspace;
        loop {
            plain.clear();
            let unread = either!(&mut self.machine, it => it.output(context, plain, observer));
            let bytes = match &mut self.tls {
                Some(tls) => tls.seal(plain, sealed),
                None => &plain[..],
            };
            if bytes.is_empty() {
                return true;
            }
            self.most_unread = self.most_unread.max(unread).max(bytes.len());
            let taken = send(bytes, self.most_unread);
            if taken < bytes.len() {
                self.unsent.extend_from_slice(&bytes[taken..]);
                return false;
            }
            if plain.len() < WRITE_BYTES {
                return true;
            }
        }
    }

    /// Whether what was received may call for a write.
    #[inline]
    pub(crate) fn wants_to_write(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.wants_to_write())
            || either!(&self.machine, it => it.wants_to_write())
    }

    /// Returns whether TLS says that the server will send no more.
    #[inline]
    pub(crate) fn receive(
        &mut self,
        input: &[u8],
        now: Nanos,
        workspace: &mut Workspace,
        observer: &mut impl Observer,
    ) -> Result<bool, Failure> {
        let Workspace { context, plain, .. } = workspace;
        let (input, has_ended) = match &mut self.tls {
            None => (input, Ok(false)),
            Some(tls) => {
                let has_ended = tls.open(input, plain);
                if has_ended.is_ok()
                    && let Some(handshake) = tls.take_handshake()?
                {
                    context.events.push(Event::Secured(handshake));
                    either!(&mut self.machine, it => it.start(context));
                }
                (&plain[..], has_ended)
            }
        };
        either!(&mut self.machine, it => it.receive(input, now, context, observer))?;
        has_ended
    }

    /// The server closed in good order, which may complete a reply. Otherwise says what went wrong.
    pub(crate) fn end(&mut self, workspace: &mut Workspace) -> Result<(), Failure> {
        either!(&mut self.machine, it => it.end(&mut workspace.context))
    }

    /// Fails the calls that the socket takes with it. [`Self::restart`] must follow.
    pub(crate) fn fail(&mut self, failure: Failure, workspace: &mut Workspace) {
        either!(&mut self.machine, it => it.fail(failure, &mut workspace.context));
    }

    /// Gives up the calls that fell due by `due`, and any that cannot go on without them.
    pub(crate) fn expire(&mut self, due: Nanos, workspace: &mut Workspace) {
        either!(&mut self.machine, it => it.expire(due, &mut workspace.context));
    }

    /// The last bytes before a close, without which a server would log an error.
    pub(crate) fn farewell<'w>(&mut self, workspace: &'w mut Workspace) -> &'w [u8] {
        let Workspace { plain, sealed, .. } = workspace;
        plain.clear();
        if !self.unsent.is_empty() {
            return plain;
        }
        if let Machine::Http2(machine) = &self.machine {
            machine.farewell(plain);
        }
        match &mut self.tls {
            Some(tls) => tls.close(plain, sealed),
            None => plain,
        }
    }

    /// Starts afresh for a new socket, on which the calls still here will be sent again.
    pub(crate) fn restart(&mut self) {
        either!(&mut self.machine, it => it.restart());
        (self.unsent, self.most_unread) = (Vec::new(), 0);
        if let Some(tls) = &mut self.tls {
            tls.stop();
        }
    }
}
