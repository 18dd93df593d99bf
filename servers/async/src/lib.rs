//! Internal to photofinish: the async server. A request that waits is a suspended future.

mod handlers;
mod http;
mod io;
mod memcached;
mod pool;
mod postgres;
mod protocols;
mod shared_http;
mod steps;
mod waiting;

use std::io::Result;

use photofinish_contract::lines::SourceFiles;
use photofinish_contract::{BACKLOG, Http, Io, Settings, cannot_listen};
use tokio::net::TcpSocket;

use crate::handlers::App;
use crate::http::Handlers;
use crate::io::{Inline, Offload};

pub const SOURCE_FILES: SourceFiles = SourceFiles {
    handlers: include_str!("handlers.rs"),
    io: &[
        include_str!("memcached.rs"),
        include_str!("pool.rs"),
        include_str!("postgres.rs"),
        include_str!("waiting.rs"),
    ],
};

/// Serves until the process is ended.
pub fn serve(settings: &Settings) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(settings.workers)
        .thread_name("worker")
        .enable_all()
        .build()?;
    let socket = http::bind(settings.address)?;
    match settings.builtin.io {
        Io::Native => {
            runtime.block_on(async { listen(socket, settings, App::new(settings).await).await })
        }
        Io::Offload => runtime.block_on(listen(socket, settings, Offload::new(settings)?)),
        Io::Inline => runtime.block_on(listen(socket, settings, Inline::new(settings)?)),
    }
}

async fn listen(socket: TcpSocket, settings: &Settings, app: impl Handlers) -> Result<()> {
    // It lives as long as the process, which spares each request a reference count.
    let app = &*Box::leak(Box::new(app));
    let listener = socket.listen(BACKLOG.into());
    let listener = listener.map_err(|error| cannot_listen(settings.address, error))?;
    // Spawned, so that accepting is the workers' job too and this thread only sleeps.
    let accepting = match settings.builtin.http {
        Http::Library if settings.tls.is_some() || settings.http2 => {
            let respond = http::boxed(settings.router, app);
            tokio::spawn(protocols::serve(
                listener,
                settings.site(),
                settings.http2,
                respond,
            ))
        }
        Http::Library => tokio::spawn(http::serve(listener, settings.router, app)),
        Http::Shared => tokio::spawn(shared_http::serve(listener, settings.site(), app)),
    };
    accepting.await?
}
