//! Where a server listens.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use photofinish_load::ServerAddress;
use photofinish_model::plan::{Program, Server};
use photofinish_model::url::Url;

#[derive(Clone)]
pub(crate) struct ServerLocation {
    pub target: ServerAddress,
    /// An address, or the name in a `url`.
    pub host: String,
    pub port: u16,
}

impl ServerLocation {
    /// Without an `address`, on loopback.
    pub(crate) fn at(server: &Server, address: Option<IpAddr>, port: u16) -> Self {
        let first = SocketAddr::from((address.unwrap_or(Ipv4Addr::LOCALHOST.into()), port));
        let mut addrs = vec![first];
        if address.is_none() && server.builtin().is_none() {
            // A server that binds `localhost` may get either.
            addrs.push((Ipv6Addr::LOCALHOST, port).into());
        }
        let host = first.to_string();
        Self {
            target: ServerAddress { addrs, host },
            host: first.ip().to_string(),
            port,
        }
    }

    /// That of a server which was started at `target`, or else was given by `url`.
    pub(crate) fn of(server: &Server, target: Option<ServerAddress>) -> Result<Self> {
        if let Program::Url(url) = &server.program {
            let url = Url::parse(url)?;
            let (target, host, port) = (url.resolve()?, url.host, url.port);
            return Ok(Self { target, host, port });
        }
        let target = target.context("the server was not started")?;
        let (host, port) = (target.addrs[0].ip().to_string(), target.addrs[0].port());
        Ok(Self { target, host, port })
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        text.replace("{port}", &self.port.to_string())
            .replace("{host}", &self.host)
    }
}
