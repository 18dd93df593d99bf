//! What a runner answers when it cannot do as asked.

use photofinish_model::record::Status;
use serde::{Deserialize, Serialize};

/// Why a trial has no result. The run goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialError {
    pub status: Status,
    pub reason: String,
    /// Output that explains it, where that is not the server's own.
    pub log: Option<String>,
}

impl TrialError {
    pub fn failed(reason: String) -> Self {
        Self {
            status: Status::Failed,
            reason,
            log: None,
        }
    }

    pub fn skipped(reason: String) -> Self {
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
