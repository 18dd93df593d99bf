//! The relay: a process that passes connections on, and adds half of a round trip each way.
//!
//! It has a loop of its own around a fine timer, since tokio's timers round up to a millisecond.

mod connection;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use socket2::{SockAddr, Socket, Type};

use self::connection::Connection;
use crate::os::{self, Poller, Readiness};

/// The tokens of sockets are twice their connection's number, plus their side.
const LISTENER: u64 = u64::MAX;
const TIMER: u64 = u64::MAX - 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl std::str::FromStr for Endpoint {
    type Err = std::net::AddrParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.starts_with('/') {
            true => Ok(Self::Unix(text.into())),
            false => text.parse().map(Self::Tcp),
        }
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

impl Endpoint {
    fn address(&self) -> io::Result<SockAddr> {
        match self {
            Self::Tcp(address) => Ok((*address).into()),
            Self::Unix(path) => SockAddr::unix(path),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct Args {
    /// IP:PORT, or the absolute path of a Unix socket
    pub listen: Endpoint,
    pub upstream: Endpoint,
    /// Added to each round trip
    #[arg(value_parser = humantime::parse_duration)]
    pub delay: Duration,
}

/// Prints where it listens, and relays until it is killed.
pub(crate) fn main(args: &Args) -> Result<Infallible> {
    os::name_process(c"pf-relay");
    let listen = || {
        let listener = socket(&args.listen.address()?)?;
        listener.bind(&args.listen.address()?)?;
        listener.listen(4096).map(|()| listener)
    };
    let listener = listen().with_context(|| format!("cannot listen on {}", args.listen))?;
    let bound = listener.local_addr()?.as_socket();
    let mut relay = Relay {
        poller: Poller::new(TIMER)?,
        listener,
        upstream: args.upstream.address()?,
        one_way: args.delay / 2,
        connections: HashMap::new(),
        accepted: 0,
        alarms: BinaryHeap::new(),
    };
    println!("{}", bound.map_or(args.listen.clone(), Endpoint::Tcp));
    relay.run().context("the relay failed")
}

fn socket(address: &SockAddr) -> io::Result<Socket> {
    Socket::new(address.domain(), Type::STREAM.nonblocking(), None)
}

struct Relay {
    poller: Poller,
    listener: Socket,
    upstream: SockAddr,
    one_way: Duration,
    connections: HashMap<u64, Connection>,
    accepted: u64,
    /// When some connection has something to deliver.
    alarms: BinaryHeap<Reverse<(Instant, u64)>>,
}

impl Relay {
    fn run(&mut self) -> io::Result<Infallible> {
        let none = Readiness::default();
        let incoming = Readiness { read: true, ..none };
        self.poller
            .watch(&self.listener, LISTENER, none, incoming)?;
        let (mut events, mut buffer) = (Vec::with_capacity(256), vec![0; 64 << 10]);
        let mut set_for = None;
        loop {
            self.poller.wait(&mut events)?;
            for (token, readiness) in events.drain(..) {
                match token {
                    LISTENER => self.accept()?,
                    TIMER => set_for = None,
                    token => self.update(token / 2, |connection| {
                        connection.ready(token as usize % 2, readiness, &mut buffer);
                    })?,
                }
            }
            while let Some(&Reverse((due, number))) = self.alarms.peek() {
                let left = due.saturating_duration_since(Instant::now());
                if !left.is_zero() {
                    if set_for.replace(due) != Some(due) {
                        self.poller.set_timer(left)?;
                    }
                    break;
                }
                self.alarms.pop();
                self.update(number, |connection| connection.on_alarm(due, &mut buffer))?;
            }
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        use ErrorKind::{ConnectionAborted, WouldBlock};
        let client = match self.listener.accept() {
            Ok((client, _)) => client,
            Err(error) if matches!(error.kind(), WouldBlock | ConnectionAborted) => return Ok(()),
            Err(error) => return Err(error),
        };
        client.set_nonblocking(true)?;
        let connection = Connection::open(
            client,
            socket(&self.upstream)?,
            &self.upstream,
            self.one_way,
        );
        self.accepted += 1;
        self.connections.insert(self.accepted, connection);
        self.update(self.accepted, |_| {})
    }

    /// Lets a connection act, and then has it woken for what it now waits for.
    fn update(&mut self, number: u64, act: impl FnOnce(&mut Connection)) -> io::Result<()> {
        let Some(connection) = self.connections.get_mut(&number) else {
            return Ok(());
        };
        act(connection);
        if connection.is_over() {
            self.connections.remove(&number);
            return Ok(());
        }
        self.alarms
            .extend(connection.new_alarm().map(|due| Reverse((due, number))));
        connection.watch(&self.poller, 2 * number)
    }
}
