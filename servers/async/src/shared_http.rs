//! The shared codec, in a task for each connection.

use std::io::Result;

use photofinish_contract::Site;
use photofinish_http::{Need, Session};
use photofinish_sync::ACCEPT_PAUSE;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::http::Handlers;

pub(crate) async fn serve(
    listener: TcpListener,
    site: Site,
    app: &'static impl Handlers,
) -> Result<()> {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(stream, Session::new(site), app))),
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn converse(
    mut stream: TcpStream,
    mut session: Session,
    app: &'static impl Handlers,
) -> Result<()> {
    loop {
        match session.need() {
            Need::Work(work) => session.reply(&app.answer(work).await),
            Need::Read => {
                let bytes = stream.read(session.room()).await?;
                session.received(bytes);
            }
            Need::Write => {
                let bytes = stream.write(session.unsent()).await?;
                session.sent(bytes);
            }
            Need::Close => return Ok(()),
        }
    }
}
