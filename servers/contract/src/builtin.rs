//! A built-in server's settings: as the plan saves them, and as the flags that take them to the
//! server's process. Both forms are here so that a new setting is added in one file.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::OwnRoute;
use crate::{Http, Io, Kind, Period};

/// The most threads of a blocking pool.
pub const MAX_THREADS: u32 = 20_000;
/// The most threads of an executor.
pub const MAX_WORKERS: u32 = 1_024;
/// The most connections to one service.
pub const MAX_POOL: usize = 10_000;
/// The highest limit on the requests that wait for one pool.
pub const MAX_WAITING: u32 = 1_000_000;
pub(crate) const DEFAULT_THREADS: u32 = 100;

/// One setting of a built-in server. Its serialised form is part of the results format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Builtin {
    pub kind: Kind,
    #[serde(default)]
    pub io: Io,
    #[serde(default)]
    pub http: Http,
    /// Set where the handlers run on a pool of threads, and only there.
    pub threads: Option<u32>,
    #[serde(default)]
    pub growth: Option<Growth>,
    /// Unset means one for each of the server's CPUs.
    pub workers: Option<u32>,
    #[serde(default, rename = "patience")]
    pub pool_limits: PoolLimits,
}

/// How a pool of threads grows beyond those that it starts with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Growth {
    pub max_threads: u32,
    #[serde(rename = "grow_every_s")]
    pub grow_every: Period,
    #[serde(rename = "retire_after_s")]
    pub retire_after: Period,
}

/// When a built-in server answers 503 instead of waiting for a pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Patience")]
pub struct PoolLimits {
    #[serde(default, rename = "pool_timeout_s")]
    pub timeout: Option<Period>,
    pub max_waiting: Option<u32>,
}

impl Growth {
    pub fn new(max_threads: u32, grow_every: Option<Period>, retire_after: Option<Period>) -> Self {
        Growth {
            max_threads,
            grow_every: grow_every.unwrap_or(Period(Duration::from_secs(1))),
            retire_after: retire_after.unwrap_or(Period(Duration::from_secs(20))),
        }
    }
}

impl Builtin {
    pub fn has_thread_pool(&self) -> bool {
        self.kind.has_thread_pool(self.io)
    }

    /// Why it cannot serve under TLS or by HTTP/2, if that is asked for.
    pub fn obstacle(&self, tls: bool, http2: bool) -> Option<String> {
        let model = self.kind.model();
        let has_both = model.library_has_tls_and_http2 && self.http == Http::Library;
        if http2 && !has_both {
            Some("of the built-in servers, only async on its HTTP library speaks HTTP/2".into())
        } else if tls && !has_both && self.http == Http::Library {
            Some(format!(
                "the {} server has TLS only where `http` is shared",
                model.name
            ))
        } else {
            None
        }
    }

    /// The crates whose versions a report gives for it.
    pub fn libraries(&self) -> impl Iterator<Item = &'static str> {
        let model = self.kind.model();
        let http = match self.http {
            Http::Library => model.http_library,
            Http::Shared => &["httparse"],
        };
        model.libraries.iter().chain(http).copied()
    }

    /// The threads and the descriptors that it takes to hold so many connections.
    pub fn needs(&self, connections: u64) -> (u64, u64) {
        let pool = u64::from(self.threads.unwrap_or(0));
        match (self.kind.model().has_executor, self.http) {
            (true, _) => (pool, connections),
            (false, Http::Shared) => (connections, connections),
            // tiny_http reads each connection on a thread, and writes to a copy of its socket.
            (false, Http::Library) => (connections + pool, 2 * connections),
        }
    }

    /// The flags of `serve` that give these settings to a server with so many CPUs.
    pub fn flags(&self, cpus: u32) -> Vec<String> {
        // No `..`, so that a new setting cannot be left out.
        let Builtin {
            kind,
            io,
            http,
            threads,
            growth,
            workers,
            pool_limits: limits,
        } = *self;
        let mut flags = Vec::from_iter(threads.map(|threads| format!("--threads={threads}")));
        if let Some(growth) = growth {
            flags.push(format!("--max-threads={}", growth.max_threads));
            flags.push(format!("--grow-every={}", growth.grow_every));
            flags.push(format!("--retire-after={}", growth.retire_after));
        }
        if kind.model().ios.contains(&io) {
            flags.extend(["--io".into(), io.name().into()]);
        }
        if http == Http::Shared {
            flags.push(format!("--http={}", http.name()));
        }
        if kind.model().has_executor {
            flags.push(format!("--workers={}", workers.unwrap_or(cpus)));
        }
        flags.extend(limits.timeout.map(|time| format!("--pool-timeout={time}")));
        flags.extend(limits.max_waiting.map(|n| format!("--max-waiting={n}")));
        flags
    }
}

// The environment is not read through clap, whose help would print DATABASE_URL's password.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(after_help = "\
Environment:
  DATABASE_URL          PostgreSQL, as postgres://user:password@host:port/database
  DATABASE_POOL         Stands in for --pool
  MEMCACHED_ADDR        memcached, as host:port
  MEMCACHED_POOL        Stands in for --memcached-pool
  PHOTOFINISH_INSTANCE  The instance id that /status reports
  PHOTOFINISH_ROUTES    A JSON file of routes to serve besides the fixed endpoints

