//! A server that does with each request whatever a test's script says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use photofinish_load::{
    Class, Control, Counts, Engine, Error, Expect, Request, ServerAddress, Shape, Spec, run,
};

use crate::skip::{Need, skip};

pub const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
pub const UNAVAILABLE: &[u8] = b"HTTP/1.1 503 Unavailable\r\nContent-Length: 0\r\n\r\n";

/// One request, and the means to answer it. All numbers count from 0.
pub struct Turn<'a> {
    pub connection: u64,
    pub on_connection: u64,
    pub overall: u64,
    pub head: &'a str,
    pub body: &'a [u8],
    pub stream: &'a TcpStream,
}

impl Turn<'_> {
    pub fn write(&mut self, bytes: &[u8]) {
        let _ = self.stream.write_all(bytes);
    }

    /// Closes in good order, whatever the client still sends.
    pub fn close(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Write);
        self.hang();
    }

    /// Reads and never answers.
    pub fn hang(&mut self) {
        let _ = std::io::copy(&mut self.stream, &mut std::io::sink());
    }
}

/// What the server does with the connection after a turn.
#[derive(PartialEq)]
pub enum Then {
    Read,
    Drop,
}

#[derive(Default)]
struct Shared {
    connections: AtomicU64,
    requests: AtomicU64,
    stopping: AtomicBool,
}

pub struct Server {
    pub addr: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    pub fn replying(reply: &'static [u8]) -> Self {
        Self::new(move |turn| turn.write(reply))
    }

    pub fn new(script: impl Fn(&mut Turn) + Send + Sync + 'static) -> Self {
        Self::deciding(move |turn| {
            script(turn);
            Then::Read
        })
    }

    pub fn deciding(script: impl Fn(&mut Turn) -> Then + Send + Sync + 'static) -> Self {
        Self::on("127.0.0.1", script).unwrap()
    }

    /// `None` if the machine lacks that address.
    pub fn on(
        ip: &str,
        script: impl Fn(&mut Turn) -> Then + Send + Sync + 'static,
    ) -> Option<Self> {
        let listener = TcpListener::bind((ip, 0)).ok()?;
        rustix::net::listen(&listener, 4096).unwrap();
        let addr = listener.local_addr().unwrap();
        let shared = Arc::new(Shared::default());
        let state = shared.clone();
        let acceptor = thread::spawn(move || {
            thread::scope(|scope| {
                for stream in listener.incoming().flatten() {
                    if state.stopping.load(SeqCst) {
                        break;
                    }
                    let number = state.connections.fetch_add(1, SeqCst);
                    let (state, script) = (&state, &script);
                    scope.spawn(move || serve(&stream, number, state, script));
                }
            });
        });
        Some(Self {
            addr,
            shared,
            acceptor: Some(acceptor),
        })
    }

    pub fn connections(&self) -> u64 {
        self.shared.connections.load(SeqCst)
    }

    pub fn requests(&self) -> u64 {
        self.shared.requests.load(SeqCst)
    }

    pub fn spec(&self, engine: Engine, shape: Shape) -> Spec {
        spec(self.addr, engine, shape)
    }
}

impl Drop for Server {
    /// Hangs if the load generator has left a socket open, so every test checks that too.
    fn drop(&mut self) {
        self.shared.stopping.store(true, SeqCst);
        let _ = TcpStream::connect(self.addr);
        if let Some(acceptor) = self.acceptor.take().filter(|_| !thread::panicking()) {
            acceptor.join().unwrap();
        }
    }
}

fn serve(stream: &TcpStream, connection: u64, state: &Shared, script: &impl Fn(&mut Turn) -> Then) {
    let _ = stream.set_nodelay(true);
    let mut reader = BufReader::new(stream);
    for on_connection in 0.. {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if !matches!(reader.read_line(&mut head), Ok(1..)) {
                return;
            }
        }
        let length = head
            .lines()
            .find_map(|l| l.strip_prefix("Content-Length: "));
        // A test can have its body left unread.
        let length = length.filter(|_| !head.contains("Unread:"));
        let mut body = vec![0; length.map_or(0, |text| text.parse().unwrap())];
        if reader.read_exact(&mut body).is_err() {
            return;
        }
        let mut turn = Turn {
            connection,
            on_connection,
            overall: state.requests.fetch_add(1, SeqCst),
            head: &head,
            body: &body,
            stream,
        };
        if script(&mut turn) == Then::Drop {
            return;
        }
    }
}

pub fn spec(addr: SocketAddr, engine: Engine, shape: Shape) -> Spec {
    let address = ServerAddress::new(vec![addr], "test");
    Spec {
        duration: ms(300),
        timeout: Duration::from_secs(20),
        engine,
        seed: 1,
        ..Spec::new(address, get("/"), shape)
    }
}

pub fn get(path: &str) -> Class {
    Class::new(Request::get(path), Expect::default())
}

/// An address that refuses connections for as long as the socket is kept.
pub fn dead_port() -> (std::os::fd::OwnedFd, SocketAddr) {
    use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};
    let socket = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let addr = getsockname(&socket).unwrap().try_into().unwrap();
    (socket, addr)
}

/// Whether the kernel lets us use io_uring. If not, the test is reported as skipped.
pub fn has_uring() -> bool {
    let (_held, addr) = dead_port();
    let tried = run(&spec(addr, Engine::Uring, count(1, 1)), &Control::default());
    if let Err(error @ Error::UringUnavailable(_)) = &tried {
        skip(Need::Uring, &error.to_string());
        return false;
    }
    true
}

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn count(connections: u32, requests: u64) -> Shape {
    Shape::Count {
        connections,
        requests,
    }
}

pub fn all_ok(total: u64) -> Counts {
    Counts {
        total,
        ok: total,
        ..Counts::default()
    }
}
