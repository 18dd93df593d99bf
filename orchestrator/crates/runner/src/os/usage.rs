//! The kernel's counters of what processes and CPUs have used.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::time::Duration;

use photofinish_model::record::{CpuUse, Usage};
use procfs::FromRead;
use procfs::process::{Stat, StatM};
use rustix::time::{ClockId, clock_gettime};

pub(super) fn seconds(ticks: u64) -> f64 {
    ticks as f64 / procfs::ticks_per_second() as f64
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
            (stat.cutime.unsigned_abs(), stat.cstime.unsigned_abs())
        };
        let own = cpu_time(pid).unwrap_or_else(|| seconds(stat.utime + stat.stime));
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

/// A process's CPU time in seconds. `/proc` rounds it to 10 ms, which is much of a light load.
#[allow(unsafe_code)]
pub(crate) fn cpu_time(pid: i32) -> Option<f64> {
    let mut clock = 0;
    let mut time = MaybeUninit::<libc::timespec>::uninit();
    // SAFETY: both pointers are to live locals, and `time` is read only once the call has filled it.
    let time = unsafe {
        if libc::clock_getcpuclockid(pid, &mut clock) != 0
            || libc::clock_gettime(clock, time.as_mut_ptr()) != 0
        {
            return None;
        }
        time.assume_init()
    };
    Some(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

/// A monotonic time that, unlike an `Instant`, can be sent to another process of this host.
pub(crate) fn host_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
}

pub(crate) fn thread_cpu_s() -> f64 {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).map_or(0.0, |time| time.as_secs_f64())
}

/// This process's voluntary and involuntary context switches, those of ended threads included.
#[allow(unsafe_code)]
pub(crate) fn own_switches() -> (u64, u64) {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is to a live local, and all zeroes is a valid `rusage` if the call fails.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    };
    (usage.ru_nvcsw as u64, usage.ru_nivcsw as u64)
}

/// Voluntary and involuntary context switches, by thread.
pub(crate) fn switches(pids: &[i32]) -> HashMap<String, (u64, u64)> {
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
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    rest.trim().parse().ok()
}

/// Each CPU's totals since boot.
pub(crate) fn cpu_use(wanted: &BTreeSet<usize>) -> Vec<CpuUse> {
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
