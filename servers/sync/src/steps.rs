//! The interpreter of a matrix's own routes.

use std::thread::sleep;

use photofinish_contract::steps::{Action, compute};
use photofinish_contract::{Ledger, OwnRequest, Reply, Role, Service, Work};

use crate::handlers::App;
use crate::postgres::Database;

impl<D: Database> App<D> {
    pub fn serve(&self, work: Work) -> Reply {
        match work {
            Work::Fixed(route) => self.handle(route).unwrap_or_else(Reply::from),
            Work::Own(request) => self.interpret(*request).unwrap_or_else(|failed| failed),
        }
    }

    /// The pool that `work` will ask first.
    pub fn pool_of(&self, work: &Work) -> Option<&Ledger> {
        match work.service()? {
            Service::Postgres => self.postgres.ledger(),
            Service::Memcached => self.memcached.ledger(),
        }
    }

    fn interpret(&self, request: OwnRequest) -> Result<Reply, Reply> {
        let mut run = request.start()?;
        while let Some(action) = run.action()? {
            match action {
                Action::Sql => {
                    let mut turn = self.postgres.turn()?;
                    while let Some((statement, role)) = run.statement() {
                        run.executed(turn.call(&statement, role));
                    }
                }
                Action::Get(key) => run.got(self.memcached.turn()?.call(&key, Role::Harmless)),
                Action::Compute(work) => compute(work),
                Action::Wait(duration) => sleep(duration),
            }
        }
        run.reply()
    }
}
