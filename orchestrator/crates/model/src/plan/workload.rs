//! A workload setting: its streams of requests, and what happens to them in a trial.

use std::ops::Range;
use std::time::Duration;

use photofinish_contract::Service;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Class, Journey, Load, Params, Replay, Stages, Traffic, Wire, is_default, label};
use crate::slicing::Slice;
use crate::units::seconds;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workload {
    pub name: String,
    pub params: Params,
    /// At least one.
    #[serde(flatten, serialize_with = "save", deserialize_with = "open")]
    #[schemars(with = "Saved")]
    pub streams: Vec<Stream>,
    #[serde(with = "seconds", rename = "warmup_s")]
    #[schemars(with = "f64")]
    pub warmup: Duration,
    /// Whether the warm-up begins with load for as long as the server gets faster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_steady: bool,
    #[serde(with = "seconds", rename = "duration_s")]
    #[schemars(with = "f64")]
    pub duration: Duration,
    #[serde(default)]
    pub slice: Slice,
    /// Above this share of bad requests a cell cannot be called better.
    pub max_errors: f64,
    /// By rising time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stages: Option<Stages>,
    #[serde(flatten)]
    pub wire: Wire,
}

/// A warm-up as it is asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warmup {
    Auto,
    Length(Duration),
}

impl Warmup {
    pub fn parse(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            _ => crate::units::duration(text).map(Self::Length),
        }
    }

    /// The part that is set beforehand. After a wait, that lets every host start together.
    pub fn length(self) -> Duration {
        match self {
            Self::Auto => Duration::from_millis(100),
            Self::Length(length) => length,
        }
    }
}

/// Requests with a load and connections of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stream {
    /// Empty unless the workload has `streams`.
    pub name: String,
    /// At least one.
    pub classes: Vec<Class>,
    #[serde(flatten)]
    pub settings: LoadSettings,
    #[serde(default, skip_serializing_if = "Traffic::is_mix")]
    pub traffic: Traffic,
}

impl Stream {
    pub fn journey(&self) -> Option<&Journey> {
        match &self.traffic {
            Traffic::Journey(journey) => Some(journey),
            Traffic::Mix | Traffic::Replay(_) => None,
        }
    }

    pub fn replay(&self) -> Option<&Replay> {
        match &self.traffic {
            Traffic::Replay(replay) => Some(replay),
            Traffic::Mix | Traffic::Journey(_) => None,
        }
    }

