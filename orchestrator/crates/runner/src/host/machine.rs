//! Describes the machine for the results.

use photofinish_model::record::Machine;
use procfs::{Current, Meminfo};

pub(crate) fn machine(cores: &[Vec<usize>]) -> Machine {
    let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let os = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    Machine {
        cpu_model: field(&cpu, "model name", ':')
            .unwrap_or("unknown CPU")
            .into(),
        cpus: cores.iter().map(Vec::len).sum(),
        physical_cores: cores.len(),
        memory_bytes: Meminfo::current().map_or(0, |memory| memory.mem_total),
        virtualised: field(&cpu, "flags", ':').is_some_and(|flags| flags.contains("hypervisor")),
        arch: std::env::consts::ARCH.into(),
        kernel: rustix::system::uname().release().to_string_lossy().into(),
        os: field(&os, "PRETTY_NAME", '=').unwrap_or("Linux").into(),
    }
}

fn field<'a>(text: &'a str, name: &str, separator: char) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"'))
}
