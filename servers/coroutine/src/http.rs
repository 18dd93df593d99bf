//! may_minihttp: listening, and requests in and replies out.

use std::borrow::Cow;
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{BorrowedFd, RawFd};

use may::coroutine::JoinHandle;
use may_minihttp::{HttpService, HttpServiceFactory, Request, Response};
use photofinish_contract::{ContentType, Refusal, Reply, Router, Settings, Work, cannot_listen};
use socket2::{Domain, SockRef, Socket, Type};

/// Our own handlers, or the blocking ones under `io = "inline"`.
pub(crate) type Handlers = &'static (dyn Fn(Work) -> Reply + Sync);

/// Claims the port without listening yet. may itself sets SO_REUSEPORT, and so would share the
/// port with another server rather than fail.
pub(crate) fn bind(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    let bound = socket.bind(&address.into());
    bound.map_err(|error| cannot_listen(address, error))?;
    Ok(socket)
}

pub(crate) fn listen(
    _claim: Socket,
    settings: &Settings,
    app: Handlers,
) -> io::Result<JoinHandle<()>> {
    let address = settings.address;
    // Another server may have begun to listen while the pools filled.
    bind(address)?;
    let accepting = Acceptor(settings.router, app).start(address);
    accepting.map_err(|error| cannot_listen(address, error))
}

struct Acceptor(&'static Router, Handlers);

impl HttpServiceFactory for Acceptor {
    type Service = Client;

    fn new_service(&self, descriptor: usize) -> Client {
        let client = Client {
            router: self.0,
            app: self.1,
            socket: descriptor as RawFd,
        };
        client.adjust(|socket| socket.set_tcp_nodelay(true));
        client
    }
}

struct Client {
    router: &'static Router,
    app: Handlers,
    socket: RawFd,
}

impl Client {
    fn read(&self, request: Request) -> Result<Work, Reply> {
        let length = length(&request).map_err(|refusal| {
            // `body` would panic, and where the next request starts is unknown.
            self.adjust(|socket| socket.shutdown(Shutdown::Read));
            Reply::refusal(request.method(), refusal)
        })?;
        let mut work = self.router.find(request.method(), request.path());
        // Dropping the reader skips what is left, which would else be read as the next request.
        let body = request.body();
        if let Ok(Work::Own(own)) = &mut work {
            own.read_body(length, body)?;
        }
        work
    }

    /// Errors are ignored: they mean that the client has left.
    #[allow(unsafe_code)]
    fn adjust(&self, change: impl FnOnce(&Socket) -> io::Result<()>) {
        // SAFETY: may_minihttp keeps the socket open during `new_service` and every `call`.
        let socket = unsafe { BorrowedFd::borrow_raw(self.socket) };
        let _ = change(&SockRef::from(&socket));
    }
}

impl HttpService for Client {
    fn call(&mut self, request: Request, response: &mut Response) -> io::Result<()> {
        let work = self.read(request);
        write(work.map_or_else(|refused| refused, self.app), response);
        Ok(())
    }
}

/// `None` for a chunked body.
fn length(request: &Request) -> Result<Option<usize>, Refusal> {
    let (mut length, mut chunked) = (None, false);
    for header in request.headers() {
        if header.name.eq_ignore_ascii_case("Content-Length") {
            length.get_or_insert(Refusal::check_length(header.value)?);
        }
        chunked |= header.name.eq_ignore_ascii_case("Transfer-Encoding");
    }
    Ok((!chunked).then(|| length.unwrap_or(0)))
}

fn write(reply: Reply, response: &mut Response) {
    let phrase = match reply.status {
        400 => "Bad Request",
        404 => "Not Found",
        405 => "Method Not Allowed",
        409 => "Conflict",
        411 => "Length Required",
        413 => "Payload Too Large",
        500 => "Internal Server Error",
        503 => "Service Unavailable",
        _ => "",
    };
    response.status_code(reply.status.into(), phrase);
    response.header(match reply.content_type {
        ContentType::Text => "Content-Type: text/plain",
        ContentType::Json => "Content-Type: application/json",
    });
    if let Some(allow) = reply.allow {
        response.header(allow.header());
    }
    match reply.body {
        Cow::Borrowed(body) => response.body_mut().extend_from_slice(body),
        Cow::Owned(body) => response.body_vec(body),
    }
}
