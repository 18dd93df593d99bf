//! How the load speaks to a server: in clear or under TLS, and by which HTTP.

use anyhow::Result;
use photofinish_load::{Protocol, Tls, Trust};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{File, is_default};

/// What a workload asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wire {
    /// Unset means in clear, except to an https:// `url`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tls: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub protocol: Protocol,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resume_tls: bool,
}

/// How a server's certificate is checked, where that is not the usual way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// The only certificates to trust.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca: Option<File>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub insecure: bool,
    /// The name to ask for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sni: Option<String>,
}

impl Wire {
    /// `HTTP/2 under TLS`
    pub fn describe(&self) -> String {
        let layer = match self.tls {
            Some(true) => " under TLS",
            Some(false) | None => "",
        };
        format!("{}{layer}", self.protocol.name())
    }
}

impl Verification {
    /// `name` and `trust` hold unless it has its own.
    pub fn tls(&self, name: &str, trust: Trust, wire: Wire) -> Result<Tls> {
        Ok(Tls {
            name: self.sni.as_deref().unwrap_or(name).into(),
            trust: match &self.ca {
                Some(file) => Trust::Only(file.text()?),
                None if self.insecure => Trust::Anyone,
                None => trust,
            },
            resumes: wire.resume_tls,
        })
    }
}
