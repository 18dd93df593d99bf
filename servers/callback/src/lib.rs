//! Internal to photofinish: the event-loop server. A request that waits is a stored closure.

mod handlers;
mod memcached;
mod pool;
mod postgres;
mod shared_http;
mod steps;
mod waiting;

use std::io;

use photofinish_contract::Settings;
use photofinish_contract::lines::SourceFiles;
use photofinish_sync::{bind, listen};

use crate::handlers::App;

/// The loop itself is not counted, as tokio's and may's are not.
pub const SOURCE_FILES: SourceFiles = SourceFiles {
    handlers: include_str!("handlers.rs"),
    io: &[
        include_str!("memcached.rs"),
        include_str!("pool.rs"),
        include_str!("postgres.rs"),
        photofinish_contract::lines::POSTGRES_POLL,
    ],
};

/// Serves until the process is ended.
pub fn serve(settings: &Settings) -> io::Result<()> {
    let socket = bind(settings.address)?;
    let failure = waiting::start(settings.workers)?;
    // It lives as long as the process, which spares each callback a reference count.
    let app = &*Box::leak(Box::new(App::new(settings)));
    shared_http::start(listen(socket, settings.address)?, settings.site(), app)?;
    Err(failure.recv().map_err(io::Error::other)?)
}
