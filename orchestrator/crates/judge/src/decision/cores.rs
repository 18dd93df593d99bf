//! How many CPUs a server needs to meet a target, where `cpus` is an axis.

use std::collections::BTreeSet;

use photofinish_model::show::{counted, list};
use schemars::JsonSchema;
use serde::Serialize;

use super::target::TargetOutcome::{self, Meets, Misses, Unsure};
use super::{Entrant, Field};

/// A server's best setting with so many CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct AtCpus {
    pub cpus: u32,
    pub cell: String,
    /// Unset if it was skipped or failed.
    pub outcome: Option<TargetOutcome>,
    /// Where `cell` is in the results.
    #[serde(skip)]
    pub place: usize,
}

impl Field<'_> {
    pub(crate) fn by_cpus(&self, entrant: &Entrant) -> Vec<AtCpus> {
        let settings = || entrant.settings.iter().copied();
        let counts: BTreeSet<_> = settings().filter_map(|cell| self.cpus(cell)).collect();
        let with = |&cpus: &u32| {
            let alike = settings().filter(|&cell| self.cpus(cell) == Some(cpus));
            let best = self.best(&alike.collect::<Vec<_>>());
            AtCpus {
                cpus,
                cell: self.table.cells[best].id.clone(),
                outcome: self.outcome(best),
                place: self.table.offset + best,
            }
        };
        counts
            .iter()
            .filter(|_| counts.len() > 1)
            .map(with)
            .collect()
    }

    /// Whether `ours` meets the target with a count of CPUs with which `theirs` misses it.
    pub(crate) fn needs_fewer_cpus(&self, ours: &Entrant, theirs: &Entrant) -> bool {
        let (enough, theirs) = (self.cpus(ours.best), self.by_cpus(theirs));
        let mut as_few = theirs.iter().filter(|count| Some(count.cpus) <= enough);
        theirs.iter().any(|count| Some(count.cpus) == enough)
            && as_few.all(|count| count.outcome == Some(Misses))
    }

    pub(crate) fn cpus_needed(&self, entrants: &[Entrant]) -> Vec<String> {
        let sentence = |entrant| self.need(entrant);
        entrants.iter().filter_map(sentence).collect()
    }

    fn need(&self, entrant: &Entrant) -> Option<String> {
        let counts = self.by_cpus(entrant);
        let enough = counts.iter().position(|count| count.outcome == Some(Meets));
        let fewer = &counts[..enough.unwrap_or(counts.len())];
        let with = |counts: &[AtCpus], is_meant: &dyn Fn(&AtCpus) -> bool| {
            let counts: Vec<_> = counts.iter().filter(|count| is_meant(count)).collect();
            let numbers: Vec<_> = counts.iter().map(|count| count.cpus.to_string()).collect();
            let plural = if numbers == ["1"] { "" } else { "s" };
            (!counts.is_empty()).then(|| format!("{} CPU{plural}", list(&numbers)))
        };
        let name = self.name(entrant.best);
        let answer = enough.map(|at| {
            let cpus = counts[at].cpus;
            let missed = |count: &AtCpus| count.outcome == Some(Misses);
            let just_below = fewer.last().map_or(0, |count| count.cpus);
            let is_exact = fewer.iter().all(missed) && just_below + 1 == cpus;
            let at_most = if is_exact { "" } else { "at most " };
            format!("{name} needs {at_most}{}.", counted(cpus as usize, "CPU"))
        });
        let failed = |count: &AtCpus| self.contenders[count.place - self.table.offset].failed;
        let clauses = [
            (
                "misses the target",
                with(fewer, &|c| c.outcome == Some(Misses)),
            ),
            ("is unsure", with(fewer, &|c| c.outcome == Some(Unsure))),
            (
                "failed",
                with(&counts, &|c| c.outcome.is_none() && failed(c)),
            ),
            (
                "was skipped",
                with(&counts, &|c| c.outcome.is_none() && !failed(c)),
            ),
        ];
        let clauses = clauses.into_iter();
        let clauses: Vec<_> = clauses
            .filter_map(|(verb, cpus)| Some(format!("{verb} with {}", cpus?)))
            .collect();
        match (answer, clauses.join(", and ")) {
            (answer, rest) if rest.is_empty() => answer,
            (Some(answer), rest) => Some(format!("{answer} It {rest}.")),
            (None, rest) => Some(format!("{name} {rest}.")),
        }
    }
}
