//! Where a server is, and how to speak to it.

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Error, Tls};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerAddress {
    /// Every address is tried, in this order.
    pub addrs: Vec<SocketAddr>,
    /// The Host header.
    pub host: String,
    pub tls: Option<Tls>,
    pub protocol: Protocol,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Http1,
    /// By ALPN under TLS, and otherwise by prior knowledge. It never falls back.
    Http2,
}

impl ServerAddress {
    /// For HTTP/1.1 in clear.
    pub fn new(addrs: Vec<SocketAddr>, host: impl Into<String>) -> Self {
        Self {
            addrs,
            host: host.into(),
            tls: None,
            protocol: Protocol::Http1,
        }
    }

    /// Whether a connection needs no handshake but TCP's.
    pub fn is_plain(&self) -> bool {
        self.tls.is_none() && self.protocol.is_http1()
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(!self.addrs.is_empty(), "the target has no address")?;
        require(
            self.host.bytes().all(|byte| byte.is_ascii_graphic()),
            format!("{:?} is not a host name", self.host),
        )
    }
}

impl Protocol {
    pub fn is_http1(&self) -> bool {
        *self == Self::Http1
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Http1 => "HTTP/1.1",
            Self::Http2 => "HTTP/2",
        }
    }

    pub(crate) fn alpn(self) -> &'static [u8] {
        match self {
            Self::Http1 => b"http/1.1",
            Self::Http2 => b"h2",
        }
    }
}
