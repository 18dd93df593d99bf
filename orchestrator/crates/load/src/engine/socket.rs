//! The socket calls that both engines and the probe share.

use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use crate::Failure;

/// Starts to connect. The socket turns writable when [`handshake_result`] is known.
pub(crate) fn connect(addr: SocketAddr) -> Result<OwnedFd, Failure> {
    let family = match addr {
        SocketAddr::V4(_) => AddressFamily::INET,
        SocketAddr::V6(_) => AddressFamily::INET6,
    };
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = net::socket_with(family, SocketType::STREAM, flags, None)?;
    sockopt::set_tcp_nodelay(&socket, true)?;
    match net::connect(&socket, &addr) {
        Ok(()) | Err(Errno::INPROGRESS) => {}
        Err(errno) => return Err(errno.into()),
    }
    // Dialling a dead local port often enough ends in being given that very port, and TCP then
    // connects the socket to itself.
    if addr.ip().is_loopback() && net::getsockname(&socket)? == addr.into() {
        sockopt::set_socket_linger(&socket, Some(std::time::Duration::ZERO))?;
        return Err(Failure::Refused);
    }
    Ok(socket)
}

pub(crate) fn handshake_result(socket: &OwnedFd) -> Result<(), Failure> {
    Ok(sockopt::socket_error(socket)??)
}

/// Whether a peer that has closed left some of our bytes unread: either its close did not
/// acknowledge them, or it followed up with a reset, as TCP does on closing over unread data.
#[allow(unsafe_code)]
pub(super) fn went_unread(socket: &OwnedFd) -> bool {
    let mut unacknowledged: libc::c_int = 0;
    // SAFETY: on a socket TIOCOUTQ writes one int, through a pointer that is valid for the call.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut unacknowledged) };
    unacknowledged > 0 || net::getpeername(socket) == Err(Errno::NOTCONN)
}
