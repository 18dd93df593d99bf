//! What a host does in a trial: run the server, check it, load it, and sample what that takes.

pub(crate) mod build;
mod census;
pub(crate) mod checks;
mod difference;
pub(crate) mod listeners;
mod loading;
mod place;
mod pool;
pub(crate) mod rehearsal;
pub(crate) mod room;
mod sampler;
mod sampling;
mod server;
pub(crate) mod spec;

use photofinish_model::record::Status;
use serde::{Deserialize, Serialize};

pub(crate) use self::loading::Loading;
pub(crate) use self::place::Place;
pub(crate) use self::rehearsal::Rehearsal;
pub(crate) use self::sampling::Sampling;
pub(crate) use self::server::{RunningServer, check_port, fixed_port};

/// Why a trial has no result. The run goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setback {
    pub status: Status,
    pub reason: String,
    /// Output that explains it, where that is not the server's own.
    pub log: Option<String>,
}

impl Setback {
    pub(crate) fn failed(reason: String) -> Self {
        Self {
            status: Status::Failed,
            reason,
            log: None,
        }
    }

    pub(crate) fn skipped(reason: String) -> Self {
        Self {
            status: Status::Skipped,
            reason,
            log: None,
        }
    }
}

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Self {
        Self::failed(format!("{error:#}"))
    }
}
