//! Process trees. A process group is not enough, since a daemon leaves its group.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::process::Child;

use crate::os::{self, ProcessInfo, Signal};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long a process that has been killed may take to go.
pub(crate) const KILL_LIMIT: Duration = Duration::from_secs(10);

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
        self.among(&os::processes())
            .iter()
            .map(|one| one.pid)
            .collect()
    }

    pub(crate) fn among<'a>(&self, all: &'a [ProcessInfo]) -> Vec<&'a ProcessInfo> {
        self.below(std::process::id() as i32, all)
    }

    pub(crate) fn below<'a>(&self, root: i32, all: &'a [ProcessInfo]) -> Vec<&'a ProcessInfo> {
        let mut children = HashMap::<_, Vec<_>>::new();
        for one in all.iter().filter(|one| !self.except.contains(&one.pid)) {
            children.entry(one.parent).or_default().push(one);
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
            for &pid in &members {
                if let Some(signal) = signal {
                    let _ = os::signal(pid, signal);
                }
                if unreaped != Some(pid as u32) {
                    os::reap(pid);
                }
            }
            members.is_empty()
        };
        if !signal_all(Some(Signal::Terminate)) && !wait_until(GRACE, || signal_all(None)) {
            wait_until(KILL_LIMIT, || signal_all(Some(Signal::Kill)));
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
