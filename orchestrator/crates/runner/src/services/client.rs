//! The runner's own line to a service. Every call is bounded, since a service can hang.

use std::time::Duration;

use anyhow::{Result, anyhow};
use photofinish_contract::Service;
use photofinish_model::plan::Plan;
use photofinish_model::record::Audit;

use super::memcached::Memcached;
use super::postgres::Postgres;

pub(crate) const LIMIT: Duration = Duration::from_secs(15);

pub(crate) enum Client {
    Postgres(Box<Postgres>),
    Memcached(Memcached),
}

pub(crate) async fn bounded<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    within(LIMIT, call).await
}

pub(crate) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    let result = tokio::time::timeout(limit, call).await;
    result.unwrap_or_else(|_| {
        Err(anyhow!(
            "it did not answer or fall idle within {} s",
            limit.as_secs()
        ))
    })
}

impl Client {
    /// It connects when it is first used. `run` is a name that no other run has.
    pub(crate) fn new(
        service: Service,
        address: &str,
        private: bool,
        run: &str,
        plan: &Plan,
    ) -> Self {
        let settings = &plan.database.settings;
        match service {
            Service::Postgres => {
                Self::Postgres(Postgres::new(address, private, run, settings).into())
            }
            Service::Memcached => Self::Memcached(Memcached::new(address, private, &plan.items)),
        }
    }

    pub(crate) async fn version(&mut self) -> Result<String> {
        match self {
            Self::Postgres(postgres) => bounded(postgres.version()).await,
            Self::Memcached(memcached) => memcached.version(),
        }
    }

    /// As servers are given it.
    pub(crate) fn address(&self) -> &str {
        match self {
            Self::Postgres(postgres) => &postgres.server_url,
            Self::Memcached(memcached) => &memcached.address,
        }
    }

    /// How many more connections the service would take.
    pub(crate) async fn spare_connections(&mut self) -> Result<i64> {
        match self {
            Self::Postgres(postgres) => bounded(postgres.spare_connections()).await,
            Self::Memcached(memcached) => memcached.spare_connections(),
        }
    }

    pub(crate) async fn begin(&mut self) -> Result<()> {
        match self {
            Self::Postgres(postgres) => bounded(postgres.begin()).await,
            Self::Memcached(memcached) => memcached.begin(),
        }
    }

    /// `None` if the counters were reset meanwhile, or are switched off.
    pub(crate) async fn end(&mut self) -> Result<Option<Audit>> {
        match self {
            Self::Postgres(postgres) => bounded(postgres.end()).await,
            Self::Memcached(memcached) => memcached.end(),
        }
    }
}
