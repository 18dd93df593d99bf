//! Doubts about one stream's load, leaving out those that an event was meant to cause.

use std::collections::HashSet;
use std::mem::discriminant;
use std::time::Duration;

use photofinish_load::{Stats, Warning as LoadWarning};
use photofinish_model::plan::{Cell, Load, Stream};
use photofinish_model::record::{Measurement, error_share};
use photofinish_model::slicing;
use photofinish_model::warning::Warning;

use super::CellWarning;
use crate::interval::mean;
use crate::measured::MeasuredCell;
use crate::recovery::{EventResult, Recovery};
use crate::trend;

struct StreamTrials<'a> {
    cell: &'a Cell,
    stream: &'a Stream,
    trials: Vec<&'a Measurement>,
    /// Pooled over the trials.
    stats: Stats,
    /// Whether an event troubled it, and the errors that came of that.
    was_disturbed: bool,
    event_errors: u64,
}

impl StreamTrials<'_> {
    /// How long the unbroken load was measured.
    fn window(&self) -> Duration {
        match self.trials.iter().any(|trial| trial.turns.is_some()) {
            true => slicing::stretch(&self.cell.workload),
            false => self.cell.workload.duration,
        }
    }
}

pub(crate) fn of_stream(of: &MeasuredCell, at: usize, events: &[EventResult]) -> Vec<CellWarning> {
    let workload = &of.cell.workload;
    let parts = of.measurements().filter(|_| workload.has_streams());
    let parts: Vec<_> = parts.map(|whole| whole.of_stream(workload, at)).collect();
    let recoveries = || events.iter().map(|event| &event.streams[at]);
    let mut stream = StreamTrials {
        cell: of.cell,
        stream: &workload.streams[at],
        trials: match workload.has_streams() {
            true => parts.iter().collect(),
            false => of.measurements().collect(),
        },
        stats: Stats::default(),
        was_disturbed: recoveries().any(Recovery::was_felt),
        event_errors: recoveries().map(|recovery| recovery.errors).sum(),
    };
    for trial in &stream.trials {
        stream.stats.merge(&trial.all_stats());
    }
    let checks = [errors, trending, short_warmup, littles_law];
    let mut warnings: Vec<_> = checks.iter().filter_map(|check| check(&stream)).collect();
    let mut seen = HashSet::new();
    for warning in stream.trials.iter().flat_map(|trial| trial.load.warnings()) {
        let is_expected = stream.was_disturbed && comes_of_events(warning);
        if !is_expected && seen.insert(discriminant(&warning)) {
            warnings.push(Warning::Load(warning));
        }
    }
    let in_stream = |warning: Warning| CellWarning {
        stream: workload.has_streams().then(|| stream.stream.name.clone()),
        ..warning.into()
    };
    warnings.into_iter().map(in_stream).collect()
}

/// Any event that holds a stream up raises these, and the table of events tells it better.
fn comes_of_events(warning: LoadWarning) -> bool {
    use LoadWarning::{RateMissed, StarvedConnections, UnendedReplies, WarmupErrors};
    matches!(
        warning,
        RateMissed { .. } | StarvedConnections { .. } | WarmupErrors(_) | UnendedReplies(_)
    )
}

fn errors(of: &StreamTrials) -> Option<Warning> {
    let (requests, workload) = (&of.stats.requests, &of.cell.workload);
    let unexplained = requests.errors().saturating_sub(of.event_errors);
    (unexplained > 0).then(|| Warning::Errors {
        stats: of.stats.clone().into(),
        outside_events: (!workload.events.is_empty()).then_some(unexplained),
        disqualifies: error_share(requests) > workload.max_errors,
    })
}

fn trending(of: &StreamTrials) -> Option<Warning> {
    let trials = of.trials.len();
    let trend = |trial: &&Measurement| trend::of_trial(&of.cell.workload, trial);
    let trends: Vec<_> = of.trials.iter().filter_map(trend).collect();
    let window = of.window();
    let trends = trend::agreed(&trends, trials, window)?;
    Some(Warning::Trending {
        change: mean(trends.iter().map(|trend| trend.change))?,
        trials: trends.len(),
        of: trials,
        warmup_to_try: trend::warmup_to_try(&trends, of.cell.warmup(), window),
    })
}

fn short_warmup(of: &StreamTrials) -> Option<Warning> {
    let Load::Closed { .. } = of.stream.settings.load else {
        return None;
    };
    let reply_s = of.stats.latency.quantile_us(0.5)? / 1e6;
    let warmup = of.cell.warmup();
    let matters = reply_s > 0.02 * of.window().as_secs_f64();
    (matters && reply_s > warmup.as_secs_f64()).then(|| Warning::ShortWarmup {
        reply_s,
        warmup,
        warmup_to_try: Duration::from_secs((1.5 * reply_s).ceil() as u64),
    })
}

fn littles_law(of: &StreamTrials) -> Option<Warning> {
    let Load::Closed { .. } = of.stream.settings.load else {
        return None;
    };
    let expected = of.stream.settings.most_in_flight();
    // The law is about long-run averages over every request, and bad ones have no latency.
    let applies = |m: &&Measurement| {
        let requests = m.requests();
        m.load.stream_limit.is_none()
            && error_share(&requests) < 0.01
            && !of.was_disturbed
            && requests.ok as f64 >= 3.0 * expected
    };
    let in_flight = |m: &Measurement| Some(m.load.throughput() * (m.latency().mean_us()? / 1e6));
    let trials = of.trials.iter().copied().filter(applies);
    let found = mean(trials.filter_map(in_flight))?;
    (!(0.75..1.25).contains(&(found / expected))).then_some(Warning::LittlesLaw { found, expected })
}
