//! Where a server listens.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use photofinish_load::{ServerAddress, Trust};
use photofinish_model::plan::{Cell, Program};
use photofinish_model::url::Url;

use crate::context::HostContext;

#[derive(Clone)]
pub(crate) struct ServerLocation {
    pub address: ServerAddress,
    /// An IP address, or the name in a `url`.
    pub host: String,
    pub port: u16,
    /// The path of a `url`, or else empty.
    prefix: String,
}

impl ServerLocation {
    /// That of a server which this host starts.
    pub(crate) fn at(context: &HostContext, cell: &Cell, port: u16) -> Result<Self> {
        let (ip, wire) = (context.address, cell.workload.wire);
        let first = SocketAddr::from((ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), port));
        let mut address = ServerAddress::new(vec![first], first.to_string());
        if ip.is_none() && cell.server.builtin().is_none() {
            // A server that binds `localhost` may get either.
            address.addrs.push((Ipv6Addr::LOCALHOST, port).into());
        }
        address.protocol = wire.protocol;
        if wire.tls == Some(true) {
            let trust = Trust::Only(context.certificate()?.pem.clone());
            address.tls = Some(cell.server.verification.tls("localhost", trust, wire)?);
        }
        Ok(Self::of_address(address))
    }

    fn of_address(address: ServerAddress) -> Self {
        Self {
            host: address.addrs[0].ip().to_string(),
            port: address.addrs[0].port(),
            address,
            prefix: String::new(),
        }
    }

    /// That of a server which was started at `address`, or else was given by `url`.
    pub(crate) fn of(cell: &Cell, address: Option<ServerAddress>) -> Result<Self> {
        let Program::Url(url) = &cell.server.program else {
            return address
                .map(Self::of_address)
                .context("the server was not started");
        };
        let (url, wire) = (Url::parse(url)?, cell.workload.wire);
        let tls = || cell.server.verification.tls(&url.host, Trust::System, wire);
        Ok(Self {
            address: ServerAddress {
                tls: url.is_https.then(tls).transpose()?,
                protocol: wire.protocol,
                ..url.resolve()?
            },
            host: url.host,
            port: url.port,
            prefix: url.path,
        })
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        text.replace("{port}", &self.port.to_string())
            .replace("{host}", &self.host)
    }

    /// What goes before a path that starts with `/`.
    pub(crate) fn prefix(&self) -> &str {
        self.prefix.trim_end_matches('/')
    }

    /// A workload's path, as it is sent. `/` alone asks for the `url` itself.
    pub(crate) fn path(&self, path: &str) -> String {
        match path {
            "/" if !self.prefix.is_empty() => self.prefix.clone(),
            _ if path.starts_with('/') => format!("{}{}", self.prefix(), self.fill(path)),
            _ => path.into(),
        }
    }
}
