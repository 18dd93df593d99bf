//! The machine that a run was made on, and how it was set up.

use std::collections::BTreeMap;

use photofinish_contract::Service;
use photofinish_contract::lines::Lines;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Governor, Role, Transport, Turbo};

/// The `photofinish` binary, which holds the load generator and the built-in servers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Build {
    pub version: String,
    pub rustc: String,
    pub opt_level: String,
    pub debug_assertions: bool,
    /// The versions of the servers' libraries, where the build had a lock file to read them from.
    pub libraries: BTreeMap<String, String>,
    /// Of each built-in server's code.
    #[serde(default)]
    pub lines: BTreeMap<String, Lines>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Host")]
pub struct HostState {
    #[serde(default = "every_role")]
    pub roles: Vec<Role>,
    /// The one that its servers and services listened on, if that was not loopback by default.
    #[serde(default)]
    pub address: Option<String>,
    /// An earlier host with the same kernel and CPUs, as for two containers on one machine.
    #[serde(default)]
    pub same_machine_as: Option<String>,
    pub machine: Machine,
    pub cpus: Cpus,
    pub governor: GovernorState,
    #[serde(default)]
    pub turbo: TurboState,
    /// The services that were asked for and could be had.
    pub services: BTreeMap<Service, ServiceState>,
}

fn every_role() -> Vec<Role> {
    Role::ALL.into()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    pub cpu_model: String,
    /// The CPUs that the run was allowed to use.
    pub cpus: usize,
    pub physical_cores: usize,
    pub memory_bytes: u64,
    pub virtualised: bool,
    pub arch: String,
    pub kernel: String,
    pub os: String,
}

/// Who runs where. The sets overlap on a small machine, or when the matrix says so. That of a
/// role which the host does not have is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cpus {
    pub server: Vec<usize>,
    pub load: Vec<usize>,
    pub services: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GovernorState {
    pub wanted: Governor,
    pub pinned: bool,
    /// Why it was not pinned, and how to allow it.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurboState {
    pub wanted: Turbo,
    /// Whether it was held off.
    pub pinned: bool,
    /// Why it could not be, and how to allow it.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceState {
    pub from: Origin,
    pub version: String,
    /// Whether it was confined to the services' CPUs. Only one that we start can be.
    pub pinned: bool,
    /// How the servers reached it. Unknown for a `url`.
    #[serde(default)]
    pub transport: Option<Transport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Installed,
    Compose,
    Download,
    Url,
}
