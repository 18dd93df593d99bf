//! One connection to PostgreSQL.

use photofinish_contract::sql::{Bound, Rows, Target};
use photofinish_contract::{Failure, Service};
use postgres::{Client, NoTls, Statement};

use crate::pool::Connection;

/// This connection, or another that blocks on the same calls.
pub trait Database: Connection<Target = Target, Call = Bound, Output = Rows> {}

impl Database for Postgres {}

pub struct Postgres {
    client: Client,
    statements: Vec<Statement>,
}

impl Connection for Postgres {
    const SERVICE: Service = Service::Postgres;
    type Target = Target;
    type Call = Bound;
    type Output = Rows;

    fn open(target: &Target) -> Result<Postgres, Failure> {
        let mut client = postgres::Config::from(target.config.clone()).connect(NoTls)?;
        let mut statements = Vec::new();
        for source in target.statements {
            statements.push(source.accept(client.prepare(source.sql()))?);
        }
        Ok(Postgres { client, statements })
    }

    fn call(&mut self, query: &Bound) -> Result<Rows, Failure> {
        let statement = &self.statements[query.statement];
        let rows = self.client.query(statement, &query.parameters())?;
        Ok(Rows::of(statement, rows))
    }
}
