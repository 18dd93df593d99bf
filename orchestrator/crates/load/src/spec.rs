//! What load to make.

use std::net::SocketAddr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Class, Error, Part, Request};

pub const MAX_CLASSES: usize = 1000;
pub const MAX_CONNECTIONS: u32 = 1_000_000;
pub const MAX_PIPELINE: u32 = 1024;
/// The limit on connections times pipeline.
pub const MAX_IN_FLIGHT: u64 = 4_000_000;
/// Requests a second.
pub const MAX_RATE: f64 = 10_000_000.0;
const MAX_DURATION: Duration = Duration::from_secs(24 * 60 * 60);

/// Threads share no connections, so an open loop spread too thinly would have requests wait on
/// one thread while a connection is free on another.
const OPEN_CONNECTIONS_PER_THREAD: u32 = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerAddress {
    /// Every address is tried, in this order.
    pub addrs: Vec<SocketAddr>,
    /// The Host header.
    pub host: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Arrivals {
    #[default]
    Even,
    Poisson,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// io_uring where it works, else epoll.
    #[default]
    Auto,
    Uring,
    Epoll,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// Each connection sends again as soon as it is answered.
    Closed { connections: u32 },
    /// The same until a fixed count is done.
    Count { connections: u32, requests: u64 },
    /// Requests on a schedule, over at most `connections`.
    Open {
        rate: f64,
        arrivals: Arrivals,
        connections: u32,
    },
    /// A connection each; they join at `spawn_rate` a second and pause between requests.
    Users {
        users: u32,
        think: (Duration, Duration),
        spawn_rate: Option<f64>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub address: ServerAddress,
    /// Each request is of one of these, drawn by weight.
    pub classes: Vec<Class>,
    /// Of all parts together.
    pub shape: Shape,
    /// Open loop: the rate from each of these times on, counted from the window's opening.
    pub rate_changes: Vec<(Duration, f64)>,
    pub part: Part,
    /// Whether to fill [`crate::Stats::trace`].
    pub trace: bool,
    pub keep_alive: bool,
    pub pipeline: u32,
    pub warmup: Duration,
    /// The window; not used by [`Shape::Count`].
    pub duration: Duration,
    pub timeout: Duration,
    /// With keep-alive: open the connections one at a time before the warm-up, each proven by a
    /// GET of this path.
    pub ready: Option<String>,
    /// A pinned thread for each entry; one unpinned thread if there is none.
    pub cpus: Vec<usize>,
    /// Whether the threads may busy-wait for the open loop's send times. Not where another run
    /// shares the CPUs.
    pub own_cpus: bool,
    pub engine: Engine,
    /// The same for all parts of a load. Streams that are to be independent need one each.
    pub seed: u64,
}

impl ServerAddress {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(!self.addrs.is_empty(), "the target has no address")?;
        require(
            self.host.bytes().all(|byte| byte.is_ascii_graphic()),
            format!("{:?} is not a host name", self.host),
        )
    }
}

impl Engine {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Uring => "uring",
            Self::Epoll => "epoll",
        }
    }
}

impl std::str::FromStr for Engine {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        [Self::Auto, Self::Uring, Self::Epoll]
            .into_iter()
            .find(|engine| engine.name() == text)
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "{text:?} is not an engine: use auto, uring or epoll"
                ))
            })
    }
}

impl Shape {
    pub fn connections(&self) -> u32 {
        match *self {
            Self::Closed { connections }
            | Self::Count { connections, .. }
            | Self::Open { connections, .. } => connections,
            Self::Users { users, .. } => users,
        }
    }

    fn validate(&self) -> Result<(), Error> {
        require(
            (1..=MAX_CONNECTIONS).contains(&self.connections()),
            format!("connections and users must number from 1 to {MAX_CONNECTIONS}"),
        )?;
        let check_rate = |name, rate| {
            require(
                rate > 0.0 && rate <= MAX_RATE,
                format!("the {name} must be above 0 and at most {MAX_RATE} a second"),
            )
        };
        match *self {
            Self::Closed { .. } => Ok(()),
            Self::Count { requests, .. } => {
                require(requests > 0, "the number of requests must be at least 1")
            }
            Self::Open { rate, .. } => check_rate("rate", rate),
            Self::Users {
                think, spawn_rate, ..
            } => {
                require(
                    think.0 <= think.1 && think.1 <= MAX_DURATION,
                    "the think time runs from the shorter duration to the longer, at most 24h",
                )?;
                spawn_rate.map_or(Ok(()), |rate| check_rate("spawn rate", rate))
            }
        }
    }
}

