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
        let parts = self.matching(&claim.of, &claim.of.during, |_| true);
        let Some(against) = &claim.against else {
            return parts.into_iter().map(|part| (part, None)).collect();
        };
        let mut pairs = Vec::new();
        for part in parts {
            let mut others = self.counterparts(&part, against);
            others.retain(|other| *other != part);
            pairs.extend(others.into_iter().map(|other| (part.clone(), Some(other))));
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
        self.matching(pick, &pick.during.clone().or(part.during.clone()), alike)
    }

    /// The servers, workloads and values that the claim names and the run does not have.
    pub(crate) fn left_out(&self, claim: &Claim) -> Vec<String> {
        let none = |has: &dyn Fn(&Cell) -> bool| !self.cells.iter().any(has);
        let no_server = |name: &&String| none(&|cell| cell.server.name == **name);
        let no_workload = |name: &&String| none(&|cell| cell.workload.name == **name);
        let mut names = Vec::new();
        for pick in [&claim.of].into_iter().chain(&claim.against) {
            names.extend(pick.servers.iter().filter(no_server).cloned());
            names.extend(pick.workloads.iter().filter(no_workload).cloned());
            for (axis, wanted) in &pick.axes {
                let Wanted::AnyOf(values) = wanted else {
                    continue;
                };
                let missing = values.iter().filter(|value| {
                    none(&|cell| cell.param(axis).is_some_and(|own| same_value(own, value)))
                });
                names.extend(missing.map(|value| format!("{axis}={value}")));
            }
        }
        names
    }

    fn matching(
        &self,
        pick: &Pick,
        during: &Option<Range<usize>>,
        also: impl Fn(&Cell) -> bool,
    ) -> Vec<CellWindow> {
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
        let window = |cell| CellWindow {
            cell,
            during: during.clone(),
        };
        found.into_iter().map(window).collect()
    }
}
