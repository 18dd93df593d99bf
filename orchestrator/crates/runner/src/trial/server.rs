//! The server under test, from its start to its first reply and on to its end.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use photofinish_contract::Status;
use photofinish_model::advice;
use photofinish_model::plan::{Cell, Program, Server};
use photofinish_protocol::Environment;
use tempfile::{NamedTempFile, TempPath};

use super::causes::Circumstances;
use super::{Profiling, ServerLocation, ports, readiness};
use crate::context::HostContext;
use crate::os;
use crate::processes::{Launch, Log, ProcessTree, Reaper};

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
    circumstances: Circumstances,
    is_ready: bool,
}

/// Refuses a fixed port that is taken: whatever listens there would be measured in its place.
pub(crate) fn check_port(server: &Server) -> Result<()> {
    if let Some(port) = server.fixed_port()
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

/// A daemon forks and ends, maybe twice, so a child can be missing from one listing of the tree.
/// Those that have ended stay in it.
fn has_daemon(tree: &ProcessTree) -> bool {
    let is_alive = |&pid: &i32| os::process(pid).is_some_and(|one| !one.has_ended);
    let mut before = Vec::new();
    loop {
        let mut now = tree.pids();
        now.sort();
        if now.iter().any(is_alive) {
            return true;
        }
        if now == before {
            return false;
        }
        before = now;
    }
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
        profiling: &mut Profiling,
    ) -> Result<Self> {
        let server = &cell.server;
        let was_up = context.have_been_up.borrow().contains(&server.label());
        check_port(server).map_err(|error| {
            anyhow!(
                "{error}. The port was free when the run began, so an earlier trial may have left \
                 that running, as `docker run` does without `--init --rm`"
            )
        })?;
        let port = match server.fixed_port() {
            Some(port) => port,
            None => ports::await_free(context).await?,
        };
        let (location, wire) = (ServerLocation::at(context, cell, port)?, cell.workload.wire);
        let made = (wire.tls == Some(true)).then(|| context.certificate());
        let files = made.transpose()?.map(|it| [&it.cert_file, &it.key_file]);
        let [cert, key] = files.map_or(Default::default(), |it| it.map(|it| it.to_string_lossy()));
        // Other workloads leave these two as they are, since a script may well have such text.
        let fill = |text: &str| match wire.tls {
            Some(_) => (location.fill(text).replace("{cert}", &cert)).replace("{key}", &key),
            None => location.fill(text),
        };
        let (cpus, mut routes) = (context.server_cpus(cell), None);
        let instance = format!("{:016x}", rand::random::<u64>());
        let mut launch = Launch::default();
        let mut circumstances = Circumstances::new(&[], Path::new("."), log);
        match &server.program {
            Program::Command { command, cwd, .. } => {
                let words = Vec::from_iter(command.iter().map(|word| fill(word)));
                launch = Launch::of_user(&words, cwd);
                circumstances = Circumstances::new(&words, cwd, log);
                (circumstances.fixed_port, circumstances.was_up) = (server.fixed_port(), was_up);
            }
            Program::Builtin(builtin) => {
                let arguments = &mut launch.arguments;
                arguments.extend(["serve".into(), builtin.kind.name().into()]);
                arguments.extend(builtin.flags(cpus.len() as u32));
                arguments.extend(["--port".into(), port.to_string()]);
                arguments.extend(context.address.map(|ip| format!("--address={ip}")));
                arguments.extend(files.map(|_| format!("--cert={cert}")));
                arguments.extend(files.map(|_| format!("--key={key}")));
                arguments.extend((!wire.protocol.is_http1()).then(|| "--http2".into()));
                launch.unset = OWN_VARIABLES.map(Into::into).into();
                launch.set("PHOTOFINISH_INSTANCE", &instance);
                routes = write_routes(cell, context.scratch.path())?;
                routes.iter().for_each(|path| launch.set(ROUTES, path));
            }
            Program::Url(_) => bail!("a server that was given by `url` is not ours to start"),
        }
        for (name, value) in services {
            launch.set(&name, value);
        }
        launch.set("PORT", port.to_string());
        if wire.tls.is_some() {
            launch.set("TLS_CERT", &*cert);
            launch.set("TLS_KEY", &*key);
        }
        if !wire.protocol.is_http1() {
            launch.set("HTTP_PROTOCOL", "http2");
        }
        if !context.plan.hosts.is_empty() {
            launch.set("HOST", &location.host);
        }
        for (name, value) in &server.env {
            launch.set(name, fill(value));
        }
        profiling.add_variables(&mut launch);
        let attach = |reaper| profiling.attach(context, cell, reaper);
        Ok(Self {
            reaper: Reaper::start_after(attach, &launch, &cpus, log).await?,
            _routes: routes,
            location,
            instance,
            circumstances,
            is_ready: false,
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
            if status.success() && has_daemon(&reaper.tree()) {
                return Err(reaper.lost().await);
            }
            let cause = match self.is_ready {
                true => self.circumstances.of_end(status),
                false => self.circumstances.of_early_end(status),
            };
            let seen = format!("the server ended {stage} ({status})");
            Err::<T, _>(anyhow!(advice::join(seen, cause)))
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
        context: &HostContext,
        server: &Server,
    ) -> Result<(Duration, Option<usize>)> {
        let (location, tree) = (self.location.clone(), self.tree());
        let circumstances = self.circumstances.clone();
        let why_deaf = || circumstances.of_deafness(&tree, &location);
        let waiting =
            readiness::first_reply(server, &location.address, self.reaper.started, why_deaf);
        let reply = self.during("before it was ready", waiting).await?;
        let after = self.reaper.started.elapsed();
        self.is_ready = true;
        context.have_been_up.borrow_mut().insert(server.label());
        if server.builtin().is_none() {
            return Ok((after, None));
        }
        let other = "another server answered on the port";
        let status: Status = serde_json::from_slice(&reply.body).context(other)?;
        ensure!(status.instance == self.instance, other);
        Ok((after, Some(status.workers)))
    }
}
