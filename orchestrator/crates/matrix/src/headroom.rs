//! The cells that search for the headroom of a workload's `target`.

use std::collections::BTreeMap;

use photofinish_model::plan::{Cell, HEADROOM, Load, Params};

use super::keys::workload;
use super::mistake::{Mistake, Result};

/// One search stands for all the rates of a workload. For each setting of its other axes, this
/// holds the cells by their servers' places in the file.
#[derive(Default)]
pub(crate) struct Searches(Vec<(Params, BTreeMap<usize, Cell>)>);

impl Searches {
    pub(crate) fn into_cells(self) -> impl Iterator<Item = Cell> {
        self.0
            .into_iter()
            .flat_map(|(_, cells)| cells.into_values())
    }

    pub(crate) fn add(&mut self, place: usize, cell: &Cell) -> Result<()> {
        let mut cell = cell.clone();
        let workload = &mut cell.workload;
        let (
            Some(target),
            Load::Open {
                arrivals,
                connections,
                ..
            },
        ) = (workload.target, workload.load())
        else {
            return Ok(());
        };
        workload.streams[0].settings.load = Load::Capacity {
            p99: target.p99,
            arrivals,
            connections,
        };
        workload
            .params
            .insert(workload::RATE.name.into(), HEADROOM.into());
        cell.id = format!("{}/{}", workload.label(), cell.server.label());
        let params = cell.workload.params.clone();
        let Some((_, cells)) = self.0.iter_mut().find(|(known, _)| *known == params) else {
            self.0.push((params, [(place, cell)].into()));
            return Ok(());
        };
        let kept = cells.entry(place).or_insert_with(|| cell.clone());
        if (&kept.server, &kept.workload.streams) != (&cell.server, &cell.workload.streams) {
            let message = format!(
                "a key of `{}` is tied to `rate`, so one search cannot stand for every rate",
                cell.id
            );
            return Err(Mistake::new(message).help("put the rates in `params` and tie `rate` to that too, or add `headroom = false` to the target"));
        }
        Ok(())
    }
}
