//! tiny_http: listening, and requests in and replies out.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::OnceLock;
use std::sync::mpsc::Sender;

use photofinish_contract::{
    BACKLOG, Ledger, Refusal, Reply, Router, Unavailable, Work, cannot_listen,
};
use photofinish_sync::{App, Queue, RefusingQueue};
use socket2::{Domain, Socket, Type};
use tiny_http::{Header, Request, Response, Server};

/// tiny_http skips a body by allocating all of it, and a failed allocation ends the process.
const MAX_SKIPPED: usize = 256 << 20;

/// Claims the port without listening yet.
pub(crate) fn bind(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    // Accepted sockets inherit this, and tiny_http offers no other way to set it.
    socket.set_tcp_nodelay(true)?;
    let bound = socket.bind(&address.into());
    bound.map_err(|error| cannot_listen(address, error))?;
    Ok(socket)
}

pub(crate) fn listen(socket: Socket, address: SocketAddr) -> io::Result<Server> {
    let listening = socket.listen(BACKLOG.into());
    listening.map_err(|error| cannot_listen(address, error))?;
    Server::from_listener(TcpListener::from(socket), None).map_err(io::Error::other)
}

/// The requests that tiny_http has read.
pub(crate) struct Requests {
    /// Set once the workers have started, so that whoever can connect finds all of them there.
    pub server: OnceLock<Server>,
    pub router: &'static Router,
    pub app: &'static App,
    /// Gets the accept error after which tiny_http never accepts again.
    pub failed: Sender<io::Error>,
}

impl Requests {
    fn find(&self, request: &Request) -> Result<Work, Reply> {
        let method = request.method().as_str();
        check_length(request).map_err(|refusal| Reply::refusal(method, refusal))?;
        self.router.find(method, request.url())
    }

    fn unless_failed<T>(&self, received: io::Result<T>) -> Option<T> {
        match received {
            // Only the error that `dismiss_one` causes has no code from the system.
            Err(error) if error.raw_os_error().is_some() => self.failed.send(error).ok().and(None),
            received => received.ok(),
        }
    }
}

impl Queue for Requests {
    type Job = Request;

    fn take(&self) -> Option<Request> {
        self.unless_failed(self.server.wait().recv())
    }

    fn take_waiting(&self) -> Option<Request> {
        self.unless_failed(self.server.get()?.try_recv())?
    }

    fn dismiss_one(&self) {
        self.server.wait().unblock();
    }

    fn run(&self, mut request: Request) {
        if request.body_length() > Some(MAX_SKIPPED) {
            return abandon(request);
        }
        let work = self.find(&request);
        let work = work.and_then(|work| read_body(work, &mut request));
        respond(request, work.map_or_else(|it| it, |it| self.app.serve(it)));
    }
}

impl RefusingQueue for Requests {
    fn pool_of(&self, request: &Request) -> Option<&Ledger> {
        let skippable = request.body_length() <= Some(MAX_SKIPPED);
        self.app
            .pool_of(&self.find(request).ok().filter(|_| skippable)?)
    }

    fn refuse(&self, request: Request, reason: Unavailable) {
        respond(request, reason.into());
    }
}

fn read_body(mut work: Work, request: &mut Request) -> Result<Work, Reply> {
    if let Work::Own(own) = &mut work {
        let mut headers = request.headers().iter();
        let chunked = headers.any(|header| header.field.equiv("Transfer-Encoding"));
        let length = (!chunked).then(|| request.body_length().unwrap_or(0));
        if chunked {
            // tiny_http would read the chunks as the next request.
            let _ = io::copy(request.as_reader(), &mut io::sink());
        }
        own.read_body(length, request.as_reader())?;
    }
    Ok(work)
}

fn respond(request: Request, reply: Reply) {
    let (body, length) = (&reply.body[..], Some(reply.body.len()));
    let mut response = Response::new(reply.status.into(), Vec::new(), body, length, None)
        .with_header(header("Content-Type", reply.content_type.name()))
        .with_chunked_threshold(usize::MAX);
    if let Some(allow) = reply.allow {
        response.add_header(header("Allow", allow.methods()));
    }
    // This fails only when the client has left.
    let _ = request.respond(response);
}

fn check_length(request: &Request) -> Result<(), Refusal> {
    let headers = request.headers().iter();
    headers
        .filter(|header| header.field.equiv("Content-Length"))
        .try_for_each(|header| Refusal::check_length(header.value.as_bytes()).map(drop))
}

/// Answers 413 and leaks the connection, since dropping the request would allocate its body.
fn abandon(request: Request) {
    std::mem::forget(request.upgrade("HTTP/1.1", Response::empty(413)));
}

fn header(name: &'static str, value: &'static str) -> Header {
    Header::from_bytes(name, value).expect("our headers are ASCII")
}
