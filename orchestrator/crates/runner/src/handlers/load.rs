//! The desk of the load, which also sends the single requests that check a server.

use std::time::Instant;

use anyhow::Context;

use crate::context::HostContext;
use crate::protocol::{Answer, CellAddress, LoadRequest, answer};
use crate::trial::{Loading, ReplyCheck, ServerLocation, checks, spec};

#[derive(Default)]
pub(crate) struct LoadHandler {
    loading: Option<Loading>,
    reply_check: ReplyCheck,
}

impl LoadHandler {
    pub(crate) async fn handle(&mut self, context: &HostContext, request: LoadRequest) -> Answer {
        let cells = &context.plan.cells;
        let find = |CellAddress { cell, target }| {
            let cell = &cells[cell];
            ServerLocation::of(&cell.server, target).map(|location| (cell, location))
        };
        match request {
            LoadRequest::Await { cell } => {
                let started = Instant::now();
                let (cell, location) = find(CellAddress { cell, target: None })?;
                checks::first_reply(&cell.server, &location.target, started).await?;
                answer(started.elapsed())
            }
            LoadRequest::RecordReplies { at, cells } => {
                self.reply_check
                    .record_all(&context.plan, &cells, &find(at)?.1)
                    .await;
                answer(())
            }
            LoadRequest::CompareReplies => answer(self.reply_check.differences(&context.plan)),
            LoadRequest::Check { at, seed } => {
                let (cell, location) = find(at)?;
                answer(checks::replies(cell, &location, seed).await?)
            }
            LoadRequest::Connect { at, assignment } => {
                let (cell, location) = find(at)?;
                let specs = spec::streams(context, cell, &location, assignment)?;
                let loading = self.loading.insert(Loading::default());
                answer(loading.connect(specs).await?)
            }
            LoadRequest::Run { begins, watched } => {
                let loading = self.loading.as_mut().context("no load was prepared")?;
                answer(loading.run(begins.instant(), watched).await?)
            }
            LoadRequest::Probe {
                at,
                stream,
                timeout,
            } => {
                let (cell, location) = find(at)?;
                let class = &cell.workload.streams[stream].classes[0];
                let request = spec::class(cell, class, &location)?.sample(0);
                answer(
                    checks::probe(&location.target, &request, timeout)
                        .await
                        .is_ok(),
                )
            }
            LoadRequest::Gather => answer(self.loading.take().unwrap_or_default().gather().await?),
        }
    }
}
