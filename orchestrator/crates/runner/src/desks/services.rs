//! The desk of the services.

use anyhow::Context;

use crate::protocol::{Answer, ServicesOrder, answer};
use crate::services::Services;
use crate::site::Site;

#[derive(Default)]
pub(crate) struct ServicesDesk(Option<Services>);

impl ServicesDesk {
    pub(crate) async fn obey(&mut self, site: &Site, order: ServicesOrder) -> Answer {
        let cells = &site.plan.cells;
        let services = self.0.as_mut().context("the services were not started");
        match order {
            ServicesOrder::Start => {
                let (cpus, scratch) = (&site.cpus.services, &site.scratch);
                let started = Services::start(&site.plan, cpus, scratch, site.address).await?;
                let services = self.0.insert(started);
                let _ = site.services.set((services.pids(), services.guests()));
                answer(services.states())
            }
            ServicesOrder::Environment(pools) => answer(services?.environment(&pools)?),
            ServicesOrder::Lend { cell } => answer(services?.lend(&cells[cell]).await?),
            ServicesOrder::Disturb { cell, opens } => {
                let events = &cells[cell].workload.events;
                answer(services?.disturb(events, opens.instant()).await?)
            }
            ServicesOrder::TakeBack { cell } => {
                let returned = services?.take_back(&cells[cell]).await?;
                answer((returned.audits, returned.relay))
            }
            ServicesOrder::Mask(texts) => {
                let services = services?;
                answer(Vec::from_iter(texts.iter().map(|text| services.mask(text))))
            }
        }
    }
}