There is no default address: an endpoint whose service is not given answers 503.")]
pub struct Options {
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    pub address: Option<IpAddr>,
    /// The port to listen on
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub port: u16,
    /// How the async or coroutine server waits for I/O [default: native]
    #[arg(long)]
    pub io: Option<Io>,
    /// The HTTP layer [default: library, where the server has one]
    #[arg(long)]
    pub http: Option<Http>,
    /// Serve TLS, with the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "key")]
    pub cert: Option<PathBuf>,
    /// The PEM file of their private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    pub key: Option<PathBuf>,
    /// Serve HTTP/2 in place of HTTP/1.1, as only the async server can
    #[arg(long)]
    pub http2: bool,
    /// Threads of the pool of the blocking server, or of `--io offload` [default: 100]
    #[arg(long, value_name = "N", value_parser = number::<1, MAX_THREADS>)]
    pub threads: Option<u32>,
    /// Let that pool grow to this many threads
    #[arg(long, value_name = "N", value_parser = number::<1, MAX_THREADS>)]
    pub max_threads: Option<u32>,
    /// Add a thread this often while requests wait [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = Period::from_str, requires = "max_threads")]
    pub grow_every: Option<Period>,
    /// Retire the added threads that were not needed for this long [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = Period::from_str, requires = "max_threads")]
    pub retire_after: Option<Period>,
    /// Executor threads of every server but the blocking one [default: the allowed CPUs]
    #[arg(long, value_name = "N", value_parser = number::<1, MAX_WORKERS>)]
    pub workers: Option<u32>,
    /// Connections to PostgreSQL [default: 50]
    #[arg(long, value_name = "N", value_parser = pool_size)]
    pub pool: Option<usize>,
    /// Connections to memcached [default: 50]
    #[arg(long, value_name = "N", value_parser = pool_size)]
    pub memcached_pool: Option<usize>,
    /// Answer 503 to a request that has waited this long for a connection [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = Period::from_str)]
    pub pool_timeout: Option<Period>,
    /// Answer 503 to a request that finds this many waiting for the same pool [default: no limit]
    #[arg(long, value_name = "N", value_parser = number::<0, MAX_WAITING>)]
    pub max_waiting: Option<u32>,
    /// They win over those of `PHOTOFINISH_ROUTES`.
    #[arg(skip)]
    pub routes: Vec<OwnRoute>,
}

impl Options {
    /// The reverse of [`Builtin::flags`]. It refuses a flag that this kind does not take.
    pub(crate) fn builtin(&self, kind: Kind) -> Result<Builtin, String> {
        let (model, io) = (kind.model(), self.io.unwrap_or_default());
        let name = model.name;
        if self.io.is_some() && !model.ios.contains(&io) {
            return Err(format!("the {name} server has no --io {}", io.name()));
        }
        let http = self.http.unwrap_or(model.https()[0]);
        if !model.https().contains(&http) {
            return Err(format!("the {name} server has no --http {}", http.name()));
        }
        let refuse = |given: &str| {
            let meant = match (model.has_executor, model.ios.contains(&Io::Offload)) {
                (true, true) => "--workers, unless it has --io offload",
                (true, false) => "--workers",
                (false, _) => "--threads",
            };
            Err(format!(
                "{given} does not apply to the {name} server; its threads are set by {meant}"
            ))
        };
        if self.workers.is_some() && !model.has_executor {
            return refuse("--workers");
        }
        if self.threads.is_some() && !kind.has_thread_pool(io) {
            return refuse("--threads");
        }
        if self.max_threads.is_some() && !kind.has_thread_pool(io) {
            return refuse("--max-threads");
        }
        let growth = |most| Growth::new(most, self.grow_every, self.retire_after);
        Ok(Builtin {
            kind,
            io,
            http,
            threads: self.threads,
            growth: self.max_threads.map(growth),
            workers: self.workers,
            pool_limits: PoolLimits {
                timeout: self.pool_timeout,
                max_waiting: self.max_waiting,
            },
        })
    }
}

fn number<const MIN: u32, const MAX: u32>(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|it| (MIN..=MAX).contains(it));
    number.ok_or_else(|| format!("it must be a whole number from {MIN} to {MAX}"))
}

pub(crate) fn pool_size(text: &str) -> Result<usize, String> {
    number::<1, { MAX_POOL as u32 }>(text).map(|size| size as usize)
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn every_setting_reaches_the_server_through_its_flags() {
        let period = |us| Period::new(Duration::from_micros(us));
        for kind in Kind::ALL {
            for &io in [Io::default()].iter().chain(kind.model().ios) {
                let pooled = kind.has_thread_pool(io);
                let sent = Builtin {
                    kind,
                    io,
                    http: Http::Shared,
                    threads: pooled.then_some(2),
                    growth: pooled.then(|| Growth::new(3, period(4_001), period(5_000))),
                    workers: kind.model().has_executor.then_some(6),
                    pool_limits: PoolLimits {
                        timeout: period(7_000),
                        max_waiting: Some(0),
                    },
                };
                let words = ["serve", "--port=1"].map(String::from).into_iter();
                let command = Options::augment_args(Command::new("serve"));
                let matches = command.try_get_matches_from(words.chain(sent.flags(1)));
                let options = Options::from_arg_matches(&matches.unwrap()).unwrap();
                assert_eq!(options.builtin(kind), Ok(sent));
            }
        }
    }
}
