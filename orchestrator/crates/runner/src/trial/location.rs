//! Where a server listens.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use photofinish_load::ServerAddress;
use photofinish_model::plan::{Program, Server};
use photofinish_model::url::Url;

#[derive(Clone)]
pub(crate) struct ServerLocation {
    pub address: ServerAddress,
    /// An IP address, or the name in a `url`.
    pub host: String,
    pub port: u16,
}

impl ServerLocation {
    /// Without an `ip`, on loopback.
    pub(crate) fn at(server: &Server, ip: Option<IpAddr>, port: u16) -> Self {
        let first = SocketAddr::from((ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), port));
        let mut addrs = vec![first];
        if ip.is_none() && server.builtin().is_none() {
            // A server that binds `localhost` may get either.
            addrs.push((Ipv6Addr::LOCALHOST, port).into());
        }
        let host = first.to_string();
        Self::of_address(ServerAddress { addrs, host })
    }

    fn of_address(address: ServerAddress) -> Self {
        Self {
            host: address.addrs[0].ip().to_string(),
            port: address.addrs[0].port(),
            address,
        }
    }

    /// That of a server which was started at `address`, or else was given by `url`.
    pub(crate) fn of(server: &Server, address: Option<ServerAddress>) -> Result<Self> {
        let Program::Url(url) = &server.program else {
            return address
                .map(Self::of_address)
                .context("the server was not started");
        };
        let url = Url::parse(url)?;
        Ok(Self {
            address: url.resolve()?,
            host: url.host,
            port: url.port,
        })
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        text.replace("{port}", &self.port.to_string())
            .replace("{host}", &self.host)
    }
}
