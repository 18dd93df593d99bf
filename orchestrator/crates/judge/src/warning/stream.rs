//! Doubts about one stream's load, less those that an event was meant to cause.

use std::time::Duration;

use photofinish_load::Stats;
use photofinish_model::plan::{self, Cell, Load};
use photofinish_model::record::{Measurement, error_share, mean_s};
use photofinish_model::show::{count, counted, digits, percent, seconds};
use photofinish_model::units::show_duration;

use super::Warning;
use crate::contender::Contender;
use crate::interval::mean;
use crate::recovery::{EventResult, Recovery};
use crate::trend;

/// What the load generator warns of in a stream that an event held up. Its table says it better.
const OF_EVENTS: [&str; 3] = ["rate-missed", "starved-connections", "warmup-errors"];

struct Stream<'a> {
    cell: &'a Cell,
    stream: &'a plan::Stream,
    trials: Vec<&'a Measurement>,
    /// Pooled over the trials.
    stats: Stats,
    /// Whether an event troubled it, and the errors that came of that.
    was_disturbed: bool,
    event_errors: u64,
}

pub(crate) fn of_stream(of: &Contender, at: usize, events: &[EventResult]) -> Vec<Warning> {
    let workload = &of.cell.workload;
    let parts = of.measurements().filter(|_| workload.has_streams());
    let parts: Vec<_> = parts.map(|whole| whole.of_stream(workload, at)).collect();
    let recoveries = || events.iter().map(|event| &event.streams[at]);
    let mut stream = Stream {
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
        stream.stats.merge(&trial.stats());
    }
    let checks = [errors, trending, short_warmup, littles_law];
    let mut warnings: Vec<_> = checks.iter().filter_map(|check| check(&stream)).collect();
    // The load generator's own warnings come with their advice.
    for warning in stream.trials.iter().flat_map(|trial| trial.load.warnings()) {
        let is_expected = stream.was_disturbed && OF_EVENTS.contains(&warning.code.as_str());
        if !is_expected && !warnings.iter().any(|known| known.code == warning.code) {
            warnings.push(Warning::new(&warning.code, warning.message, ""));
        }
    }
    for warning in warnings.iter_mut().filter(|_| workload.has_streams()) {
        if let Some(first) = warning.seen.get_mut(..1) {
            first.make_ascii_lowercase();
        }
        warning.seen = format!("in stream {}, {}", stream.stream.name, warning.seen);
    }
    warnings
}

fn errors(of: &Stream) -> Option<Warning> {
    let (requests, kinds) = (&of.stats.requests, of.stats.describe_errors()?);
    let share = error_share(requests);
    let apart = match requests.errors().saturating_sub(of.event_errors) {
        0 => return None,
        _ if of.cell.workload.events.is_empty() => String::new(),
        apart => format!(", {} of them away from any event", count(apart)),
    };
    let over = match share > of.cell.workload.max_errors {
        true => ", more than `max_errors`, so the cell cannot win or tie",
        false => "",
    };
    Some(Warning::new(
        "errors",
        format!(
            "{} of requests went wrong ({kinds}){apart}{over}",
            percent(share)
        ),
        "The server may be overloaded, or `expect` or `timeout` too strict. Read its log.",
    ))
}

fn trending(of: &Stream) -> Option<Warning> {
    let trials = of.trials.len();
    let trend = |trial: &&Measurement| trend::of_trial(&of.cell.workload, trial);
    let trends: Vec<_> = of.trials.iter().filter_map(trend).collect();
    let trends = trend::agreed(&trends, trials, of.cell.workload.duration)?;
    let change = mean(trends.iter().map(|trend| trend.change))?;
    let warmup = trend::warmup_to_try(&trends, of.cell.warmup(), of.cell.workload.duration);
    Some(Warning::new(
        "trending",
        format!(
            "throughput {} by {} across the window in {} of {}: try warmup = \"{}\"",
            if change > 0.0 { "rose" } else { "fell" },
            percent(change.abs()),
            trends.len(),
            counted(trials, "trial"),
            show_duration(warmup)
        ),
        "The server had not settled: a JIT, a cache, a growing pool or users still joining.",
    ))
}

fn short_warmup(of: &Stream) -> Option<Warning> {
    let Load::Closed { .. } = of.stream.settings.load else {
        return None;
    };
    let reply_s = of.stats.latency.quantile_us(0.5)? / 1e6;
    let warmup = of.cell.warmup();
    let matters = reply_s > 0.02 * of.cell.workload.duration.as_secs_f64();
    (matters && reply_s > warmup.as_secs_f64()).then(|| {
        Warning::new(
            "short-warmup",
            format!(
                "a reply takes {}, longer than the warm-up of {}: try warmup = \"{}\"",
                seconds(reply_s),
                show_duration(warmup),
                show_duration(Duration::from_secs((1.5 * reply_s).ceil() as u64))
            ),
            "The window opened while the first requests were still queued, before a steady state.",
        )
    })
}

fn littles_law(of: &Stream) -> Option<Warning> {
    let Load::Closed { connections } = of.stream.settings.load else {
        return None;
    };
    let expected = f64::from(connections) * f64::from(of.stream.settings.pipeline);
    // The law is about long-run averages over every request, and bad ones have no latency.
    let applies = |m: &&Measurement| {
        let requests = m.stats().requests;
        error_share(&requests) < 0.01 && !of.was_disturbed && requests.ok as f64 >= 3.0 * expected
    };
    let in_flight = |m: &Measurement| Some(m.load.throughput() * mean_s(&m.stats().latency)?);
    let found = mean(
        of.trials
            .iter()
            .copied()
            .filter(applies)
            .filter_map(in_flight),
    )?;
    (!(0.75..1.25).contains(&(found / expected))).then(|| {
        Warning::new(
            "littles-law",
            format!(
                "throughput × mean latency gives {} requests in flight, where the load keeps {}",
                digits(found, 2),
                count(expected as u64)
            ),
            "Time went unmeasured, in a busy load generator or in reconnecting, or the window is \
             too short for these replies. Distrust the latency, and try a fixed `rate`.",
        )
    })
}
