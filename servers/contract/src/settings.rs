//! All that a server needs to start, gathered from its flags and its environment.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use rustls::ServerConfig;

use crate::builtin::{DEFAULT_THREADS, pool_size};
use crate::steps::{self, OwnRoute};
use crate::{Builtin, Kind, MAX_THREADS, Options, PoolLimits, Router, memcached, sql, tls};

const DEFAULT_POOL: usize = 50;
/// The length of the listening socket's queue. may fixes its own at this, so the others match it.
pub const BACKLOG: u16 = 1_024;

pub struct Settings {
    pub builtin: Builtin,
    pub address: SocketAddr,
    pub instance: String,
    /// The executor's threads, where there is one.
    pub workers: usize,
    /// The threads that a blocking pool starts with, where there is one.
    pub threads: usize,
    pub router: &'static Router,
    pub tls: Option<&'static Arc<ServerConfig>>,
    pub http2: bool,
    pub postgres: Option<PoolSettings<sql::PostgresConfig>>,
    /// Its `config` is `host:port`.
    pub memcached: Option<PoolSettings<String>>,
}

/// What each connection needs of the settings.
#[derive(Clone, Copy)]
pub struct Site {
    pub router: &'static Router,
    pub tls: Option<&'static Arc<ServerConfig>>,
}

/// Where a service is, and how many connections to keep to it.
#[derive(Clone)]
pub struct PoolSettings<Config> {
    pub config: Config,
    pub size: usize,
    pub limits: PoolLimits,
}

impl Settings {
    pub fn site(&self) -> Site {
        Site {
            router: self.router,
            tls: self.tls,
        }
    }

    /// Checks the flags, and the variables that `env` looks up. An empty one counts as unset.
    pub fn new(
        kind: Kind,
        options: &Options,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Settings, String> {
        let env = |name: &str| env(name).filter(|value| !value.is_empty());
        let size = |flag: Option<usize>, name: &str| match (flag, env(name)) {
            (Some(size), _) => Ok(size),
            (None, Some(text)) => {
                pool_size(&text).map_err(|rule| format!("{name} is {text:?}, but {rule}"))
            }
            (None, None) => Ok(DEFAULT_POOL),
        };
        let postgres_size = size(options.pool, "DATABASE_POOL")?;
        let memcached_size = size(options.memcached_pool, "MEMCACHED_POOL")?;
        let routes = match env("PHOTOFINISH_ROUTES") {
            Some(path) if options.routes.is_empty() => read_routes(&path)?,
            _ => steps::check(&options.routes).map(|()| options.routes.clone())?,
        };
        let router = Router::new(routes);
        let address = options.address.unwrap_or(Ipv4Addr::LOCALHOST.into());
        let postgres = env("DATABASE_URL").map(|url| sql::parse_url(&url));
        let memcached = env("MEMCACHED_ADDR").map(memcached::address);
        let builtin = options.builtin(kind)?;
        if let Some(why) = builtin.obstacle(options.cert.is_some(), options.http2) {
            return Err(why);
        }
        let files = options.cert.as_deref().zip(options.key.as_deref());
        let tls = files.map(|(cert, key)| tls::config(cert, key, options.http2));
        let limits = builtin.pool_limits;
        let max_threads = options.max_threads.unwrap_or(MAX_THREADS);
        let threads = options.threads.unwrap_or(DEFAULT_THREADS.min(max_threads));
        if threads > max_threads {
            return Err(format!(
                "--max-threads is {max_threads}, which is less than the {threads} of --threads"
            ));
        }
        Ok(Settings {
            builtin,
            address: (address, options.port).into(),
            router,
            tls: tls.transpose()?.map(|config| &*Box::leak(Box::new(config))),
            http2: options.http2,
            instance: env("PHOTOFINISH_INSTANCE").unwrap_or_else(unique_instance),
            workers: options.workers.map_or_else(allowed_cpus, |it| it as usize),
            threads: threads as usize,
            postgres: postgres.transpose()?.map(|url| PoolSettings {
                config: sql::PostgresConfig {
                    url,
                    statements: &router.statements,
                },
                size: postgres_size,
                limits,
            }),
            memcached: memcached.transpose()?.map(|config| PoolSettings {
                config,
                size: memcached_size,
                limits,
            }),
        })
    }
}

fn read_routes(path: &str) -> Result<Vec<OwnRoute>, String> {
    let read = || {
        let json = std::fs::read(path).map_err(|error| error.to_string())?;
        let routes: Vec<_> = serde_json::from_slice(&json).map_err(|error| error.to_string())?;
        steps::check(&routes).map(|()| routes)
    };
    read().map_err(|cause| format!("PHOTOFINISH_ROUTES: {path}: {cause}"))
}

fn allowed_cpus() -> usize {
    match rustix::thread::sched_getaffinity(None) {
        Ok(mask) => mask.count() as usize,
        Err(_) => std::thread::available_parallelism().map_or(1, usize::from),
    }
}

fn unique_instance() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let nanos = now.unwrap_or_default().as_nanos();
    format!("{}-{nanos:x}", std::process::id())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(options: &Options, env: &[(&str, &str)]) -> Result<Settings, String> {
        Settings::new(Kind::Async, options, |name| {
            let found = env.iter().find(|(key, _)| *key == name);
            found.map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn no_service_has_a_default_address() {
        let settings = settings(&Options::default(), &[("DATABASE_URL", "")]).unwrap();
        assert!(settings.postgres.is_none() && settings.memcached.is_none());
    }

    #[test]
    fn a_pool_size_comes_from_the_flag_then_the_variable() {
        let env = [
            ("DATABASE_URL", "postgres://me@127.0.0.1:1/db"),
            ("DATABASE_POOL", "7"),
        ];
        let size = |pool, env| {
            let options = Options {
                pool,
                ..Options::default()
            };
            settings(&options, env).unwrap().postgres.unwrap().size
        };
        assert_eq!(size(Some(3), &env), 3);
        assert_eq!(size(None, &env), 7);
        assert_eq!(size(None, &env[..1]), 50);
    }

    #[test]
    fn a_bad_variable_is_named_and_its_password_is_not() {
        for variable in [
            ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1:port/db"),
            ("DATABASE_URL", "postgres://me:hunter2@/db"),
            ("DATABASE_URL", "postgres://127.0.0.1/db?hunter2=1"),
            ("DATABASE_POOL", "0"),
            ("MEMCACHED_POOL", "many"),
            ("MEMCACHED_ADDR", "127.0.0.1"),
        ] {
            let error = settings(&Options::default(), &[variable]).err().unwrap();
            assert!(error.contains(variable.0), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
