//! Whether the choice among the servers that meet a target matters, and why.

use photofinish_model::metric::Metric;

use super::cost::{COSTS, Cost};
use super::target::TargetOutcome;
use super::{Candidate, TargetTable};

/// Of the servers that meet the target. Each goes by the place of its best setting in the table.
#[derive(Clone, Debug, PartialEq)]
pub struct Conclusion {
    pub fewer_cpus: Vec<FewerCpus>,
    /// The clear savings, by metric and then by server, of those that nobody beats in that metric.
    pub savings: Vec<Cost>,
    /// Those that nobody clearly beats.
    pub level: Vec<usize>,
    pub leeway: Leeway,
    /// Those that would be `level`, if their cost were known.
    pub uncosted: Vec<usize>,
}

/// A server that meets the target with a count of CPUs with which others miss it.
#[derive(Clone, Debug, PartialEq)]
pub struct FewerCpus {
    pub cell: usize,
    pub cpus: u32,
    pub dearer: Vec<usize>,
}

/// The largest differences between the level servers that the intervals still allow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leeway {
    pub cpu_factor: Option<f64>,
    pub memory_bytes: Option<f64>,
    pub cpus_needed: Option<u32>,
}

impl TargetTable<'_> {
    /// Whether the choice matters, where the run can tell, and the grounds.
    pub(crate) fn conclude(&self, all: &[Candidate], costs: &[Cost]) -> (Option<bool>, Conclusion) {
        let meeting: Vec<_> = all.iter().filter(|it| self.meets(it.best)).collect();
        let cells = || meeting.iter().map(|candidate| candidate.best);
        let needs_fewer = |ours: &&Candidate| self.fewer_cpus(ours, &meeting);
        let fewer_cpus = Vec::from_iter(meeting.iter().filter_map(needs_fewer));
        let clear = || costs.iter().filter(|cost| cost.clearly_cheaper);
        let mut savings = Vec::new();
        for metric in COSTS {
            let clear = || clear().filter(|cost| cost.metric == metric);
            for cell in cells().filter(|&cell| clear().all(|cost| cost.places.1 != cell)) {
                let wins = clear().filter(|cost| cost.places.0 == cell);
                savings.extend(wins.filter(|cost| cost.saved.is_some()).cloned());
            }
        }
        let mut beaten = Vec::from_iter(clear().map(|cost| cost.places.1));
        beaten.extend(fewer_cpus.iter().flat_map(|fewer| &fewer.dearer));
        let (level, uncosted): (Vec<_>, _) = cells()
            .filter(|cell| !beaten.contains(cell))
            .partition(|&cell| self.figure(cell, Metric::CpuUsPerRequest).is_some());

        let misses = |it: &Candidate| self.outcome(it.best) == Some(TargetOutcome::Misses);
        let matters = match level.len() == all.len() && all.len() > 1 {
            true => Some(false),
            false => (!beaten.is_empty() || !meeting.is_empty() && all.iter().any(misses))
                .then_some(true),
        };
        let conclusion = Conclusion {
            leeway: self.leeway(&level, costs),
            fewer_cpus,
            savings,
            level,
            uncosted,
        };
        (matters, conclusion)
    }

    fn fewer_cpus(&self, ours: &Candidate, others: &[&Candidate]) -> Option<FewerCpus> {
        let dearer = others.iter().filter(|it| self.needs_fewer_cpus(ours, it));
        let dearer: Vec<_> = dearer.map(|candidate| candidate.best).collect();
        let cpus = self.cpus(ours.best).filter(|_| !dearer.is_empty())?;
        Some(FewerCpus {
            cell: ours.best,
            cpus,
            dearer,
        })
    }

    fn leeway(&self, cells: &[usize], costs: &[Cost]) -> Leeway {
        let between = |metric| {
            costs.iter().filter(move |cost| {
                let (cell, against) = cost.places;
                cost.metric == metric && cells.contains(&cell) && cells.contains(&against)
            })
        };
        let factor = |cost: &Cost| cost.ratio.bounds().map(|(low, high)| high.max(1.0 / low));
        let gap = |cost: &Cost| {
            let (low, high) = cost.ratio.bounds()?;
            Some(self.figure(cost.places.1, cost.metric)? * (1.0 - low).max(high - 1.0))
        };
        let counts = cells.iter().filter_map(|&cell| self.cpus(cell));
        let cpus = counts.clone().max().zip(counts.min());
        let cpu_factors = between(Metric::CpuUsPerRequest).filter_map(factor);
        let memory_gaps = between(Metric::MemoryBytes).filter_map(gap);
        let cpus_gap = cpus.map(|(most, fewest)| most - fewest);
        Leeway {
            cpu_factor: cpu_factors.reduce(f64::max),
            memory_bytes: memory_gaps.reduce(f64::max),
            cpus_needed: cpus_gap.filter(|gap| *gap > 0),
        }
    }
}
