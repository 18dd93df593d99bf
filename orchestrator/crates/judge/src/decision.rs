//! Which servers meet a workload's target, at what cost, and whether the choice matters.

mod cores;
mod cost;
pub(crate) mod target;
mod wording;

use photofinish_model::plan::Target;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::cores::AtCpus;
pub use self::cost::Cost;
use self::target::{TargetOutcome, TargetResult};
use super::contender::Contender;
use super::metric::Metric;
use super::table::{Table, alpha_per_look};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Decision {
    /// The id of its table.
    pub table: String,
    pub target: Target,
    /// One for each server.
    pub choices: Vec<Choice>,
    /// Of each pair that meets the target, in CPU per request and in memory.
    pub costs: Vec<Cost>,
    /// False when all meet the target and none is clearly cheaper. Unset where the run cannot tell.
    pub choice_matters: Option<bool>,
    pub conclusion: String,
    /// How many CPUs each server needs, where `cpus` is an axis.
    pub cpus_needed: Vec<String>,
}

/// A server at its best setting, whose cell has the figures in `target`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Choice {
    pub server: String,
    pub cell: String,
    /// Unset if no setting was measured.
    pub outcome: Option<TargetOutcome>,
    /// Where `cpus` is an axis: its best setting with each count.
    pub by_cpus: Vec<AtCpus>,
    /// Where `cell` is in the results.
    #[serde(skip)]
    pub place: usize,
}

/// A table that has a target. Cells go by their places in it.
struct Field<'a> {
    table: &'a Table<'a>,
    contenders: &'a [Contender<'a>],
    targets: Vec<Option<TargetResult>>,
}

/// A server's settings, and the best of them.
struct Entrant {
    settings: Vec<usize>,
    best: usize,
}

/// `all` has a contender for each cell of the plan. Also gives each of the table's cells its result.
pub(crate) fn decide(
    table: &Table,
    all: &[Contender],
) -> Option<(Decision, Vec<Option<TargetResult>>)> {
    let workload = &table.cells[0].workload;
    let wanted = workload.target.filter(|_| !workload.is_headroom())?;
    let searches: Vec<_> = all
        .iter()
        .filter(|other| other.cell.workload.is_headroom_of(workload))
        .collect();
    let judge = |contender: &Contender| {
        let server = contender.cell.server.label();
        let search = searches.iter().find(|s| s.cell.server.label() == server);
        // A setting may be picked for its headroom.
        let name = &contender.cell.server.name;
        let settings = table.cells.iter().filter(|cell| cell.server.name == *name);
        let alpha = alpha_per_look(table.plan) / settings.count() as f64;
        Some(TargetResult {
            headroom: search.and_then(|search| target::headroom(search, &wanted, alpha)),
            ..target::judge(contender, target::alpha(table))?
        })
    };
    let contenders = table.part(all);
    let field = Field {
        table,
        contenders,
        targets: contenders.iter().map(judge).collect(),
    };
    let entrant = |settings: Vec<usize>| Entrant {
        best: field.best(&settings),
        settings,
    };
    let entrants: Vec<_> = table.servers().map(|all| entrant(all.collect())).collect();
    let choice = |entrant: &Entrant| Choice {
        server: field.name(entrant.best),
        cell: table.cells[entrant.best].id.clone(),
        outcome: field.outcome(entrant.best),
        by_cpus: field.by_cpus(entrant),
        place: table.offset + entrant.best,
    };
    let costs = field.costs(&entrants);
    let (choice_matters, conclusion) = field.conclude(&entrants, &costs);
    let decision = Decision {
        table: workload.label(),
        target: wanted,
        choices: entrants.iter().map(choice).collect(),
        costs,
        choice_matters,
        conclusion,
        cpus_needed: field.cpus_needed(&entrants),
    };
    Some((decision, field.targets))
}

impl Field<'_> {
    fn outcome(&self, cell: usize) -> Option<TargetOutcome> {
        self.targets[cell].as_ref().map(|target| target.outcome)
    }

    fn meets(&self, cell: usize) -> bool {
        self.outcome(cell) == Some(TargetOutcome::Meets)
    }

    fn name(&self, cell: usize) -> String {
        self.table.cells[cell].server.name.clone()
    }

    fn cpus(&self, cell: usize) -> Option<u32> {
        self.table.cells[cell].server.cpus
    }

    fn figure(&self, cell: usize, metric: Metric) -> Option<f64> {
        let logs = self.contenders[cell].series(metric).logs();
        logs.map(|logs| logs.mean.exp())
    }

    /// The cheapest, unless one that costs the same, to within the margin, has more headroom.
    fn best(&self, settings: &[usize]) -> usize {
        let cheapest = self.cheapest(settings);
        let cost = |cell| self.figure(cell, Metric::CpuUsPerRequest);
        let most = cost(cheapest).map(|least| least * (1.0 + self.table.plan.margin));
        let is_level = |&cell: &usize| {
            self.meets(cell)
                && self.cpus(cell) == self.cpus(cheapest)
                && cost(cell)
                    .zip(most)
                    .is_some_and(|(cost, most)| cost <= most)
        };
        let headroom = |cell: usize| Some(self.targets[cell].as_ref()?.headroom.as_ref()?.factor);
        let level = settings.iter().copied().filter(is_level);
        level.fold(cheapest, |best, next| {
            if headroom(next) > headroom(best) {
                next
            } else {
                best
            }
        })
    }

    /// Among those that meet the target: the fewest CPUs given, then the least used. Otherwise the
    /// lowest p99, where one that may yet meet it comes before one that does not.
    fn cheapest(&self, settings: &[usize]) -> usize {
        let rank = |&cell: &usize| {
            let figure = |metric| self.figure(cell, metric).unwrap_or(f64::INFINITY);
            let class = (self.outcome(cell).is_none(), self.outcome(cell));
            let cost = match self.meets(cell) {
                true => (self.cpus(cell), figure(Metric::CpuUsPerRequest)),
                false => (None, 0.0),
            };
            let is_flawed = self.contenders[cell].disqualified.is_some();
            (class, is_flawed, cost, figure(Metric::P99Us))
        };
        let ranked = settings.iter().map(|cell| (rank(cell), *cell));
        let best = ranked.reduce(|best, next| if next < best { next } else { best });
        best.expect("a server has a setting").1
    }
}
