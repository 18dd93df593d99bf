//! The messages between the orchestrator and a runner.
//!
//! A runner has four desks: the host, the services, the server and the load. They work side by
//! side, each on one order, which a new order to that desk cancels. The comment on a request says
//! what it is answered with, unless that is `()`. A `cell` is an index into the plan's cells.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use photofinish_contract::Service;
use photofinish_load::{Engine, Outcome, Part, Point, ServerAddress};
use photofinish_model::plan::{Host, Plan};
use photofinish_model::record::{Cpus, LinkUse, Listener, PoolSamples, Resources};
use serde::{Deserialize, Serialize};

use super::trial::TrialError;
use super::wire::Outbox;

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// Its number comes back with the answer.
    Request(u64, Request),
    /// Stop everything, restore the host and end.
    Finish,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// First, and once. It starts nothing. [`Opened`]
    Open(Box<Opening>),
    /// The runner's [`Time`], at once.
    Time,
    Host(HostRequest),
    Services(ServicesRequest),
    Server(ServerRequest),
    Load(LoadRequest),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Opening {
    pub plan: Plan,
    /// The part that this runner plays.
    pub host: Host,
    pub engine: Engine,
    /// The files of the plan that a host elsewhere needs: base64, by their SHA-256.
    pub files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Opened {
    pub address: Option<IpAddr>,
    pub cpus: Cpus,
    /// Equal for hosts that are one machine, such as two containers on it.
    pub boot: String,
    /// The cells that the server's host has no room for.
    pub unfit: Vec<(usize, TrialError)>,
}

impl Opened {
    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        !self.boot.is_empty() && self.boot == other.boot
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum HostRequest {
    /// Listen on the host's address, so that the others can show that they reach it. [`TestPort`]
    Listen {
        port: u16,
    },
    Connect(TestPort),
    Close,
    /// Pin the governor and turbo. `peers` are the other hosts' addresses. [`photofinish_model::record::HostState`]
    Tune {
        peers: Vec<IpAddr>,
    },
    /// Pin them again if something has changed them.
    Hold,
    /// Start sampling. The answer is how late the request came for that: a `Duration`.
    Sample {
        at: CellAddress,
        opens: Time,
    },
    /// Stop sampling. [`Sampled`]
    Collect,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct TestPort {
    pub address: SocketAddr,
    /// What it sends, and no other listener would.
    pub token: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sampled {
    pub resources: Option<Resources>,
    pub pool: Option<PoolSamples>,
    pub link: Option<LinkUse>,
    /// From the opening of the window until the samplers were told to stop.
    pub span_s: f64,
    pub governor_changed: bool,
    pub turbo_changed: bool,
}

/// The variables that lead a server to its services.
pub(crate) type Environment = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub(crate) enum ServicesRequest {
    /// Their states, by service.
    Start,
    /// The [`Environment`] for these pools.
    Environment(BTreeMap<Service, u32>),
    /// The cell's [`Environment`].
    BeginTrial { cell: usize },
    /// Each pause and restart as it happened, by its index among the events.
    RunEvents { cell: usize, opens: Time },
    /// The audits, and the relay's figures.
    EndTrial { cell: usize },
    /// The same texts, without the services' passwords.
    Mask(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ServerRequest {
    /// Check the `requires` of the cell's server.
    Require { cell: usize },
    Build {
        cell: usize,
        environment: Environment,
    },
    /// [`Started`]
    Start {
        cell: usize,
        environment: Environment,
    },
    /// Answered only if the server ends, with an error that names the stage.
    Watch { stage: String },
    /// Whether the port is still the server's own.
    Recheck { cell: usize },
    /// The server's output.
    Stop { cell: usize },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Started {
    pub at: CellAddress,
    pub listener: Listener,
    pub after: Duration,
    pub workers: Option<usize>,
    pub cpus: Option<Vec<usize>>,
}

/// A cell, and where its server listens.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CellAddress {
    pub cell: usize,
    /// Each host looks up a server that was given by `url` for itself.
    pub target: Option<ServerAddress>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum LoadRequest {
    /// Wait for a server that was given by `url`. The answer is the `Duration` that it took.
    Await { cell: usize },
    /// Send the requests of these cells to one server, and remember its replies.
    RecordReplies { at: CellAddress, cells: Vec<usize> },
    /// Each cell whose server answered unlike the one that it is compared with, and how.
    CompareReplies,
    /// Check a reply to each kind of request.
    Check { at: CellAddress, seed: u64 },
    /// Open and prove the connections.
    Connect {
        at: CellAddress,
        assignment: LoadAssignment,
    },
    /// Make the load, until every request of the window has ended.
    Run { begins: Time, watched: bool },
    /// End the load, if there is one. [`LoadResult`]
    Gather,
    /// Whether a request of this stream gets any reply in time: a `bool`.
    Probe {
        at: CellAddress,
        stream: usize,
        timeout: Duration,
    },
}

/// What a load host is to make of a cell's load.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LoadAssignment {
    pub part: Part,
    /// The rate to try, in a capacity search.
    pub rate: Option<f64>,
    pub seed: u64,
    /// Whether another host runs on the same CPUs.
    pub crowded: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LoadResult {
    /// For each stream: its outcome, and how long it went on after its last ok reply, roughly.
    pub streams: Vec<(Outcome, Duration)>,
    /// The share of the window for which the busiest CPU made load.
    pub busy: f64,
    /// How long after the common time its window opened.
    pub late: Duration,
}

/// Seconds on the monotonic clock of one process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Time(pub f64);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

impl Time {
    pub(crate) fn now() -> Self {
        Self(EPOCH.elapsed().as_secs_f64())
    }

    pub(crate) fn instant(self) -> Instant {
        *EPOCH + Duration::from_secs_f64(self.0.max(0.0))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    /// A line for the user.
    Note(String),
    /// The replies since the last of these. The first comes as the load begins.
    Recent(Box<Point>),
    /// How far a download has got, in bytes. One with `ended` is the last.
    Download {
        done: u64,
        total: Option<u64>,
        ended: bool,
    },
    /// The number of a request, and the JSON of its answer.
    Answer(u64, Answer),
    /// The host is as it was.
    Farewell,
}

pub(crate) type Answer = Result<String, TrialError>;

pub(crate) fn answer(value: impl Serialize) -> Answer {
    Ok(serde_json::to_string(&value).expect("answers have no map with odd keys"))
}

/// Set in a runner.
pub(crate) static OUTBOX: OnceLock<Outbox> = OnceLock::new();

impl Event {
    pub(crate) fn send(&self) {
        if let Some(outbox) = OUTBOX.get() {
            outbox.send(self);
        }
    }
}

pub(crate) fn note(text: impl Into<String>) {
    Event::Note(text.into()).send();
}
