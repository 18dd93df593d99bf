//! The supervisor's own process.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use photofinish_contract::Service;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::freeze::Frozen;
use super::{Reply, Request, SHUTDOWN_LIMIT, Setup, Supervised};
use crate::os::{self, Signal};
use crate::processes::helper::write_line;
use crate::processes::{self, Log, Process, ProcessTree};
use crate::services::relay::{self, Endpoint};
use crate::services::{compose, installed};

/// How late the request to resume may be, as when the runner is itself stopped.
const SLACK: Duration = Duration::from_millis(500);

pub(crate) fn main() -> Result<()> {
    // Another name, so that killing every `photofinish` leaves us to clean up.
    os::name_process(c"pf-keeper");
    os::adopt_orphans()?;
    let runtime = crate::runtime()?;
    let result = runtime.block_on(supervise());
    ProcessTree::of_this_process().stop();
    runtime.shutdown_background();
    result
}

/// The lines of standard input until its end or a signal, and a channel that closes then, so that
/// a restart can be cut short.
fn listen() -> Result<(mpsc::UnboundedReceiver<String>, watch::Receiver<()>)> {
    let termination = processes::termination()?;
    let (sender, lines) = mpsc::unbounded_channel();
    let (open, ending) = watch::channel(());
    tokio::spawn(async move {
        let mut input = BufReader::new(tokio::io::stdin()).lines();
        let forward = async {
            while let Ok(Some(line)) = input.next_line().await {
                let _ = sender.send(line);
            }
        };
        tokio::select! {
            () = forward => {}
            () = termination => {}
        }
        drop(open);
    });
    Ok((lines, ending))
}

async fn supervise() -> Result<()> {
    let (mut lines, ending) = listen()?;
    let Some(first) = lines.recv().await else {
        return Ok(());
    };
    let setup: Setup = serde_json::from_str(&first).context("cannot read the setup")?;
    os::move_to(&setup.cpus);
    let mut state = State {
        frozen: None,
        paused_until: None,
        relay: None,
        process: None,
        log: Log::create(setup.scratch.as_ref())?,
        setup,
        ending,
    };
    loop {
        let line = match state.paused_until {
            Some(deadline) => timeout_at(deadline, lines.recv()).await,
            None => Ok(lines.recv().await),
        };
        match line.map(|line| serde_json::from_str(&line?).ok()) {
            Ok(Some(request)) => {
                let reply = state.handle(request).await;
                let reply: Reply = reply.map_err(|error| format!("{error:#}"));
                write_line(std::io::stdout(), &reply);
            }
            Ok(None) => return state.resume().await,
            // A failure is tried again, and reported, when the request comes.
            Err(_) => drop(state.resume().await),
        }
    }
}

/// Fields drop in this order, so that a paused service is resumed before it is told to stop.
struct State {
    frozen: Option<Frozen>,
    paused_until: Option<Instant>,
    relay: Option<(Process, Log)>,
    process: Option<Process>,
    log: Log,
    setup: Setup,
    ending: watch::Receiver<()>,
}

impl State {
    async fn handle(&mut self, request: Request) -> Result<Option<(i32, Endpoint)>> {
        self.launch()?;
        match request {
            Request::Check => self.check()?,
            Request::Pause(lasts) => self.pause(lasts).await?,
            Request::Resume => self.resume().await?,
            Request::Restart => self.restart().await?,
            Request::Relay(args) => return Ok(Some(self.start_relay(args).await?)),
            Request::EndRelay => {
                let checked = self.check();
                self.relay = None;
                checked?;
            }
        }
        Ok(None)
    }

    fn scratch(&self) -> &Path {
        self.setup.scratch.as_ref()
    }

    /// The signals for a clean shutdown, and for a quick one.
    fn signals(&self) -> (Signal, Signal) {
        match self.setup.service {
            Service::Postgres => (Signal::Interrupt, Signal::Quit),
            // It has nothing to save, and takes up to a second over SIGTERM.
            Service::Memcached => (Signal::Kill, Signal::Kill),
        }
    }

    /// Starts the program, unless that has been done.
    fn launch(&mut self) -> Result<()> {
        if let (Supervised::Program { path, arguments }, None) =
            (&self.setup.supervised, &self.process)
        {
            let mut command = installed::unprivileged(path.as_ref());
            command.args(arguments);
            let stop = self.signals().1;
            self.process = Some(Process::start(command, &self.setup.cpus, &self.log, stop)?);
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        if let Some(process) = &mut self.process {
            check_running("it", process, &self.log)?;
        }
        if let Some((process, log)) = &mut self.relay {
            check_running("its relay", process, log)?;
        }
        Ok(())
    }

    async fn compose(&self, verb: &str) -> Result<()> {
        match self.setup.supervised {
            Supervised::Container => {
                compose::control(verb, self.setup.service, self.scratch()).await
            }
            _ => bail!("we did not start it, so we do not {verb} it"),
        }
    }

    async fn pause(&mut self, lasts: Duration) -> Result<()> {
        self.check()?;
        // Set first, since a pause that fails may have taken effect.
        self.paused_until = Some(Instant::now() + lasts + SLACK);
        match &self.process {
            Some(process) => self.frozen = Some(Frozen::new(process.pid, self.scratch())?),
            None => self.compose("pause").await?,
        }
        Ok(())
    }

    async fn resume(&mut self) -> Result<()> {
        self.frozen = None;
        if self.paused_until.is_some() && matches!(self.setup.supervised, Supervised::Container) {
            self.paused_until = Some(Instant::now() + 10 * SLACK);
            self.compose("unpause").await?;
        }
        self.paused_until = None;
        Ok(())
    }

    async fn restart(&mut self) -> Result<()> {
        self.check()?;
        let (mut ending, clean) = (self.ending.clone(), self.signals().0);
        let restarting = async {
            let Some(mut process) = self.process.take() else {
                return self.compose("restart").await;
            };
            os::signal(process.pid, clean)?;
            let _ = timeout(SHUTDOWN_LIMIT, process.child.wait()).await;
            drop(process);
            self.launch()
        };
        tokio::select! {
            result = restarting => result,
            _ = ending.changed() => bail!("the run ended during a restart"),
        }
    }

    async fn start_relay(&mut self, args: relay::Args) -> Result<(i32, Endpoint)> {
        self.relay = None;
        if let Endpoint::Unix(socket) = &args.listen {
            let _ = std::fs::remove_file(socket);
        }
        let mut command = processes::photofinish();
        command.arg("relay").args([
            args.listen.to_string(),
            args.upstream.to_string(),
            format!("{}ns", args.delay.as_nanos()),
        ]);
        let log = Log::create(self.scratch())?;
        let mut process = Process::start(command, &self.setup.cpus, &log, Signal::Kill)?;
        loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
            check_running("its relay", &mut process, &log)?;
            if let Some(Ok(listening)) = log.text().strip_suffix('\n').map(str::parse) {
                return Ok((self.relay.insert((process, log)).0.pid, listening));
            }
        }
    }
}

fn check_running(name: &str, process: &mut Process, log: &Log) -> Result<()> {
    match process.child.try_wait()? {
        Some(status) => bail!("{name} ended ({status})\n{}", Log::tail(&log.text())),
        None => Ok(()),
    }
}
