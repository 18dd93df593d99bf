//! Starting processes, finding all that they start in turn, and stopping the lot.

mod listeners;
mod log;
mod sys;
mod tree;

use std::net::{IpAddr, TcpListener};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

pub(crate) use self::listeners::{listening, listening_addresses, owner_of, sockets_of};
pub(crate) use self::log::Log;
pub(crate) use self::sys::{addresses, cpu_time, own_switches};
pub(crate) use self::tree::{ProcessTree, everyone};

/// Makes this process the parent of any descendant whose own parent dies, so none gets away.
pub(crate) fn adopt_orphans() -> Result<()> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))
        .context("cannot become a subreaper")
}

/// The running binary, even if a rebuild has since replaced its file.
pub(crate) fn photofinish() -> Command {
    let mut command = Command::new("/proc/self/exe");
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
            Role::Guest(_) => Signal::KILL,
        };
        sys::confine(&mut command, super::host::cpu_set(cpus), last_signal);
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
                for signal in [*signal, Signal::KILL] {
                    if let (Ok(None), Some(pid)) = (self.child.try_wait(), Pid::from_raw(self.pid))
                    {
                        let _ = kill_process(pid, signal);
                        tree::wait_until(tree::KILL_LIMIT, || {
                            !matches!(self.child.try_wait(), Ok(None))
                        });
                    }
                }
            }
        }
    }
}
