//! The sentence under a claim.

use photofinish_judge::{Check, ClaimOutcome, ClaimResult, Missing, OpenSides};
use photofinish_model::plan::{Claim, Quantity};
use photofinish_model::show::{digits, exact, list};

use super::figures;

/// The figures behind a claim's outcome, or why there are none.
pub fn evidence(result: &ClaimResult) -> String {
    let (claim, outcome, checks) = (&result.claim, result.outcome, &result.checks);
    let deciding = Vec::from_iter(checks.iter().filter(|check| check.outcome == outcome));
    // The one that is nearest to the claim's edge, or farthest beyond it.
    let by_depth = |a: &&&Check, b: &&&Check| depth(claim, a).total_cmp(&depth(claim, b));
    let Some(check) = deciding.iter().min_by(by_depth) else {
        let why = result.missing.as_ref().map(missing).unwrap_or_default();
        return match checks.len() {
            _ if matches!(result.missing, Some(Missing::TooFewCpus { .. })) => why,
            _ if outcome == ClaimOutcome::NotApplicable => format!("not measured: {why}"),
            0 => why,
            _ => format!("it holds where it was measured, but {why}"),
        };
    };
    let share = match (outcome, checks.len()) {
        (_, 1) => String::new(),
        (ClaimOutcome::Holds, all) => format!("in all {all} cases; the closest is "),
        (ClaimOutcome::DoesNotHold, all) => {
            format!("refuted in {} of {all} cases, as in ", deciding.len())
        }
        (ClaimOutcome::Inconclusive | ClaimOutcome::NotApplicable, all) => {
            format!("open in {} of {all} cases, as in ", deciding.len())
        }
    };
    let doubt = match check.figure.bounds() {
        _ if outcome != ClaimOutcome::Inconclusive => "",
        None => "; one round gives no interval",
        Some(_) if check.may_be != OpenSides::default() => {
            "; the harness's own limit, timeouts or errors leave it open"
        }
        Some(_) => "; the interval reaches both sides",
    };
    let relative = claim.relative_to.as_ref().map_or(String::new(), |pick| {
        let axes: Vec<_> = pick.axes.keys().cloned().collect();
        match &axes[..] {
            [] => ", each relative to its own counterpart".into(),
            axes => format!(
                ", each relative to itself at the other value of {}",
                list(axes)
            ),
        }
    });
    format!(
        "{share}{}{relative}: {}, where the claim needs {}{doubt}",
        subject(check),
        figure(claim, check),
        needed(claim)
    )
}

fn missing(why: &Missing) -> String {
    match why {
        Missing::NotMeasured(why) => why.clone(),
        Missing::TooFewCpus { needed, had } => {
            format!("it is about a server with {needed} CPUs or more, and this one had {had}")
        }
        Missing::NoCells => "this run does not have the cells that it is about".into(),
        Missing::NotInRun(name) => format!("{name} is not in this run"),
        Missing::NoSingleRelativeTo => "`relative_to` does not pick exactly one cell".into(),
        Missing::Skipped(cell) => format!("{cell} was skipped"),
        Missing::NoSuchFigure(cell) => format!("{cell} has no such figure"),
        Missing::LinesNotCounted(server) => format!("the lines of {server} are not counted"),
        Missing::Failed(cell) => format!("{cell} failed"),
        Missing::NotRunYet(cell) => format!("{cell} has not run yet"),
        Missing::UnequalRates(metric) => format!("{} compares only at equal rates", metric.name()),
        Missing::NoInterval => "a reading is zero or missing, so there is no interval".into(),
    }
}

/// How far inside the claim the figure lies, as a logarithm.
fn depth(claim: &Claim, check: &Check) -> f64 {
    let value = check.figure.value;
    let above = claim.above.map_or(f64::INFINITY, |above| value / above);
    let below = claim.below.map_or(f64::INFINITY, |below| below / value);
    above.min(below).ln()
}

fn subject(check: &Check) -> String {
    let against = match &check.against {
        None => return check.cell.clone(),
        Some(same) if *same == check.cell => {
            return format!("{same}, one part of the window over the other");
        }
        Some(against) => against,
    };
    let (table, _) = check.cell.rsplit_once('/').unwrap_or_default();
    let short = against
        .strip_prefix(table)
        .and_then(|rest| rest.strip_prefix('/'));
    format!("{} over {}", check.cell, short.unwrap_or(against))
}

fn is_ratio(claim: &Claim) -> bool {
    claim.against.is_some() || claim.relative_to.is_some()
}

fn unit(claim: &Claim) -> String {
    let unit = match claim.metric {
        _ if is_ratio(claim) => return "×".into(),
        Quantity::Metric(metric) => metric.unit().name(),
        Quantity::Threads => "threads",
        Quantity::HandlerLines | Quantity::Lines => "lines",
    };
    format!(" {unit}")
}

fn figure(claim: &Claim, check: &Check) -> String {
    let Some(sign) = figures::sign(check.may_be) else {
        return "unknown".into();
    };
    let value = match is_ratio(claim) {
        true => figures::ratio(&check.figure),
        false => digits(check.figure.value, 3) + &unit(claim),
    };
    let bounds = check.figure.bounds().filter(|(low, high)| low < high);
    match bounds.map(figures::ends) {
        Some((low, high)) => format!("{sign}{value} ({low} to {high})"),
        None => format!("{sign}{value}"),
    }
}

fn needed(claim: &Claim) -> String {
    let range = match (claim.above.map(exact), claim.below.map(exact)) {
        (Some(above), Some(below)) => format!("{above} to {below}"),
        (Some(above), None) => format!("at least {above}"),
        (None, below) => format!("at most {}", below.unwrap_or_default()),
    };
    range + &unit(claim)
}
