//! The handler of the load, which also sends the single requests that check a server.

use std::time::Instant;

use anyhow::Context;
use photofinish_protocol::{CellAddress, LoadRequest, Response};

use crate::context::HostContext;
use crate::trial::{Loading, ReplyCheck, ServerLocation, checks, spec};

#[derive(Default)]
pub(crate) struct LoadHandler {
    loading: Option<Loading>,
    reply_check: ReplyCheck,
}

impl LoadHandler {
    pub(crate) async fn handle(&mut self, context: &HostContext, request: LoadRequest) -> Response {
        let plan = &context.plan;
        let find = |CellAddress { cell, address }| {
            let cell = &plan.cells[cell];
            ServerLocation::of(&cell.server, address).map(|location| (cell, location))
        };
        match request {
            LoadRequest::Await(cell, answer) => {
                let (started, server) = (Instant::now(), &plan.cells[cell].server);
                let location = ServerLocation::of(server, None)?;
                checks::first_reply(server, &location.address, started).await?;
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
            LoadRequest::Connect(at, assignment, answer) => {
                let (cell, location) = find(at)?;
                let specs = spec::streams(context, cell, &location, assignment)?;
                let loading = self.loading.insert(Loading::default());
                answer.with(loading.connect(specs).await?)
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
                let class = &cell.workload.streams[stream].classes[0];
                let request = spec::class(cell, class, &location)?.sample(0);
                let reply = checks::probe(&location.address, &request, timeout).await;
                answer.with(reply.is_ok())
            }
            LoadRequest::Gather(answer) => {
                answer.with(self.loading.take().unwrap_or_default().gather().await?)
            }
        }
    }
}
