//! What a host does in a trial: run the server, check it, load it, and sample what that takes.

mod attribution;
pub(crate) mod build;
mod causes;
mod certificate;
pub(crate) mod checks;
mod difference;
mod excerpt;
mod fault;
mod ledger;
pub(crate) mod listeners;
mod loading;
mod location;
mod memory;
mod pool;
mod ports;
pub(crate) mod preflight;
mod profiling;
pub(crate) mod readiness;
pub(crate) mod reply_check;
mod samplers;
mod server;
mod snapshot;
pub(crate) mod spec;
mod turn_taker;
mod usage;
pub(crate) mod version;

pub(crate) use self::certificate::Certificate;
pub(crate) use self::ledger::Ledger;
pub(crate) use self::loading::Loading;
pub(crate) use self::location::ServerLocation;
pub(crate) use self::profiling::Profiling;
pub(crate) use self::reply_check::ReplyCheck;
pub(crate) use self::samplers::{Samplers, cut_to};
pub(crate) use self::server::{RunningServer, check_port};
pub(crate) use self::turn_taker::TurnTaker;
