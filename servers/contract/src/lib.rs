//! Internal to photofinish: what its servers share.
//!
//! Everything that is neither a concurrency model nor an HTTP library lives here, so that it
//! cannot decide the race. Nothing here opens a socket.

mod builtin;
mod expected;
mod launch;
pub mod lines;
pub mod memcached;
mod model;
mod period;
mod pool;
pub mod postgres_poll;
mod primes;
mod reply;
mod route;
mod router;
mod service;
mod settings;
pub mod sql;
pub mod sslmode;
pub mod steps;
mod tls;

pub use builtin::{
    Builtin, Growth, MAX_POOL, MAX_THREADS, MAX_WAITING, MAX_WORKERS, Options, PoolLimits,
};
pub use expected::{ExpectedReply, right_answer};
pub use launch::{Serve, cannot_listen, launch, main};
pub use memcached::QUOTE_SEED;
pub use model::{Http, Io, Kind, Model};
pub use period::Period;
pub use pool::{Caller, Effect, Ledger, PoolEntry, PoolUse};
pub use reply::{Allow, ContentType, Reply, Status};
pub use route::{Refusal, Route};
pub use router::{MAX_BODY, OwnRequest, Router, Work};
pub use service::{CallError, CallResult, SERVICE_TIMEOUT, Service, Unavailable};
pub use settings::{BACKLOG, PoolSettings, Settings, Site};
