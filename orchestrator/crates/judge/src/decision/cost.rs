//! Which of the servers that meet a target is clearly cheaper.

use photofinish_model::metric::Metric;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Candidate, TargetTable};
use crate::interval::Estimate;
use crate::table::alpha_per_look;
use crate::verdict::Comparer;

pub(crate) const COSTS: [Metric; 2] = [Metric::CpuUsPerRequest, Metric::MemoryBytes];
/// Less memory than this changes nobody's choice of machine, however large its ratio.
const SLIGHT_BYTES: f64 = 32e6;

/// The cell that read lower against the other.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Cost {
    pub cell: String,
    pub against: String,
    pub metric: Metric,
    pub ratio: Estimate,
    /// Whether the whole interval lies beyond the margin, and for memory 32 MB or more apart.
    pub clearly_cheaper: bool,
    /// Where `cell` and `against` are in their table.
    #[serde(skip)]
    pub places: (usize, usize),
    /// What `cell` saves: in cores for CPU per request, and otherwise in the metric's unit.
    #[serde(skip)]
    pub saved: Option<f64>,
}

impl TargetTable<'_> {
    pub(crate) fn costs(&self, candidates: &[Candidate]) -> Vec<Cost> {
        let meeting: Vec<_> = candidates.iter().filter(|e| self.meets(e.best)).collect();
        let pairs: Vec<_> = (0..meeting.len())
            .flat_map(|one| (0..one).map(move |other| (other, one)))
            .map(|(one, other)| [meeting[one], meeting[other]])
            .collect();
        let plan = self.table.plan;
        let alpha = alpha_per_look(plan) / (COSTS.len() * pairs.len()).max(1) as f64;
        let of_metric = |metric| {
            let comparer = Comparer::new(self.measured, metric, plan.margin, alpha);
            let pairs = pairs.iter();
            pairs.filter_map(move |&pair| self.cost(&comparer, metric, pair))
        };
        COSTS.into_iter().flat_map(of_metric).collect()
    }

    fn cost(
        &self,
        comparer: &Comparer,
        metric: Metric,
        [one, other]: [&Candidate; 2],
    ) -> Option<Cost> {
        let figure = |candidate: &Candidate| self.figure(candidate.best, metric);
        let (ours, theirs) = match figure(one)? <= figure(other)? {
            true => (one, other),
            false => (other, one),
        };
        // The settings that luck could have put in the best one's place.
        let peers = |candidate: &Candidate| {
            let mut peers = candidate.settings.clone();
            peers.retain(|&cell| self.meets(cell) && self.cpus(cell) == self.cpus(candidate.best));
            peers
        };
        let pair = comparer.picked((ours.best, &peers(ours)), (theirs.best, &peers(theirs)))?;
        let (_, high) = pair.ratio.bounds()?;
        let is_slight =
            metric == Metric::MemoryBytes && (1.0 - high) * figure(theirs)? < SLIGHT_BYTES;
        let spent = |cell: usize| match metric == Metric::CpuUsPerRequest {
            true => Some(self.targets[cell].as_ref()?.cores?.value),
            false => self.figure(cell, metric),
        };
        let both = spent(ours.best).zip(spent(theirs.best));
        Some(Cost {
            cell: self.table.cells[ours.best].id.clone(),
            against: self.table.cells[theirs.best].id.clone(),
            metric,
            ratio: pair.ratio,
            clearly_cheaper: high < 1.0 - self.table.plan.margin && !is_slight,
            places: (ours.best, theirs.best),
            saved: both.map(|(ours, theirs)| theirs - ours),
        })
    }
}
