//! What an event did to one stream in one trial, read from its requests by the time they were due.

use std::ops::Range;

use photofinish_load::{Point, Trace};

use super::Aftermath::{self, NotRecovered, Recovered, Unaffected, Unknown};

/// A step is slow when its p90 is this many times the usual one, and this much longer.
const SLOWER: f64 = 3.0;
const SLOWER_BY_US: f64 = 10_000.0;
/// No hiccup of a busy machine is taken to last this long.
const STALL_US: f64 = 250_000.0;
/// Fewer slow steps in a row than this are noise, and fewer good ones are no recovery.
const STEPS: usize = 3;
/// A stream has recovered when it has been well for this long.
const CALM_S: f64 = 1.0;

/// In seconds since the window opened.
#[derive(Clone, Debug)]
pub(crate) struct Times {
    /// When the stream showed its usual behaviour.
    pub before: Range<f64>,
    pub event: Range<f64>,
    /// Whether it set a rate that stays, so that its effect may take any time to build up.
    pub stays: bool,
    /// The next event, or the end of the window.
    pub horizon: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct TrialRecovery {
    /// Unknown if there were too few requests before, during or after the event.
    pub outcome: Aftermath,
    /// How long after the event's end it recovered, or was still unwell.
    pub after_s: Option<f64>,
    /// The requests that were due from the event's start until the recovery.
    pub requests: Point,
    /// The time between the stream's requests, or the trace's step if that is longer.
    pub resolution_s: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    /// No request was due, and none was to be expected.
    Silent,
    Well,
    /// No slower than a hiccup of the machine could explain.
    Slow,
    Stalled,
    Failing,
}

/// How one class of request behaved before the event.
struct Usual {
    /// Nine steps in ten had a lower p90, and a quicker slowest reply. Unset for a rare class.
    latency_us: Option<(f64, f64)>,
    error_share: f64,
    /// Nine steps in ten had more requests. Zero in an open loop, whose schedule sets the count.
    requests: f64,
}

/// `traces` has one for each class of the stream, since a rare class can suffer alone.
pub(crate) fn read(traces: &[&Trace], is_open: bool, times: &Times) -> Option<TrialRecovery> {
    let step_s = traces.first().map(|trace| trace.step_s)?;
    let steps = traces.iter().map(|trace| trace.points.len()).max()?;
    if step_s <= 0.0 || steps == 0 {
        return None;
    }
    let step_at = |at_s: f64| (((at_s / step_s + 1e-6).max(0.0)) as usize).min(steps);
    let time_of = |step: usize| step as f64 * step_s;
    let Range { start, end } = times.event;

    // An event also hits the requests under way, which were due earlier. So look back as far as the
    // slowest class takes to be answered.
    let earlier = step_at(times.before.start)..step_at(times.before.end);
    let median_us = |trace: &&Trace| merged(&[trace], &earlier).quantile_us(0.5);
    let lead_s = step_s + traces.iter().filter_map(median_us).fold(0.0, f64::max) / 1e6;
    let before = step_at(times.before.start)..step_at(times.before.end - lead_s);
    let (first, horizon) = (step_at(start - lead_s), step_at(times.horizon));
    let ended = step_at(end + step_s / 2.0).min(horizon);
    let last_of_event = (step_at(end) + 1).min(horizon);
    let usual = |trace: &&Trace| Usual::of(within(trace, &before), is_open);
    let usual = Vec::from_iter(traces.iter().map(usual));
    let health = |step: usize| {
        let overlaps = (first..last_of_event).contains(&step) && end > start;
        let stall_us = match overlaps {
            true => STALL_US.min((end - start) * 1e6 / 2.0),
            false => STALL_US,
        };
        let classes = traces.iter().zip(&usual);
        let each = classes
            .filter_map(|(trace, usual)| Some(usual.judge(trace.points.get(step)?, stall_us)));
        each.max().unwrap_or(Health::Silent)
    };
    let seen: Vec<_> = (first..horizon)
        .map(|step| (step, health(step)))
        .filter(|(_, health)| *health != Health::Silent)
        .collect();

    let onset_s = if times.stays { times.horizon } else { end };
    let last_unwell = last_unwell(&seen, step_at(onset_s), (CALM_S / step_s).ceil() as usize);
    let during = step_at(start)..last_of_event;
    let is_judged = usual.iter().any(|usual| usual.latency_us.is_some());
    let (outcome, after_s, until) = match last_unwell {
        _ if !is_judged => (Unknown, None, horizon),
        None if times.stays || seen.iter().any(|(step, _)| during.contains(step)) => {
            (Unaffected, None, last_of_event)
        }
        None => (Unknown, None, last_of_event),
        Some(at) => {
            let (unwell_s, room_s) = (time_of(seen[at].0 + 1), times.horizon - end);
            let well = &seen[at + 1..];
            let is_calm = times.horizon - unwell_s >= CALM_S.min(room_s / 2.0);
            match well.first() {
                Some(&(step, _)) if is_calm && well.len() >= STEPS => {
                    (Recovered, Some((time_of(step) - end).max(0.0)), step)
                }
                // A thin stream, or an event that ends late, leaves too little to go by.
                _ if is_calm || unwell_s - end < STEPS as f64 * step_s => (Unknown, None, horizon),
                _ => (NotRecovered, Some(unwell_s - end), horizon),
            }
        }
    };
    let troubled = seen.iter().find(|(_, health)| *health > Health::Well);
    let began = troubled.map_or(during.start, |(step, _)| during.start.min(*step));
    let usual_count = merged(traces, &before);
    let gap_s = time_of(before.len()) / (usual_count.ok + usual_count.errors).max(1) as f64;
    Some(TrialRecovery {
        outcome,
        after_s,
        requests: merged(traces, &(began..until.max(ended))),
        resolution_s: gap_s.max(step_s),
    })
}

/// The place in `seen` at which the event's trouble ended, if there was any.
///
/// The event ends at step `end`. Once the stream has then been well for `calm` steps, slowness is
/// no longer blamed on it. Errors still are, since a pool may find a dead connection at any time.
fn last_unwell(seen: &[(usize, Health)], end: usize, calm: usize) -> Option<usize> {
    let (mut last, mut next) = (None, 0);
    for spell in seen.chunk_by(|a, b| (a.1 > Health::Well) == (b.1 > Health::Well)) {
        let at = next;
        next += spell.len();
        let worst = spell.iter().map(|(_, health)| *health).max();
        let is_trouble = match worst? {
            Health::Silent | Health::Well => false,
            Health::Slow => spell.len() >= STEPS,
            Health::Stalled | Health::Failing => true,
        };
        let since = last.map_or(end, |last: usize| seen[last].0.max(end));
        let well = seen[..at].iter().rev();
        let well = well.take_while(|(step, _)| *step > since).take(STEPS);
        let follows = spell[0].0 <= since + calm || well.count() < STEPS;
        if is_trouble && (follows || last.is_some() && worst == Some(Health::Failing)) {
            last = Some(next - 1);
        }
    }
    last
}

impl Usual {
    fn of(points: &[Point], is_open: bool) -> Self {
        let latency = |q| {
            let steps = points.iter().filter_map(|point| point.quantile_us(q));
            percentile(steps.collect(), 0.9)
        };
        let counts = points.iter().map(|point| (point.ok + point.errors) as f64);
        let errors: u64 = points.iter().map(|point| point.errors).sum();
        let error_share = errors as f64 / counts.clone().sum::<f64>().max(1.0);
        Self {
            latency_us: latency(0.9).zip(latency(1.0)).filter(|_| error_share < 0.5),
            error_share,
            requests: percentile(counts.collect(), 0.1)
                .filter(|_| !is_open)
                .unwrap_or(0.0),
        }
    }

