//! Reading and changing a PostgreSQL URL, while the rest of it stays as it was written.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use photofinish_contract::sslmode::Encryption;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use crate::services::relay::Endpoint;

const DEFAULT_PORT: u16 = 5432;

fn config(url: &str) -> Result<Config, tokio_postgres::Error> {
    Encryption::of(url).0.parse()
}

/// The URL's password as it is written there, and decoded.
pub(crate) fn passwords(url: &str) -> Vec<String> {
    let written = url
        .split_once("://")
        .and_then(|(_, rest)| rest.rsplit_once('@')?.0.split_once(':'));
    let config = config(url).ok();
    let decoded = config
        .as_ref()
        .and_then(Config::get_password)
        .map(String::from_utf8_lossy);
    written
        .map(|(_, password)| password.into())
        .into_iter()
        .chain(decoded.map(Into::into))
        .collect()
}

pub(crate) fn encode(bytes: &[u8]) -> String {
    percent_encode(bytes, NON_ALPHANUMERIC).to_string()
}

/// What comes before the hosts, the hosts, the path, and the parameters but those `dropped`.
fn parts<'a>(url: &'a str, dropped: &[&str]) -> ([&'a str; 3], Vec<&'a str>) {
    let after = |mark: &str| url.find(mark).map(|at| at + mark.len());
    let (head, rest) = url.split_at(after("@").or(after("://")).unwrap_or(0));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    let is_kept = |pair: &&str| {
        pair.split_once('=')
            .is_some_and(|(key, _)| !dropped.contains(&key))
    };
    (
        [head, hosts, path],
        query.split('&').filter(is_kept).collect(),
    )
}

fn join(parts: [&str; 3], parameters: &[&str]) -> String {
    let mark = if parameters.is_empty() { "" } else { "?" };
    format!("{}{mark}{}", parts.concat(), parameters.join("&"))
}

/// `value` is put in as it is.
pub(crate) fn with(url: &str, key: &str, value: &str) -> String {
    let (parts, mut parameters) = parts(url, &[key]);
    let pair = format!("{key}={value}");
    parameters.push(&pair);
    join(parts, &parameters)
}

/// Has each session start with this setting, whatever other options the URL gives.
pub(crate) fn with_setting(url: &str, setting: &str) -> String {
    let config = config(url).unwrap_or_default();
    let options = format!("{} -c {setting}", config.get_options().unwrap_or_default());
    with(url, "options", &encode(options.trim_start().as_bytes()))
}

/// The socket that a client seeks in `folder`, given a URL that was [`redirected`] to it.
pub(crate) fn socket_in(folder: &Path) -> Endpoint {
    Endpoint::Unix(folder.join(format!(".s.PGSQL.{DEFAULT_PORT}")))
}

pub(crate) fn redirected(url: &str, to: &Endpoint) -> String {
    match to {
        Endpoint::Tcp(address) => at(url, &Host::Tcp(address.ip().to_string()), address.port()),
        Endpoint::Unix(socket) => {
            let folder = socket.parent().unwrap_or(socket);
            at(url, &Host::Unix(folder.into()), DEFAULT_PORT)
        }
    }
}

/// With this host in place of all that it names.
fn at(url: &str, host: &Host, port: u16) -> String {
    let ([head, _, path], parameters) = parts(url, &["host", "hostaddr", "port"]);
    let host = match host {
        Host::Tcp(name) if name.contains(':') => format!("[{name}]"),
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => encode(folder.as_os_str().as_encoded_bytes()),
    };
    join([head, &format!("{host}:{port}"), path], &parameters)
}

/// The URL once for each of its hosts, in their order. Empty if it leaves a client no choice.
pub(crate) fn choices(url: &str) -> Vec<String> {
    let config = config(url).unwrap_or_default();
    let (hosts, ports) = (hosts(&config), config.get_ports());
    if hosts.len() < 2 && config.get_target_session_attrs() == TargetSessionAttrs::Any {
        return Vec::new();
    }
    let port = |index| *ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
    let each = hosts.iter().enumerate();
    each.map(|(index, host)| at(url, host, port(index)))
        .collect()
}

/// Without the rules for choosing a host, which a session that we make read-only would fail.
pub(crate) fn chosen(url: &str) -> String {
    let (parts, parameters) = parts(url, &["target_session_attrs", "load_balance_hosts"]);
    join(parts, &parameters)
}

/// Its hosts and ports.
pub(crate) fn place(url: &str) -> &str {
    parts(url, &[]).0[1]
}

fn hosts(config: &Config) -> Vec<Host> {
    match config.get_hostaddrs() {
        [] => config.get_hosts().into(),
        given => given.iter().map(|ip| Host::Tcp(ip.to_string())).collect(),
    }
}

/// Whether it would lead somewhere else on another machine.
pub(crate) fn is_local(url: &str) -> bool {
    let hosts = hosts(&config(url).unwrap_or_default());
    hosts.iter().any(|host| match host {
        Host::Tcp(name) => is_loopback(name),
        Host::Unix(_) => true,
    })
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Where it leads. Of a name's addresses, that is the first to take a connection.
pub(crate) async fn endpoint(url: &str) -> Result<Endpoint> {
    let config = config(url)?;
    let port = config.get_ports().first().copied().unwrap_or(DEFAULT_PORT);
    match &hosts(&config)[..] {
        [Host::Unix(folder)] => Ok(Endpoint::Unix(folder.join(format!(".s.PGSQL.{port}")))),
        [Host::Tcp(name)] => {
            let stream = tokio::net::TcpStream::connect((name.as_str(), port)).await;
            let stream = stream.with_context(|| format!("cannot connect to {name}"))?;
            Ok(Endpoint::Tcp(stream.peer_addr()?))
        }
        _ => bail!("`postgres.delay` needs a `url` that names exactly one host"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_joins_the_options_that_are_there_and_comes_last() {
        let url = with_setting("postgres://u:p?@h/d?options=-c%20a%3D1&user=x", "a=2");
        let config: Config = url.parse().unwrap();
        assert_eq!(config.get_options(), Some("-c a=1 -c a=2"));
        assert_eq!(config.get_password(), Some(&b"p?"[..]));
        assert_eq!(config.get_user(), Some("x"));
    }

    #[test]
    fn a_redirected_url_keeps_no_way_round() {
        let relay = Endpoint::Tcp("[::1]:7".parse().unwrap());
        for (url, expected) in [
            ("postgres://h", "postgres://[::1]:7"),
            ("postgres://u:p@h:1/d?a=b", "postgres://u:p@[::1]:7/d?a=b"),
            (
                "postgres://u@/d?host=/run&port=1&hostaddr=::2",
                "postgres://u@[::1]:7/d",
            ),
        ] {
            assert_eq!(redirected(url, &relay), expected);
        }
    }

    #[test]
    fn each_host_of_a_url_is_a_choice() {
        assert!(choices("postgres://u@h/d?a=b").is_empty());
        let all = choices("postgres://u:p@h,[::1]:7,%2Frun/d?load_balance_hosts=random&user=x");
        assert_eq!(
            Vec::from_iter(all.iter().map(|one| chosen(one))),
            ["h:5432", "[::1]:7", "%2Frun:5432"].map(|it| format!("postgres://u:p@{it}/d?user=x"))
        );
    }

    #[test]
    fn sockets_and_loopback_are_local() {
        let local = ["localhost/d", "127.0.0.2:1", "[::1]", "/d?host=/run"];
        assert!(
            local
                .iter()
                .all(|rest| is_local(&format!("postgres://u@{rest}")))
        );
        assert!(!is_local("postgres://u@db.example/d"));
    }
}
