//! The desk of the services.

use anyhow::Context;

use crate::context::HostContext;
use crate::protocol::{Answer, ServicesRequest, answer};
use crate::services::Services;

#[derive(Default)]
pub(crate) struct ServicesHandler(Option<Services>);

impl ServicesHandler {
    pub(crate) async fn handle(
        &mut self,
        context: &HostContext,
        request: ServicesRequest,
    ) -> Answer {
        let cells = &context.plan.cells;
        let services = self.0.as_mut().context("the services were not started");
        match request {
            ServicesRequest::Start => {
                let (cpus, scratch) = (&context.cpus.services, &context.scratch);
                let started =
                    Services::start(&context.plan, cpus, scratch, context.address).await?;
                let services = self.0.insert(started);
                let _ = context.services.set((services.pids(), services.guests()));
                answer(services.states())
            }
            ServicesRequest::Environment(pools) => answer(services?.environment(&pools)?),
            ServicesRequest::BeginTrial { cell } => {
                answer(services?.begin_trial(&cells[cell]).await?)
            }
            ServicesRequest::RunEvents { cell, opens } => {
                let events = &cells[cell].workload.events;
                answer(services?.run_events(events, opens.instant()).await?)
            }
            ServicesRequest::EndTrial { cell } => {
                let returned = services?.end_trial(&cells[cell]).await?;
                answer((returned.audits, returned.relay))
            }
            ServicesRequest::Mask(texts) => {
                let services = services?;
                answer(Vec::from_iter(texts.iter().map(|text| services.mask(text))))
            }
        }
    }
}
