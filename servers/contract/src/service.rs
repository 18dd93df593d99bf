//! The services behind the endpoints, and the ways in which a call to one goes wrong.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_postgres::error::{DbError, Severity};

/// How long a service may take to accept a connection, and memcached to answer.
pub const SERVICE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Postgres,
    Memcached,
}

impl Service {
    /// The environment variable that holds its address.
    pub fn variable(self) -> &'static str {
        match self {
            Service::Postgres => "DATABASE_URL",
            Service::Memcached => "MEMCACHED_ADDR",
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Service::Postgres => "PostgreSQL",
            Service::Memcached => "memcached",
        })
    }
}

/// Why the client gets 503. The details differ by driver, so they go to the log instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("{0} is not configured: set {variable}", variable = .0.variable())]
    Absent(Service),
    #[error("{0} failed: the server's log has the cause")]
    Failed(Service),
    #[error("too many requests are waiting for {0}")]
    TooManyWaiting(Service),
    #[error("no connection to {0} came free in time")]
    TimedOut(Service),
}

/// A failed call, by what it means for the connection.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The call was invalid, so nothing was sent.
    #[error("{0}")]
    NotSent(String),
    /// memcached has no such key.
    #[error("the key {0} is not set")]
    KeyMissing(String),
    /// PostgreSQL said no, and the connection is still good.
    #[error("{0}")]
    Refused(Box<DbError>),
    /// The connection is gone, perhaps since long before this call; a new one may work.
    #[error("{0}")]
    Lost(String),
    /// The service hangs or talks nonsense: the connection is useless, and so is a second try.
    #[error("{0}")]
    Broken(String),
}

pub type CallResult<T> = Result<T, CallError>;

impl CallError {
    pub fn ends_connection(&self) -> bool {
        matches!(self, CallError::Lost(_) | CallError::Broken(_))
    }
}

impl From<io::Error> for CallError {
    fn from(error: io::Error) -> CallError {
        match error.kind() {
            // A blocking socket reports its timeout as WouldBlock.
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => {
                CallError::Broken(format!("no answer within {SERVICE_TIMEOUT:?}"))
            }
            _ => CallError::Lost(error.to_string()),
        }
    }
}

impl From<tokio_postgres::Error> for CallError {
    fn from(error: tokio_postgres::Error) -> CallError {
        match (error.as_db_error(), error.source()) {
            (Some(said), _) if said.parsed_severity() == Some(Severity::Error) => {
                CallError::Refused(said.clone().into())
            }
            (_, Some(cause)) => CallError::Lost(format!("{error}: {cause}")),
            (_, None) => CallError::Lost(error.to_string()),
        }
    }
}
