//! What the runner asks of memcached. These calls block, briefly, so that `Drop` can make one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use photofinish_contract::{QUOTE_SEED, Service};
use photofinish_model::record::Audit;

use super::postgres::url::is_loopback;

const LIMIT: Duration = Duration::from_secs(3);

pub(crate) struct Memcached {
    pub address: String,
    private: bool,
    /// The matrix's items, and those of `/quote`.
    items: BTreeMap<String, String>,
    /// It is our own cache, and the matrix says what it holds.
    emptied: bool,
    gets_before: u64,
    /// Keys that we put into someone else's cache.
    added: BTreeSet<String>,
}

fn without_scheme(url: &str) -> &str {
    url.strip_prefix("memcached://").unwrap_or(url)
}

/// Whether it would lead somewhere else on another machine.
pub(crate) fn is_local(url: &str) -> bool {
    let host = without_scheme(url).rsplit_once(':');
    host.is_some_and(|(host, _)| is_loopback(host.trim_matches(['[', ']'])))
}

struct Connection(BufReader<TcpStream>);

impl Connection {
    fn open(address: &str) -> Result<Self> {
        let mut addresses = address.to_socket_addrs()?;
        let stream = addresses.find_map(|address| TcpStream::connect_timeout(&address, LIMIT).ok());
        let stream = stream.with_context(|| format!("cannot connect to {address}"))?;
        stream.set_read_timeout(Some(LIMIT))?;
        stream.set_write_timeout(Some(LIMIT))?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Returns the first line of the reply.
    fn ask(&mut self, command: &str) -> Result<String> {
        let command = format!("{command}\r\n");
        self.0.get_mut().write_all(command.as_bytes())?;
        self.line()
    }

    fn line(&mut self) -> Result<String> {
        let line = self.0.by_ref().take(4096).lines().next();
        line.and_then(Result::ok).context("it did not answer")
    }

    /// False if `verb` is `add` and the key is taken.
    fn store(&mut self, verb: &str, key: &str, value: &str) -> Result<bool> {
        match &*self.ask(&format!("{verb} {key} 0 0 {}\r\n{value}", value.len()))? {
            "STORED" => Ok(true),
            "NOT_STORED" => Ok(false),
            other => bail!("it did not store `{key}`: {other}"),
        }
    }

    fn holds(&mut self, key: &str, value: &str) -> Result<bool> {
        let head = self.ask(&format!("get {key}"))?;
        let Some(Ok(length)) = head.split(' ').nth(3).map(str::parse::<u64>) else {
            return Ok(false);
        };
        let (end, mut rest) = ("\r\nEND\r\n", Vec::new());
        let reply = self.0.by_ref();
        reply
            .take(length.saturating_add(end.len() as u64))
            .read_to_end(&mut rest)?;
        Ok(rest.strip_suffix(end.as_bytes()) == Some(value.as_bytes()))
    }
}

impl Memcached {
    pub(crate) fn new(address: &str, private: bool, items: &BTreeMap<String, String>) -> Self {
        let seeds = QUOTE_SEED.map(|(key, value)| (key.into(), value.into()));
        Self {
            address: without_scheme(address).into(),
            private,
            items: seeds.into_iter().chain(items.clone()).collect(),
            emptied: private && !items.is_empty(),
            gets_before: 0,
            added: BTreeSet::new(),
        }
    }

    fn stat<T: std::str::FromStr>(&self, name: &str) -> Result<T> {
        let mut connection = Connection::open(&self.address)?;
        let first = connection.ask("stats");
        let first = first.with_context(|| format!("cannot ask {}", self.address))?;
        let prefix = format!("STAT {name} ");
        let value = std::iter::successors(Some(first), |line| {
            line.starts_with("STAT ").then(|| connection.line().ok())?
        })
        .take(1000)
        .find_map(|line| line.strip_prefix(&prefix)?.parse().ok());
        let address = &self.address;
        value.with_context(|| format!("{address} does not report `{name}` as memcached does"))
    }

    pub(crate) fn version(&self) -> Result<String> {
        self.stat("version")
    }

    pub(crate) fn spare_connections(&self) -> Result<i64> {
        // Its limit is on descriptors, of which each thread holds a few.
        let own = self.stat::<i64>("reserved_fds")? + self.stat::<i64>("curr_connections")?;
        Ok(self.stat::<i64>("max_connections")? - own)
    }

    pub(crate) fn fill(&mut self) -> Result<()> {
        let mut connection = Connection::open(&self.address)?;
        if self.emptied {
            let reply = connection.ask("flush_all")?;
            ensure!(reply == "OK", "it could not be emptied: {reply}");
        }
        for (key, value) in &self.items {
            if self.private {
                connection.store("set", key, value)?;
            } else if connection.store("add", key, value)? {
                self.added.insert(key.clone());
            } else if !connection.holds(key, value)? {
                bail!("its key `{key}` holds another value, which we will not overwrite");
            }
        }
        Ok(())
    }

    pub(crate) fn begin(&mut self) -> Result<()> {
        self.fill()?;
        self.gets_before = self.stat("cmd_get")?;
        Ok(())
    }

    pub(crate) fn end(&self) -> Result<Option<Audit>> {
        let gets = self.stat::<u64>("cmd_get")?.checked_sub(self.gets_before);
        Ok(gets.map(|calls| Audit {
            service: Service::Memcached,
            calls,
            sessions: None,
            active_s: None,
        }))
    }

    /// A key that someone has given another value since is theirs now.
    fn remove_added(&self) -> Result<()> {
        let mut connection = Connection::open(&self.address)?;
        for key in &self.added {
            if connection.holds(key, &self.items[key])? {
                connection.ask(&format!("delete {key}"))?;
            }
        }
        Ok(())
    }
}

impl Drop for Memcached {
    fn drop(&mut self) {
        if !self.added.is_empty() {
            let _ = self.remove_added();
        }
    }
}
