//! The shared codec, in a chain of callbacks for each connection.

use std::io::Result;
use std::net::TcpListener;
use std::task::Poll::{Pending, Ready};

use photofinish_contract::Site;
use photofinish_http::{Need, Session};
use photofinish_sync::ACCEPT_PAUSE;

use crate::handlers::App;
use crate::waiting::{Watched, after, soon};

pub(crate) fn start(listener: TcpListener, site: Site, app: &'static App) -> Result<()> {
    let listener = Watched::new(listener.into())?;
    soon(move || accept(listener, site, app));
    Ok(())
}

fn accept(listener: Watched, site: Site, app: &'static App) {
    loop {
        match listener.accept() {
            Ready(Ok(socket)) => {
                let session = Session::new(site);
                converse(Box::new(Client {
                    socket,
                    session,
                    app,
                }));
            }
            Ready(Err(_)) => return after(ACCEPT_PAUSE, move || accept(listener, site, app)),
            Pending => {
                return listener
                    .events()
                    .on_next(move || accept(listener, site, app));
            }
        }
    }
}

struct Client {
    socket: Watched,
    session: Session,
    app: &'static App,
}

/// Goes on until it has to wait, and then leaves itself as the callback.
fn converse(mut client: Box<Client>) {
    loop {
        let Client {
            socket,
            session,
            app,
        } = &mut *client;
        let moved = match session.need() {
            Need::Work(work) => {
                return app.serve(work, |reply| {
                    client.session.reply(&reply);
                    // Called from here, a run of pipelined requests would overflow the stack.
                    soon(|| converse(client));
                });
            }
            Need::Read => socket
                .read(session.room())
                .map_ok(|it| _ = session.received(it)),
            Need::Write => socket.write(session.unsent()).map_ok(|it| session.sent(it)),
            Need::Close => return,
        };
        match moved {
            Ready(Ok(())) => {}
            Ready(Err(_)) => return,
            Pending => return socket.events().on_next(|| converse(client)),
        }
    }
}
