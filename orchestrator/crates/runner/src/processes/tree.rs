//! Process trees. A process group is not enough, since a daemon leaves its group.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use procfs::FromRead;
use procfs::process::Stat;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tokio::process::Child;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long a process that has been killed may take to go.
pub(crate) const KILL_LIMIT: Duration = Duration::from_secs(10);

/// Every process that can be seen.
pub(crate) fn everyone() -> Vec<Stat> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit())
        .filter_map(|entry| Stat::from_file(entry.path().join("stat")).ok())
        .collect()
}

/// The descendants of this process, less some branches.
#[derive(Clone, Default)]
pub(crate) struct ProcessTree {
    except: Vec<i32>,
}

impl ProcessTree {
    pub(crate) fn except(except: Vec<i32>) -> Self {
        Self { except }
    }

    pub(crate) fn pids(&self) -> Vec<i32> {
        self.among(&everyone())
            .iter()
            .map(|stat| stat.pid)
            .collect()
    }

    pub(crate) fn among<'a>(&self, all: &'a [Stat]) -> Vec<&'a Stat> {
        self.below(std::process::id() as i32, all)
    }

    pub(crate) fn below<'a>(&self, root: i32, all: &'a [Stat]) -> Vec<&'a Stat> {
        let mut children = HashMap::<_, Vec<_>>::new();
        for stat in all.iter().filter(|stat| !self.except.contains(&stat.pid)) {
            children.entry(stat.ppid).or_default().push(stat);
        }
        let mut members = children.remove(&root).unwrap_or_default();
        let mut next = 0;
        while let Some(parent) = members.get(next) {
            members.extend(children.remove(&parent.pid).unwrap_or_default());
            next += 1;
        }
        members
    }

    /// SIGTERM, a grace period, then SIGKILL until none is left. Tokio has to reap `child` itself.
    pub(crate) fn stop(&self, mut child: Option<&mut Child>) {
        let mut signal_all = |signal: Option<Signal>| {
            let unreaped = child.as_mut().and_then(|child| {
                let _ = child.try_wait();
                child.id()
            });
            let members = self.pids();
            for pid in members.iter().filter_map(|&pid| Pid::from_raw(pid)) {
                if let Some(signal) = signal {
                    let _ = kill_process(pid, signal);
                }
                if unreaped != Some(pid.as_raw_pid() as u32) {
                    let _ = waitpid(Some(pid), WaitOptions::NOHANG);
                }
            }
            members.is_empty()
        };
        if !signal_all(Some(Signal::TERM)) && !wait_until(GRACE, || signal_all(None)) {
            wait_until(KILL_LIMIT, || signal_all(Some(Signal::KILL)));
        }
    }
}

/// Blocks, since it serves `Drop`.
pub(crate) fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !done() {
        if started.elapsed() > limit {
            return false;
        }
        std::thread::sleep(
            (started.elapsed() / 4)
                .max(Duration::from_millis(2))
                .min(Duration::from_millis(50)),
        );
    }
    true
}
