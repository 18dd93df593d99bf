//! Stopping a whole process tree, and letting it go on.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::os::{self, ProcessInfo, Signal};
use crate::processes::ProcessTree;

/// Starts the name of a file in the scratch folder that lists stopped processes, in case their
/// supervisor is killed.
const PREFIX: &str = "paused-";
/// A process that waits for a disk stops only when that wait is over.
const STOP_LIMIT: Duration = Duration::from_millis(250);

/// Dropping it lets the tree go on.
pub(crate) struct Frozen {
    /// Each with its start time, which tells it from a later process of the same id.
    members: Vec<(i32, u64)>,
    list: PathBuf,
}

impl Frozen {
    pub(crate) fn new(root: i32, scratch: &Path) -> Result<Self> {
        let mut frozen = Self {
            members: Vec::new(),
            list: scratch.join(format!("{PREFIX}{root}")),
        };
        // A process may fork until it has stopped, so look again until nobody is new.
        loop {
            let all = os::processes();
            let root_itself = all.iter().filter(|one| one.pid == root);
            let tree = root_itself.chain(ProcessTree::below(root).among(&all));
            let tree = tree.map(|one| (one.pid, one.started));
            let new: Vec<_> = tree.filter(|one| !frozen.members.contains(one)).collect();
            if new.is_empty() {
                return Ok(frozen);
            }
            frozen.members.extend(&new);
            let partial = scratch.join(format!("pausing-{root}"));
            fs::write(&partial, serde_json::to_vec(&frozen.members)?)
                .and_then(|()| fs::rename(&partial, &frozen.list))
                .with_context(|| format!("cannot write {}", frozen.list.display()))?;
            new.iter().for_each(|&member| signal(member, Signal::Stop));
            let signalled = Instant::now();
            for member in new {
                while find(member).is_some_and(|one| !one.is_stopped && !one.has_ended)
                    && signalled.elapsed() < STOP_LIMIT
                {
                    std::thread::sleep(Duration::from_micros(200));
                }
            }
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        for &member in self.members.iter().rev() {
            signal(member, Signal::Continue);
        }
        let _ = fs::remove_file(&self.list);
    }
}

/// Resumes what the supervisors of this scratch folder left stopped.
pub(crate) fn thaw(scratch: &Path) {
    for entry in fs::read_dir(scratch).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            let text = fs::read(entry.path()).unwrap_or_default();
            drop(Frozen {
                members: serde_json::from_slice(&text).unwrap_or_default(),
                list: entry.path(),
            });
        }
    }
}

fn find((pid, started): (i32, u64)) -> Option<ProcessInfo> {
    os::process(pid).filter(|found| found.started == started)
}

fn signal(member: (i32, u64), signal: Signal) {
    let _ = find(member).map(|found| os::signal(found.pid, signal));
}
