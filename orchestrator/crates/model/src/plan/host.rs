//! The machines of a run, and what is asked of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One of `[hosts]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub name: String,
    pub roles: Vec<Role>,
    /// Where the others reach it: an IP address, or a name that it resolves to one of its own.
    pub address: Option<String>,
    pub reach: Reach,
    /// With the defaults of `[host]` filled in.
    pub settings: HostSettings,
    /// Of its network link, in bits a second, where the kernel's figure is not to be used.
    pub link_speed: Option<f64>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Server,
    Services,
    Load,
}

impl Role {
    pub const ALL: [Role; 3] = [Role::Server, Role::Services, Role::Load];

    pub fn name(self) -> &'static str {
        match self {
            Role::Server => "server",
            Role::Services => "services",
            Role::Load => "load",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// It is the orchestrator's own machine.
    Local,
    /// The arguments of `ssh`, of which the last is the destination.
    Ssh(Vec<String>),
    /// A command that runs the words appended to it over there.
    Via(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostSettings {
    pub governor: Governor,
    #[serde(default)]
    pub turbo: Turbo,
    pub server_cpus: Option<Vec<usize>>,
    pub load_cpus: Option<Vec<usize>>,
    pub service_cpus: Option<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Governor {
    #[default]
    Performance,
    Keep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Turbo {
    #[default]
    Keep,
    Off,
}
