//! The checks that what listens on the port is the server that was started.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::{Result, bail, ensure};
use photofinish_model::plan::{Program, Server};
use photofinish_model::record::Listener;

use crate::os;
use crate::processes::ProcessTree;

/// Programs that have a daemon open the port for them, and those daemons.
const LAUNCHERS: [&str; 9] = [
    "docker",
    "podman",
    "nerdctl",
    "containerd",
    "rootless",
    "pasta",
    "slirp4netns",
    "com.docker",
    "systemd",
];

pub(crate) fn ownership(
    server: &Server,
    port: u16,
    sockets: &BTreeSet<u64>,
    tree: &ProcessTree,
) -> Result<Listener> {
    let held: Vec<_> = tree.pids().into_iter().map(os::sockets_of).collect();
    let is_ours = |inode: &u64| held.iter().flatten().any(|sockets| sockets.contains(inode));
    let Some(&foreign) = sockets.iter().find(|inode| !is_ours(inode)) else {
        // With no socket at all, the port is forwarded inside the kernel.
        return Ok(if sockets.is_empty() {
            Listener::Unverified
        } else {
            Listener::Verified
        });
    };
    let shared = sockets.iter().any(is_ours);
    let is_launcher = |name: &str| LAUNCHERS.iter().any(|launcher| name.starts_with(launcher));
    let launched = match &server.program {
        Program::Command { command, .. } => command
            .iter()
            .flat_map(|word| word.split([' ', '/']))
            .any(is_launcher),
        Program::Builtin(_) | Program::Url(_) => false,
    };
    match os::owner_of(foreign) {
        Some(owner) if shared || !(launched || is_launcher(&owner.name)) => {
            let os::ProcessInfo { pid, name, .. } = owner;
            bail!("port {port} is held by process {pid} ({name}), which this run did not start")
        }
        None if shared && held.iter().all(Option::is_some) => {
            bail!("port {port} is shared with a process that this run did not start")
        }
        _ => Ok(Listener::Unverified),
    }
}

/// Catches a server that gave up its port under load, and a stranger that joined it there.
pub(crate) fn recheck(
    server: &Server,
    port: u16,
    before: &BTreeSet<u64>,
    tree: &ProcessTree,
) -> Result<()> {
    let now = os::listening(port);
    if now != *before {
        ensure!(!now.is_empty(), "the server stopped listening under load");
        ownership(server, port, &now, tree)?;
    }
    Ok(())
}

/// An address besides `address` and loopback on which `port` is open.
pub(crate) fn wider(port: u16, address: IpAddr) -> Option<IpAddr> {
    let mut all = os::listeners(port).into_iter().filter_map(|(_, ip)| ip);
    all.find(|&ip| ip != address && !ip.is_loopback())
}
