//! How many CPUs a server needs to meet a target, where `cpus` is an axis.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::target::TargetOutcome::{self, Meets, Misses};
use super::{Candidate, Choice, TargetTable};

/// A server's best setting with so many CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct AtCpus {
    pub cpus: u32,
    pub cell: String,
    /// Unset if it was skipped or failed.
    pub outcome: Option<TargetOutcome>,
    /// Where `cell` is in its table.
    #[serde(skip)]
    pub place: usize,
}

/// The fewest CPUs with which a server met the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpusNeeded {
    pub cpus: u32,
    /// Whether it is known to miss with fewer. Otherwise it needs at most so many.
    pub is_exact: bool,
}

impl Choice {
    /// `None` unless some count in `by_cpus` meets the target.
    pub fn needs(&self) -> Option<CpusNeeded> {
        let counts = &self.by_cpus;
        let enough = counts.iter().position(|at| at.outcome == Some(Meets))?;
        let (cpus, fewer) = (counts[enough].cpus, &counts[..enough]);
        let just_below = fewer.last().map_or(0, |at| at.cpus);
        let all_miss = fewer.iter().all(|at| at.outcome == Some(Misses));
        Some(CpusNeeded {
            cpus,
            is_exact: all_miss && just_below + 1 == cpus,
        })
    }
}

impl TargetTable<'_> {
    pub(crate) fn by_cpus(&self, candidate: &Candidate) -> Vec<AtCpus> {
        let settings = || candidate.settings.iter().copied();
        let counts: BTreeSet<_> = settings().filter_map(|cell| self.cpus(cell)).collect();
        let with = |&cpus: &u32| {
            let alike = settings().filter(|&cell| self.cpus(cell) == Some(cpus));
            let best = self.best(&alike.collect::<Vec<_>>());
            AtCpus {
                cpus,
                cell: self.table.cells[best].id.clone(),
                outcome: self.outcome(best),
                place: best,
            }
        };
        counts
            .iter()
            .filter(|_| counts.len() > 1)
            .map(with)
            .collect()
    }

    /// Whether `ours` meets the target with a count of CPUs with which `theirs` misses it.
    pub(crate) fn needs_fewer_cpus(&self, ours: &Candidate, theirs: &Candidate) -> bool {
        let (enough, theirs) = (self.cpus(ours.best), self.by_cpus(theirs));
        let mut as_few = theirs.iter().filter(|count| Some(count.cpus) <= enough);
        theirs.iter().any(|count| Some(count.cpus) == enough)
            && as_few.all(|count| count.outcome == Some(Misses))
    }
}
