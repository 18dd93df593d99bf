//! `--fail-if-slower`: has any server been shown to lose more than is allowed?

use photofinish_model::record::Status;

use super::measured::Disqualified;
use super::results::{CellResult, Comparison, Results, TableResult};

#[derive(Clone, Debug)]
pub struct Gate<'a> {
    /// The loss that is allowed, as a share.
    pub slower_by: f64,
    pub checks: Vec<GateCheck<'a>>,
}

#[derive(Clone, Debug)]
pub struct GateCheck<'a> {
    pub table: &'a TableResult,
    /// Unset if the outcome is about the whole table.
    pub cell: Option<&'a CellResult>,
    pub outcome: GateOutcome<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum GateOutcome<'a> {
    Cleared,
    Slower(&'a Comparison),
    Noisy(&'a Comparison),
    OneRound,
    /// A figure is only a bound, and more rounds would not help.
    Bound(&'a Comparison),
    /// This cell, the candidate or the baseline, may only seem as fast as it does.
    Disqualified(&'a CellResult, Disqualified),
    /// With the status of the candidate.
    NoComparison(Status),
    NoBaseline,
}

impl Gate<'_> {
    pub fn is_tripped(&self) -> bool {
        let is_slower = |check: &GateCheck| matches!(check.outcome, GateOutcome::Slower(_));
        self.checks.iter().any(is_slower)
    }
}

/// Judges every cell of every server but the baseline, on the leading metric of each stream.
pub fn gate(results: &Results, slower_by: f64) -> Gate<'_> {
    let is_baseline = |cell: &CellResult| cell.server == results.plan.baseline;
    let mut checks = Vec::new();
    // A search for headroom is there to inform a decision, and is not a race.
    let tables = results.tables.iter();
    let tables = tables.filter(|table| !table.workload().is_headroom());
    for table in tables.flat_map(TableResult::ranked_tables) {
        let check = |cell, outcome| GateCheck {
            table,
            cell,
            outcome,
        };
        if !table.cells.iter().any(is_baseline) {
            checks.push(check(None, GateOutcome::NoBaseline));
            continue;
        }
        for cell in table.cells.iter().filter(|cell| !is_baseline(cell)) {
            let mut all = table.comparisons.iter();
            let comparison = all.find(|it| it.metric == table.leading_metric && it.cell == cell.id);
            let outcome = comparison.map(|comparison| outcome(table, comparison, slower_by));
            checks.push(check(
                Some(cell),
                outcome.unwrap_or(GateOutcome::NoComparison(cell.status)),
            ));
        }
    }
    Gate { slower_by, checks }
}

fn outcome<'a>(
    table: &'a TableResult,
    comparison: &'a Comparison,
    slower_by: f64,
) -> GateOutcome<'a> {
    let (cell, against) = table.cells_of(comparison);
    let Some(bounds) = comparison.ratio.bounds() else {
        return GateOutcome::OneRound;
    };
    // The least and the most that may have been lost.
    let losses = |bounds| match comparison.may_be.widen(bounds) {
        (low, high) if comparison.metric.higher_is_better() => (1.0 - high, 1.0 - low),
        (low, high) => (low - 1.0, high - 1.0),
    };
    let (least, most) = losses(bounds);
    let value = comparison.ratio.value;
    let (least_if_exact, most_if_exact) = losses((value, value));
    let flaw = |cell: &'a CellResult| Some(GateOutcome::Disqualified(cell, cell.disqualified?));
    if least > slower_by {
        flaw(against).unwrap_or(GateOutcome::Slower(comparison))
    } else if let Some(flaw) = flaw(cell) {
        flaw
    } else if most <= slower_by {
        GateOutcome::Cleared
    } else if least_if_exact <= slower_by && most_if_exact > slower_by {
        GateOutcome::Bound(comparison)
    } else {
        GateOutcome::Noisy(comparison)
    }
}
