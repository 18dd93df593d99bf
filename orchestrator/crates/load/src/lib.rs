//! Internal to photofinish: the HTTP load generator.
//!
//! [`run`] starts a thread per CPU. In each, an engine (io_uring or epoll) owns the sockets and
//! the clock and feeds a driver, which has neither. It joins the pacer (when to send), the script
//! (what to send), the protocol machines (what the bytes mean) and the ledger (what is counted).

mod address;
mod control;
mod driver;
mod engine;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod http;
mod live;
mod pacer;
mod probe;
mod protocol;
mod recording;
mod run;
mod schedule;
mod script;
mod share;
mod spec;
mod stages;
mod stats;
mod steady;
mod turn;

pub use address::{Protocol, ServerAddress};
pub use control::Control;
pub use engine::os::{allowed_cpus, raise_descriptor_limit};
pub use error::Error;
pub use http::{Compression, Expect, MAX_HEAD_BYTES, MAX_HEADERS, Request};
pub use live::{Live, Watcher};
pub use probe::{Reply, Walked, probe, shake_hands, walk};
pub use protocol::{Tls, Trust, cryptography};
pub use recording::{Group, LeftOut, Reason, Recording, har};
pub use run::{Turns, run, run_in_turns};
pub use script::{Capture, Class, Journey, Order, Place, Replay, Table, Traffic, Values};
pub use share::Part;
pub use spec::{
    Arrivals, Engine, MAX_CLASSES, MAX_CONNECTIONS, MAX_IN_FLIGHT, MAX_PIPELINE, MAX_RATE, Shape,
    Spec,
};
pub use stages::{MAX_STAGES, Stages};
pub use stats::{
    Agreed, Connections, Counts, Failure, Half, Handshakes, Latency, LatencySummary, Outcome,
    Point, Pooled, Series, Shortfall, StageStats, Stats, Trace, Warning,
};
pub use steady::{LONGEST_WARMUP, SHORTEST_WARMUP};
pub use turn::{Lap, Sliced, Turn};

/// A time on a run's clock, or a span of it, in nanoseconds.
type Nanos = u64;

const MICROSECOND: Nanos = 1_000;
const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1_000_000_000;
const NEVER: Nanos = Nanos::MAX;

fn nanos(duration: std::time::Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

fn seconds(span: Nanos) -> f64 {
    span as f64 / SECOND as f64
}
