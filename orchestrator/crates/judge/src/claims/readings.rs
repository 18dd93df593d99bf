//! A figure that a claim is about, round by round.

use std::collections::BTreeMap;

use photofinish_model::plan::Quantity;
use photofinish_model::record::{Header, Measurement, Status};

use super::pick::Part;
use crate::contender::Contender;
use crate::history::History;
use crate::interval::{Estimate, Logs, mean};
use crate::metric::{Metric, Slack};
use crate::verdict::EQUAL_RATES;

/// Why there is no figure.
#[derive(Clone, Debug)]
pub(crate) enum Lack {
    /// This run could not have measured it.
    Absent(String),
    /// It tried.
    Unknown(String),
}

pub(crate) struct Readings {
    by_round: BTreeMap<u32, f64>,
    /// The least scatter that they can show. Zero for a count that needs no measuring.
    resolution: f64,
    pub slack: Slack,
    /// The throughput at which a cost was measured.
    at_rate: Option<f64>,
}

pub(crate) struct Source<'a> {
    pub header: &'a Header,
    pub histories: &'a [History<'a>],
    pub contenders: &'a [Contender<'a>],
}

impl Source<'_> {
    pub(crate) fn readings(&self, part: &Part, quantity: Quantity) -> Result<Readings, Lack> {
        let contender = &self.contenders[part.cell];
        let id = &contender.cell.id;
        if let Quantity::HandlerLines | Quantity::Lines = quantity {
            return self.lines(contender, quantity);
        }
        match self.histories[part.cell]
            .stopped_by()
            .map(|trial| trial.status)
        {
            Some(Status::Skipped) => return Err(Lack::Absent(format!("{id} was skipped"))),
            Some(_) => return Err(Lack::Unknown(format!("{id} failed"))),
            None if contender.rounds.is_empty() => {
                return Err(Lack::Unknown(format!("{id} has not run yet")));
            }
            None => {}
        }

        let metric = quantity.metric();
        let series = metric.map(|metric| contender.series(metric));
        let each_round = |read: &dyn Fn(&Measurement) -> Option<f64>| {
            let rounds = contender.rounds.iter();
            Vec::from_iter(
                rounds.filter_map(|round| Some((round.number, read(round.measurement?)?))),
            )
        };
        let readings = match (&series, &part.during) {
            (Some(series), None) => series.readings.clone(),
            (Some(_), Some(tenths)) => each_round(&|trial| trial.throughput_during(tenths)),
            (None, Some(tenths)) => each_round(&|trial| trial.threads_during(tenths)),
            (None, None) => each_round(&|trial| Some(trial.verified()?.server.threads as f64)),
        };
        let typical = mean(readings.iter().map(|reading| reading.1))
            .ok_or_else(|| Lack::Absent(format!("{id} has no such figure")))?;

        let mut slack = series.map(|series| series.slack).unwrap_or_default();
        // Errors and skipped work can only have flattered it.
        if contender.disqualified.is_some() {
            let higher_is_better = metric.is_some_and(Metric::higher_is_better);
            slack.lower |= higher_is_better;
            slack.higher |= !higher_is_better;
        }
        let scale = self.header.plan.study.as_ref().map_or(1.0, |study| {
            study.time_scale_of(&contender.cell.workload.name)
        });
        let factor = metric.map_or(1.0, |metric| metric.unscaling(scale));
        let rates = contender
            .measurements()
            .map(|trial| trial.load.throughput());
        Ok(Readings {
            by_round: readings
                .into_iter()
                .map(|(round, value)| (round, value * factor))
                .collect(),
            resolution: metric.unwrap_or(Metric::Throughput).resolution(typical),
            slack,
            at_rate: mean(rates).filter(|_| metric.is_some_and(Metric::falls_with_load)),
        })
    }

    fn lines(&self, contender: &Contender, quantity: Quantity) -> Result<Readings, Lack> {
        let server = &contender.cell.server;
        let lines = server
            .builtin()
            .and_then(|kind| self.header.build.lines.get(kind.name()));
        let lines = lines
            .ok_or_else(|| Lack::Absent(format!("the lines of {} are not counted", server.name)))?;
        let io = if quantity == Quantity::Lines {
            lines.io
        } else {
            0
        };
        Ok(Readings {
            by_round: [(1, (lines.handlers + io) as f64)].into(),
            resolution: 0.0,
            slack: Slack::default(),
            at_rate: None,
        })
    }
}

impl Readings {
    pub(crate) fn over(&self, other: &Self) -> Result<Self, Lack> {
        if let Some((ours, theirs)) = self.at_rate.zip(other.at_rate)
            && (ours / theirs).ln().abs() > EQUAL_RATES.ln()
        {
            return Err(Lack::Unknown(
                "CPU per request compares only at equal rates".into(),
            ));
        }
        let ratio =
            |(round, value): (&u32, &f64)| Some((*round, value / other.by_round.get(round)?));
        Ok(Self {
            by_round: self.by_round.iter().filter_map(ratio).collect(),
            resolution: self.resolution.hypot(other.resolution),
            slack: self.slack.over(other.slack),
            at_rate: self.at_rate,
        })
    }

    pub(crate) fn estimate(&self, alpha: f64) -> Result<Estimate, Lack> {
        let logs: Vec<_> = self.by_round.values().map(|value| value.ln()).collect();
        let logs = Logs::new(&logs, self.resolution).ok_or_else(|| {
            Lack::Unknown("a reading is zero or missing, so there is no interval".into())
        })?;
        Ok(match self.by_round.values().next() {
            Some(&value) if self.resolution == 0.0 => Estimate {
                value,
                low: Some(value),
                high: Some(value),
            },
            _ => logs.estimate(alpha),
        })
    }
}
