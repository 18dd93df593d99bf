//! One connection to PostgreSQL.

use photofinish_contract::sql::{Bound, PostgresConfig, Rows};
use photofinish_contract::{CallResult, Service};
use postgres::{Client, NoTls, Statement};

use crate::pool::Connection;

/// This connection, or another that blocks on the same calls.
pub trait SqlConnection: Connection<Config = PostgresConfig, Call = Bound, Output = Rows> {}

impl SqlConnection for Postgres {}

pub struct Postgres {
    client: Client,
    statements: Vec<Statement>,
}

impl Connection for Postgres {
    const SERVICE: Service = Service::Postgres;
    type Config = PostgresConfig;
    type Call = Bound;
    type Output = Rows;

    fn open(config: &PostgresConfig) -> CallResult<Postgres> {
        let mut client = postgres::Config::from(config.url.clone()).connect(NoTls)?;
        let mut statements = Vec::new();
        for statement in config.statements {
            statements.push(statement.accept(client.prepare(statement.sql()))?);
        }
        Ok(Postgres { client, statements })
    }

    fn call(&mut self, query: &Bound) -> CallResult<Rows> {
        let statement = &self.statements[query.statement];
        let rows = self.client.query(statement, &query.parameters())?;
        Ok(Rows::of(statement, rows))
    }
}
