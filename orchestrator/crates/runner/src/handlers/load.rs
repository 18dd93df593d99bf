//! The handler of the load, which also sends the single requests that check a server.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, anyhow};
use photofinish_load::{Sliced, Turn};
use photofinish_protocol::{CellAddress, LoadRequest, Response, ServerId, Time};

use crate::context::HostContext;
use crate::trial::{Loading, ReplyCheck, ServerLocation, TurnTaker, checks, readiness, spec};

#[derive(Default)]
pub(crate) struct LoadHandler {
    loading: Option<Loading>,
    /// The load of each server of a heat that has been connected to.
    takers: HashMap<ServerId, TurnTaker>,
    reply_check: ReplyCheck,
}

impl LoadHandler {
    pub(crate) async fn handle(&mut self, context: &HostContext, request: LoadRequest) -> Response {
        let plan = &context.plan;
        let find = |CellAddress { cell, address }| {
            let cell = &plan.cells[cell];
            ServerLocation::of(cell, address).map(|location| (cell, location))
        };
        match request {
            LoadRequest::Await(cell, answer) => {
                let (started, server) = (Instant::now(), &plan.cells[cell].server);
                let location = ServerLocation::of(&plan.cells[cell], None)?;
                readiness::first_reply(server, &location.address, started, || None).await?;
                answer.with(started.elapsed())
            }
            LoadRequest::RecordReplies(at, cells, answer) => {
                let (_, location) = find(at)?;
                self.reply_check.record_all(plan, &cells, &location).await;
                answer.with(())
            }
            LoadRequest::CompareReplies(answer) => answer.with(self.reply_check.differences(plan)),
            LoadRequest::Check(at, seed, answer) => {
                let (cell, location) = find(at)?;
                answer.with(checks::replies(cell, &location, seed).await?)
            }
            LoadRequest::Connect(at, mut assignment, answer) => {
                assignment.crowded |= context.is_rationed;
                let (cell, location) = find(at)?;
                let specs = spec::streams(context, cell, &location, assignment)?;
                let loading = self.loading.insert(Loading::default());
                let taker = loading.connect(specs, assignment.in_heat.is_some()).await?;
                self.takers.extend(assignment.in_heat.zip(taker));
                answer.with(())
            }
            LoadRequest::Run {
                begins,
                watched,
                answer,
            } => {
                let loading = self.loading.as_mut().context("no load was prepared")?;
                let watcher = watched.then_some(&context.outbox);
                answer.with(loading.run(begins.instant(), watcher).await?)
            }
            LoadRequest::Probe(at, stream, timeout, answer) => {
                let (cell, location) = find(at)?;
                let spec = spec::requests(cell, &cell.workload.streams[stream], &location)?;
                let (request, _) = spec.sample(0, 0);
                let reply = checks::probe(&location.address, &request, timeout).await;
                answer.with(reply.is_ok())
            }
            LoadRequest::Gather(answer) => {
                answer.with(self.loading.take().unwrap_or_default().gather().await?)
            }
            LoadRequest::Turn {
                server,
                begins,
                length,
                ramp,
                is_measured,
                answer,
            } => {
                let turn = Turn {
                    begins: begins.map_or_else(Instant::now, Time::instant),
                    length,
                    ramp,
                    is_measured,
                };
                let taker = self.takers.get(&server).context("no load was prepared")?;
                if let Some(lap) = taker.take(turn).await {
                    return answer.with(lap);
                }
                self.end_turns(server).await?;
                Err(anyhow!("the load ended before its turn").into())
            }
            LoadRequest::EndTurns(server, answer) => answer.with(self.end_turns(server).await?),
        }
    }

    async fn end_turns(&mut self, server: ServerId) -> anyhow::Result<Sliced> {
        match self.takers.remove(&server) {
            Some(taker) => taker.end().await,
            None => Ok(Sliced::default()),
        }
    }
}
