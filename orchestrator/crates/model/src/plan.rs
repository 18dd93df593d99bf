//! What a matrix file comes to: its cells, with every setting filled in.
//!
//! The plan is saved in the header of `trials.jsonl`, so its serialised form is part of the
//! results format.

mod claim;
mod class;
mod file;
mod host;
mod load;
mod service;
mod study;
mod traffic;
mod wire;
mod workload;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use photofinish_contract::steps::OwnRoute;
use photofinish_contract::{Builtin, Growth, Kind, Service};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::claim::{Claim, JudgedOn, Pick, Quantity, Wanted};
pub use self::class::{Class, Expect, Values};
pub use self::file::{Body, File};
pub use self::host::{Governor, Host, HostSettings, Reach, Role, Turbo};
pub use self::load::Load;
pub use self::service::{Database, Source, Transport};
pub use self::study::{Layout, Row, Study};
pub use self::traffic::{Journey, Replay, Stage, Stages, Traffic};
pub use self::wire::{Verification, Wire};
pub use self::workload::{Action, Event, HEADROOM, LoadSettings, Stream, Target, Warmup, Workload};
use crate::slicing::Unsliced;
use crate::units::seconds;

/// The values that a setting has on its axes, by name: numbers, strings or switches.
pub type Params = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub title: String,
    pub rounds: Rounds,
    /// Differences inside this share are ties.
    pub margin: f64,
    /// The name of the server that the others are compared with.
    pub baseline: String,
    pub seed: u64,
    pub host: HostSettings,
    /// Where each service that some cell needs comes from.
    pub services: BTreeMap<Service, Source>,
    /// In the file's order: by workload setting, then by server setting.
    pub cells: Vec<Cell>,
    /// How servers are to reach PostgreSQL.
    #[serde(default)]
    pub transport: Transport,
    #[serde(default)]
    pub claims: Vec<Claim>,
    #[serde(default)]
    pub study: Option<Study>,
    /// Empty when all runs on this machine. Otherwise the server and the services have one each,
    /// and the load at least one.
    #[serde(default)]
    pub hosts: Vec<Host>,
    #[serde(default)]
    pub database: Database,
    /// Put into memcached before each trial that uses it.
    #[serde(default)]
    pub items: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rounds {
    Fixed(u32),
    Adaptive { min: u32, max: u32, precision: f64 },
}

/// The trial that is to run next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NextTrial {
    /// Its index in the plan's cells.
    pub cell: usize,
    /// Counted from 1.
    pub round: u32,
    /// The rate to try, in a capacity search.
    pub rate: Option<f64>,
    /// For the load's arrivals and pauses. The cells of a table get the same one in a round.
    pub seed: u64,
}

/// Trials of one table and round, whose servers are to be alive together and take turns.
#[derive(Clone, Debug, PartialEq)]
pub struct NextHeat {
    /// At least two, in the order in which their servers start. Those that don't fit can be left
    /// out, and are then due in the next heat.
    pub trials: Vec<NextTrial>,
    /// The cell that is in every heat of the round, and through which the heats are compared.
    pub anchor: usize,
    /// Counted from 1 in each round of a table.
    pub number: u32,
    /// The shortest slice of the earlier heats, for when a hiccup spoils a stretch.
    pub slice: Option<Duration>,
}

/// What is to run next.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// With the reason to save in [`crate::record::Trial::unsliced`].
    Whole(NextTrial, Option<Unsliced>),
    Heat(NextHeat),
}

impl Next {
    /// At least one, all of the same round.
    pub fn trials(&self) -> &[NextTrial] {
        match self {
            Self::Whole(trial, _) => std::slice::from_ref(trial),
            Self::Heat(heat) => &heat.trials,
        }
    }
}

/// One server setting under one workload setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    pub id: String,
    pub server: Server,
    pub workload: Workload,
    /// The services that the server is given, with the size of its pool for each.
    pub pools: BTreeMap<Service, u32>,
    /// Added to each round trip to PostgreSQL. Even zero goes through the relay that adds it.
    #[serde(default, with = "seconds::option", rename = "delay_s")]
    #[schemars(with = "Option<f64>")]
    pub delay: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    pub name: String,
    pub params: Params,
    pub program: Program,
    pub env: BTreeMap<String, String>,
    /// The path that shows the server to be up. Without one, any reply to `/` does.
    pub ready: Option<String>,
    #[serde(with = "seconds", rename = "ready_timeout_s")]
    #[schemars(with = "f64")]
    pub ready_timeout: Duration,
    /// The least warm-up that this server gets, whatever the workload's is.
    #[serde(with = "seconds", rename = "warmup_s")]
    #[schemars(with = "f64")]
    pub warmup: Duration,
    /// How many of its host's server CPUs it gets. Unset means all.
    #[serde(default)]
    pub cpus: Option<u32>,
    #[serde(flatten)]
    pub verification: Verification,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    Builtin(Builtin),
    Command {
        command: Vec<String>,
        build: Option<Vec<String>>,
        cwd: PathBuf,
        /// False if `cwd` is only the matrix's folder, which another host need not have.
        #[serde(default)]
        cwd_given: bool,
        #[serde(default)]
        requires: Option<Requirement>,
        /// Unset means a free one for each trial.
        #[serde(default)]
        port: Option<u16>,
    },
    /// A server that is already running.
    Url(String),
}

