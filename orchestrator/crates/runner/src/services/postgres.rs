//! What the runner asks of PostgreSQL. It creates nothing there but what the matrix says.

pub(crate) mod contents;
mod counters;
mod dump;
pub(crate) mod pooler;
mod routes;
mod script;
pub(crate) mod settings;
mod sql;
mod statements;
mod tls;
pub(crate) mod url;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio_postgres::{Client, SimpleQueryMessage};

use self::counters::Counters;
pub(crate) use self::tls::connect;
use super::client::bounded;

/// How long an idle session gets to end once its client has gone.
const LINGERING: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(15);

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
    /// The id of the process that served it when the trial began.
    pub own_backend: Option<i32>,
    /// Set behind a pooler: the sessions that it was seen to serve at once.
    pub pooler_room: Option<i64>,
    /// Why the last trial's counts were incomplete, if they were.
    pub incomplete: Option<&'static str>,
    before: Option<Counters>,
    /// When the last sessions were seen to be gone.
    settled: Instant,
}

/// The URL with only the host that it leads to now, if it leaves a choice. The scripts, the audit
/// and every server's driver then all use the same database.
pub(crate) async fn choose_host(url: &str) -> Result<Option<String>> {
    let mut result = Ok(None);
    for one in url::choices(url) {
        result = bounded(connect(&one))
            .await
            .map(|_| Some(url::chosen(&one)));
        if result.is_ok() {
            break;
        }
    }
    result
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
            true => "backend_type = 'client backend'".into(),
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
            own_backend: None,
            pooler_room: None,
            incomplete: None,
            before: None,
            settled: Instant::now(),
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

    /// How the database sorts text.
    pub(crate) async fn locale(&mut self) -> Result<Option<String>> {
        // As JSON, since the columns differ between versions.
        self.ask(
            "
            SELECT coalesce(d->>'datlocale', d->>'daticulocale', d->>'datcollate')
                || CASE d->>'datlocprovider' WHEN 'i' THEN ' (ICU)' ELSE '' END
            FROM (SELECT to_json(d) d FROM pg_database d WHERE datname = current_database()) own",
        )
        .await
    }

    pub(crate) async fn sorts_by_bytes(&mut self) -> Result<bool> {
        Ok(self.number("SELECT ('B' < 'a'::text)::int").await? == 1)
    }

    pub(crate) async fn spare_connections(&mut self) -> Result<i64> {
        // The sessions that a pooler holds open would look taken, although they are there for us.
        if let Some(room) = self.pooler_room {
            return Ok(room);
        }
        // Sessions of other roles hide most columns from an ordinary one, but not these two.
        self.number("
            WITH used AS (SELECT datname, usename FROM pg_stat_activity WHERE datname IS NOT NULL AND usename IS NOT NULL)
            SELECT greatest(0, least(
                current_setting('max_connections')::int
                    - current_setting('superuser_reserved_connections')::int
                    - coalesce(current_setting('reserved_connections', true)::int, 0)
                    - (SELECT count(*) FROM used),
                CASE WHEN NOT rolsuper AND rolconnlimit >= 0
                    THEN rolconnlimit - (SELECT count(*) FROM used WHERE usename = rolname) END,
                CASE WHEN NOT rolsuper AND datconnlimit >= 0
                    THEN datconnlimit - (SELECT count(*) FROM used WHERE used.datname = d.datname) END))
            FROM pg_roles, pg_database d WHERE rolname = session_user AND d.datname = current_database()").await
    }

    /// Ends the queries that the server abandoned, which would run on into the next trial, and
    /// waits for its sessions to go: only then are their counters sure to be in the totals.
    pub(crate) async fn settle(&mut self) -> Result<()> {
        let from = format!(
            "FROM pg_stat_activity WHERE {} AND pid <> pg_backend_pid()",
            self.sessions
        );
        let started = Instant::now();
        while self.number(&format!("SELECT count(*) {from}")).await? > 0 {
            let end = format!("SELECT count(pg_terminate_backend(pid)) {from} AND state <> 'idle'");
            let busy = self.number(&end).await?;
            // A pooler keeps idle sessions open for good.
            if busy == 0 && (self.pooler_room.is_some() || started.elapsed() > LINGERING) {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        self.settled = Instant::now();
        Ok(())
    }
}
