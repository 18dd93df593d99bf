//! The server under test, from its start to its first reply and on to its end.

use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use photofinish_contract::Status;
use photofinish_model::plan::{Cell, Program, Server};
use tempfile::{NamedTempFile, TempPath};
use tokio::process::Command;

use super::{ServerLocation, checks};
use crate::context::HostContext;
use crate::os;
use crate::processes::{self, Log, ProcessTree, Reaper};
use crate::protocol::Environment;

/// A built-in server gets these from us or not at all: it must never reach the user's own database.
const OWN_VARIABLES: [&str; 5] = [
    "DATABASE_URL",
    "DATABASE_POOL",
    "MEMCACHED_ADDR",
    "MEMCACHED_POOL",
    ROUTES,
];
const ROUTES: &str = "PHOTOFINISH_ROUTES";

/// Dropping it stops the server and all that it started.
pub(crate) struct RunningServer {
    reaper: Reaper,
    /// The file from which a built-in server reads its routes.
    _routes: Option<TempPath>,
    pub location: ServerLocation,
    instance: String,
    started: Instant,
}

/// A program with a `/` in it is relative to `cwd`, as it would be in a shell there.
pub(crate) fn user_command(words: &[String], cwd: &Path) -> Command {
    let program = &words[0];
    let mut command = if program.contains('/') {
        Command::new(cwd.join(program))
    } else {
        Command::new(program)
    };
    command.args(&words[1..]).current_dir(cwd);
    command
}

/// Refuses a fixed port that is taken: whatever listens there would be measured in its place.
pub(crate) fn check_port(server: &Server) -> Result<()> {
    if let Some(port) = fixed_port(server)
        && let Some(&socket) = os::listening(port).first()
    {
        let owner = os::owner_of(socket).map_or("another process".into(), |owner| {
            format!("process {} ({})", owner.pid, owner.name)
        });
        bail!(
            "`{}` needs port {port}, where {owner} already listens: stop that, or enter it by `url`",
            server.name
        );
    }
    Ok(())
}

pub(crate) fn fixed_port(server: &Server) -> Option<u16> {
    match server.program {
        Program::Command { port, .. } => port,
        Program::Builtin(_) | Program::Url(_) => None,
    }
}

/// The command of a built-in server on `cpus` CPUs, less its address and its routes.
fn serve(cell: &Cell, cpus: usize) -> Result<Command> {
    let Program::Builtin(builtin) = cell.server.program else {
        bail!("a server that was given by `url` is not ours to start");
    };
    let mut command = processes::photofinish();
    command.args(["serve", builtin.kind.name()]);
    command.args(builtin.flags(cpus as u32));
    for name in OWN_VARIABLES {
        command.env_remove(name);
    }
    Ok(command)
}

/// Only this user can read the file.
fn write_routes(cell: &Cell, folder: &Path) -> Result<Option<TempPath>> {
    let routes = cell.routes();
    if routes.is_empty() {
        return Ok(None);
    }
    let mut file = NamedTempFile::with_suffix_in("-routes.json", folder)?;
    file.write_all(&serde_json::to_vec(&routes)?)?;
    Ok(Some(file.into_temp_path()))
}

impl RunningServer {
    pub(crate) async fn start(
        context: &HostContext,
        cell: &Cell,
        services: Environment,
        log: &Log,
    ) -> Result<Self> {
        let server = &cell.server;
        check_port(server)?;
        let port = match fixed_port(server) {
            Some(port) => port,
            None => processes::free_port(context.address.unwrap_or(Ipv4Addr::LOCALHOST.into()))?,
        };
        let location = ServerLocation::at(server, context.address, port);
        let (cpus, mut routes) = (context.server_cpus(cell), None);
        let instance = format!("{:016x}", rand::random::<u64>());
        let mut command = if let Program::Command { command, cwd, .. } = &server.program {
            user_command(
                &Vec::from_iter(command.iter().map(|word| location.fill(word))),
                cwd,
            )
        } else {
            let mut command = serve(cell, cpus.len())?;
            routes = write_routes(cell, context.scratch.path())?;
            command.envs(routes.iter().map(|path| (ROUTES, path)));
            command.args(["--port", &port.to_string()]);
            command.args(context.address.map(|ip| format!("--address={ip}")));
            command.env("PHOTOFINISH_INSTANCE", &instance);
            command
        };
        command.envs(services).env("PORT", port.to_string());
        if !context.plan.hosts.is_empty() {
            command.env("HOST", &location.host);
        }
        command.envs(
            server
                .env
                .iter()
                .map(|(name, value)| (name, location.fill(value))),
        );
        Ok(Self {
            reaper: Reaper::start(&command, &cpus, log).await?,
            _routes: routes,
            location,
            instance,
            started: Instant::now(),
        })
    }

    pub(crate) fn tree(&self) -> ProcessTree {
        self.reaper.tree()
    }

    /// Does `work`, unless the server ends first.
    pub(crate) async fn during<T>(
        &mut self,
        stage: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let reaper = &mut self.reaper;
        let mut ending = std::pin::pin!(async {
            let status = reaper.wait().await?;
            // A launcher may return once it has left a daemon running.
            let is_alive = |pid| os::process(pid).is_some_and(|one| !one.has_ended);
            if status.success() && reaper.tree().pids().into_iter().any(is_alive) {
                return Err(reaper.lost().await);
            }
            Err::<T, _>(anyhow!("the server ended {stage} ({status})"))
        });
        let result = tokio::select! {
            biased;
            ended = &mut ending => return ended,
            result = work => result,
        };
        // A dying server's sockets close a moment before its end is known, which is the better
        // reason.
        match result {
            Err(error) => tokio::time::timeout(Duration::from_millis(100), ending)
                .await
                .unwrap_or(Err(error)),
            done => done,
        }
    }

    /// Returns the time to its first reply, and the workers of a built-in server.
    pub(crate) async fn await_readiness(
        &mut self,
        server: &Server,
    ) -> Result<(Duration, Option<usize>)> {
        let address = self.location.address.clone();
        let waiting = checks::first_reply(server, &address, self.started);
        let reply = self.during("before it was ready", waiting).await?;
        let after = self.started.elapsed();
        if server.builtin().is_none() {
            return Ok((after, None));
        }
        let other = "another server answered on the port";
        let status: Status = serde_json::from_slice(&reply.body).context(other)?;
        ensure!(status.instance == self.instance, other);
        Ok((after, Some(status.workers)))
    }
}