impl Spec {
    /// The whole of a load on one unpinned thread: kept connections, no warm-up, a window of
    /// 10 s and a timeout of 30 s.
    pub fn new(address: ServerAddress, class: Class, shape: Shape) -> Self {
        Self {
            address,
            classes: vec![class],
            shape,
            rate_changes: Vec::new(),
            part: Part::default(),
            trace: false,
            keep_alive: true,
            pipeline: 1,
            warmup: Duration::ZERO,
            duration: Duration::from_secs(10),
            timeout: Duration::from_secs(30),
            ready: None,
            cpus: Vec::new(),
            own_cpus: false,
            engine: Engine::Auto,
            seed: 0,
        }
    }

    /// Checks everything that can be checked without touching the machine.
    pub fn validate(&self) -> Result<(), Error> {
        self.address.validate()?;
        require(
            (1..=MAX_CLASSES).contains(&self.classes.len()),
            format!("a load has from 1 to {MAX_CLASSES} kinds of request"),
        )?;
        self.classes.iter().try_for_each(Class::validate)?;
        self.shape.validate()?;
        self.validate_rate_changes()?;
        let Part { index, count } = self.part;
        require(
            index < count,
            format!("there is no part {index} among {count}, which are numbered from 0"),
        )?;
        if let Some(path) = &self.ready {
            Request::get(path).validate()?;
        }
        require(
            (1..=MAX_PIPELINE).contains(&self.pipeline),
            format!("the pipeline must be from 1 to {MAX_PIPELINE} requests deep"),
        )?;
        require(
            u64::from(self.pipeline) * u64::from(self.shape.connections()) <= MAX_IN_FLIGHT,
            format!("connections times pipeline must be at most {MAX_IN_FLIGHT}"),
        )?;
        require(
            self.pipeline == 1 || self.keep_alive,
            "pipelining needs keep-alive",
        )?;
        require(
            self.pipeline == 1 || !matches!(self.shape, Shape::Users { .. }),
            "users wait for each reply, so they cannot pipeline",
        )?;
        require(
            !self.duration.is_zero() || matches!(self.shape, Shape::Count { .. }),
            "the duration must be longer than zero",
        )?;
        require(
            !self.timeout.is_zero(),
            "the timeout must be longer than zero",
        )?;
        require(
            self.warmup.max(self.duration).max(self.timeout) <= MAX_DURATION,
            "the limit for the warm-up, the duration and the timeout is 24h",
        )
    }

    fn validate_rate_changes(&self) -> Result<(), Error> {
        let changes = &self.rate_changes;
        require(
            changes.is_empty() || matches!(self.shape, Shape::Open { .. }),
            "only a load with a rate can change its rate",
        )?;
        require(
            changes.is_sorted_by_key(|change| change.0)
                && changes.iter().all(|change| change.0 <= self.duration),
            "changes of the rate must come in order and within the duration",
        )?;
        require(
            changes.iter().all(|c| (0.0..=MAX_RATE).contains(&c.1)),
            format!("a changed rate must be from 0 to {MAX_RATE} a second"),
        )
    }

    /// The connections or users of this part.
    pub fn connections(&self) -> u32 {
        self.part.connections(self.shape.connections())
    }

    /// How many threads make this part: none if it has no connection.
    pub fn threads(&self) -> u32 {
        let connections = self.connections();
        let useful = match self.shape {
            Shape::Open { .. } => connections / OPEN_CONNECTIONS_PER_THREAD,
            _ => connections,
        };
        (self.cpus.len().min(useful as usize) as u32).max(connections.min(1))
    }
}
