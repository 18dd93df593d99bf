//! Starting processes, finding all that they start in turn, and stopping the lot.

mod log;
mod tree;

use std::net::{IpAddr, TcpListener};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
use tokio::process::{Child, Command};

pub(crate) use self::log::Log;
pub(crate) use self::tree::ProcessTree;
use crate::os::{self, Signal};

/// This same program.
pub(crate) fn photofinish() -> Command {
    let mut command = Command::new(os::OWN_PROGRAM);
    command.arg0(std::env::current_exe().unwrap_or_else(|_| "photofinish".into()));
    command
}

/// A port of `address` that nothing holds at this moment.
pub(crate) fn free_port(address: IpAddr) -> Result<u16> {
    let listener = TcpListener::bind((address, 0)).context("cannot find a free port")?;
    Ok(listener.local_addr()?.port())
}

/// A child in a process group of its own. Dropping it stops it, and waits until it is gone.
pub(crate) struct Process {
    child: Child,
    pid: i32,
    role: Role,
}

pub(crate) enum Role {
    /// Trusted to stop its own children when it gets this signal.
    Service(Signal),
    /// Users' code, stopped together with everything in this family.
    Guest(ProcessTree),
}

impl Process {
    pub(crate) fn start(
        mut command: Command,
        cpus: &[usize],
        log: &Log,
        role: Role,
    ) -> Result<Self> {
        let last_signal = match role {
            Role::Service(signal) => signal,
            Role::Guest(_) => Signal::Kill,
        };
        os::confine(command.as_std_mut(), cpus, last_signal);
        command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.writer()?)
            .stderr(log.writer()?);
        let program = command
            .as_std()
            .get_program()
            .to_string_lossy()
            .into_owned();
        let child = command
            .spawn()
            .with_context(|| format!("cannot start `{program}`"))?;
        let pid = child.id().expect("not yet waited for") as i32;
        Ok(Self { child, pid, role })
    }

    pub(crate) fn pid(&self) -> i32 {
        self.pid
    }

    /// Safe to cancel.
    pub(crate) async fn wait(&mut self) -> Result<ExitStatus> {
        Ok(self.child.wait().await?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        match &self.role {
            Role::Guest(tree) => tree.stop(Some(&mut self.child)),
            Role::Service(signal) => {
                for signal in [*signal, Signal::Kill] {
                    if let Ok(None) = self.child.try_wait() {
                        let _ = os::signal(self.pid, signal);
                        tree::wait_until(tree::KILL_LIMIT, || {
                            !matches!(self.child.try_wait(), Ok(None))
                        });
                    }
                }
            }
        }
    }
}
