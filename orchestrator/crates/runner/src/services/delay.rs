//! Putting the relay between a trial's server and PostgreSQL, and measuring what it adds.

use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::DirBuilderExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use photofinish_model::record::Relay;

use super::client::{LIMIT, bounded, within};
use super::postgres::{self, url};
use super::relay::{self, Endpoint};
use super::source::Needs;
use super::supervisor::Supervisor;
use crate::os::cpu_time;

/// Round trips are timed until there are this many, or at least three and they have taken `BRIEF`.
const PROBES: usize = 31;
const BRIEF: Duration = Duration::from_millis(100);

/// Where each trial's relay listens, and where it leads.
pub(crate) struct RelayRoute {
    listen: Endpoint,
    upstream: Endpoint,
}

/// A relay in use.
pub(crate) struct Delayed {
    /// Leads through it.
    pub url: String,
    pid: i32,
    since: Instant,
    /// With the CPU time that it had used by then.
    seen: Relay,
}

impl RelayRoute {
    pub(crate) async fn new(url: &str, private: bool, needs: &Needs<'_>) -> Result<Self> {
        let upstream = bounded(url::endpoint(url)).await?;
        // PostgreSQL may trust whoever can reach it, so the relay is open to as few as can be.
        let listen = match upstream {
            Endpoint::Unix(_) => {
                let folder = needs.scratch.path().join("relay");
                std::fs::DirBuilder::new().mode(0o700).create(&folder)?;
                url::socket_in(&folder)
            }
            Endpoint::Tcp(_) if private || needs.serves_another_host() => {
                Endpoint::Tcp((needs.ip(), 0).into())
            }
            Endpoint::Tcp(_) => Endpoint::Tcp((IpAddr::from(Ipv4Addr::LOCALHOST), 0).into()),
        };
        Ok(Self { listen, upstream })
    }

    pub(crate) async fn open(
        &self,
        supervisor: &mut Supervisor,
        direct: &str,
        delay: Duration,
    ) -> Result<Delayed> {
        let args = relay::Args {
            listen: self.listen.clone(),
            upstream: self.upstream.clone(),
            delay,
        };
        let (pid, listening) = bounded(supervisor.start_relay(args)).await?;
        let url = url::redirected(direct, &listening);
        let direct_s = bounded(round_trip_s(direct)).await?;
        // Logging in takes a few round trips too.
        let delayed_s = within(LIMIT + 10 * delay, round_trip_s(&url)).await;
        Ok(Delayed {
            url,
            pid,
            since: Instant::now(),
            seen: Relay {
                direct_s,
                delayed_s: delayed_s.context("cannot reach it through the relay")?,
                cpu_s: cpu_time(pid).unwrap_or(0.0),
                elapsed_s: 0.0,
            },
        })
    }
}

impl Delayed {
    /// An error if the relay did not last.
    pub(crate) async fn close(self, supervisor: &mut Supervisor) -> Result<Relay> {
        let (cpu_s, elapsed) = (cpu_time(self.pid), self.since.elapsed());
        bounded(supervisor.end_relay()).await?;
        Ok(Relay {
            cpu_s: cpu_s.context("cannot read its relay's CPU time")? - self.seen.cpu_s,
            elapsed_s: elapsed.as_secs_f64(),
            ..self.seen
        })
    }
}

/// The median, of an empty query.
async fn round_trip_s(url: &str) -> Result<f64> {
    let session = postgres::connect(url).await?;
    let (mut times, started) = (Vec::new(), Instant::now());
    while times.len() < 3 || times.len() < PROBES && started.elapsed() < BRIEF {
        let sent = Instant::now();
        session.batch_execute("").await?;
        times.push(sent.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}