/// A toolchain without which a server is skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// A command that succeeds where it is installed.
    pub check: Vec<String>,
    /// How to get it.
    pub hint: Option<String>,
    /// A command that gets it, which only `photofinish fetch` runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetch: Option<Vec<String>>,
}

impl Plan {
    /// The places in `cells` of each table: the cells that share a workload setting.
    pub fn tables(&self) -> impl Iterator<Item = Range<usize>> {
        runs(&self.cells, |a, b| {
            a.workload.name == b.workload.name && a.workload.params == b.workload.params
        })
    }

    /// Whether the services' host runs anything: a service, or the relay in front of a given one.
    pub fn starts_services(&self) -> bool {
        let mut sources = self.services.values();
        sources.any(|source| !matches!(source, Source::Url(_)))
            || self.cells.iter().any(|cell| cell.delay.is_some())
    }

    /// Every file that the plan names, as often as it does.
    pub fn files_mut(&mut self) -> Vec<&mut File> {
        let scripts = [&mut self.database.setup, &mut self.database.reset];
        let mut files: Vec<_> = scripts
            .into_iter()
            .flatten()
            .filter_map(Body::file)
            .collect();
        for cell in &mut self.cells {
            files.extend(&mut cell.server.verification.ca);
            for stream in &mut cell.workload.streams {
                let mut login = &mut [][..];
                match &mut stream.traffic {
                    Traffic::Mix => {}
                    Traffic::Journey(journey) => login = &mut journey.login,
                    Traffic::Replay(replay) => files.push(&mut replay.file),
                }
                files.extend(
                    stream
                        .classes
                        .iter_mut()
                        .chain(login)
                        .flat_map(Class::files_mut),
                );
            }
        }
        files
    }
}

impl Cell {
    /// The routes of the matrix that its server has to serve. Only a built-in one is given any.
    pub fn routes(&self) -> Vec<&OwnRoute> {
        let mut routes = Vec::new();
        for route in self
            .workload
            .all_classes()
            .flat_map(|class| &class.own_route)
        {
            if self.server.builtin().is_some() && !routes.contains(&route) {
                routes.push(route);
            }
        }
        routes
    }

    /// It has no events, since those belong to the whole workload.
    pub fn of_stream(&self, stream: usize) -> Self {
        let stream = self.workload.streams[stream].clone();
        let workload = Workload {
            name: format!("{}.{}", self.workload.name, stream.name),
            params: self.workload.params.clone(),
            streams: vec![stream],
            events: Vec::new(),
            stages: None,
            ..self.workload
        };
        Self {
            id: format!("{}/{}", workload.label(), self.server.label()),
            server: self.server.clone(),
            workload,
            pools: self.pools.clone(),
            delay: self.delay,
        }
    }

    pub fn warmup(&self) -> Duration {
        self.workload.warmup.max(self.server.warmup)
    }

    /// Its values on the server's axes and on the workload's.
    pub fn params(&self) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        self.server.params.iter().chain(&self.workload.params)
    }

    pub fn param(&self, axis: &str) -> Option<&serde_json::Value> {
        let server = self.server.params.get(axis);
        server.or_else(|| self.workload.params.get(axis))
    }
}

impl Server {
    /// `blocking[threads=8]`
    pub fn label(&self) -> String {
        label(&self.name, &self.params)
    }

    pub fn builtin(&self) -> Option<Kind> {
        match self.program {
            Program::Builtin(builtin) => Some(builtin.kind),
            Program::Command { .. } | Program::Url(_) => None,
        }
    }

    /// Whether a built-in server's request keeps a thread while it waits.
    pub fn blocks(&self) -> bool {
        matches!(self.program, Program::Builtin(it) if it.kind.blocks(it.io))
    }

    pub fn fixed_port(&self) -> Option<u16> {
        match self.program {
            Program::Command { port, .. } => port,
            Program::Builtin(_) | Program::Url(_) => None,
        }
    }

    pub fn growth(&self) -> Option<Growth> {
        match self.program {
            Program::Builtin(builtin) => builtin.growth,
            Program::Command { .. } | Program::Url(_) => None,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A parameter's value as it fills `{name}`.
pub fn param_text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// `8` and `8.0` are one value, and so are `8` and `"8"`.
pub fn same_value(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    match (a.as_f64().zip(b.as_f64()), a.as_str().zip(b.as_str())) {
        (Some((a, b)), _) => a == b,
        (_, Some((a, b))) => a == b,
        (None, None) => param_text(a) == param_text(b),
    }
}

pub fn label(name: &str, params: &Params) -> String {
    if params.is_empty() {
        return name.into();
    }
    let pairs: Vec<_> = params
        .iter()
        .map(|(key, value)| format!("{key}={}", param_text(value)))
        .collect();
    format!("{name}[{}]", pairs.join(","))
}

/// The places of each unbroken run of cells that are the `same`.
pub fn runs(
    cells: &[Cell],
    same: impl FnMut(&Cell, &Cell) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    cells.chunk_by(same).scan(0, |start, run| {
        let range = *start..*start + run.len();
        *start = range.end;
        Some(range)
    })
}
