//! The limits that a load can run into before the server does.

use std::path::Path;

use photofinish_model::show::{count, digits};
use procfs::{Current, Meminfo};
use rustix::process::{Resource, getrlimit};

use super::{Check, read};
use crate::host;

/// What the largest studies need: ten thousand connections, at two each in `blocking`.
const ENOUGH_DESCRIPTORS: u64 = 21_000;
/// The kernel's default range has 28,232.
const ENOUGH_PORTS: u64 = 28_000;

pub(crate) fn quota(cpus: usize) -> Check {
    let groups = read("/proc/self/cgroup").unwrap_or_default();
    let Some(quota) = least_quota(&host::sysfs().join("fs/cgroup"), &groups) else {
        return Check::new("CPU quota", "none");
    };
    let found = format!("{} CPUs' worth of time, on {cpus}", digits(quota, 2));
    Check::new("CPU quota", found).remedy_if(
        quota < cpus as f64,
        "Once it is spent, the kernel stalls the server and the load together. Give the container \
         whole CPUs (--cpuset-cpus in place of --cpus), or use fewer with `taskset`.",
    )
}

/// In CPUs, over this process's control group and those above it, in either version of cgroups.
fn least_quota(root: &Path, groups: &str) -> Option<f64> {
    let folders = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let has_cpu = controllers.is_empty() || controllers.split(',').any(|name| name == "cpu");
        has_cpu.then(|| root.join(controllers).join(group.trim_start_matches('/')))
    });
    let of_group = |folder: &Path| {
        let first_version = || {
            let [quota, period] =
                ["quota", "period"].map(|name| read(folder.join(format!("cpu.cfs_{name}_us"))));
            Some(format!("{} {}", quota?, period?))
        };
        let limit = read(folder.join("cpu.max")).or_else(first_version)?;
        // No limit reads `max` or `-1`.
        let (quota, period) = limit.split_once(' ')?;
        Some(f64::from(quota.parse::<u32>().ok()?) / period.parse::<f64>().ok()?)
    };
    // In a container the group's own folder is mounted as the root.
    let quotas = folders.chain([root.into()]).flat_map(|folder| {
        let above = folder.ancestors().take_while(|path| path.starts_with(root));
        above.filter_map(of_group).collect::<Vec<_>>()
    });
    quotas.reduce(f64::min)
}

pub(crate) fn swap() -> Check {
    let Ok(memory) = Meminfo::current() else {
        return Check::new("swap", "unknown: /proc/meminfo cannot be read");
    };
    if memory.swap_total == 0 {
        return Check::new("swap", "none");
    }
    let used = memory.swap_total.saturating_sub(memory.swap_free) >> 20;
    let found = format!(
        "{} of {} MiB in use",
        count(used),
        count(memory.swap_total >> 20)
    );
    Check::new("swap", found).remedy_if(
        used > 0,
        "A swapped page stalls whatever touches it, and a run warns if that happens. Free some \
         memory, or until the next boot: sudo swapoff --all",
    )
}

pub(crate) fn descriptors() -> Check {
    let Some(most) = getrlimit(Resource::Nofile).maximum else {
        return Check::new("descriptors", "no limit");
    };
    let found = format!("a run may open {}", count(most));
    Check::new("descriptors", found).remedy_if(
        most < ENOUGH_DESCRIPTORS,
        "Each connection takes one, and two in `blocking`. For more, in this shell: \
         sudo prlimit --pid $$ --nofile=1048576",
    )
}

pub(crate) fn ports() -> Check {
    let range = read("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    let ends: Vec<u64> = range.split_whitespace().flat_map(str::parse).collect();
    let [first, last] = ends[..] else {
        return Check::new("ports", "unknown: the kernel does not show its range");
    };
    ports_check(
        (last + 1).saturating_sub(first),
        &read("/proc/sys/net/ipv4/tcp_tw_reuse").unwrap_or("2".into()),
    )
}

fn ports_check(ports: u64, reuse: &str) -> Check {
    let closed = match reuse {
        "0" => "held for a minute",
        "1" => "reused",
        _ => "reused on loopback",
    };
    let found = format!("{} for connections; closed ones are {closed}", count(ports));
    Check::new("ports", found).remedy_if(
        ports < ENOUGH_PORTS || reuse == "0",
        "Many connections, or `keep_alive = false`, can use them up. Until the next boot: \
         sudo sysctl net.ipv4.ip_local_port_range='15000 65535' net.ipv4.tcp_tw_reuse=2",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota_of(groups: &str, files: &[(&str, &str)]) -> Option<f64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        least_quota(root.path(), groups)
    }

    #[test]
    fn the_tightest_quota_above_the_process_counts() {
        let files = [
            ("a/cpu.max", "150000 100000\n"),
            ("a/b/cpu.max", "max 100000\n"),
            ("a/b/c/cpu.max", "400000 100000\n"),
            ("other/cpu.max", "1000 100000\n"),
        ];
        assert_eq!(quota_of("0::/a/b/c", &files), Some(1.5));
        assert_eq!(quota_of("0::/", &files), None);
    }

    #[test]
    fn the_first_version_of_cgroups_is_read_too() {
        let groups = "5:cpuset:/x\n4:cpu,cpuacct:/docker/1";
        let period = ("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
        let quota = |text| quota_of(groups, &[("cpu,cpuacct/cpu.cfs_quota_us", text), period]);
        assert_eq!((quota("50000\n"), quota("-1\n")), (Some(0.5), None));
    }

    #[test]
    fn few_ports_or_no_reuse_need_a_remedy() {
        let amiss = |ports, reuse| ports_check(ports, reuse).remedy.is_some();
        assert!(amiss(1_000, "2") && amiss(28_232, "0") && !amiss(28_232, "2"));
    }
}
