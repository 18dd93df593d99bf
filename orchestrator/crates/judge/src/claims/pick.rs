//! Which cells a claim speaks of.

use std::ops::Range;

use photofinish_model::plan::{Cell, Claim, Pick, Wanted, same_value};

/// A cell, by its place in the plan, over these tenths of its window or all of it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CellWindow {
    pub cell: usize,
    pub during: Option<Range<usize>>,
}

pub(crate) struct Picker<'a> {
    pub cells: &'a [Cell],
    /// How many CPUs the server had.
    pub cpus: usize,
    /// Whether a workload with a target stands for its search, and not for its rate.
    pub headroom: bool,
}

impl Picker<'_> {
    /// Each cell of `of`, with each of its counterparts in `against` if the claim has that.
    pub(crate) fn pairs(&self, claim: &Claim) -> Vec<(CellWindow, Option<CellWindow>)> {
        let parts = self
            .matching(&claim.of, |_| true)
            .into_iter()
            .map(|cell| CellWindow {
                cell,
                during: claim.of.during.clone(),
            });
        let Some(against) = &claim.against else {
            return parts.map(|part| (part, None)).collect();
        };
        let mut pairs = Vec::new();
        for part in parts {
            let others = self.counterparts(&part, against).into_iter();
            pairs.extend(
                others
                    .filter(|other| *other != part)
                    .map(|other| (part.clone(), Some(other))),
            );
        }
        pairs
    }

    /// The cells of `pick` that are like `part` in all that `pick` does not name.
    pub(crate) fn counterparts(&self, part: &CellWindow, pick: &Pick) -> Vec<CellWindow> {
        let own = &self.cells[part.cell];
        let alike = |cell: &Cell| {
            (!pick.servers.is_empty() || cell.server.name == own.server.name)
                && (!pick.workloads.is_empty() || cell.workload.name == own.workload.name)
                && cell.params().all(|(axis, value)| {
                    pick.axes.contains_key(axis)
                        || own.param(axis).is_none_or(|own| same_value(own, value))
                })
        };
        let during = pick.during.as_ref().or(part.during.as_ref());
        let cells = self.matching(pick, alike).into_iter();
        cells
            .map(|cell| CellWindow {
                cell,
                during: during.cloned(),
            })
            .collect()
    }

    /// The servers, workloads and values that the claim names and the run does not have.
    pub(crate) fn left_out<'c>(&'c self, claim: &'c Claim) -> impl Iterator<Item = String> + 'c {
        let none = |has: &dyn Fn(&Cell) -> bool| !self.cells.iter().any(has);
        [&claim.of]
            .into_iter()
            .chain(&claim.against)
            .flat_map(move |pick| {
                let servers = pick
                    .servers
                    .iter()
                    .filter(|name| none(&|cell| cell.server.name == **name));
                let workloads = pick
                    .workloads
                    .iter()
                    .filter(|name| none(&|cell| cell.workload.name == **name));
                let mut names: Vec<_> = servers.chain(workloads).cloned().collect();
                for (axis, wanted) in &pick.axes {
                    let Wanted::AnyOf(values) = wanted else {
                        continue;
                    };
                    let missing = values.iter().filter(|value| {
                        none(&|cell| cell.param(axis).is_some_and(|own| same_value(own, value)))
                    });
                    names.extend(missing.map(|value| format!("{axis}={value}")));
                }
                names
            })
    }

    fn matching(&self, pick: &Pick, also: impl Fn(&Cell) -> bool) -> Vec<usize> {
        let among = |names: &[String], name| names.is_empty() || names.contains(name);
        let mut found: Vec<_> = (0..self.cells.len())
            .filter(|&at| {
                let cell = &self.cells[at];
                among(&pick.servers, &cell.server.name)
                    && among(&pick.workloads, &cell.workload.name)
                    && (cell.workload.target.is_none()
                        || cell.workload.is_headroom() == self.headroom)
                    && also(cell)
            })
            .collect();
        for (axis, wanted) in &pick.axes {
            let value = |at: &usize| self.cells[*at].param(axis);
            let Wanted::PerCpu(each) = wanted else {
                found.retain(|at| value(at).is_some_and(|value| wanted.lists(value)));
                continue;
            };
            let distance = |at: &usize| {
                let given = self.cells[*at].server.cpus;
                let cpus = given.map_or(self.cpus as f64, f64::from);
                Some((value(at)?.as_f64()? / (each * cpus)).ln().abs())
            };
            let nearest = found.iter().filter_map(distance).min_by(f64::total_cmp);
            found.retain(|at| nearest.is_some() && distance(at) == nearest);
        }
        found
    }
}
