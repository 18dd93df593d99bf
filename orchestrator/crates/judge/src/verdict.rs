//! From two cells' readings to a ratio and a verdict.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::contender::{Contender, Disqualified};
use super::interval::Estimate;
use super::metric::{Metric, Series, Slack};

/// CPU per request falls as load rises, so it is compared only between rates this close.
pub const EQUAL_RATES: f64 = 1.03;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    Tie,
    Inconclusive,
}

/// Why a comparison is inconclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    OneRound,
    Noise,
    /// A figure is only a bound, and the verdict would need its other side.
    Bound,
    Errors,
    Audit,
}

/// One cell against another on one metric, by their places in the table.
#[derive(Clone, Debug, PartialEq)]
pub struct Duel {
    pub cell: usize,
    pub against: usize,
    pub ratio: Estimate,
    pub slack: Slack,
    pub verdict: Verdict,
    pub doubt: Option<Doubt>,
    /// The rounds that both cells ran.
    pub rounds: u32,
    /// The rounds in all that would end a doubt of noise, if the figures stayed as they are.
    pub rounds_needed: Option<u32>,
}

/// Judges the cells of one table on one metric.
#[derive(Debug)]
pub struct Judge<'a> {
    contenders: &'a [Contender<'a>],
    series: Vec<Series>,
    metric: Metric,
    margin: f64,
    alpha: f64,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Tie => "tie",
            Self::Inconclusive => "inconclusive",
        }
    }

    fn of(metric: Metric, (low, high): (f64, f64), margin: f64) -> Self {
        if low >= 1.0 - margin && high <= 1.0 + margin {
            Self::Tie
        } else if low <= 1.0 && high >= 1.0 {
            Self::Inconclusive
        } else if (low > 1.0) == metric.higher_is_better() {
            Self::Better
        } else {
            Self::Worse
        }
    }
}

impl Slack {
    /// What an interval proves once it is opened on each side where the truth may lie beyond it.
    pub fn widen(self, (low, high): (f64, f64)) -> (f64, f64) {
        (
            if self.lower { 0.0 } else { low },
            if self.higher { f64::INFINITY } else { high },
        )
    }
}

