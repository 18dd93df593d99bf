//! Which of the servers that meet a target is clearly cheaper.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Entrant, Field};
use crate::interval::Estimate;
use crate::metric::Metric;
use crate::table::alpha_per_look;
use crate::verdict::Judge;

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
    pub(super) places: (usize, usize),
}

impl Field<'_> {
    pub(crate) fn costs(&self, entrants: &[Entrant]) -> Vec<Cost> {
        let meeting: Vec<_> = entrants.iter().filter(|e| self.meets(e.best)).collect();
        let pairs: Vec<_> = (0..meeting.len())
            .flat_map(|one| (0..one).map(move |other| (other, one)))
            .map(|(one, other)| [meeting[one], meeting[other]])
            .collect();
        let plan = self.table.plan;
        let alpha = alpha_per_look(plan) / (COSTS.len() * pairs.len()).max(1) as f64;
        let of_metric = |metric| {
            let judge = Judge::new(self.contenders, metric, plan.margin, alpha);
            let pairs = pairs.iter();
            pairs.filter_map(move |&pair| self.cost(&judge, metric, pair))
        };
        COSTS.into_iter().flat_map(of_metric).collect()
    }

    fn cost(&self, judge: &Judge, metric: Metric, [one, other]: [&Entrant; 2]) -> Option<Cost> {
        let figure = |entrant: &Entrant| self.figure(entrant.best, metric);
        let (ours, theirs) = match figure(one)? <= figure(other)? {
            true => (one, other),
            false => (other, one),
        };
        // The settings that luck could have put in the best one's place.
        let peers = |entrant: &Entrant| {
            let mut peers = entrant.settings.clone();
            peers.retain(|&cell| self.meets(cell) && self.cpus(cell) == self.cpus(entrant.best));
            peers
        };
        let duel = judge.picked((ours.best, &peers(ours)), (theirs.best, &peers(theirs)))?;
        let (_, high) = duel.ratio.bounds()?;
        let is_slight =
            metric == Metric::MemoryBytes && (1.0 - high) * figure(theirs)? < SLIGHT_BYTES;
        Some(Cost {
            cell: self.table.cells[ours.best].id.clone(),
            against: self.table.cells[theirs.best].id.clone(),
            metric,
            ratio: duel.ratio,
            clearly_cheaper: high < 1.0 - self.table.plan.margin && !is_slight,
            places: (ours.best, theirs.best),
        })
    }
}
