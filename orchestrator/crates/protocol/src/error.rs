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
        error
            .downcast()
            .unwrap_or_else(|error| Self::failed(format!("{error:#}")))
    }
}

/// So that a skip keeps its status on its way through code that knows only failures.
impl std::error::Error for TrialError {}

impl std::fmt::Display for TrialError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.reason)
    }
}