impl<'a> Judge<'a> {
    pub fn new(contenders: &'a [Contender<'a>], metric: Metric, margin: f64, alpha: f64) -> Self {
        Self {
            contenders,
            series: contenders.iter().map(|c| c.series(metric)).collect(),
            metric,
            margin,
            alpha,
        }
    }

    /// `None` when the two have no round in common, or cannot fairly be compared on this metric.
    pub fn pair(&self, cell: usize, against: usize) -> Option<Duel> {
        let (ours, theirs) = (&self.series[cell], &self.series[against]);
        let ratio = ours.paired(theirs)?.estimate(self.alpha);
        self.rule(
            cell,
            against,
            ratio,
            ours.slack.over(theirs.slack),
            self.alpha,
        )
    }

    /// One server's best setting against another's.
    pub fn best(&self, ours: Range<usize>, theirs: Range<usize>) -> Option<Duel> {
        let (ours, theirs) = (self.eligible(ours), self.eligible(theirs));
        self.picked(
            (self.leader(&ours)?, &ours),
            (self.leader(&theirs)?, &theirs),
        )
    }

    /// Two cells, each with the settings that it was picked from.
    ///
    /// Either may only look best by luck. So the claim that ours is ahead has to hold against every
    /// setting of theirs, and pays for each of ours that could have been picked; and the reverse.
    pub fn picked(
        &self,
        (cell, ours): (usize, &[usize]),
        (against, theirs): (usize, &[usize]),
    ) -> Option<Duel> {
        let lead = self.least_lead(cell, theirs, ours.len());
        let deficit = self.least_lead(against, ours, theirs.len());
        let bounds = lead.zip(deficit).map(|(lead, deficit)| {
            if self.metric.higher_is_better() {
                (lead, -deficit)
            } else {
                (deficit, -lead)
            }
        });
        let logs = self.series[cell].paired(&self.series[against])?;
        let ratio = Estimate::from_logs(logs.mean, bounds);
        let any_slack = |cells: &[usize]| Slack {
            higher: cells.iter().any(|&cell| self.series[cell].slack.higher),
            lower: cells.iter().any(|&cell| self.series[cell].slack.lower),
        };
        let slack = any_slack(ours).over(any_slack(theirs));
        let alpha = self.alpha / ours.len().max(theirs.len()) as f64;
        self.rule(cell, against, ratio, slack, alpha)
    }

    fn rule(
        &self,
        cell: usize,
        against: usize,
        ratio: Estimate,
        slack: Slack,
        alpha: f64,
    ) -> Option<Duel> {
        if self.metric.falls_with_load()
            && !self.contenders[cell].matches_rates_of(&self.contenders[against])
        {
            return None;
        }
        let logs = self.series[cell].paired(&self.series[against])?;
        let ruling = self.verdict(cell, against, ratio, slack);
        let rounds_needed = (ruling == Err(Doubt::Noise)).then(|| {
            let to_tie =
                ((1.0 + self.margin).ln() - logs.mean).min(logs.mean - (1.0 - self.margin).ln());
            let can_tie = slack == Slack::default();
            logs.rounds_for(
                logs.mean.abs().max(if can_tie { to_tie } else { 0.0 }),
                alpha,
            )
        });
        Some(Duel {
            cell,
            against,
            ratio,
            slack,
            verdict: ruling.unwrap_or(Verdict::Inconclusive),
            doubt: ruling.err(),
            rounds: logs.count,
            rounds_needed: rounds_needed.flatten(),
        })
    }

    fn verdict(
        &self,
        cell: usize,
        against: usize,
        ratio: Estimate,
        slack: Slack,
    ) -> Result<Verdict, Doubt> {
        let bounds = ratio.bounds().ok_or(Doubt::OneRound)?;
        let judge = |bounds| Verdict::of(self.metric, slack.widen(bounds), self.margin);
        let verdict = judge(bounds);
        let flattered = match verdict {
            Verdict::Better => &[cell][..],
            Verdict::Worse => &[against],
            Verdict::Tie | Verdict::Inconclusive => &[cell, against],
        };
        match flattered
            .iter()
            .find_map(|&at| self.contenders[at].disqualified)
        {
            Some(Disqualified::Errors) => Err(Doubt::Errors),
            Some(Disqualified::Audit) => Err(Doubt::Audit),
            None if verdict != Verdict::Inconclusive => Ok(verdict),
            None if slack == Slack::default() => Err(Doubt::Noise),
            // Even an interval of no width would settle nothing.
            None if judge((ratio.value, ratio.value)) == verdict => Err(Doubt::Bound),
            None => Err(Doubt::Noise),
        }
    }

    fn eligible(&self, cells: Range<usize>) -> Vec<usize> {
        let measured = |cell: usize| self.series[cell].logs().is_some();
        cells
            .filter(|&cell| measured(cell) && self.contenders[cell].disqualified.is_none())
            .collect()
    }

    /// A log ratio, signed so that more is better.
    fn advantage(&self, log: f64) -> f64 {
        if self.metric.higher_is_better() {
            log
        } else {
            -log
        }
    }

    fn leader(&self, cells: &[usize]) -> Option<usize> {
        let score = |&cell: &usize| Some((cell, self.advantage(self.series[cell].logs()?.mean)));
        let best = cells
            .iter()
            .filter_map(score)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        best.map(|(cell, _)| cell)
    }

    /// A lower bound on the advantage of `cell`, picked from `choices`, over the best of `others`.
    fn least_lead(&self, cell: usize, others: &[usize], choices: usize) -> Option<f64> {
        others.iter().try_fold(f64::INFINITY, |least, &other| {
            let logs = self.series[cell].paired(&self.series[other])?;
            let half = logs.half_width(self.alpha / choices as f64)?;
            Some(least.min(self.advantage(logs.mean) - half))
        })
    }
}
