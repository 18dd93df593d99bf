//! The shared codec, in a coroutine for each connection.

use std::io::{ErrorKind, Read, Result, Write};

use may::coroutine::JoinHandle;
use may::io::WaitIo;
use may::net::{TcpListener, TcpStream};
use photofinish_contract::Settings;
use photofinish_http::{Need, Session};
use photofinish_sync::ACCEPT_PAUSE;

use crate::http::Handlers;
use crate::waiting::{CLOSED, sleep, spawn};

pub(crate) fn listen(settings: &Settings, app: Handlers) -> Result<JoinHandle<()>> {
    let (listener, site) = (TcpListener::bind(settings.address)?, settings.site());
    Ok(spawn(move || {
        loop {
            match listener.accept() {
                Ok((stream, _)) => drop(spawn(move || converse(stream, Session::new(site), app))),
                Err(_) => sleep(ACCEPT_PAUSE),
            }
        }
    }))
}

fn converse(mut stream: TcpStream, mut session: Session, app: Handlers) -> Result<()> {
    stream.set_nodelay(true)?;
    // As in tokio, a read that leaves room is followed by a wait, and not by one that finds nothing.
    let (mut must_wait, mut is_drained, mut is_closing) = (false, false, false);
    loop {
        let need = session.need();
        if must_wait || is_drained && !is_closing && matches!(need, Need::Read) {
            is_closing |= stream.wait_io() & CLOSED != 0;
            is_drained = false;
        }
        let socket = stream.inner_mut();
        let moved = match need {
            Need::Work(work) => {
                session.reply(&app(work));
                Ok(())
            }
            Need::Read => {
                (socket.read(session.room())).map(|it| is_drained = !session.received(it))
            }
            Need::Write => socket.write(session.unsent()).map(|it| session.sent(it)),
            Need::Close => return Ok(()),
        };
        must_wait = match moved {
            Err(error) if error.kind() == ErrorKind::WouldBlock => true,
            moved => moved.map(|()| false)?,
        };
    }
}
