//! The interpreter of a matrix's own routes.

use photofinish_contract::steps::{Instruction, compute};
use photofinish_contract::{Effect, OwnRequest, Reply, Work};

use crate::handlers::App;
use crate::http::Handlers;
use crate::waiting::{sleep, to_the_end};

impl Handlers for App {
    async fn answer(&'static self, work: Work) -> Reply {
        match work {
            Work::Fixed(route) => self.handle(route).await.unwrap_or_else(Reply::from),
            Work::Own(request) => {
                let reply = to_the_end(self.interpret(*request)).await;
                reply.unwrap_or_else(|failed| failed)
            }
        }
    }
}

impl App {
    async fn interpret(&self, request: OwnRequest) -> Result<Reply, Reply> {
        let mut execution = request.start()?;
        while let Some(instruction) = execution.instruction()? {
            match instruction {
                Instruction::Sql => {
                    let mut lease = self.postgres.lease().await?;
                    while let Some((statement, effect)) = execution.statement() {
                        execution.executed(lease.call(&statement, effect).await);
                    }
                }
                Instruction::Get(key) => {
                    let mut lease = self.memcached.lease().await?;
                    execution.got(lease.call(&key, Effect::Harmless).await);
                }
                Instruction::Compute(work) => compute(work),
                Instruction::Wait(duration) => sleep(duration).await,
            }
        }
        execution.reply()
    }
}