    /// Its classes, and after them the requests of a login.
    pub fn all_classes(&self) -> impl Iterator<Item = &Class> {
        let login = self.journey().into_iter().flat_map(|it| &it.login);
        self.classes.iter().chain(login)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadSettings {
    pub load: Load,
    pub keep_alive: bool,
    pub pipeline: u32,
    /// HTTP/2's requests in flight on a connection. Unset means 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiplex: Option<u32>,
    #[serde(with = "seconds", rename = "timeout_s")]
    #[schemars(with = "f64")]
    pub timeout: Duration,
}

impl LoadSettings {
    pub fn most_in_flight(&self) -> f64 {
        f64::from(self.load.connections()) * f64::from(self.multiplex.unwrap_or(self.pipeline))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Since the window opened.
    #[serde(with = "seconds", rename = "at_s")]
    #[schemars(with = "f64")]
    pub at: Duration,
    pub action: Action,
    /// Always there for a pause. A rate without it stays until its stream's next change.
    #[serde(default, with = "seconds::option", rename = "lasts_s")]
    #[schemars(with = "Option<f64>")]
    pub lasts: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Pause(Service),
    Restart(Service),
    /// `stream` is an index into the workload's streams.
    Rate {
        stream: usize,
        rate: f64,
    },
}

impl Action {
    pub fn service(self) -> Option<Service> {
        match self {
            Action::Pause(service) | Action::Restart(service) => Some(service),
            Action::Rate { .. } => None,
        }
    }
}

/// What a team needs of its service. The search for its headroom has the same target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    #[serde(with = "seconds", rename = "p99_s")]
    #[schemars(with = "f64")]
    pub p99: Duration,
    /// The workload's rate, which is also where the search starts.
    pub rate: f64,
}

/// The value on the `rate` axis of the search for a target's headroom.
pub const HEADROOM: &str = "capacity";

impl Workload {
    /// `primes[num=10]`. The cells that share it make one table.
    pub fn label(&self) -> String {
        label(&self.name, &self.params)
    }

    /// Those of every stream, in the order of a measurement's classes.
    pub fn classes(&self) -> impl Iterator<Item = &Class> {
        self.streams.iter().flat_map(|stream| &stream.classes)
    }

    /// The same with the requests of logins among them.
    pub fn all_classes(&self) -> impl Iterator<Item = &Class> {
        self.streams.iter().flat_map(Stream::all_classes)
    }

    pub fn replays(&self) -> impl Iterator<Item = &Replay> {
        self.streams.iter().filter_map(Stream::replay)
    }

    /// Whether stages or a log's own times make the load rise and fall in the window.
    pub fn has_changing_load(&self) -> bool {
        self.stages.is_some() || self.replays().any(|replay| replay.pace.is_some())
    }

    /// Whether its latency is a blend of unlike things, in shares that can differ by server.
    pub fn has_streams(&self) -> bool {
        self.streams.len() > 1
    }

    /// The places of a stream's classes among all of them.
    pub fn classes_of(&self, stream: usize) -> Range<usize> {
        let before = self.streams[..stream].iter();
        let start = before.map(|stream| stream.classes.len()).sum();
        start..start + self.streams[stream].classes.len()
    }

    /// The streams' loads as one: open if all are, and otherwise closed.
    pub fn load(&self) -> Load {
        let loads = self.streams.iter().map(|stream| stream.settings.load);
        let sum = loads.reduce(|sum, load| {
            let connections = sum.connections().saturating_add(load.connections());
            match (sum, load) {
                (Load::Open { rate, arrivals, .. }, Load::Open { rate: more, .. }) => Load::Open {
                    rate: rate + more,
                    arrivals,
                    connections,
                },
                _ => Load::Closed { connections },
            }
        });
        sum.unwrap_or(Load::Closed { connections: 0 })
    }

    /// Whether a built-in server calls `service` for some of its requests.
    pub fn uses(&self, service: Service) -> bool {
        self.all_classes().any(|it| it.service_calls(service) > 0)
    }

    /// The longest that one of its endpoints is known to wait.
    pub fn longest_wait(&self) -> Duration {
        self.classes().map(Class::wait).max().unwrap_or_default()
    }

    /// A stream's rate from each change on, by rising time since the window opened.
    pub fn rate_changes(&self, stream: usize) -> Vec<(Duration, f64)> {
        let Load::Open {
            rate: mut usual, ..
        } = self.streams[stream].settings.load
        else {
            return Vec::new();
        };
        let mut changes = Vec::new();
        for event in &self.events {
            if let Action::Rate { stream: of, rate } = event.action
                && of == stream
            {
                changes.retain(|&(at, _)| at < event.at);
                changes.push((event.at, rate));
                match event.lasts {
                    Some(lasts) => changes.push((event.at + lasts, usual)),
                    None => usual = rate,
                }
            }
        }
        changes
    }

    /// Whether this is the search for the headroom of a target.
    pub fn is_headroom(&self) -> bool {
        self.target.is_some() && matches!(self.load(), Load::Capacity { .. })
    }
}

/// One kind of request under one load is saved flat, as it is written in the matrix.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Streams")]
enum Saved {
    Streams {
        streams: Vec<Stream>,
    },
    Plain {
        #[serde(flatten)]
        class: Box<Class>,
        #[serde(flatten)]
        settings: LoadSettings,
    },
}

fn save<S: Serializer>(streams: &[Stream], to: S) -> Result<S::Ok, S::Error> {
    let saved = match streams {
        [
            Stream {
                name,
                classes,
                settings,
                traffic: Traffic::Mix,
            },
        ] if name.is_empty() && classes.len() == 1 => Saved::Plain {
            class: classes[0].clone().into(),
            settings: *settings,
        },
        _ => Saved::Streams {
            streams: streams.into(),
        },
    };
    saved.serialize(to)
}

fn open<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Stream>, D::Error> {
    let streams = match Saved::deserialize(from)? {
        Saved::Streams { streams } => streams,
        Saved::Plain { class, settings } => vec![Stream {
            name: String::new(),
            classes: vec![*class],
            settings,
            traffic: Traffic::Mix,
        }],
    };
    if streams.is_empty() || streams.iter().any(|stream| stream.classes.is_empty()) {
        return Err(serde::de::Error::custom("a workload has no requests"));
    }
    Ok(streams)
}
