//! What each host, and the relay that delays PostgreSQL, did in a cell's trials.

use std::collections::BTreeMap;

use photofinish_load::Counts;
use photofinish_model::plan::Cell;
use photofinish_model::record::{LinkUse, Measurement, Resources};
use schemars::JsonSchema;
use serde::Serialize;

use super::interval::mean;
use super::topology::Topology;

/// Rates and shares are means over the rounds.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct HostResult {
    /// How much of the time the CPUs of its roles were not idle, whoever used them.
    pub cpus_busy: Option<f64>,
    pub load: Option<HostLoad>,
    pub link: Option<LinkUse>,
    /// The farthest that its window may have opened from the common time.
    pub start_error_s: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct HostLoad {
    pub connections: u64,
    /// Over all rounds. Those of the hosts add up to the cell's.
    pub requests: Counts,
    /// The share of the window for which its busiest CPU made load.
    pub busy: f64,
}

/// What the delaying itself cost, as means over the rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RelayResult {
    /// What was asked for.
    pub delay_s: f64,
    /// How much longer still a round trip took, before the load began.
    pub excess_s: f64,
    /// The CPUs' worth of time that it used.
    pub cores: f64,
}

pub(crate) fn of_cell(
    trials: &[&Measurement],
    topology: &Topology,
) -> BTreeMap<String, HostResult> {
    let result = |host: &str| {
        let parts = || trials.iter().filter_map(|trial| trial.hosts.get(host));
        let loads = || parts().filter_map(|part| part.load.as_ref());
        let samples = trials
            .iter()
            .filter_map(|trial| topology.samples(trial, host));
        let mut requests = Counts::default();
        loads().for_each(|load| requests.merge(&load.requests));
        let result = HostResult {
            cpus_busy: mean(samples.filter_map(|samples| busy(samples, |_| true))),
            load: mean(loads().map(|load| load.busy)).map(|busy| HostLoad {
                connections: loads().map(|load| load.connections).max().unwrap_or(0),
                requests,
                busy,
            }),
            link: link(trials, host),
            start_error_s: parts().map(|part| part.start_error_s).reduce(f64::max)?,
        };
        Some((host.into(), result))
    };
    topology.hosts().into_iter().filter_map(result).collect()
}

pub(crate) fn link(trials: &[&Measurement], host: &str) -> Option<LinkUse> {
    let links = || {
        let parts = trials.iter().filter_map(|trial| trial.hosts.get(host));
        parts.filter_map(|part| part.link.as_ref())
    };
    Some(LinkUse {
        sent: mean(links().map(|link| link.sent))?,
        received: mean(links().map(|link| link.received))?,
        ..links().next()?.clone()
    })
}

pub(crate) fn relay(cell: &Cell, trials: &[&Measurement]) -> Option<RelayResult> {
    let relays = || trials.iter().filter_map(|trial| trial.relay.as_ref());
    let delay_s = cell.delay?.as_secs_f64();
    let added_s = mean(relays().map(|relay| relay.delayed_s - relay.direct_s))?;
    Some(RelayResult {
        delay_s,
        excess_s: (added_s - delay_s).max(0.0),
        cores: mean(relays().map(|relay| relay.cpu_s / relay.elapsed_s))?,
    })
}

/// How much of the time the chosen CPUs were not idle.
pub(crate) fn busy(samples: &Resources, is_chosen: impl Fn(&usize) -> bool) -> Option<f64> {
    let chosen = samples.cpus.iter().filter(|used| is_chosen(&used.cpu));
    mean(chosen.map(|used| (1.0 - used.idle_s / samples.elapsed_s).clamp(0.0, 1.0)))
}
