//! A service's supervisor: a small process that starts, pauses and restarts it, and starts its
//! relay. Users know it as the service's keeper, `pf-keeper`.
//!
//! It is the parent of all these for the whole run, so they have one unchanging root in the process
//! table, where the CPU time of those that end is kept. As a process of its own it outlives a
//! killed runner: at the end of its input it resumes the service, and stops it.

mod freeze;
mod main_loop;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use photofinish_contract::Service;
use serde::{Deserialize, Serialize};

pub(crate) use self::freeze::thaw;
pub(crate) use self::main_loop::main;
use super::relay::{self, Endpoint};
use super::source::Needs;
use crate::processes::helper::HelperProcess;
use crate::processes::photofinish;

/// For a clean shutdown, which writes a checkpoint.
pub(crate) const SHUTDOWN_LIMIT: Duration = Duration::from_secs(60);

/// A supervisor's first line of input.
#[derive(Serialize, Deserialize)]
struct Setup {
    service: Service,
    supervised: Supervised,
    cpus: Vec<usize>,
    scratch: OsString,
}

/// What a supervisor looks after.
#[derive(Serialize, Deserialize)]
pub(crate) enum Supervised {
    Program {
        path: OsString,
        arguments: Vec<OsString>,
    },
    /// Of the run's own compose project.
    Container,
    /// It is not ours, and gets only a relay.
    Foreign,
}

/// Each gets one line with a [`Reply`].
#[derive(Serialize, Deserialize)]
enum Request {
    /// An error if the service or the relay has ended.
    Check,
    /// Until `Resume`, and at most for this long.
    Pause(Duration),
    Resume,
    Restart,
    /// In place of any earlier one.
    Relay(relay::Args),
    EndRelay,
}

/// Only that to `Relay` has a value: the relay's id, and where it listens.
type Reply = Result<Option<(i32, Endpoint)>, String>;

/// Dropping it stops the supervisor and all that it started, and waits until they are gone.
pub(crate) struct Supervisor {
    helper: HelperProcess,
    unanswered: usize,
    scratch: PathBuf,
}

impl Supervisor {
    pub(crate) fn start(needs: &Needs, supervised: Supervised) -> Result<Self> {
        let mut command = photofinish();
        command.arg("supervisor");
        let helper = HelperProcess::start(command).context("cannot start its keeper")?;
        helper.send(&Setup {
            service: needs.service,
            supervised,
            cpus: needs.cpus.into(),
            scratch: needs.scratch.path().into(),
        });
        Ok(Self {
            helper,
            unanswered: 0,
            scratch: needs.scratch.path().into(),
        })
    }

    pub(crate) fn pid(&self) -> i32 {
        self.helper.pid
    }

    fn tell(&mut self, request: &Request) {
        self.helper.send(request);
        self.unanswered += 1;
    }

    /// Safe to cancel: the request is still carried out, and the next one passes over its reply.
    async fn ask(&mut self, request: &Request) -> Result<Option<(i32, Endpoint)>> {
        self.tell(request);
        loop {
            let reply = self.reply().await?;
            if self.unanswered == 0 {
                return reply.map_err(|error| anyhow!(error));
            }
        }
    }

    async fn reply(&mut self) -> Result<Reply> {
        let Some(reply) = self.helper.receive().await? else {
            thaw(&self.scratch);
            anyhow::bail!("its keeper process ended unexpectedly");
        };
        self.unanswered = self.unanswered.saturating_sub(1);
        Ok(reply)
    }

    pub(crate) async fn check(&mut self) -> Result<()> {
        self.ask(&Request::Check).await.map(drop)
    }

    /// Returns when the service runs again. Dropping the future resumes it.
    pub(crate) async fn pause(&mut self, lasts: Duration) -> Result<()> {
        struct ResumeOnDrop<'a>(&'a mut Supervisor);
        impl Drop for ResumeOnDrop<'_> {
            fn drop(&mut self) {
                self.0.tell(&Request::Resume);
            }
        }

        let until = Instant::now() + lasts;
        let paused = ResumeOnDrop(self);
        paused.0.ask(&Request::Pause(lasts)).await?;
        // No reply is due, so this ends early only if the supervisor does.
        if let Ok(Err(ended)) = tokio::time::timeout_at(until.into(), paused.0.reply()).await {
            return Err(ended);
        }
        paused.0.ask(&Request::Resume).await.map(drop)
    }

    /// Returns when it has been started again, which is before it answers.
    pub(crate) async fn restart(&mut self) -> Result<()> {
        self.ask(&Request::Restart).await.map(drop)
    }

    /// Returns the relay's id, and where it listens.
    pub(crate) async fn start_relay(&mut self, args: relay::Args) -> Result<(i32, Endpoint)> {
        self.ask(&Request::Relay(args))
            .await?
            .context("it started no relay")
    }

    pub(crate) async fn end_relay(&mut self) -> Result<()> {
        self.ask(&Request::EndRelay).await.map(drop)
    }
}
