//! A workload's events, with those that overlap taken as one: their effects cannot be told apart.

use std::ops::Range;
use std::time::Duration;

use photofinish_model::plan::{Action, Event, Workload};
use photofinish_model::record::Measurement;

use super::trial::Times;

#[derive(Clone, Debug)]
pub struct Episode<'a> {
    /// The place of the first of them among the workload's events.
    first: usize,
    pub events: &'a [Event],
}

pub fn episodes(workload: &Workload) -> Vec<Episode<'_>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut end = Duration::ZERO;
    for (at, event) in workload.events.iter().enumerate() {
        match runs.last_mut() {
            Some(run) if event.at <= end => run.end = at + 1,
            _ => runs.push(at..at + 1),
        }
        end = end.max(event.at + event.lasts.unwrap_or_default());
    }
    let episode = |run: Range<usize>| Episode {
        first: run.start,
        events: &workload.events[run],
    };
    runs.into_iter().map(episode).collect()
}

impl Episode<'_> {
    /// When it took place in this trial, or else when it was meant to.
    fn span(&self, trial: &Measurement) -> Range<f64> {
        let spans = (self.first..).zip(self.events).map(|(at, event)| {
            let planned = [event.at, event.at + event.lasts.unwrap_or_default()];
            let planned = planned.map(|time| time.as_secs_f64());
            let happened = trial.events.get(at);
            happened.map_or(planned, |happened| [happened.from_s, happened.until_s])
        });
        spans.fold(f64::INFINITY..0.0, |all, [from_s, until_s]| {
            all.start.min(from_s)..all.end.max(until_s)
        })
    }

    fn stays(&self) -> bool {
        let mut events = self.events.iter();
        events.any(|event| matches!(event.action, Action::Rate { .. }) && event.lasts.is_none())
    }
}

pub(crate) fn times(episodes: &[Episode], at: usize, trial: &Measurement) -> Times {
    let start = |at: usize| match episodes.get(at) {
        Some(episode) => episode.span(trial).start,
        None => trial.load.elapsed_s,
    };
    // After a rate that stays, the usual behaviour is what the stream settled into at that rate.
    let before = match episodes[..at].iter().rposition(Episode::stays) {
        Some(change) => {
            let next = start(change + 1);
            episodes[change].span(trial).end.midpoint(next)..next
        }
        None => 0.0..start(0),
    };
    Times {
        before,
        event: episodes[at].span(trial),
        stays: episodes[at].stays(),
        horizon: start(at + 1),
    }
}
