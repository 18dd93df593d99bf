//! A reaper: a small process that is the parent of one server or build, and adopts its orphans.
//!
//! So all that the program starts stays below its reaper, even a daemon, and nothing else is there.
//! The reaper only sleeps, and is no member of that tree. It is killed if the runner is, and the
//! program is killed if the reaper is.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{ChildStdout, Command};

use super::{Log, Process, ProcessTree, cannot_start, photofinish};
use crate::os::{self, Signal};

const LOST: &str = "its parent process, pf-reaper, ended unexpectedly";

/// A reaper's one line of input. As its own arguments and variables, these would affect the reaper.
#[derive(Serialize, Deserialize)]
struct Launch {
    program: OsString,
    arguments: Vec<OsString>,
    /// `None` removes one.
    variables: Vec<(OsString, Option<OsString>)>,
    folder: Option<OsString>,
}

/// The line that a reaper prints at last: the program's wait status, or why it did not start.
type Ending = Result<i32, String>;

/// Dropping it stops the program and all that it started, and waits until they are gone.
pub(crate) struct Reaper {
    /// Never waited for before the drop, so that no other process can get the id of the tree's root.
    process: Process,
    input: Option<PipeWriter>,
    output: Lines<BufReader<ChildStdout>>,
    ending: Option<Ending>,
}

impl Reaper {
    /// Returns just as the program is started, so that the reaper's own start can be left untimed.
    /// A program that cannot be started is an error of [`Self::wait`].
    pub(crate) async fn start(program: &Command, cpus: &[usize], log: &Log) -> Result<Self> {
        let ((reader, mut input), mut command) = (io::pipe()?, photofinish());
        command.arg("reaper").stdin(reader).stdout(Stdio::piped());
        let mut process = Process::spawn(command, cpus, log, Signal::Kill)?;
        let mut output = BufReader::new(process.child.stdout.take().expect("piped above")).lines();
        output.next_line().await?.context(LOST)?;

        let program = program.as_std();
        let variables = program.get_envs();
        let launch = Launch {
            program: program.get_program().into(),
            arguments: program.get_args().map(Into::into).collect(),
            variables: Vec::from_iter(
                variables.map(|(name, to)| (name.into(), to.map(Into::into))),
            ),
            folder: program.get_current_dir().map(Into::into),
        };
        input.write_all((serde_json::to_string(&launch)? + "\n").as_bytes())?;
        Ok(Self {
            process,
            input: Some(input),
            output,
            ending: None,
        })
    }

    pub(crate) fn tree(&self) -> ProcessTree {
        ProcessTree::below(self.process.pid())
    }

    /// Waits for the program itself, and not for what it has started. Safe to cancel.
    pub(crate) async fn wait(&mut self) -> Result<ExitStatus> {
        if self.ending.is_none() {
            let line = self.output.next_line().await?;
            self.ending = line.map(|line| serde_json::from_str(&line)).transpose()?;
        }
        let ending = self.ending.clone().context(LOST)?;
        ending.map(ExitStatus::from_raw).map_err(anyhow::Error::msg)
    }

    /// After [`Self::wait`]: resolves only if the reaper is killed, which scatters its tree.
    pub(crate) async fn lost(&mut self) -> anyhow::Error {
        let _ = self.output.next_line().await;
        anyhow!(LOST)
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        self.input = None;
        self.tree().stop();
    }
}

/// The reaper's own process.
pub(crate) fn main() -> Result<()> {
    os::name_process(c"pf-reaper");
    os::adopt_orphans()?;
    // An empty line says that it is ready.
    writeln!(io::stdout())?;
    let mut input = io::stdin().lines();
    let Some(line) = input.next() else {
        return Ok(());
    };
    let ending: Ending = run(serde_json::from_str(&line?)?).map_err(|error| format!("{error:#}"));
    writeln!(io::stdout(), "{}", serde_json::to_string(&ending)?)?;
    // Orphans that end are collected only after the input closes, so their CPU time stays in the
    // tree.
    input.next();
    os::reap_all();
    Ok(())
}

fn run(launch: Launch) -> Result<i32> {
    let mut command = match launch.program == os::OWN_PROGRAM {
        true => photofinish().into_std(),
        false => std::process::Command::new(launch.program),
    };
    for (name, value) in launch.variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if let Some(folder) = launch.folder {
        command.current_dir(folder);
    }
    os::confine(
        &mut command,
        &photofinish_load::allowed_cpus()?,
        Signal::Kill,
    );
    command.args(launch.arguments).process_group(0);
    // Our standard error is the program's log.
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status();
    Ok(status.with_context(|| cannot_start(&command))?.into_raw())
}
