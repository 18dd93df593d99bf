//! Starts each server once before the race, so that a load host can compare their answers.

use photofinish_model::plan::Role;

use super::Conductor;
use crate::protocol::{LoadOrder, ServerOrder, ServicesOrder};
use crate::trial::Setback;
use crate::trial::rehearsal::{Difference, casts, may_write};

impl Conductor<'_> {
    pub(super) async fn rehearse(&mut self) {
        if self.casts().len() < 2 {
            return;
        }
        self.crew.note("checking that the servers answer alike");
        let mut found = self.compare().await;
        // A second round shows which answers were only changed by the writes of the first.
        if !found.is_empty() && may_write(self.plan) {
            found = self.compare().await;
        }
        for Difference { cell, text, is_new } in found {
            let [id, text] = self.mask([self.plan.cells[cell].id.clone(), text]).await;
            if is_new {
                self.crew
                    .note(format!("warning: {id}: {text} [different-reply]"));
            }
            self.differences.insert(cell, text);
        }
    }

    fn casts(&self) -> Vec<Vec<usize>> {
        let mut casts = casts(self.plan);
        for cast in &mut casts {
            cast.retain(|cell| !self.setbacks.contains_key(cell));
        }
        casts.retain(|cast| !cast.is_empty());
        casts
    }

    async fn compare(&mut self) -> Vec<Difference> {
        for cast in self.casts() {
            if let Err(setback) = self.ask(&cast).await {
                // It need not be waited for again. Another pool, or another setting of a built-in
                // server, may yet start.
                let setting = |&cell: &usize| {
                    let cell = &self.plan.cells[cell];
                    (&cell.server, &cell.pools, cell.delay)
                };
                let alike = cast
                    .iter()
                    .filter(|cell| setting(cell) == setting(&cast[0]));
                self.setbacks
                    .extend(alike.map(|&cell| (cell, setback.clone())));
            }
        }
        let asker = self.crew.first(Role::Load);
        let found = self.crew.load(asker, LoadOrder::Compare).await;
        found.unwrap_or_default()
    }

    async fn ask(&self, cast: &[usize]) -> Result<(), Setback> {
        let (crew, cell) = (self.crew, cast[0]);
        let lent = crew.services(ServicesOrder::Lend { cell }).await?;
        let asking = async {
            let (aim, cells) = (self.start(cell, lent).await?.aim, cast.into());
            let order = LoadOrder::Rehearse { aim, cells };
            crew.load(crew.first(Role::Load), order).await
        };
        let asked = asking.await;
        let log = crew.server(ServerOrder::Stop { cell }).await?;
        self.take_back(cell).await?;
        asked.map_err(|setback| Setback {
            log: Some(log),
            ..setback
        })
    }
}
