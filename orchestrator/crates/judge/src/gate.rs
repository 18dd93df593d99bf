//! `--fail-if-slower`: has any server been shown to lose more than is allowed?

use std::collections::HashMap;

use photofinish_model::record::{Run, Status};
use photofinish_model::show::{counted, percent};
use photofinish_model::units::printable;

use super::results::{CellResult, Comparison, Results};
use super::{Disqualified, analyse, figures};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    pub tripped: bool,
    pub text: String,
}

enum Outcome {
    Slower(String),
    Cleared,
    Noisy(String),
    Unknown(String),
}

/// Judges every cell of every server but the baseline, on the leading metric of each stream.
pub fn gate(run: &Run, slower_by: f64) -> Gate {
    let results = analyse(run);
    let (mut slower, mut noisy, mut unknown, mut cleared) = (Vec::new(), Vec::new(), Vec::new(), 0);
    // Nobody asked for a race in the search for a headroom.
    let tables = results.tables.iter();
    let tables = tables.filter(|table| !results.workload(table).is_headroom());
    for (results, table) in tables.flat_map(|table| results.races_of(table)) {
        let cells = &results.cells[table.cells.clone()];
        let is_baseline = |cell: &CellResult| cell.server == results.plan.baseline;
        if !cells.iter().any(is_baseline) {
            unknown.push(format!("{}: the baseline does not run it", table.id));
            continue;
        }
        let comparisons: HashMap<_, _> = results.comparisons[table.comparisons.clone()]
            .iter()
            .filter(|comparison| comparison.metric == table.leading_metric)
            .map(|comparison| (&comparison.cell, comparison))
            .collect();
        for cell in cells.iter().filter(|cell| !is_baseline(cell)) {
            let line = |what| format!("{} on {}: {what}", cell.label(), table.id);
            match outcome(results, cell, comparisons.get(&cell.id).copied(), slower_by) {
                Outcome::Slower(what) => slower.push(line(what)),
                Outcome::Noisy(what) => noisy.push(line(what)),
                Outcome::Unknown(what) => unknown.push(line(what)),
                Outcome::Cleared => cleared += 1,
            }
        }
    }
    let limit = percent(slower_by);
    let mut text = String::new();
    for (heading, lines) in [
        (
            format!("Slower than the baseline by more than {limit}:"),
            &slower,
        ),
        (
            format!("Too noisy to tell whether the loss is beyond {limit}; run more rounds:"),
            &noisy,
        ),
        (
            format!("Cannot tell whether there is a loss beyond {limit}:"),
            &unknown,
        ),
    ] {
        if !lines.is_empty() {
            text += &format!("{heading}\n  {}\n", lines.join("\n  "));
        }
    }
    if cleared > 0 {
        text += &format!(
            "No loss beyond {limit} in {}.\n",
            counted(cleared, "comparison")
        );
    } else if text.is_empty() {
        text =
            "Cannot tell whether anything is slower: the run has no server besides the baseline.\n"
                .into();
    }
    Gate {
        tripped: !slower.is_empty(),
        text: printable(&text),
    }
}

fn outcome(
    results: &Results,
    cell: &CellResult,
    comparison: Option<&Comparison>,
    slower_by: f64,
) -> Outcome {
    let Some(comparison) = comparison else {
        return Outcome::Unknown(match cell.status {
            Status::Ok => "it or the baseline has no figure to compare".into(),
            Status::Failed => "it failed".into(),
            Status::Skipped => "it was skipped".into(),
        });
    };
    let against = &results.cells[comparison.places.1];
    let Some(bounds) = comparison.ratio.bounds() else {
        return Outcome::Noisy("one round gives no interval".into());
    };
    let (low, high) = figures::ends(bounds);
    let seen = format!(
        "{} the {} of {} (between {low} and {high})",
        figures::ratio(&comparison.ratio),
        comparison.metric.name(),
        against.label()
    );
    // The least and the most that may have been lost.
    let losses = |bounds| match comparison.may_be.widen(bounds) {
        (low, high) if comparison.metric.higher_is_better() => (1.0 - high, 1.0 - low),
        (low, high) => (low - 1.0, high - 1.0),
    };
    let (least, most) = losses(bounds);
    let value = comparison.ratio.value;
    let (least_if_exact, most_if_exact) = losses((value, value));
    let flaw = |cell: &CellResult| {
        cell.disqualified.map(|why| match why {
            Disqualified::Errors => format!("{} had too many errors", cell.label()),
            Disqualified::Audit => format!("{} failed the audit", cell.label()),
        })
    };
    if least > slower_by {
        flaw(against).map_or(Outcome::Slower(seen), Outcome::Unknown)
    } else if let Some(flaw) = flaw(cell) {
        Outcome::Unknown(flaw)
    } else if most <= slower_by {
        Outcome::Cleared
    } else if least_if_exact <= slower_by && most_if_exact > slower_by {
        Outcome::Unknown(format!("{seen}, but a figure is only a bound"))
    } else {
        Outcome::Noisy(seen)
    }
}
