//! The interpreter of a matrix's own routes.

use std::thread::sleep;

use photofinish_contract::steps::{Instruction, compute};
use photofinish_contract::{Effect, Ledger, OwnRequest, Reply, Service, Work};

use crate::handlers::App;
use crate::postgres::SqlConnection;

impl<D: SqlConnection> App<D> {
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
        let mut execution = request.start()?;
        while let Some(instruction) = execution.instruction()? {
            match instruction {
                Instruction::Sql => {
                    let mut lease = self.postgres.lease()?;
                    while let Some((statement, effect)) = execution.statement() {
                        execution.executed(lease.call(&statement, effect));
                    }
                }
                Instruction::Get(key) => {
                    execution.got(self.memcached.lease()?.call(&key, Effect::Harmless))
                }
                Instruction::Compute(work) => compute(work),
                Instruction::Wait(duration) => sleep(duration),
            }
        }
        execution.reply()
    }
}
