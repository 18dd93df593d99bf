//! Whether a table's servers take turns in slices, and the reasons why they may not.

use std::collections::HashSet;
use std::time::Duration;

use photofinish_contract::Service;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Cell, Load, Plan, Workload};
use crate::units::seconds;

/// The range in which `auto` chooses the length of a slice.
pub const SHORTEST_SLICE: Duration = Duration::from_millis(10);
pub const LONGEST_SLICE: Duration = Duration::from_millis(100);
/// A slice has to last this many replies one after another, or it would be all edge.
const REPLIES_IN_A_ROW: u32 = 5;
/// At a fixed rate, it also has to hold this many requests.
const LEAST_REQUESTS: f64 = 10.0;
/// Threads that compete for a CPU take this long after a drain to find their rhythm again, and can
/// be a third slower until then.
const CONTENDED_RAMP: Duration = Duration::from_millis(50);
/// So they take several slices' worth at a time, and have fewer.
pub const CONTENDED_SLICE: Duration = Duration::from_millis(100);
const LEAST_CONTENDED_SLICES: u32 = 2;
/// The slices of their rivals have to be long enough to lose nothing at the edges either.
const BESIDE_CONTENDED: Duration = Duration::from_millis(20);
const LEAST_SLICES: u32 = 4;
/// The samplers need a window of 100 ms, and stop a little before its end.
const SHORTEST_STRETCH: Duration = Duration::from_millis(130);

/// What the matrix asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Slice {
    Auto,
    /// Runs of format 1 have no such setting, and had no slices.
    #[default]
    Off,
    #[serde(rename = "length_s")]
    Length(
        #[serde(with = "seconds")]
        #[schemars(with = "f64")]
        Duration,
    ),
}

/// Why a table has whole trials. A `cell` is an index into the plan's cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsliced {
    // The plan shows these.
    Off,
    Alone,
    Users,
    Events,
    Reset,
    EmptiedCache,
    Search,
    Count,
    Streams,
    Target,
    GrowingPool,
    SharedPort(u16),
    SharedAudit,
    ShortDuration,
    LowRate,
    ChangingLoad,
    JourneysAtRate,
    // These can show at any time.
    SlowReplies,
    Overload,
    DistantHost,
    NoRoom(Room),
    FailedInCompany { cell: usize, reason: String },
    Errors { cell: usize },
    // The saved heats show these.
    OutOfTurn { cell: usize },
    Unsettled { cell: usize },
    Disagrees { cell: usize },
    Audit(Service),
}

/// What two servers that are alive together can run out of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Room {
    Memory,
    Descriptors,
    Connections(Service),
}

impl Unsliced {
    /// A few words that can follow "whole trials:".
    pub fn describe(&self, plan: &Plan) -> String {
        let name = |&cell: &usize| plan.cells.get(cell).map(|cell| cell.server.label());
        let name = |cell| name(cell).unwrap_or_default();
        match self {
            Self::Off => "slices are off".into(),
            Self::Alone => "there is only one server".into(),
            Self::Users => "users think for longer than a slice".into(),
            Self::Events => "events need unbroken load".into(),
            Self::Reset => "`reset` gives each trial a database of its own".into(),
            Self::EmptiedCache => "`memcached.items` resets the cache for each trial".into(),
            Self::Search => "a capacity search overloads the server".into(),
            Self::Count => "a fixed count of requests is one unbroken job".into(),
            Self::Streams => "streams meet in queues that only unbroken load builds".into(),
            Self::Target => "a target is about the tail, which needs unbroken load".into(),
            Self::GrowingPool => "a growing pool of threads may set the pace".into(),
            Self::SharedPort(port) => {
                format!("the servers can't be up together, since two need port {port}")
            }
            Self::SharedAudit => "the audit can't tell your servers' calls apart".into(),
            Self::ShortDuration => "`duration` is too short to divide".into(),
            Self::LowRate => "at this rate a slice would hold too few requests".into(),
            Self::ChangingLoad => "a load that rises and falls has to be unbroken".into(),
            Self::JourneysAtRate => "journeys that begin at a rate outlast a slice".into(),
            Self::SlowReplies => "replies are too slow for a slice".into(),
            Self::Overload => "a server is overloaded, or nearly, and slices hide a queue".into(),
            Self::DistantHost => "a host is too far away to take quick turns".into(),
            Self::NoRoom(room) => {
                let what = match room {
                    Room::Memory => "memory".into(),
                    Room::Descriptors => "open files".into(),
                    Room::Connections(service) => format!("connections to {service}"),
                };
                format!("the servers can't be up together, for lack of {what}")
            }
            Self::FailedInCompany { cell, reason } => format!(
                "the servers can't be up together, since {} failed beside another ({reason})",
                name(cell)
            ),
            Self::Errors { cell } => format!("{} had errors, which company can cause", name(cell)),
            Self::OutOfTurn { cell } => format!("{} uses the CPU out of turn", name(cell)),
            Self::Unsettled { cell } => format!("{} changes speed within a slice", name(cell)),
            Self::Disagrees { cell } => {
                format!("{} compares differently under unbroken load", name(cell))
            }
            Self::Audit(service) => {
                format!("the audit has to find whose calls to {service} don't add up")
            }
        }
    }
}

