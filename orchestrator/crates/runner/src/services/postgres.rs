//! What the runner asks of PostgreSQL. It creates nothing there but what the matrix says.

pub(crate) mod contents;
mod routes;
mod script;
pub(crate) mod settings;
mod sql;
pub(crate) mod url;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use photofinish_contract::Service;
use photofinish_model::record::Audit;
use serde::Deserialize;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::client::bounded;

pub(crate) struct Postgres {
    url: String,
    /// The URL with an `application_name` by which the servers' sessions are found again.
    pub server_url: String,
    /// Our own URL with that name.
    session_url: String,
    private: bool,
    /// SQL that picks those sessions out of `pg_stat_activity`.
    sessions: String,
    client: Option<Client>,
    before: Option<Counters>,
}

/// A row of `pg_stat_database`.
#[derive(Deserialize)]
struct Counters {
    xact_commit: u64,
    xact_rollback: u64,
    sessions: Option<u64>,
    active_time: Option<f64>,
}

pub(crate) async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The first column of each row.
fn values(messages: &[SimpleQueryMessage]) -> impl Iterator<Item = &str> {
    messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    })
}

async fn first_value(client: &Client, sql: &str) -> Result<Option<String>> {
    let messages = client.simple_query(sql).await?;
    Ok(values(&messages).next().map(Into::into))
}

/// All that PostgreSQL said.
fn complaint(error: &tokio_postgres::Error) -> String {
    let Some(said) = error.as_db_error() else {
        let cause = std::error::Error::source(error);
        return cause.map_or(error.to_string(), |cause| format!("{error}: {cause}"));
    };
    let more = [
        ("DETAIL", said.detail()),
        ("HINT", said.hint()),
        ("CONTEXT", said.where_()),
    ];
    let more = more
        .into_iter()
        .filter_map(|(label, text)| Some(format!("\n{label}: {}", text?)));
    said.message().to_owned() + &more.collect::<String>()
}

impl Postgres {
    /// `run` is a name that no other run has.
    pub(crate) fn new(
        url: &str,
        private: bool,
        run: &str,
        settings: &BTreeMap<String, String>,
    ) -> Self {
        let sessions = match private {
            true => "backend_type = 'client backend' AND pid <> pg_backend_pid()".into(),
            false => format!("application_name = '{run}'"),
        };
        let own = settings::undone(settings)
            .fold(url.to_owned(), |url, off| url::with_setting(&url, &off));
        Self {
            server_url: url::with(url, "application_name", run),
            session_url: url::with(&own, "application_name", run),
            url: own,
            private,
            sessions,
            client: None,
            before: None,
        }
    }

    /// A session apart from our lasting one, which [`Self::settle`] waits for as for a server's.
    async fn session(&self) -> Result<Client> {
        bounded(connect(&self.session_url)).await
    }

    /// The first column of the first row, if there is one. Connects again after a restart.
    async fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        let client = match self.client.take().filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => connect(&self.url).await?,
        };
        let value = first_value(&client, sql).await?;
        self.client = Some(client);
        Ok(value)
    }

    async fn number(&mut self, sql: &str) -> Result<i64> {
        let value = self.ask(sql).await?;
        Ok(value.context("a count came back empty")?.parse()?)
    }

    pub(crate) async fn version(&mut self) -> Result<String> {
        let version = self.ask("SHOW server_version").await?.unwrap_or_default();
        Ok(version.split(' ').next().unwrap_or_default().into())
    }

    pub(crate) async fn spare_connections(&mut self) -> Result<i64> {
        // Sessions of other roles hide most columns from an ordinary one, but not these two.
        self.number("
            WITH used AS (SELECT datname, usename FROM pg_stat_activity WHERE datname IS NOT NULL AND usename IS NOT NULL)
            SELECT greatest(0, least(
                current_setting('max_connections')::int
                    - current_setting('superuser_reserved_connections')::int - (SELECT count(*) FROM used),
                CASE WHEN NOT rolsuper AND rolconnlimit >= 0
                    THEN rolconnlimit - (SELECT count(*) FROM used WHERE usename = rolname) END,
                CASE WHEN NOT rolsuper AND datconnlimit >= 0
                    THEN datconnlimit - (SELECT count(*) FROM used WHERE used.datname = d.datname) END))
            FROM pg_roles, pg_database d WHERE rolname = session_user AND d.datname = current_database()").await
    }

    async fn counters(&mut self) -> Result<Option<Counters>> {
        // As JSON, since the columns differ between versions.
        let sql = "SELECT to_json(d) FROM pg_stat_database d
            WHERE datname = current_database() AND current_setting('track_counts')::bool";
        let row = self.ask(sql).await?;
        Ok(row.and_then(|row| serde_json::from_str(&row).ok()))
    }

    pub(crate) async fn begin(&mut self) -> Result<()> {
        self.before = self.counters().await?;
        Ok(())
    }

    pub(crate) async fn end(&mut self) -> Result<Option<Audit>> {
        self.settle().await?;
        let counters = self.counters().await?.zip(self.before.take());
        Ok(counters.and_then(|(after, before)| {
            let calls = |counters: &Counters| counters.xact_commit + counters.xact_rollback;
            let sessions = after.sessions.zip(before.sessions);
            let active_ms = after.active_time.zip(before.active_time);
            Some(Audit {
                service: Service::Postgres,
                calls: calls(&after).checked_sub(calls(&before))?,
                sessions: sessions.and_then(|(after, before)| after.checked_sub(before)),
                active_s: active_ms.map(|(after, before)| (after - before) / 1e3),
            })
        }))
    }

    /// Ends the queries that the server abandoned, which would run on into the next trial, and
    /// waits for its sessions to go: only then are their counters sure to be in the totals.
    pub(crate) async fn settle(&mut self) -> Result<()> {
        let from = format!("FROM pg_stat_activity WHERE {}", self.sessions);
        let started = Instant::now();
        while self.number(&format!("SELECT count(*) {from}")).await? > 0 {
            let end = format!("SELECT count(pg_terminate_backend(pid)) {from} AND state <> 'idle'");
            let busy = self.number(&end).await?;
            // A pooler in between keeps idle sessions open for good.
            if busy == 0 && started.elapsed() > Duration::from_secs(2) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(15)).await;
        }
        Ok(())
    }
}
