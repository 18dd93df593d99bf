//! The sentence under a claim.

use photofinish_model::plan::{Claim, Quantity};
use photofinish_model::show::{digits, exact};

use super::readings::Lack;
use super::{Check, ClaimOutcome};
use crate::figures;
use crate::metric::Slack;

pub(crate) fn evidence(
    claim: &Claim,
    outcome: ClaimOutcome,
    checks: &[Check],
    lack: Option<&Lack>,
) -> String {
    let lack = lack.map(|(Lack::Absent(why) | Lack::Unknown(why))| why);
    let deciding: Vec<_> = checks
        .iter()
        .filter(|check| check.outcome == outcome)
        .collect();
    // The one that is nearest to the claim's edge, or farthest beyond it.
    let Some(check) = deciding
        .iter()
        .min_by(|a, b| room(claim, a).total_cmp(&room(claim, b)))
    else {
        let lack = lack.map_or("", String::as_str);
        return match checks.len() {
            _ if outcome == ClaimOutcome::NotApplicable => format!("not measured: {lack}"),
            0 => lack.into(),
            _ => format!("it holds where it was measured, but {lack}"),
        };
    };
    let share = match (outcome, checks.len()) {
        (_, 1) => String::new(),
        (ClaimOutcome::Holds, all) => format!("in all {all} cases; the closest is "),
        (ClaimOutcome::DoesNotHold, all) => {
            format!("refuted in {} of {all} cases, as in ", deciding.len())
        }
        (_, all) => format!("open in {} of {all} cases, as in ", deciding.len()),
    };
    let doubt = match check.figure.bounds() {
        _ if outcome != ClaimOutcome::Inconclusive => "",
        None => "; one round gives no interval",
        Some(_) if check.may_be != Slack::default() => {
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
                photofinish_model::show::list(axes)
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

/// How far inside the claim the figure lies, as a logarithm.
fn room(claim: &Claim, check: &Check) -> f64 {
    let value = check.figure.value;
    let above = claim.above.map_or(f64::INFINITY, |above| value / above);
    above
        .min(claim.below.map_or(f64::INFINITY, |below| below / value))
        .ln()
}

fn subject(check: &Check) -> String {
    let Some(against) = check
        .against
        .as_ref()
        .filter(|against| **against != check.cell)
    else {
        return match check.against {
            Some(_) => format!("{}, one part of the window over the other", check.cell),
            None => check.cell.clone(),
        };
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
    let Some(sign) = check.may_be.sign() else {
        return "unknown".into();
    };
    let value = match is_ratio(claim) {
        true => figures::ratio(&check.figure),
        false => digits(check.figure.value, 3) + &unit(claim),
    };
    match check
        .figure
        .bounds()
        .filter(|(low, high)| low < high)
        .map(figures::ends)
    {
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
