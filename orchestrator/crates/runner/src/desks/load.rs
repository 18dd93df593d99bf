//! The desk of the load, which also sends the single requests that check a server.

use std::time::Instant;

use anyhow::Context;

use crate::protocol::{Aim, Answer, LoadOrder, answer};
use crate::site::Site;
use crate::trial::{Loading, Place, Rehearsal, checks, spec};

#[derive(Default)]
pub(crate) struct LoadDesk {
    loading: Option<Loading>,
    rehearsal: Rehearsal,
}

impl LoadDesk {
    pub(crate) async fn obey(&mut self, site: &Site, order: LoadOrder) -> Answer {
        let cells = &site.plan.cells;
        let find = |Aim { cell, target }| {
            let cell = &cells[cell];
            Place::of(&cell.server, target).map(|place| (cell, place))
        };
        match order {
            LoadOrder::Await { cell } => {
                let started = Instant::now();
                let (cell, place) = find(Aim { cell, target: None })?;
                checks::first_reply(&cell.server, &place.target, started).await?;
                answer(started.elapsed())
            }
            LoadOrder::Rehearse { aim, cells } => {
                self.rehearsal.ask(&site.plan, &cells, &find(aim)?.1).await;
                answer(())
            }
            LoadOrder::Compare => answer(self.rehearsal.differences(&site.plan)),
            LoadOrder::Check { aim, seed } => {
                let (cell, place) = find(aim)?;
                answer(checks::replies(cell, &place, seed).await?)
            }
            LoadOrder::Connect { aim, share } => {
                let (cell, place) = find(aim)?;
                let specs = spec::streams(site, cell, &place, share)?;
                let loading = self.loading.insert(Loading::default());
                answer(loading.connect(specs).await?)
            }
            LoadOrder::Run { begins, watched } => {
                let loading = self.loading.as_mut().context("no load was prepared")?;
                answer(loading.run(begins.instant(), watched).await?)
            }
            LoadOrder::Probe {
                aim,
                stream,
                patience,
            } => {
                let (cell, place) = find(aim)?;
                let class = &cell.workload.streams[stream].classes[0];
                let request = spec::class(cell, class, &place)?.sample(0);
                answer(
                    checks::probe(&place.target, &request, patience)
                        .await
                        .is_ok(),
                )
            }
            LoadOrder::Gather => answer(self.loading.take().unwrap_or_default().gather().await?),
        }
    }
}
