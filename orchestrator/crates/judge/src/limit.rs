//! What held a cell back: the first of a list of explanations that the evidence supports.

mod evidence;
mod machine;

use photofinish_contract::Service;
use photofinish_model::plan::{Action, Cell, Load};
use photofinish_model::record::Measurement;
use photofinish_model::show::{count, counted, digits, exact, seconds};
use schemars::JsonSchema;
use serde::Serialize;

use self::evidence::Evidence;
use super::history::Round;
use super::site::Site;
use super::work;

/// A CPU this busy has no room left. It is short of 1 because two busy parties wait for each other.
const FULL: f64 = 0.85;
/// The share of a pool, of the connections or of a reply's time that counts as all of it.
const MOST: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LimitedBy {
    Server,
    LoadGenerator,
    Service,
    SharedCpu,
    Network,
    Pool,
    OfferedLoad,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub by: LimitedBy,
    /// A clause that needs no subject before it.
    pub evidence: String,
}

impl LimitedBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::LoadGenerator => "load-generator",
            Self::Service => "service",
            Self::SharedCpu => "shared-cpu",
            Self::Network => "network",
            Self::Pool => "pool",
            Self::OfferedLoad => "offered-load",
            Self::Unknown => "unknown",
        }
    }

    /// Whether the limit is the harness's, which makes the result an "at least".
    pub fn understates(self) -> bool {
        matches!(self, Self::LoadGenerator | Self::SharedCpu | Self::Network)
    }

    fn because(self, evidence: String) -> Limit {
        Limit { by: self, evidence }
    }
}

pub(crate) fn find(cell: &Cell, rounds: &[Round], site: &Site) -> Limit {
    let trials = telling(rounds);
    let Some(case) = Case::new(cell, &trials, site) else {
        return LimitedBy::Unknown.because("no trial reached a limit".into());
    };
    let met = match cell.workload.has_streams() {
        true => every_load_was_met(cell, &trials),
        false => case.load_was_met(),
    };
    let explanations = [
        Case::machine,
        Case::outage,
        Case::pool,
        Case::workers,
        Case::connection_cap,
        Case::service_time,
        Case::one_server_thread,
        Case::users_mostly_think,
    ];
    let found = met.or_else(|| explanations.iter().find_map(|explain| explain(&case)));
    found.unwrap_or_else(|| {
        LimitedBy::Unknown.because(format!("nothing of ours was full; {}", case.shares()))
    })
}

/// A stream may have got all that it asked for. But a harness that is full distorts every stream.
pub(crate) fn of_stream(cell: &Cell, rounds: &[Round], whole: &Limit) -> Limit {
    let case = Case::new(cell, &telling(rounds), &Site::default());
    case.filter(|_| !whole.by.understates())
        .and_then(|case| case.load_was_met().or_else(|| case.connection_cap()))
        .unwrap_or_else(|| whole.clone())
}

/// How the harness may have added to the latency, even if the rate was answered.
pub(crate) fn strain(cell: &Cell, rounds: &[Round], site: &Site) -> Option<String> {
    let case = Case::new(cell, &telling(rounds), site)?;
    let explanations = [
        Case::machine,
        Case::pool,
        Case::workers,
        Case::connection_cap,
    ];
    match explanations.iter().find_map(|explain| explain(&case)) {
        Some(limit) if limit.by.understates() => Some(limit.evidence),
        _ => case.server_crowded(),
    }
}

/// What limits a capacity shows in the probe just above it.
fn telling<'a>(rounds: &[Round<'a>]) -> Vec<&'a Measurement> {
    let trial = |round: &Round<'a>| match &round.search {
        Some(search) => search.misses().first().map(|probe| probe.measurement),
        None => round.measurement,
    };
    rounds.iter().filter_map(trial).collect()
}

fn every_load_was_met(cell: &Cell, trials: &[&Measurement]) -> Option<Limit> {
    for stream in 0..cell.workload.streams.len() {
        let part = |trial: &&Measurement| trial.of_stream(&cell.workload, stream);
        let parts: Vec<_> = trials.iter().map(part).collect();
        let (cell, parts) = (cell.of_stream(stream), Vec::from_iter(&parts));
        Case::new(&cell, &parts, &Site::default())?.load_was_met()?;
    }
    Some(LimitedBy::OfferedLoad.because("every stream was answered as fast as it asked".into()))
}

struct Case<'a> {
    cell: &'a Cell,
    site: Site,
    seen: Evidence,
    /// The time for which the mean reply is known to wait, and to keep a pooled connection.
    wait_s: f64,
    held_s: f64,
    service: Option<Service>,
}

impl<'a> Case<'a> {
    fn new(cell: &'a Cell, trials: &[&Measurement], site: &Site) -> Option<Self> {
        let site = site.during(trials.first()?);
        Some(Self {
            cell,
            seen: Evidence::gather(cell, trials, &site),
            site,
            wait_s: work::per_reply(cell, trials, work::wait_s),
            held_s: work::per_reply(cell, trials, work::held_s),
            service: work::services(cell)
                .find(|service| cell.pools.contains_key(service))
                .or(cell.pools.keys().next().copied()),
        })
    }

