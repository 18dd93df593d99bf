//! What the load asks of the kernel: descriptors, CPUs and exact timers.

use std::num::NonZeroU64;
use std::sync::{Mutex, PoisonError};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity, set_current_timer_slack};
use rustix::time::{ClockId, Timespec, clock_gettime};

use crate::{Error, Nanos, SECOND};

/// Makes sure that this process may hold `needed` descriptors, or says how to allow it.
pub fn raise_descriptor_limit(needed: u64) -> Result<(), Error> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_none_or(|current| current >= needed) {
        return Ok(());
    }
    let limit = maximum.unwrap_or(u64::MAX);
    if limit < needed {
        return Err(Error::DescriptorLimit { needed, limit });
    }
    // With room to spare, for whatever else the process has open.
    let current = Some(limit.min(needed.saturating_add(1024)));
    setrlimit(Resource::Nofile, Rlimit { current, maximum })
        .map_err(Error::system("raise the limit on open files"))
}

/// Descriptors beside those of the runs.
const PROCESS_DESCRIPTORS: u64 = 32;
static RESERVED: Mutex<u64> = Mutex::new(PROCESS_DESCRIPTORS);

/// Room for one run's descriptors, beside those of the other runs in this process.
pub(crate) struct Descriptors(u64);

impl Descriptors {
    pub(crate) fn reserve(count: u64) -> Result<Self, Error> {
        let mut reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
        raise_descriptor_limit(*reserved + count)?;
        *reserved += count;
        grow_descriptor_table(*reserved);
        Ok(Self(count))
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        *RESERVED.lock().unwrap_or_else(PoisonError::into_inner) -= self.0;
    }
}

/// Grows the descriptor table now. In a process with threads each doubling stalls for many
/// milliseconds, which would otherwise be charged to the requests in flight.
fn grow_descriptor_table(size: u64) {
    if let Ok(any) = rustix::event::eventfd(0, rustix::event::EventfdFlags::CLOEXEC) {
        let _ = rustix::io::fcntl_dupfd_cloexec(any, size as i32 - 1);
    }
}

/// The CPUs on which the calling thread may run.
pub fn allowed_cpus() -> Result<Vec<usize>, Error> {
    let set = sched_getaffinity(None).map_err(Error::system("read the CPU affinity"))?;
    Ok((0..CpuSet::MAX_CPU)
        .filter(|&cpu| set.is_set(cpu))
        .collect())
}

pub(crate) fn pin_thread(cpu: usize) -> Result<(), Error> {
    let mut set = CpuSet::new();
    if cpu < CpuSet::MAX_CPU {
        set.set(cpu);
    }
    sched_setaffinity(None, &set).map_err(|errno| Error::Pin {
        cpu,
        cause: errno.into(),
    })
}

/// Timers may fire 50 µs late by default. If this is refused, `lateness` shows the effect.
pub(crate) fn sharpen_timers() {
    let _ = set_current_timer_slack(NonZeroU64::new(1));
}

pub(super) fn thread_cpu_time() -> Nanos {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as Nanos * SECOND + time.tv_nsec as Nanos
}

pub(crate) fn timespec(span: Nanos) -> Timespec {
    Timespec {
        tv_sec: (span / SECOND) as _,
        tv_nsec: (span % SECOND) as _,
    }
}
