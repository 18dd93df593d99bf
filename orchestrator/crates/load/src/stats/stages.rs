//! The figures of each stage of a load.

use serde::{Deserialize, Serialize};

use super::Latency;
use super::latency::Histogram;
use crate::{Nanos, Stages, nanos};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageStats {
    /// The requests that fell due in the stage, however late they ended.
    pub ok: u64,
    pub errors: u64,
    pub latency: Latency,
    /// The `ok` replies that came in it.
    pub replies: u64,
}

impl StageStats {
    pub fn merge(&mut self, other: &Self) {
        self.ok += other.ok;
        self.errors += other.errors;
        self.latency.merge(&other.latency);
        self.replies += other.replies;
    }
}

/// How a request ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Ok,
    Error,
    /// After waiting this long.
    GivenUp(Nanos),
}

pub(crate) struct StageMeter {
    opens: Nanos,
    /// When each stage ends.
    ends: Vec<Nanos>,
    /// With each its exact times and its lower bounds.
    stages: Vec<(StageStats, Histogram, Histogram)>,
}

impl StageMeter {
    pub(crate) fn new(stages: &Stages, opens: Nanos) -> Self {
        let ends = stages.list.iter().scan(opens, |end, (length, _)| {
            *end += nanos(*length);
            Some(*end)
        });
        Self {
            opens,
            ends: ends.collect(),
            stages: stages.list.iter().map(|_| Default::default()).collect(),
        }
    }

    pub(crate) fn ended(&mut self, ending: Ending, due: Nanos, now: Nanos) {
        if let Some((stats, ..)) = self.at(now) {
            stats.replies += u64::from(ending == Ending::Ok);
        }
        if let Some((stats, exact, lower_bounds)) = self.at(due) {
            stats.ok += u64::from(ending == Ending::Ok);
            stats.errors += u64::from(ending != Ending::Ok);
            match ending {
                Ending::Ok => exact.record(now.saturating_sub(due)),
                Ending::GivenUp(waited) => lower_bounds.record(waited),
                Ending::Error => {}
            }
        }
    }

    fn at(&mut self, time: Nanos) -> Option<&mut (StageStats, Histogram, Histogram)> {
        let stage = self.ends.partition_point(|&end| end <= time);
        self.stages.get_mut(stage).filter(|_| time >= self.opens)
    }

    pub(crate) fn finish(self) -> Vec<StageStats> {
        let finish = |(stats, exact, lower_bounds): (_, Histogram, _)| StageStats {
            latency: exact.with_lower_bounds(&lower_bounds),
            ..stats
        };
        self.stages.into_iter().map(finish).collect()
    }
}