    fn judge(&self, point: &Point, stall_us: f64) -> Health {
        let (count, errors) = ((point.ok + point.errors) as f64, point.errors as f64);
        let expected = self.error_share * count;
        let allowed = match self.error_share {
            0.0 => 0.0,
            _ => 1.0 + 2.0 * expected + 3.0 * expected.sqrt(),
        };
        let is_over = |q, most_us: f64| point.quantile_us(q).is_some_and(|us| us > most_us);
        let (is_slow, is_stalled) = self.latency_us.map_or((false, false), |(p90, slowest)| {
            let slow_us = (SLOWER * p90).max(p90 + SLOWER_BY_US);
            let stall_us = stall_us.max(slow_us).max(SLOWER * slowest);
            (is_over(0.9, slow_us), is_over(1.0, stall_us))
        });
        // A closed loop whose requests are stuck sends no more.
        let is_starved = self.requests >= 4.0 && count < self.requests / 2.0;
        if errors > allowed {
            Health::Failing
        } else if is_stalled {
            Health::Stalled
        } else if is_slow || is_starved || (errors > 0.0 && point.ok == 0) {
            Health::Slow
        } else if count > 0.0 {
            Health::Well
        } else {
            Health::Silent
        }
    }
}

fn merged(traces: &[&Trace], range: &Range<usize>) -> Point {
    let mut all = Point::default();
    for trace in traces {
        within(trace, range).iter().for_each(|p| all.merge(p));
    }
    all
}

fn within<'a>(trace: &'a Trace, steps: &Range<usize>) -> &'a [Point] {
    let end = steps.end.min(trace.points.len());
    trace.points.get(steps.start..end).unwrap_or_default()
}

fn percentile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    (values.len() >= STEPS).then(|| values[((values.len() - 1) as f64 * share).round() as usize])
}
