//! What is counted. Everything here can be merged: across threads, hosts and trials.

mod buckets;
mod class;
mod failure;
mod half;
mod handshakes;
mod latency;
mod ledger;
mod outcome;
mod point_log;
mod recorder;
mod series;
mod stages;
mod stalls;
mod tenths;
mod turn_meter;
mod warnings;

pub use class::{Counts, Stats};
pub use failure::Failure;
pub use half::Half;
pub(crate) use handshakes::HandshakeMeter;
pub use handshakes::{Agreed, Handshakes};
pub use latency::{Latency, LatencySummary, Pooled};
pub(crate) use ledger::Ledger;
pub use outcome::{Connections, Outcome};
pub(crate) use recorder::{Flight, Hop, Phase, Recorder};
pub(crate) use series::Published;
#[cfg(test)]
pub(crate) use series::Unpublished;
pub use series::{Point, Series, Trace};
pub(crate) use stages::Ending;
pub use stages::StageStats;
pub(crate) use turn_meter::TurnMeter;
pub use warnings::{Shortfall, Warning};
