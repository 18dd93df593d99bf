//! One connection to PostgreSQL.

use photofinish_contract::sql::{Bound, PostgresConfig, Rows};
use photofinish_contract::{CallResult, Service};
use tokio_postgres::{Client, NoTls, Statement};

use crate::pool::Connection;

pub(crate) struct Postgres {
    client: Client,
    statements: Vec<Statement>,
}

impl Connection for Postgres {
    const SERVICE: Service = Service::Postgres;
    type Config = PostgresConfig;
    type Call = Bound;
    type Output = Rows;

    async fn open(config: &PostgresConfig) -> CallResult<Postgres> {
        let (client, driver) = config.url.connect(NoTls).await?;
        // It ends with the client or the socket; the client's calls report the latter.
        tokio::spawn(driver);
        let mut statements = Vec::new();
        for statement in config.statements {
            statements.push(statement.accept(client.prepare(statement.sql()).await)?);
        }
        Ok(Postgres { client, statements })
    }

    async fn call(&mut self, query: &Bound) -> CallResult<Rows> {
        let statement = &self.statements[query.statement];
        let rows = self.client.query(statement, &query.parameters()).await?;
        Ok(Rows::of(statement, rows))
    }
}