    fn load_was_met(&self) -> Option<Limit> {
        let seen = &self.seen;
        let evidence = match self.cell.workload.load() {
            Load::Open { rate, .. } if !seen.rate_missed => match seen.offered_rate {
                // An event changed it for a while.
                Some(offered) if (offered / rate - 1.0).abs() > 1e-6 => {
                    format!(
                        "the offered {} req/s on average were answered",
                        digits(offered, 3)
                    )
                }
                _ => format!("the offered {} req/s were answered", exact(rate)),
            },
            Load::Users { users, .. }
                if self.beyond_wait_s() <= 0.1 * (self.think_s()? + self.wait_s) =>
            {
                format!(
                    "the {} were served as fast as they asked",
                    counted(users as usize, "user")
                )
            }
            Load::Closed { connections } | Load::Count { connections, .. }
                if self.wait_s > 0.0 && self.beyond_wait_s() <= 0.1 * self.wait_s + 0.001 =>
            {
                format!(
                    "the {} only waited out the endpoint's own {}",
                    counted(connections as usize, "connection"),
                    seconds(self.wait_s)
                )
            }
            _ => return None,
        };
        Some(LimitedBy::OfferedLoad.because(evidence))
    }

    fn outage(&self) -> Option<Limit> {
        let mut events = self.cell.workload.events.iter();
        let service = events.find_map(|event| match event.action {
            Action::Pause(service) | Action::Restart(service) => Some(service),
            Action::Rate { .. } => None,
        })?;
        let evidence = format!("an event took {service} away for part of the window");
        Some(LimitedBy::Service.because(evidence))
    }

    fn pool(&self) -> Option<Limit> {
        let service = self.seen.pool_of.or(self.service)?;
        let evidence = match self.seen.pool_size.zip(self.seen.pool_waited) {
            Some((size, waited)) if waited >= 0.5 => format!(
                "the pool of {size} for {service} was full, with {} requests waiting on average",
                digits(self.seen.pool_waiting, 2)
            ),
            Some(_) => return None,
            None => {
                let size = *self.cell.pools.get(&service)?;
                let queries = self.fills(size as usize)?;
                format!(
                    "{} queries ran at a time, on a pool of {size} for {service}",
                    digits(queries, 2)
                )
            }
        };
        Some(LimitedBy::Pool.because(evidence))
    }

    fn workers(&self) -> Option<Limit> {
        let server = &self.cell.server;
        let workers = self.seen.workers.filter(|_| server.blocks())?;
        let (workers, whom) = match server.growth() {
            None => (workers as f64, counted(workers, "blocked worker")),
            // Those that a growing pool had on average show in how many waits ran at a time.
            Some(_) if self.wait_s > 0.0 => (
                (self.seen.throughput * self.wait_s).max(workers as f64),
                format!("a pool of threads that grew from {workers}"),
            ),
            Some(_) => return None,
        };
        let queued = self.seen.in_flight() > 1.1 * workers;
        let blocked = self.wait_s > 0.0 || work::services(self.cell).next().is_some();
        (queued && blocked).then(|| {
            LimitedBy::Pool.because(format!(
                "{} requests at a time queued for {whom}, while {}",
                count(self.seen.in_flight().round() as u64),
                self.server_used()
            ))
        })
    }

    /// An open loop whose requests waited to be sent, although the server answered those it got.
    fn connection_cap(&self) -> Option<Limit> {
        let workload = &self.cell.workload;
        let [stream] = &workload.streams[..] else {
            return None;
        };
        let prompt = match (
            stream.settings.load,
            workload.target.map(|target| target.p99),
        ) {
            (Load::Capacity { p99, .. }, _) | (Load::Open { .. }, Some(p99)) => {
                self.seen.service_time_p99_s <= p99.as_secs_f64()
            }
            (Load::Open { .. }, None) => self.beyond_wait_s() <= 0.1 * self.wait_s,
            _ => return None,
        };
        let connections = stream.settings.load.connections();
        let slots = f64::from(connections) * f64::from(stream.settings.pipeline);
        let evidence = if prompt && self.seen.in_flight() >= MOST * slots {
            format!(
                "requests waited for one of the load's {}: raise `connections`",
                counted(connections as usize, "connection")
            )
        } else if prompt && self.seen.sent_late {
            "the server answered promptly, but the load generator sent requests late".into()
        } else {
            return None;
        };
        Some(LimitedBy::LoadGenerator.because(evidence))
    }

    fn service_time(&self) -> Option<Limit> {
        let service = self.service?;
        let call_s = self.seen.call_time_s?;
        (call_s >= MOST * self.seen.service_time_s).then(|| {
            LimitedBy::Service.because(format!(
                "{service} took {} of the {} that a reply took",
                seconds(call_s),
                seconds(self.seen.service_time_s)
            ))
        })
    }

    fn users_mostly_think(&self) -> Option<Limit> {
        (self.beyond_wait_s() < self.think_s()? / 2.0).then(|| {
            LimitedBy::OfferedLoad.because("the users spent most of their time thinking".into())
        })
    }

    /// The number of waits that ran at a time, if they took up `slots` and more were queued.
    fn fills(&self, slots: usize) -> Option<f64> {
        let waiting = self.seen.throughput * self.held_s;
        let slots = slots as f64;
        ((MOST * slots..1.1 * slots).contains(&waiting) && self.seen.in_flight() > 1.1 * slots)
            .then_some(waiting)
    }

    fn beyond_wait_s(&self) -> f64 {
        self.seen.service_time_s - self.wait_s
    }

    fn think_s(&self) -> Option<f64> {
        match self.cell.workload.load() {
            Load::Users {
                think_min,
                think_max,
                ..
            } => Some((think_min + think_max).as_secs_f64() / 2.0),
            _ => None,
        }
    }
}
