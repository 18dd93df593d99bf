//! The machine itself: its CPUs, its settings and its description.

mod cpus;
pub(crate) mod governor;
mod journal;
mod machine;
pub(crate) mod network;
mod pin;
pub(crate) mod reachability;
pub(crate) mod turbo;

use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use self::cpus::move_to;
pub(crate) use self::cpus::{Demand, assign, choose, cores, cpu_set, step_aside};
pub(crate) use self::journal::Journal;
pub(crate) use self::machine::machine;
pub(crate) use self::pin::Pin;

pub(crate) fn sysfs() -> PathBuf {
    let sysfs = std::env::var_os("PHOTOFINISH_SYSFS").filter(|path| !path.is_empty());
    let sysfs = PathBuf::from(sysfs.unwrap_or_else(|| "/sys".into()));
    // Absolute, since the journal may be replayed from another folder.
    std::path::absolute(&sysfs).unwrap_or(sysfs)
}

/// Differs between machines, and after a restart.
pub(crate) fn boot() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

pub(crate) fn cpu_folder() -> PathBuf {
    sysfs().join("devices/system/cpu")
}

/// Makes room for the connections, here and in the servers, which inherit the limit.
pub(crate) fn allow_descriptors(connections: u32) -> anyhow::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let most = maximum.unwrap_or(u64::MAX).min(1 << 20);
    if current.is_some_and(|current| current < most) {
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(most),
                maximum,
            },
        )?;
    }
    Ok(photofinish_load::raise_descriptor_limit(
        u64::from(connections) + 32,
    )?)
}
