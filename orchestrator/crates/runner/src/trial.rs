//! What a host does in a trial: run the server, check it, load it, and sample what that takes.

pub(crate) mod build;
pub(crate) mod checks;
mod difference;
pub(crate) mod listeners;
mod loading;
mod location;
mod pool;
pub(crate) mod preflight;
pub(crate) mod reply_check;
mod samplers;
mod server;
mod snapshot;
pub(crate) mod spec;
mod usage;

use photofinish_model::record::Status;
use serde::{Deserialize, Serialize};

pub(crate) use self::loading::Loading;
pub(crate) use self::location::ServerLocation;
pub(crate) use self::reply_check::ReplyCheck;
pub(crate) use self::samplers::Samplers;
pub(crate) use self::server::{RunningServer, check_port, fixed_port};

/// Why a trial has no result. The run goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrialError {
    pub status: Status,
    pub reason: String,
    /// Output that explains it, where that is not the server's own.
    pub log: Option<String>,
}

impl TrialError {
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

impl From<anyhow::Error> for TrialError {
    fn from(error: anyhow::Error) -> Self {
        Self::failed(format!("{error:#}"))
    }
}
