//! Internal to photofinish: the thread-pool server. A request keeps its thread while it waits.
//!
//! Its handlers, pools and drivers are in `photofinish-sync`, since other servers run them too.

mod http;

use std::io;
use std::sync::{OnceLock, mpsc};

use photofinish_contract::Settings;
pub use photofinish_sync::SOURCE_FILES;
use photofinish_sync::{App, start_threads};

/// Serves until the process is ended, or tiny_http stops accepting.
pub fn serve(settings: &Settings) -> io::Result<()> {
    let socket = http::bind(settings.address)?;
    // They live as long as the process, which spares each worker a reference count.
    let app = &*Box::leak(Box::new(App::new(settings)?));
    let (failed, failure) = mpsc::channel();
    let requests = &*Box::leak(Box::new(http::Requests {
        server: OnceLock::new(),
        router: settings.router,
        app,
        failed,
    }));
    start_threads(requests, &app.workers, settings)?;
    let _ = requests.server.set(http::listen(socket, settings.address)?);

    let error = failure.recv().map_err(io::Error::other)?;
    Err(io::Error::other(format!("cannot accept any more: {error}")))
}
