//! The built-in servers, and all that the rest of photofinish knows about each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which built-in server.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Threads that block, behind tiny_http
    Blocking,
    /// Futures on tokio, behind axum
    Async,
    /// may's stackful coroutines, behind may_minihttp
    Coroutine,
    /// An event loop on mio, with callbacks
    Callback,
}

/// What sets one built-in server apart. Code elsewhere asks this, and never compares a [`Kind`].
pub struct Model {
    pub name: &'static str,
    /// The crates whose versions a report gives for it, beside those of its HTTP layer.
    pub libraries: &'static [&'static str],
    /// The crates that are its HTTP library. Empty if it has only the shared layer.
    pub http_library: &'static [&'static str],
    pub library_has_tls_and_http2: bool,
    /// The values that its `io` takes, the default first. Empty if it has no such setting.
    pub ios: &'static [Io],
    /// Whether it has an executor, whose size is `workers`. If not, each request blocks one of
    /// its `threads`.
    pub has_executor: bool,
}

impl Model {
    /// The values that its `http` takes, the default first.
    pub fn https(&self) -> &'static [Http] {
        match self.http_library {
            [] => &[Http::Shared],
            _ => &[Http::Library, Http::Shared],
        }
    }
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Blocking, Kind::Async, Kind::Coroutine, Kind::Callback];

    pub fn model(self) -> Model {
        match self {
            Kind::Blocking => Model {
                name: "blocking",
                libraries: &["postgres", "r2d2"],
                http_library: &["tiny_http"],
                library_has_tls_and_http2: false,
                ios: &[],
                has_executor: false,
            },
            Kind::Async => Model {
                name: "async",
                libraries: &["tokio", "tokio-postgres", "bb8"],
                http_library: &["axum", "hyper"],
                library_has_tls_and_http2: true,
                ios: &[Io::Native, Io::Offload, Io::Inline],
                has_executor: true,
            },
            Kind::Coroutine => Model {
                name: "coroutine",
                libraries: &["may", "tokio-postgres"],
                http_library: &["may_minihttp"],
                library_has_tls_and_http2: false,
                ios: &[Io::Native, Io::Inline],
                has_executor: true,
            },
            Kind::Callback => Model {
                name: "callback",
                libraries: &["mio", "tokio-postgres"],
                http_library: &[],
                library_has_tls_and_http2: false,
                ios: &[],
                has_executor: true,
            },
        }
    }

    pub fn name(self) -> &'static str {
        self.model().name
    }

    /// Whether its handlers run on a pool of threads, and so whether it takes `threads`.
    pub fn has_thread_pool(self, io: Io) -> bool {
        !self.model().has_executor || io == Io::Offload
    }

    /// Whether a request keeps a thread while it waits.
    pub fn blocks(self, io: Io) -> bool {
        self.has_thread_pool(io) || io == Io::Inline
    }
}

/// How a server with an executor waits for a service or a timer.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Io {
    /// It suspends the handler
    #[default]
    Native,
    /// It runs the blocking server's handlers on a pool of threads
    Offload,
    /// It runs them on the executor, which stalls every other request there
    Inline,
}

impl Io {
    pub fn name(self) -> &'static str {
        match self {
            Io::Native => "native",
            Io::Offload => "offload",
            Io::Inline => "inline",
        }
    }
}

/// What reads the requests and writes the replies.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Http {
    /// The library that is usual for its model
    #[default]
    Library,
    /// One small codec, the same in every model
    Shared,
}

impl Http {
    pub fn name(self) -> &'static str {
        match self {
            Http::Library => "library",
            Http::Shared => "shared",
        }
    }
}
