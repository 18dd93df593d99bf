//! What a workload's events did to each stream of a cell, over the rounds.

mod episode;
mod trial;

use photofinish_load::Point;
use photofinish_model::plan::{Event, Load, Workload};
use photofinish_model::record::Measurement;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::episode::{Episode, episodes};
use self::trial::TrialRecovery;

/// One event, or several that overlap.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct EventResult {
    #[serde(skip)]
    pub planned: Vec<Event>,
    /// When it really began and ended, since the window opened: medians over the rounds.
    pub from_s: f64,
    pub until_s: f64,
    /// The server's resident memory just before, and its highest until the next event: medians.
    pub memory_before_bytes: Option<f64>,
    pub peak_memory_bytes: Option<f64>,
    pub streams: Vec<Recovery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Recovery {
    /// Set where the workload has `streams`.
    pub stream: Option<String>,
    /// That of the median round, among those that could tell.
    pub outcome: Aftermath,
    /// What became of it in each round.
    pub rounds: Vec<Aftermath>,
    /// From the event's end, over the rounds with that outcome. A lower bound if `not-recovered`.
    pub recovery_s: Option<Spread>,
    /// The shortest recovery that the stream's requests could show.
    pub resolution_s: f64,
    /// Of those that were due from the event's start until the recovery, over all rounds.
    pub requests: u64,
    pub errors: u64,
    /// The slowest of their `ok` replies: the median over the rounds.
    pub slowest_us: Option<f64>,
}

/// From better to worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Aftermath {
    Unaffected,
    Recovered,
    NotRecovered,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

pub(crate) fn of_cell(workload: &Workload, trials: &[&Measurement]) -> Vec<EventResult> {
    let episodes = episodes(workload);
    let result = |at: usize| {
        let times = |trial: &Measurement| episode::times(&episodes, at, trial);
        let median = |figure: &dyn Fn(&Measurement) -> Option<f64>| {
            Spread::of(trials.iter().filter_map(|trial| figure(trial))).map(|all| all.median)
        };
        let memory = |trial: &Measurement, from_s: f64, to_s: f64| {
            let moments = trial.verified()?.series.iter();
            let within = moments.filter(|moment| from_s < moment.at_s && moment.at_s <= to_s);
            within
                .map(|moment| moment.resident_bytes as f64)
                .reduce(f64::max)
        };
        let stream = |stream: usize| {
            let read = |trial: &&Measurement| read(workload, stream, trial, &times(trial));
            let readings: Vec<_> = trials.iter().filter_map(read).collect();
            Recovery::of(&workload.streams[stream].name, &readings)
        };
        Some(EventResult {
            planned: episodes[at].events.into(),
            from_s: median(&|trial| Some(times(trial).event.start))?,
            until_s: median(&|trial| Some(times(trial).event.end))?,
            memory_before_bytes: median(&|trial| {
                let from_s = times(trial).event.start;
                memory(trial, from_s - 1.5, from_s)
            }),
            peak_memory_bytes: median(&|trial| {
                let times = times(trial);
                memory(trial, times.event.start, times.horizon + 0.1)
            }),
            streams: (0..workload.streams.len()).map(stream).collect(),
        })
    };
    (0..episodes.len()).filter_map(result).collect()
}

fn read(
    workload: &Workload,
    stream: usize,
    trial: &Measurement,
    times: &trial::Times,
) -> Option<TrialRecovery> {
    let classes = trial.classes(workload.classes_of(stream)).iter();
    let traces: Vec<_> = classes
        .map(|class| &class.trace)
        .filter(|trace| !trace.points.is_empty())
        .collect();
    let is_open = matches!(workload.streams[stream].settings.load, Load::Open { .. });
    trial::read(&traces, is_open, times)
}

impl Recovery {
    fn of(stream: &str, readings: &[TrialRecovery]) -> Self {
        let rounds = Vec::from_iter(readings.iter().map(|reading| reading.outcome));
        let mut known = rounds.clone();
        known.retain(|round| *round != Aftermath::Unknown);
        known.sort();
        let outcome = *known.get(known.len() / 2).unwrap_or(&Aftermath::Unknown);
        let alike = || readings.iter().filter(|reading| reading.outcome == outcome);
        let mut all = Point::default();
        readings.iter().for_each(|each| all.merge(&each.requests));
        let slowest = alike().filter_map(|reading| reading.requests.quantile_us(1.0));
        let resolutions = readings.iter().map(|reading| reading.resolution_s);
        Self {
            stream: (!stream.is_empty()).then(|| stream.into()),
            outcome,
            recovery_s: Spread::of(alike().filter_map(|reading| reading.after_s)),
            resolution_s: resolutions.fold(0.0, f64::max),
            requests: all.ok + all.errors,
            errors: all.errors,
            slowest_us: Spread::of(slowest).map(|all| all.median),
            rounds,
        }
    }

    /// Whether the event troubled the stream in any round.
    pub(crate) fn was_felt(&self) -> bool {
        let mut rounds = self.rounds.iter();
        self.errors > 0
            || rounds.any(|round| matches!(round, Aftermath::Recovered | Aftermath::NotRecovered))
    }
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        Some(Self {
            median: values[last / 2].midpoint(values[values.len() / 2]),
            least: values[0],
            most: values[last],
        })
    }
}
