//! Whether a run bears out each of its matrix's claims.

mod pick;
mod readings;
mod wording;

use photofinish_model::plan::Claim;
use photofinish_model::record::Header;
use schemars::JsonSchema;
use serde::Serialize;

use self::pick::{Part, Picker};
use self::readings::{Lack, Readings, Source};
use super::contender::Contender;
use super::history::History;
use super::interval::Estimate;
use super::metric::{Metric, Slack};
use super::site::Site;
use super::table::alpha_per_look;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ClaimResult {
    pub id: String,
    pub text: String,
    pub outcome: ClaimOutcome,
    /// The figures behind the outcome, or why there are none.
    pub evidence: String,
    /// One for each cell, or pair of cells, that the claim speaks of and that was measured.
    pub checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ClaimOutcome {
    Holds,
    DoesNotHold,
    Inconclusive,
    NotApplicable,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Check {
    pub cell: String,
    pub against: Option<String>,
    pub figure: Estimate,
    pub may_be: Slack,
    pub outcome: ClaimOutcome,
}

impl ClaimOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Holds => "holds",
            Self::DoesNotHold => "does not hold",
            Self::Inconclusive => "inconclusive",
            Self::NotApplicable => "not applicable",
        }
    }

    fn of(claim: &Claim, bounds: Option<(f64, f64)>) -> Self {
        let (above, below) = (
            claim.above.unwrap_or(0.0),
            claim.below.unwrap_or(f64::INFINITY),
        );
        match bounds {
            Some((low, high)) if high < above || low > below => Self::DoesNotHold,
            Some((low, high)) if low >= above && high <= below => Self::Holds,
            _ => Self::Inconclusive,
        }
    }
}

pub(crate) fn judge_all(
    header: &Header,
    histories: &[History],
    contenders: &[Contender],
    site: &Site,
) -> Vec<ClaimResult> {
    let source = Source {
        header,
        histories,
        contenders,
    };
    let judge = |claim: &Claim| {
        let picker = Picker {
            cells: &header.plan.cells,
            cpus: site.server.cpus.len(),
            headroom: claim.metric.metric().is_some_and(Metric::is_search),
        };
        judge(claim, header, &picker, &source)
    };
    header.plan.claims.iter().map(judge).collect()
}

fn judge(claim: &Claim, header: &Header, picker: &Picker, source: &Source) -> ClaimResult {
    let plan = &header.plan;
    let result = |outcome, evidence, checks| ClaimResult {
        id: claim.id.clone(),
        text: claim.text.clone(),
        outcome,
        evidence,
        checks,
    };
    let not_applicable = |why| result(ClaimOutcome::NotApplicable, why, Vec::new());
    if let Some(why) = &claim.not_measured {
        return not_applicable(format!("not measured: {why}"));
    }
    if picker.cpus < claim.min_cpus {
        return not_applicable(format!(
            "it is about a server with {} CPUs or more, and this one had {}",
            claim.min_cpus, picker.cpus
        ));
    }
    let pairs = picker.pairs(claim);
    if pairs.is_empty() {
        return not_applicable(
            "not measured: this run does not have the cells that it is about".into(),
        );
    }

    let side = |part: &Part| {
        let readings = source.readings(part, claim.metric)?;
        let Some(pick) = &claim.relative_to else {
            return Ok(readings);
        };
        let [base] = &picker.counterparts(part, pick)[..] else {
            return Err(Lack::Absent(
                "`relative_to` does not pick exactly one cell".into(),
            ));
        };
        readings.over(&source.readings(base, claim.metric)?)
    };
    // Any one of them can refute the claim, so they share the chance of error.
    let alpha = alpha_per_look(plan) / pairs.len() as f64;
    let (mut checks, mut lacks) = (Vec::new(), Vec::new());
    for (part, against) in &pairs {
        let readings = side(part).and_then(|readings| match against {
            Some(against) => readings.over(&side(against)?),
            None => Ok(readings),
        });
        match readings
            .and_then(|readings: Readings| Ok((readings.estimate(alpha)?, readings.slack)))
        {
            Ok((figure, may_be)) => checks.push(Check {
                cell: plan.cells[part.cell].id.clone(),
                against: against
                    .as_ref()
                    .map(|part| plan.cells[part.cell].id.clone()),
                figure,
                may_be,
                outcome: ClaimOutcome::of(
                    claim,
                    figure.bounds().map(|bounds| may_be.widen(bounds)),
                ),
            }),
            Err(lack) => lacks.push(lack),
        }
    }
    lacks.extend(
        picker
            .left_out(claim)
            .map(|name| Lack::Absent(format!("{name} is not in this run"))),
    );

    let any = |outcome| checks.iter().any(|check| check.outcome == outcome);
    let outcome = if any(ClaimOutcome::DoesNotHold) {
        ClaimOutcome::DoesNotHold
    } else if checks.is_empty() && lacks.iter().all(|lack| matches!(lack, Lack::Absent(_))) {
        ClaimOutcome::NotApplicable
    } else if any(ClaimOutcome::Inconclusive) || !lacks.is_empty() {
        ClaimOutcome::Inconclusive
    } else {
        ClaimOutcome::Holds
    };
    let evidence = wording::evidence(claim, outcome, &checks, lacks.first());
    result(outcome, evidence, checks)
}