/// The part of a sliced trial's `duration` that is unbroken load. The rest goes to its slices.
pub fn stretch(workload: &Workload) -> Duration {
    let third = workload.duration / 3;
    third.max(SHORTEST_STRETCH).min(workload.duration)
}

/// What a server's unbroken stretch shows about the slices that it needs.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    /// The time that its slower replies take.
    pub reply: Duration,
    /// Whether its threads may compete for its CPUs.
    pub is_contended: bool,
}

/// The start of a slice of this length, which is not measured.
pub fn ramp(length: Duration, is_contended: bool) -> Duration {
    let for_threads = CONTENDED_RAMP.min(length * 2 / 3) * u32::from(is_contended);
    for_threads.max(length / REPLIES_IN_A_ROW)
}

/// The length that a server with this pace asks of the heat's slices. If it is contended, its own
/// are at least [`CONTENDED_SLICE`].
pub fn length(workload: &Workload, pace: Pace) -> Result<Duration, Unsliced> {
    let for_replies = pace.reply.saturating_mul(REPLIES_IN_A_ROW);
    let for_rate = match workload.load() {
        Load::Open { rate, .. } => {
            Duration::try_from_secs_f64(LEAST_REQUESTS / rate).unwrap_or(Duration::MAX)
        }
        _ => Duration::ZERO,
    };
    let (shortest, longest) = match workload.slice {
        Slice::Auto if pace.is_contended => (BESIDE_CONTENDED, LONGEST_SLICE),
        Slice::Auto => (SHORTEST_SLICE, LONGEST_SLICE),
        Slice::Length(length) => (length, length),
        Slice::Off => return Err(Unsliced::Off),
    };
    let all = workload.duration - stretch(workload);
    let longest = longest.min(all / LEAST_SLICES);
    let own_least = CONTENDED_SLICE * u32::from(pace.is_contended);
    if shortest > longest || own_least * LEAST_CONTENDED_SLICES > all {
        Err(Unsliced::ShortDuration)
    } else if for_replies > longest.max(own_least) {
        Err(Unsliced::SlowReplies)
    } else if for_rate > longest {
        Err(Unsliced::LowRate)
    } else if for_replies <= own_least && for_rate.is_zero() {
        Ok(shortest)
    } else {
        let needed_ms = for_replies.max(for_rate).as_micros().div_ceil(1000);
        Ok(Duration::from_millis(needed_ms as u64).clamp(shortest, longest))
    }
}

/// What the plan alone shows against slices for the cells of one table.
pub fn obstacle(plan: &Plan, cells: &[Cell]) -> Option<Unsliced> {
    let workload = &cells[0].workload;
    let uses = |service| cells.iter().any(|cell| cell.pools.contains_key(&service));
    let delay = cells.iter().filter_map(|cell| cell.delay).max();
    let known_wait = match cells.iter().any(|cell| cell.server.builtin().is_some()) {
        true => workload.longest_wait() + delay.unwrap_or_default(),
        false => Duration::ZERO,
    };
    // A pool grows as fast in slices, but where its threads wait, the stretch comes too early to
    // give the level. What a user's SQL waits for is not known.
    let may_wait = !known_wait.is_zero() || workload.classes().any(|it| it.own_route.is_some());
    let grows = cells.iter().any(|cell| cell.server.growth().is_some());
    Some(match workload.load() {
        _ if workload.slice == Slice::Off => Unsliced::Off,
        _ if !workload.events.is_empty() => Unsliced::Events,
        _ if workload.has_streams() => Unsliced::Streams,
        _ if workload.has_changing_load() => Unsliced::ChangingLoad,
        Load::Open { .. } if workload.streams[0].journey().is_some() => Unsliced::JourneysAtRate,
        Load::Users { .. } => Unsliced::Users,
        Load::Capacity { .. } => Unsliced::Search,
        Load::Count { .. } => Unsliced::Count,
        _ if workload.target.is_some() => Unsliced::Target,
        _ if uses(Service::Postgres) && plan.database.reset.is_some() => Unsliced::Reset,
        _ if uses(Service::Memcached) && !plan.items.is_empty() => Unsliced::EmptiedCache,
        _ if grows && may_wait => Unsliced::GrowingPool,
        Load::Closed { .. } | Load::Open { .. } => {
            let pace = Pace {
                reply: known_wait,
                is_contended: false,
            };
            return length(workload, pace).err().or_else(|| company(cells));
        }
    })
}

/// Why these servers can't be alive together.
fn company(cells: &[Cell]) -> Option<Unsliced> {
    let mut ports = HashSet::new();
    let mut fixed = cells.iter().filter_map(|cell| cell.server.fixed_port());
    // A service counts the calls of a whole heat. Those of built-in servers are known, so the rest
    // can be put down to one other server. Of two others, one could hide what the other skips.
    let is_audited = |cell: &&Cell| {
        let mut fixed = cell.workload.classes().filter(|it| it.own_route.is_none());
        let calls = |class: &crate::plan::Class| {
            let mut services = cell.pools.keys();
            services.any(|&service| class.service_calls(service) > 0)
        };
        cell.server.builtin().is_none() && fixed.any(calls)
    };
    if cells.len() < 2 {
        Some(Unsliced::Alone)
    } else if let Some(port) = fixed.find(|&port| !ports.insert(port)) {
        Some(Unsliced::SharedPort(port))
    } else {
        (cells.iter().filter(is_audited).count() > 1).then_some(Unsliced::SharedAudit)
    }
}
