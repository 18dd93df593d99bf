//! What someone needs to judge a run or to repeat it: the machine, the versions and the command.

use std::path::Path;

use photofinish_judge::Results;
use photofinish_model::plan::{Governor, Role};
use photofinish_model::record::{HostState, Origin};
use photofinish_model::show::{counted, digits};
use photofinish_model::units::show_cpus;

pub(crate) type Facts = Vec<(String, String)>;

pub(crate) fn machine(host: &HostState) -> Facts {
    let machine = &host.machine;
    let cores = counted(machine.physical_cores, "physical core");
    let virtualised = if machine.virtualised { ", virtual" } else { "" };
    facts([
        (
            "Processor",
            format!("{} ({})", machine.cpu_model, machine.arch),
        ),
        ("CPUs", format!("{} on {cores}{virtualised}", machine.cpus)),
        (
            "Memory",
            format!(
                "{} GiB",
                digits(machine.memory_bytes as f64 / f64::from(1 << 30), 3)
            ),
        ),
        ("System", machine.os.clone()),
        ("Kernel", machine.kernel.clone()),
    ])
}

pub(crate) fn pinning(host: &HostState) -> Facts {
    let pinned = |cpus: &[usize]| {
        let plural = if cpus.len() == 1 { "" } else { "s" };
        format!("pinned to CPU{plural} {}", show_cpus(cpus))
    };
    let governor = &host.governor;
    let governor = match (governor.pinned, governor.wanted, &governor.reason) {
        (true, ..) => "pinned to performance".into(),
        (false, Governor::Keep, _) => "not pinned: the matrix keeps it as it is".into(),
        (false, _, Some(reason)) => format!("not pinned: {reason}"),
        (false, _, None) => "not pinned".into(),
    };
    let mut all = Facts::new();
    for (role, name, cpus) in [
        (Role::Server, "Server", &host.cpus.server),
        (Role::Load, "Load generator", &host.cpus.load),
    ] {
        all.extend(
            host.roles
                .contains(&role)
                .then(|| (name.into(), pinned(cpus))),
        );
    }
    for (service, state) in &host.services {
        let place = if state.pinned {
            pinned(&host.cpus.services)
        } else {
            "not pinned".into()
        };
        all.push((service.to_string(), place));
    }
    all.push(("Governor".into(), governor));
    all.extend(host.turbo.pinned.then(|| ("Turbo".into(), "off".into())));
    all
}

pub(crate) fn versions(results: &Results) -> Facts {
    let build = &results.build;
    let assertions = if build.debug_assertions {
        ", debug assertions"
    } else {
        ""
    };
    let mut all = facts([
        (
            "photofinish",
            format!(
                "{} (opt-level {}{assertions})",
                build.version, build.opt_level
            ),
        ),
        ("Compiler", build.rustc.clone()),
    ]);
    for (service, state) in results.hosts.values().flat_map(|host| &host.services) {
        let from = match state.from {
            Origin::Installed => "installed",
            Origin::Compose => "in a container",
            Origin::Download => "downloaded",
            Origin::Url => "at a given URL",
        };
        all.push((service.to_string(), format!("{} ({from})", state.version)));
    }
    let libraries = build
        .libraries
        .iter()
        .map(|(name, version)| format!("{name} {version}"));
    all.push(("Libraries".into(), libraries.collect::<Vec<_>>().join(", ")));
    all.retain(|(_, value)| !value.is_empty());
    all
}

/// The shell command that runs the same trials in the same order.
pub(crate) fn command(results: &Results) -> String {
    let overrides = &results.matrix.overrides;
    let path = Path::new(&results.matrix.path);
    let (command, what) = match photofinish_model::bundled::study_at(path) {
        Some(study) => ("reproduce", Some(study)),
        None if photofinish_model::bundled::is_default_matrix(path) => ("run", None),
        None => ("run", Some(results.matrix.path.as_str())),
    };
    let mut words: Vec<String> = vec!["photofinish".into(), command.into()];
    words.extend(what.map(Into::into));
    words.extend(overrides.quick.then(|| "--quick".into()));
    for (flag, names) in [
        ("--servers", &overrides.servers),
        ("--workloads", &overrides.workloads),
    ] {
        if !names.is_empty() {
            words.extend([flag.into(), names.join(",")]);
        }
    }
    let seed = format!("run.seed={}", results.plan.seed);
    let others = overrides.set.iter().filter(|set| **set != seed);
    for set in others.chain([&seed]) {
        words.extend(["--set".into(), set.clone()]);
    }
    let words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
    words.join(" ")
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=,:%+@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

fn facts<const N: usize>(facts: [(&str, String); N]) -> Facts {
    facts.map(|(name, value)| (name.into(), value)).into()
}
