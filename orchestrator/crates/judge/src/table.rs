//! A table is the cells of one workload setting. This decides which of them are compared.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use photofinish_model::metric::Metric;
use photofinish_model::plan::{Cell, Plan, Rounds, param_text, runs};

use super::interval::ALPHA;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Table<'a> {
    pub plan: &'a Plan,
    /// Where its cells start in the plan.
    pub offset: usize,
    pub cells: &'a [Cell],
    /// One, unless it is a stream's table: a workload's streams share the chance of error.
    pub siblings: usize,
}

/// Who is compared with whom, by place in the table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pairing {
    /// Each cell but the baseline's first, with the cell that it is compared against.
    pub pairs: Vec<(usize, usize)>,
    /// The baseline server's settings.
    pub baseline: Range<usize>,
    /// The settings of each server whose best is also compared with the baseline's best.
    pub rivals: Vec<Range<usize>>,
    /// The chance of error left to each comparison, so that the table's is [`ALPHA`].
    pub alpha: f64,
}

pub(crate) fn tables(plan: &Plan) -> Vec<Table<'_>> {
    plan.tables()
        .map(|range| Table {
            plan,
            offset: range.start,
            cells: &plan.cells[range],
            siblings: 1,
        })
        .collect()
}

/// The chance of error for one interval. Adaptive rounds may stop after any round from `min` to
/// `max`, so the chance is shared among those looks and the interval holds at whichever is last.
pub fn alpha_per_look(plan: &Plan) -> f64 {
    match plan.rounds {
        Rounds::Fixed(_) => ALPHA,
        Rounds::Adaptive { min, max, .. } => ALPHA / f64::from(max.saturating_sub(min.max(2)) + 1),
    }
}

impl Table<'_> {
    /// This table's part of a list that has an item for each cell of the plan.
    pub(crate) fn part<'t, T>(&self, all: &'t [T]) -> &'t [T] {
        &all[self.offset..][..self.cells.len()]
    }

    pub(crate) fn leading(&self) -> Metric {
        Metric::leading(&self.cells[0].workload)
    }

    /// The places of each server's settings.
    pub(crate) fn servers(&self) -> impl Iterator<Item = Range<usize>> {
        runs(self.cells, |a, b| a.server.name == b.server.name)
    }

    pub(crate) fn pairing(&self) -> Pairing {
        let servers: Vec<_> = self.servers().collect();
        let baseline = servers
            .iter()
            .find(|server| self.cells[server.start].server.name == self.plan.baseline)
            .unwrap_or(&servers[0])
            .clone();
        let (mut pairs, mut rivals) = (Vec::new(), Vec::new());
        for server in servers {
            if server == baseline {
                pairs.extend(server.skip(1).map(|cell| (cell, baseline.start)));
                continue;
            }
            pairs.extend(self.counterparts(server.clone(), baseline.clone()));
            if server.len() > 1 || baseline.len() > 1 {
                rivals.push(server);
            }
        }
        let comparisons = (pairs.len() + rivals.len()).max(1);
        Pairing {
            pairs,
            baseline,
            rivals,
            alpha: alpha_per_look(self.plan) / (comparisons * self.siblings) as f64,
        }
    }

    /// Each setting with the baseline's first that has equal values on the axes they share.
    fn counterparts(&self, server: Range<usize>, baseline: Range<usize>) -> Vec<(usize, usize)> {
        let params = |cell: usize| &self.cells[cell].server.params;
        let axes =
            |cells: Range<usize>| BTreeSet::from_iter(cells.flat_map(|at| params(at).keys()));
        let shared = &axes(server.clone()) & &axes(baseline.clone());
        let key = |cell: usize| -> Vec<_> {
            let value = |axis: &&String| params(cell).get(*axis).map(param_text);
            shared.iter().map(value).collect()
        };
        // Reversed, so that the first setting with a key is the one that stays.
        let first: HashMap<_, _> = baseline.clone().rev().map(|at| (key(at), at)).collect();
        server
            .map(|cell| (cell, *first.get(&key(cell)).unwrap_or(&baseline.start)))
            .collect()
    }
}
