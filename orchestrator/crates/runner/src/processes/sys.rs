//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::net::IpAddr;

use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use tokio::process::Command;

/// Has the child run on `cpus` from its first instruction, and get `signal` if this thread dies.
pub(crate) fn confine(command: &mut Command, cpus: CpuSet, signal: Signal) {
    let parent = getpid();
    let in_child = move || {
        sched_setaffinity(None, &cpus)?;
        set_parent_process_death_signal(Some(signal))?;
        if getppid() != Some(parent) {
            return Err(rustix::io::Errno::SRCH.into());
        }
        Ok(())
    };
    // SAFETY: between fork and exec the closure only makes system calls. It takes no lock and
    // does not allocate.
    unsafe { command.pre_exec(in_child) };
}

/// A process's CPU time in seconds. `/proc` rounds it to 10 ms, which is much of a light load.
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

/// This process's voluntary and involuntary context switches, those of ended threads included.
pub(crate) fn own_switches() -> (u64, u64) {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is to a live local, and all zeroes is a valid `rusage` if the call fails.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    };
    (usage.ru_nvcsw as u64, usage.ru_nivcsw as u64)
}

/// Each address of this host, with the name of its interface.
pub(crate) fn addresses() -> Vec<(String, IpAddr)> {
    let (mut first, mut found) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: the list is read only if the call made it, and only until it is freed. An entry's
    // name is a C string, and its address is null or of the type that its family names.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return found;
        }
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
            let address = entry.ifa_addr;
            let ip = match address.as_ref().map(|any| i32::from(any.sa_family)) {
                Some(libc::AF_INET) => {
                    let address = address.cast::<libc::sockaddr_in>().read_unaligned();
                    address.sin_addr.s_addr.to_ne_bytes().into()
                }
                Some(libc::AF_INET6) => {
                    let address = address.cast::<libc::sockaddr_in6>().read_unaligned();
                    address.sin6_addr.s6_addr.into()
                }
                _ => continue,
            };
            found.push((CStr::from_ptr(entry.ifa_name).to_string_lossy().into(), ip));
        }
        libc::freeifaddrs(first);
    }
    found
}
