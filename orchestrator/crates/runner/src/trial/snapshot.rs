//! Reading `/proc`. A snapshot of every process is dear, so it is taken outside the window; inside
//! it, only the processes already known are read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use photofinish_contract::Service;
use photofinish_model::record::{CpuUse, Usage};
use procfs::FromRead;
use procfs::process::{Stat, StatM};

use crate::processes::{self, ProcessTree};

const KERNEL_THREAD: u32 = 0x0020_0000;

pub(crate) struct Subjects {
    pub server: ProcessTree,
    /// Whether this process is the load generator.
    pub makes_load: bool,
    pub services: BTreeMap<Service, i32>,
    pub cpus: BTreeSet<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Party {
    Server,
    Load,
    Service(Service),
}

/// Who is who.
pub(crate) struct Snapshot {
    pub parties: BTreeMap<Party, Vec<i32>>,
    /// Name and CPU time of everyone else. The time includes that of a process's ended children,
    /// so that those which come and go between two snapshots are counted.
    pub others: HashMap<i32, (String, f64)>,
}

fn seconds(ticks: u64) -> f64 {
    ticks as f64 / procfs::ticks_per_second() as f64
}

fn childrens_ticks(stat: &Stat) -> (u64, u64) {
    (stat.cutime.unsigned_abs(), stat.cstime.unsigned_abs())
}

impl Snapshot {
    pub(crate) fn take(subjects: &Subjects) -> Self {
        let all = processes::everyone();
        let pids = |members: Vec<&Stat>| members.iter().map(|stat| stat.pid).collect::<Vec<_>>();
        let mut parties = BTreeMap::from([
            (Party::Server, pids(subjects.server.among(&all))),
            (
                Party::Load,
                Vec::from_iter(subjects.makes_load.then(|| std::process::id() as i32)),
            ),
        ]);
        for (&service, &pid) in &subjects.services {
            parties.insert(
                Party::Service(service),
                [vec![pid], pids(ProcessTree::default().below(pid, &all))].concat(),
            );
        }
        let ours: BTreeSet<_> = parties.values().flatten().collect();
        let others = all
            .iter()
            .filter(|stat| stat.flags & KERNEL_THREAD == 0 && !ours.contains(&stat.pid))
            .map(|stat| {
                let (user, system) = childrens_ticks(stat);
                (
                    stat.pid,
                    (
                        stat.comm.clone(),
                        seconds(stat.utime + stat.stime + user + system),
                    ),
                )
            });
        Self {
            others: others.collect(),
            parties,
        }
    }
}

/// The totals of some processes since they started, and their size now. No context switches.
pub(crate) fn usage(pids: &[i32]) -> Usage {
    let mut total = Usage::default();
    for &pid in pids {
        let Ok(stat) = Stat::from_file(format!("/proc/{pid}/stat")) else {
            continue;
        };
        // The runner's ended children are earlier trials' servers, and no part of the load.
        let (user, system) = if pid == std::process::id() as i32 {
            (0, 0)
        } else {
            childrens_ticks(&stat)
        };
        let own = processes::cpu_time(pid).unwrap_or_else(|| seconds(stat.utime + stat.stime));
        total.cpu_s += own + seconds(user + system);
        total.user_s += seconds(stat.utime + user);
        total.system_s += seconds(stat.stime + system);
        if let Ok(pages) = StatM::from_file(format!("/proc/{pid}/statm"))
            && pages.size > 0
        {
            total.resident_bytes += pages.resident * procfs::page_size();
            total.anonymous_bytes +=
                pages.resident.saturating_sub(pages.shared) * procfs::page_size();
            total.threads += stat.num_threads.unsigned_abs();
            total.processes += 1;
        }
    }
    total
}

/// Voluntary and involuntary context switches, by thread.
pub(crate) fn switches(party: Party, pids: &[i32]) -> HashMap<String, (u64, u64)> {
    if party == Party::Load && !pids.is_empty() {
        return HashMap::from([(String::new(), processes::own_switches())]);
    }
    let threads = pids
        .iter()
        .flat_map(|pid| std::fs::read_dir(format!("/proc/{pid}/task")))
        .flatten()
        .flatten();
    let counts = threads.filter_map(|thread| {
        let status = std::fs::read_to_string(thread.path().join("status")).ok()?;
        let count = |name| number_after(&status, name);
        let counts = (
            count("voluntary_ctxt_switches:")?,
            count("nonvoluntary_ctxt_switches:")?,
        );
        Some((thread.file_name().into_string().ok()?, counts))
    });
    counts.collect()
}

fn number_after(text: &str, name: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(name))?
        .trim()
        .parse()
        .ok()
}

/// Each CPU's totals since boot.
pub(crate) fn cpus(wanted: &BTreeSet<usize>) -> Vec<CpuUse> {
    // By its label, since a CPU that is offline has no line.
    let stat = std::fs::read_to_string("/proc/stat").unwrap_or_default();
    let cpus = stat.lines().filter_map(|line| {
        let (cpu, ticks) = line.strip_prefix("cpu")?.split_once(' ')?;
        let cpu = cpu.parse().ok().filter(|cpu| wanted.contains(cpu))?;
        let ticks: Vec<u64> = ticks.split_whitespace().flat_map(str::parse).collect();
        let [_, _, _, idle, waiting, _, _, steal, ..] = ticks[..] else {
            return None;
        };
        Some(CpuUse {
            cpu,
            idle_s: seconds(idle + waiting),
            steal_s: seconds(steal),
        })
    });
    cpus.collect()
}

pub(crate) fn swapped_pages() -> u64 {
    let counters = std::fs::read_to_string("/proc/vmstat").unwrap_or_default();
    ["pswpin ", "pswpout "]
        .iter()
        .filter_map(|name| number_after(&counters, name))
        .sum()
}
