//! The shared codec, on a thread for each connection.

use std::io::{ErrorKind, Read, Result, Write};
use std::net::TcpStream;
use std::thread;

use photofinish_contract::Settings;
use photofinish_http::{Need, Session};
use photofinish_sync::{ACCEPT_PAUSE, Gate, listen};
use socket2::Socket;

pub(crate) fn serve(socket: Socket, settings: &Settings) -> Result<()> {
    let (gate, site) = (Gate::start(settings)?, settings.site());
    let listener = listen(socket, settings.address)?;
    loop {
        let started = listener.accept().and_then(|(stream, _)| {
            let thread = thread::Builder::new().name("connection".into());
            thread.spawn(move || converse(stream, Session::new(site), gate))
        });
        if started.is_err() {
            thread::sleep(ACCEPT_PAUSE);
        }
    }
}

fn converse(mut stream: TcpStream, mut session: Session, gate: &Gate) {
    loop {
        let moved = match session.need() {
            Need::Work(work) => {
                session.reply(&gate.serve(work));
                continue;
            }
            Need::Read => stream
                .read(session.room())
                .map(|it| _ = session.received(it)),
            Need::Write => stream.write(session.unsent()).map(|it| session.sent(it)),
            Need::Close => return,
        };
        if moved.is_err_and(|error| error.kind() != ErrorKind::Interrupted) {
            return;
        }
    }
}
