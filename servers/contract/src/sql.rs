//! The statements, their parameters, and the replies made from their rows.

use std::borrow::Cow;

use serde::Serialize;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Config, Row, Statement};

use crate::route::MAX_NUM;
use crate::steps::{self, Value};
use crate::{CallError, CallResult, Reply, SERVICE_TIMEOUT, Service, Unavailable};

/// The statements of the fixed endpoints. None needs a table.
const STATEMENTS: [&str; 3] = [
    "SELECT $1::int4",
    "SELECT $1::int4 FROM pg_sleep($2)",
    "SELECT id, name FROM pg_sleep($1), (VALUES (1, 'row 1'), (2, 'row 2'), (3, 'row 3'), \
     (4, 'row 4'), (5, 'row 5')) AS five (id, name)",
];

/// Where PostgreSQL is, and the statements that each new connection prepares, in this order.
#[derive(Clone)]
pub struct PostgresConfig {
    pub url: Config,
    pub statements: &'static [Unprepared],
}

/// A statement yet to be prepared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unprepared {
    Fixed(&'static str),
    /// From a route of the matrix, with that route's name.
    OfRoute(&'static str, &'static steps::Statement),
}

impl Unprepared {
    pub(crate) fn fixed() -> Vec<Unprepared> {
        STATEMENTS.map(Unprepared::Fixed).into()
    }

    pub(crate) fn statement(self) -> Option<&'static steps::Statement> {
        match self {
            Unprepared::Fixed(_) => None,
            Unprepared::OfRoute(_, statement) => Some(statement),
        }
    }

    pub fn sql(self) -> &'static str {
        match self {
            Unprepared::Fixed(sql) => sql,
            Unprepared::OfRoute(_, statement) => &statement.sql,
        }
    }

    /// Checks the outcome of preparing it. A connection that lacks a statement is of no use.
    pub fn accept(
        self,
        prepared: Result<Statement, impl Into<CallError>>,
    ) -> CallResult<Statement> {
        let prepared = prepared.map_err(|error| error.into().to_string());
        let accepted = match self {
            Unprepared::Fixed(_) => prepared,
            Unprepared::OfRoute(route, statement) => prepared
                .and_then(|prepared| statement.check_prepared(&prepared).map(|()| prepared))
                .map_err(|cause| format!("route {route}: {cause}")),
        };
        accepted.map_err(CallError::Broken)
    }
}

/// What a statement gave: `None` if it has no columns, which is not the same as no rows.
pub struct Rows(pub(crate) Option<Vec<Row>>);

impl Rows {
    pub fn of(statement: &Statement, rows: Vec<Row>) -> Rows {
        Rows((!statement.columns().is_empty()).then_some(rows))
    }
}

/// The query of a fixed endpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    Fast { num: u32 },
    Slow { num: u32, ms: u32 },
    Rows { ms: u32 },
}

/// A query as a driver takes it.
pub struct Bound {
    /// An index into [`PostgresConfig::statements`].
    pub statement: usize,
    num: Option<i32>,
    seconds: Option<f64>,
    values: Vec<Value>,
}

impl Bound {
    pub(crate) fn own(statement: usize, values: Vec<Value>) -> Bound {
        Bound {
            statement,
            num: None,
            seconds: None,
            values,
        }
    }

    pub fn parameters(&self) -> Vec<&(dyn ToSql + Sync)> {
        let num = self.num.iter().map(|num| num as _);
        let fixed = num.chain(self.seconds.iter().map(|s| s as _));
        fixed.chain(self.values.iter().map(|it| it as _)).collect()
    }
}

#[derive(Serialize)]
pub(crate) struct NamedRow<'a> {
    pub id: i32,
    pub name: Cow<'a, str>,
}

impl Query {
    pub fn bind(&self) -> Bound {
        let (statement, num, ms) = match *self {
            Query::Fast { num } => (0, Some(num), None),
            Query::Slow { num, ms } => (1, Some(num), Some(ms)),
            Query::Rows { ms } => (2, None, Some(ms)),
        };
        Bound {
            statement,
            num: num.map(u32::cast_signed),
            seconds: ms.map(|ms| f64::from(ms) / 1e3),
            values: Vec::new(),
        }
    }

    /// The reply is made only from what PostgreSQL sent, so a right one proves the round trip.
    pub fn reply(&self, rows: &Rows) -> Result<Reply, Unavailable> {
        let rows = rows.0.as_deref().unwrap_or_default();
        let reply = match self {
            Query::Fast { .. } | Query::Slow { .. } => echoed_num(rows).map(Reply::primes),
            Query::Rows { .. } => {
                let rows: Option<Vec<_>> = rows.iter().map(named_row).collect();
                rows.as_ref().map(Reply::json)
            }
        };
        reply.ok_or(Unavailable::Failed(Service::Postgres))
    }
}

fn echoed_num(rows: &[Row]) -> Option<u32> {
    let num: i32 = rows.first()?.try_get(0).ok()?;
    u32::try_from(num).ok().filter(|&num| num <= MAX_NUM)
}

fn named_row(row: &Row) -> Option<NamedRow<'_>> {
    Some(NamedRow {
        id: row.try_get(0).ok()?,
        name: Cow::Borrowed(row.try_get(1).ok()?),
    })
}

/// Reads `DATABASE_URL`. The parser's own message is dropped, as it can quote the password.
pub(crate) fn parse_url(url: &str) -> Result<Config, String> {
    let has_host = |config: &Config| config.get_hosts().len() + config.get_hostaddrs().len() > 0;
    let (url, encryption) = crate::sslmode::Encryption::of(url);
    if encryption.is_required() {
        return Err(
            "DATABASE_URL asks for TLS, which the built-in servers do not speak to PostgreSQL"
                .into(),
        );
    }
    let mut config = url.parse().ok().filter(has_host).ok_or(
        "DATABASE_URL is not a PostgreSQL URL with a host: write it like \
         postgres://user:password@127.0.0.1:5432/database or \
         postgres://user@/database?host=/run/postgresql",
    )?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(SERVICE_TIMEOUT);
    }
    Ok(config)
}
