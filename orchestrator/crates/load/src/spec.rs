//! What load to make.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Class, Error, Journey, Part, Protocol, Request, ServerAddress, Stages, Traffic};

pub const MAX_CLASSES: usize = 1000;
pub const MAX_CONNECTIONS: u32 = 1_000_000;
/// Requests in flight on a connection, pipelined or multiplexed.
pub const MAX_PIPELINE: u32 = 1024;
/// On all connections together.
pub const MAX_IN_FLIGHT: u64 = 4_000_000;
/// Requests a second.
pub const MAX_RATE: f64 = 10_000_000.0;
const MAX_DURATION: Duration = Duration::from_secs(24 * 60 * 60);

/// Threads share no connections, so an open loop spread too thinly would have requests wait on
/// one thread while a connection is free on another.
const OPEN_CONNECTIONS_PER_THREAD: u32 = 16;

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

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub address: ServerAddress,
    /// The kinds of request, each with figures of its own.
    pub classes: Vec<Class>,
    pub traffic: Traffic,
    /// Of all parts together. For a journey, a rate is that at which journeys begin.
    pub shape: Shape,
    /// Open loop: the rate from each of these times on, counted from the window's opening.
    pub rate_changes: Vec<(Duration, f64)>,
    /// They set the rate, or how many of the users are wanted.
    pub stages: Option<Stages>,
    pub part: Part,
    /// Whether to fill [`crate::Stats::trace`].
    pub trace: bool,
    pub keep_alive: bool,
    /// Requests in flight on a connection: of HTTP/1.1, and of HTTP/2.
    pub pipeline: u32,
    pub multiplex: u32,
    /// Whether the warm-up begins with load for as long as the server gets faster.
    pub awaits_steady: bool,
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
            traffic: Traffic::Mix,
            shape,
            rate_changes: Vec::new(),
            stages: None,
            part: Part::default(),
            trace: false,
            keep_alive: true,
            pipeline: 1,
            multiplex: 1,
            awaits_steady: false,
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
            !self.classes.is_empty() && self.all_classes().count() <= MAX_CLASSES,
            format!("a load has from 1 to {MAX_CLASSES} kinds of request"),
        )?;
        self.shape.validate()?;
        let captures = self.all_classes().flat_map(|class| &class.captures);
        let captured = Vec::from_iter(captures.map(|capture| &*capture.name));
        let users = self.shape.connections();
        (self.all_classes()).try_for_each(|class| class.validate(users, &captured))?;
        self.validate_traffic()?;
        self.validate_changes()?;
        self.validate_depth()?;
        let Part { index, count } = self.part;
        require(
            index < count,
            format!("there is no part {index} among {count}, which are numbered from 0"),
        )?;
        if let Some(path) = &self.ready {
            Request::get(path).validate()?;
        }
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

    fn validate_depth(&self) -> Result<(), Error> {
        let (depth, what) = match self.address.protocol {
            Protocol::Http1 => (self.pipeline, ["pipeline", "pipelining"]),
            Protocol::Http2 => (self.multiplex, ["multiplex", "multiplexing"]),
        };
        require(
            self.multiplex == 1 || !self.address.protocol.is_http1(),
            "only HTTP/2 can multiplex, and HTTP/1.1 can only pipeline",
        )?;
        require(
            self.pipeline == 1 || self.address.protocol.is_http1(),
            "HTTP/2 does not pipeline: it multiplexes",
        )?;
        let [verb, noun] = what;
        require(
            (1..=MAX_PIPELINE).contains(&depth),
            format!("the {verb} must be from 1 to {MAX_PIPELINE} requests deep"),
        )?;
        require(
            u64::from(depth) * u64::from(self.shape.connections()) <= MAX_IN_FLIGHT,
            format!("connections times {verb} must be at most {MAX_IN_FLIGHT}"),
        )?;
        require(
            depth == 1 || self.keep_alive,
            format!("{noun} needs keep-alive"),
        )?;
        require(
            depth == 1 || !(matches!(self.shape, Shape::Users { .. }) || self.journey().is_some()),
            format!("users wait for each reply, so they cannot {verb}"),
        )
    }

    fn validate_traffic(&self) -> Result<(), Error> {
        let has = |name| {
            self.all_classes()
                .any(|it| it.request.header(name).is_some())
        };
        require(
            self.address.protocol.is_http1() || !has("Transfer-Encoding"),
            "HTTP/2 has no Transfer-Encoding: leave that header out",
        )?;
        require(
            self.traffic == Traffic::Mix || !(has("Transfer-Encoding") || has("Content-Length")),
            "the bodies vary, so leave out the headers Content-Length and Transfer-Encoding",
        )?;
        let is_step = |class: &Class| class.follows_redirects || !class.captures.is_empty();
        require(
            self.journey().is_some() || !self.classes.iter().any(is_step),
            "only a journey captures values and follows redirects",
        )?;
        match &self.traffic {
            Traffic::Mix => Ok(()),
            Traffic::Journey(Journey { think, .. }) => require(
                !matches!(self.shape, Shape::Count { .. }) && think.0 <= think.1,
                "a journey lasts for a duration, and pauses from the shorter time to the longer",
            ),
            Traffic::Replay(replay) => {
                require(
                    self.classes.len() == replay.recording.groups.len(),
                    "a replay needs a class for each group of its recording",
                )?;
                Request::get(&format!("{}/", replay.prefix)).validate()?;
                let is_even = matches!(
                    self.shape,
                    Shape::Open {
                        arrivals: Arrivals::Even,
                        ..
                    }
                );
                let has_times = replay.recording.length_s().is_some();
                require(
                    (replay.pace)
                        .is_none_or(|it| it > 0.0 && is_even && has_times && self.stages.is_none()),
                    "a pace has to be above 0, and needs a log's times and no other schedule",
                )
            }
        }
    }

    fn validate_changes(&self) -> Result<(), Error> {
        if let Some(stages) = &self.stages {
            let is_open = matches!(self.shape, Shape::Open { .. });
            require(
                (is_open
                    || matches!(
                        self.shape,
                        Shape::Users {
                            spawn_rate: None,
                            ..
                        }
                    ))
                    && self.rate_changes.is_empty(),
                "stages set a rate or a number of users, which nothing else may then change",
            )?;
            stages.validate(self.duration)?;
        }
        let is_paced = matches!(&self.traffic, Traffic::Replay(it) if it.pace.is_some());
        require(
            !self.awaits_steady || (self.rate_changes.is_empty() && !self.has_ramp() && !is_paced),
            "the end of a warm-up can be found only under a load that does not change",
        )?;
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

    pub fn journey(&self) -> Option<&Journey> {
        match &self.traffic {
            Traffic::Journey(journey) => Some(journey),
            Traffic::Mix | Traffic::Replay(_) => None,
        }
    }

    /// One request of a class, with its values drawn, and what its reply has to be like.
    pub fn sample(&self, class: usize, seed: u64) -> (Request, crate::Expect) {
        let (mut request, mut expect) = (
            self.classes[class].sample(seed),
            self.classes[class].expect.clone(),
        );
        if let Traffic::Replay(replay) = &self.traffic {
            request = replay
                .sample(class, request)
                .expect("every group has a request");
            let recorded = replay.recording.first_status(class);
            expect.status = expect.status.or(recorded.filter(|&status| status >= 300));
        }
        (request, expect)
    }

    /// The classes, and after them the requests of a login.
    pub fn all_classes(&self) -> impl Iterator<Item = &Class> {
        let login = self.journey().into_iter().flat_map(|it| &it.login);
        self.classes.iter().chain(login)
    }

    /// The most requests in flight on a connection.
    pub fn depth(&self) -> u32 {
        self.pipeline.max(self.multiplex)
    }

    /// The pause after a request.
    pub(crate) fn think(&self) -> (Duration, Duration) {
        match (self.shape, self.journey()) {
            (Shape::Users { think, .. }, _) => think,
            (Shape::Open { .. }, Some(journey)) => journey.think,
            _ => Default::default(),
        }
    }

    /// Whether a connection can outlive a request.
    pub(crate) fn keeps_connections(&self) -> bool {
        self.keep_alive && !self.classes.iter().all(|it| it.request.asks_to_close())
    }

    /// Whether each reply is followed at once by the next request.
    pub(crate) fn is_flat_out(&self) -> bool {
        !matches!(self.shape, Shape::Open { .. }) && self.think().1.is_zero() && !self.has_ramp()
    }

    /// Whether the load is meant to grow or shrink.
    pub(crate) fn has_ramp(&self) -> bool {
        self.stages.is_some()
            || matches!(
                self.shape,
                Shape::Users {
                    spawn_rate: Some(_),
                    ..
                }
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
