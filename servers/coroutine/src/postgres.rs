//! One connection to PostgreSQL: tokio-postgres, polled by the coroutine that uses it.

use std::pin::pin;

use photofinish_contract::by_hand::{Endpoint, dial, poll_call};
use photofinish_contract::sql::{Bound, Rows, Target};
use photofinish_contract::{Failure, Service};
use photofinish_sync::Connection;
use tokio_postgres::tls::NoTlsStream;
use tokio_postgres::{Client, Error, NoTls, Statement};

use crate::waiting::{Link, Wire};

pub struct Postgres {
    client: Client,
    statements: Vec<Statement>,
    driver: Driver,
}

impl Connection for Postgres {
    const SERVICE: Service = Service::Postgres;
    type Target = Target;
    type Call = Bound;
    type Output = Rows;

    fn open(target: &Target) -> Result<Postgres, Failure> {
        let link = dial(&target.config, |endpoint| match endpoint {
            Endpoint::Tcp(address, timeout) => Link::tcp(address, timeout),
            Endpoint::Unix(path) => Link::unix(path),
        })?;
        let mut handshake = pin!(target.config.connect_raw(link.wire(), NoTls));
        let (client, connection) = link.block_on(|cx| handshake.as_mut().poll(cx))?;
        let mut driver = Driver { link, connection };
        let mut statements = Vec::new();
        for source in target.statements {
            statements.push(source.accept(driver.run(client.prepare(source.sql())))?);
        }
        Ok(Postgres {
            client,
            statements,
            driver,
        })
    }

    fn call(&mut self, query: &Bound) -> Result<Rows, Failure> {
        let (statement, parameters) = (&self.statements[query.statement], query.parameters());
        let rows = self.driver.run(self.client.query(statement, &parameters))?;
        Ok(Rows::of(statement, rows))
    }
}

/// The half of tokio-postgres that does the I/O, which under tokio is a task of its own.
struct Driver {
    link: Link,
    connection: tokio_postgres::Connection<Wire, NoTlsStream>,
}

impl Driver {
    fn run<T>(&mut self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Failure> {
        let mut call = pin!(call);
        let connection = &mut self.connection;
        self.link
            .block_on(|cx| poll_call(call.as_mut(), connection, cx))
    }
}
