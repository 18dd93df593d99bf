//! The URL of a server to load. Its path goes to the server exactly as it was typed.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, bail, ensure};
use photofinish_load::ServerAddress;

#[derive(Debug)]
pub struct Url {
    /// The host and port as written, for the Host header.
    authority: String,
    pub is_https: bool,
    pub host: String,
    pub port: u16,
    pub path: String,
}

impl Url {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let (is_https, rest) = match text.split_once("://") {
            Some((scheme, rest)) if !scheme.contains(['/', '?']) => {
                match &*scheme.to_ascii_lowercase() {
                    "http" => (false, rest),
                    "https" => (true, rest),
                    _ => bail!(
                        "{scheme}:// is not supported: the URL must start with http:// or https://"
                    ),
                }
            }
            _ => (false, text),
        };
        let rest = rest.split_once('#').map_or(rest, |(before, _)| before);
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        ensure!(
            !authority.contains('@'),
            "the URL cannot carry a user name or password: send them in an Authorization header"
        );
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => (host, port),
            _ => (authority, if is_https { "443" } else { "80" }),
        };
        let Ok(port @ 1..) = port.parse::<u16>() else {
            bail!("{port:?} is not a port: use a number from 1 to 65535");
        };
        let bracketed = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'));
        ensure!(
            bracketed.is_some() || !host.contains(':'),
            "{host:?} is not a host: an IPv6 address goes in brackets, like http://[::1]:8080/"
        );
        let host = bracketed.unwrap_or(host);
        ensure!(
            !host.is_empty(),
            "the URL has no host: write it like http://localhost:8080/get"
        );
        Ok(Self {
            authority: authority.into(),
            is_https,
            host: host.into(),
            port,
            path: format!("/{}", path.strip_prefix('/').unwrap_or(path)),
        })
    }

    /// For HTTP/1.1 in clear, whatever the scheme.
    pub fn resolve(&self) -> anyhow::Result<ServerAddress> {
        let addrs: Vec<SocketAddr> = if self.host.eq_ignore_ascii_case("localhost") {
            // Many hosts files list only one of the two, and the server may be on the other.
            vec![
                (Ipv4Addr::LOCALHOST, self.port).into(),
                (Ipv6Addr::LOCALHOST, self.port).into(),
            ]
        } else {
            let found = (&*self.host, self.port).to_socket_addrs();
            found
                .with_context(|| format!("cannot find the host {:?}", self.host))?
                .collect()
        };
        Ok(ServerAddress::new(addrs, self.authority.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_taken_apart() {
        for (text, host, port, path) in [
            ("http://a:81/b/../c?d=%20#e", "a", 81, "/b/../c?d=%20"),
            ("HTTP://a", "a", 80, "/"),
            ("https://a", "a", 443, "/"),
            ("a:81?to=http://b", "a", 81, "/?to=http://b"),
            ("http://[::1]//", "::1", 80, "//"),
            ("http://[::1]:81", "::1", 81, "/"),
        ] {
            let url = Url::parse(text).unwrap();
            assert_eq!((&*url.host, url.port, &*url.path), (host, port, path));
        }
    }

    #[test]
    fn a_bad_url_names_the_cause() {
        for (text, cause) in [
            ("ftp://a/", "must start with http://"),
            ("http://u:p@a/", "Authorization"),
            ("http://a:0/", "not a port"),
            ("http://a:65536/", "not a port"),
            ("http://::1:81/", "brackets"),
            ("/get", "no host"),
        ] {
            let message = Url::parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
