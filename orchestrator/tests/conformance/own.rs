//! Routes of a matrix's own, and servers that have them.

use std::process::Command;

use photofinish_contract::steps::{OwnRoute, Statement, Step};
use photofinish_testkit::services::Postgres;
use tempfile::NamedTempFile;

use crate::server::{Server, every_model};

/// `request` is a method and a path.
pub(crate) fn route(request: &str, steps: impl Into<Vec<Step>>) -> OwnRoute {
    let (method, path) = request.split_once(' ').unwrap();
    OwnRoute {
        name: path.into(),
        method: method.into(),
        path: path.into(),
        steps: steps.into(),
    }
}

/// `bind` and `keep` are names with spaces between them.
pub(crate) fn statement(sql: &str, bind: &str, keep: &str) -> Statement {
    let names = |names: &str| names.split_whitespace().map(String::from).collect();
    Statement {
        sql: sql.into(),
        bind: names(bind),
        keep: names(keep),
    }
}

pub(crate) fn sql(sql: &str, bind: &str) -> Step {
    Step::Sql(statement(sql, bind, ""))
}

/// What `PHOTOFINISH_ROUTES` names.
pub(crate) fn file(routes: &[OwnRoute]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, routes).unwrap();
    file
}

/// Each server under each `io`, started one at a time.
pub(crate) fn every_server(
    routes: &[OwnRoute],
    configure: impl Fn(&mut Command) -> &mut Command,
) -> impl Iterator<Item = Server> {
    let file = file(routes);
    every_model().map(move |(_, mut command)| {
        println!("{command:?}");
        Server::start(configure(&mut command).env("PHOTOFINISH_ROUTES", file.path()))
    })
}

/// A connection to the servers' database, on which `setup` has run.
pub(crate) fn database(postgres: &Postgres, setup: &str) -> postgres::Client {
    let mut client = postgres::Client::connect(&postgres.url(), postgres::NoTls).unwrap();
    client.batch_execute(setup).unwrap();
    client
}
