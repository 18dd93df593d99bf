//! The handler of the services.

use anyhow::Context;

use crate::context::HostContext;
use crate::protocol::{Response, ServicesRequest};
use crate::services::Services;

#[derive(Default)]
pub(crate) struct ServicesHandler(Option<Services>);

impl ServicesHandler {
    pub(crate) async fn handle(
        &mut self,
        context: &HostContext,
        request: ServicesRequest,
    ) -> Response {
        let cells = &context.plan.cells;
        let services = self.0.as_mut().context("the services were not started");
        match request {
            ServicesRequest::Start(answer) => {
                let services = self.0.insert(Services::start(context).await?);
                let _ = context.services.set(services.pids());
                answer.with(services.states())
            }
            ServicesRequest::Environment(pools, answer) => {
                answer.with(services?.environment(&pools)?)
            }
            ServicesRequest::BeginTrial(cell, answer) => {
                answer.with(services?.begin_trial(&cells[cell]).await?)
            }
            ServicesRequest::RunEvents(cell, opens, answer) => {
                let events = &cells[cell].workload.events;
                answer.with(services?.run_events(events, opens.instant()).await?)
            }
            ServicesRequest::EndTrial(cell, answer) => {
                answer.with(services?.end_trial(&cells[cell]).await?)
            }
            ServicesRequest::Mask(texts, answer) => {
                let services = services?;
                answer.with(texts.map(|text| services.mask(&text)))
            }
        }
    }
}
