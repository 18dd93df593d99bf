//! Doubts about the hosts, and about the harness on them.

use std::collections::BTreeMap;

use photofinish_model::plan::Governor;
use photofinish_model::record::{Header, HostState, Measurement, Resources};
use photofinish_model::show::{count, list, percent, seconds};

use super::{Warning, in_any_trial};
use crate::contender::Contender;
use crate::hosts;
use crate::site::Site;

/// The share of the window by which a host may start early or late.
const START_ERROR: f64 = 0.02;
/// The relay may add the larger of this time and this share of the delay, and use this much CPU.
const RELAY_EXCESS_S: f64 = 250e-6;
const RELAY_EXCESS: f64 = 0.1;
const RELAY_CORES: f64 = 0.5;

pub(crate) fn of_run(header: &Header) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let build = &header.build;
    if build.opt_level != "3" || build.debug_assertions {
        let assertions = if build.debug_assertions {
            ", with debug assertions"
        } else {
            ""
        };
        warnings.push(Warning::new(
            "unoptimised-build",
            format!(
                "photofinish was built at opt-level {}{assertions}",
                build.opt_level
            ),
            "That slows the built-in servers and the load generator, and not equally. \
             Use `cargo run` or `cargo build --release`.",
        ));
    }
    let unpinned = by_reason(header, |host| {
        let governor = &host.governor;
        (governor.wanted != Governor::Keep && !governor.pinned).then(|| {
            governor
                .reason
                .as_deref()
                .unwrap_or("no reason was recorded")
        })
    });
    warnings.extend(unpinned.map(|why| {
        Warning::new(
            "governor-not-pinned",
            format!("the CPU governor was not pinned{why}"),
            "The clock speed may have changed between trials, which widens the intervals.",
        )
    }));
    let boosted = by_reason(header, |host| host.turbo.reason.as_deref());
    warnings.extend(boosted.map(|why| {
        Warning::new(
            "turbo-not-off",
            format!("turbo was not switched off{why}"),
            "The clock speed may have followed the temperature and the number of busy cores.",
        )
    }));
    let site = Site::of(header);
    let crowded = Vec::from_iter(site.crowded_hosts().into_iter().map(String::from));
    warnings.extend((!crowded.is_empty()).then(|| {
        Warning::new(
            "hosts-share-cpus",
            format!(
                "{} ran on CPUs of another host on the same machine",
                list(&crowded)
            ),
            "They competed for those. Give each its own with `server_cpus`, `load_cpus` and \
             `service_cpus`.",
        )
    }));
    warnings
}

/// ` on app and db: REASON` for each reason that some host has. A lone host goes unnamed.
fn by_reason(
    header: &Header,
    reason: fn(&HostState) -> Option<&str>,
) -> impl Iterator<Item = String> {
    let mut hosts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, host) in &header.hosts {
        if let Some(reason) = reason(host) {
            hosts.entry(reason).or_default().push(name.clone());
        }
    }
    hosts
        .into_iter()
        .map(|(reason, names)| match header.hosts.len() {
            1 => format!(": {reason}"),
            _ => format!(" on {}: {reason}", list(&names)),
        })
}

pub(crate) fn of_cell(of: &Contender, site: &Site) -> Vec<Warning> {
    let warnings = [
        noisy_neighbour(of, site),
        steal(of, site),
        swapping(of, site),
        start_error(of),
        relay_cost(of),
        governor_changed(of),
        turbo_changed(of),
    ];
    warnings.into_iter().flatten().collect()
}

/// What `check` saw in the samples of the first host where it saw anything, and where else it did.
fn on_any_host(
    of: &Contender,
    site: &Site,
    check: impl Fn(&Measurement, &str, &Resources) -> Option<String>,
) -> Option<String> {
    let on = |host| {
        Some((
            host,
            in_any_trial(of, |m| check(m, host, site.samples(m, host)?))?,
        ))
    };
    let hosts = site.hosts();
    let mut seen = hosts.iter().copied().filter_map(on);
    let (host, first) = seen.next()?;
    let others: Vec<_> = seen.map(|(host, _)| host.to_string()).collect();
    Some(match &others[..] {
        _ if hosts.len() == 1 => first,
        [] => format!("on {host}, {first}"),
        _ => format!("on {host}, {first}; likewise on {}", list(&others)),
    })
}

fn start_error(of: &Contender) -> Option<Warning> {
    let seen = in_any_trial(of, |m| {
        let errors = m
            .hosts
            .iter()
            .map(|(name, host)| (host.start_error_s, name));
        let (error_s, name) = errors.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (error_s > START_ERROR * m.load.elapsed_s).then(|| {
            format!(
                "{name} may have started {} away from the other hosts, in a window of {}",
                seconds(error_s),
                seconds(m.load.elapsed_s)
            )
        })
    })?;
    Some(Warning::new(
        "start-error",
        seen,
        "Its link is slow or jittery, so the hosts did not measure quite the same stretch of \
         time. Use a longer `duration`.",
    ))
}

fn relay_cost(of: &Contender) -> Option<Warning> {
    let relay = hosts::relay(of.cell, &Vec::from_iter(of.measurements()))?;
    let is_late = relay.excess_s > RELAY_EXCESS_S.max(RELAY_EXCESS * relay.delay_s);
    (is_late || relay.cores > RELAY_CORES).then(|| {
        Warning::new(
            "relay-cost",
            format!(
                "the relay added {} to a round trip beyond the {} asked, and used {} of a CPU",
                seconds(relay.excess_s),
                seconds(relay.delay_s),
                percent(relay.cores)
            ),
            "The database seems farther away than `delay` says. Give the services more CPUs, or \
             put them on a host of their own.",
        )
    })
}

fn noisy_neighbour(of: &Contender, site: &Site) -> Option<Warning> {
    let seen = on_any_host(of, site, |m, host, resources| {
        // A server or a service that could not be sampled counts among the other processes.
        let mut services = of.cell.pools.keys();
        let all_sampled = (host != site.server.host || m.verified().is_some())
            && (host != site.services.host
                || services.all(|service| site.has_sampled(resources, service)));
        let cores = resources.other_cpu_s / resources.elapsed_s;
        (all_sampled
            && resources.other_cpu_s >= 0.05
            && cores > 0.05 * resources.cpus.len().max(2) as f64)
            .then(|| {
                let name = resources.busiest_other.as_ref();
                let name = name.map_or(String::new(), |name| format!(", most of all `{name}`"));
                format!("other processes used {} of a CPU{name}", percent(cores))
            })
    })?;
    Some(Warning::new(
        "noisy-neighbour",
        seen,
        "They compete with the server or the load. Stop them, or choose other CPUs in [host].",
    ))
}

fn steal(of: &Contender, site: &Site) -> Option<Warning> {
    let seen = on_any_host(of, site, |_, _, resources| {
        let stolen_s = resources
            .cpus
            .iter()
            .map(|cpu| cpu.steal_s)
            .fold(0.0, f64::max);
        let share = stolen_s / resources.elapsed_s;
        (stolen_s >= 0.05 && share > 0.05)
            .then(|| format!("the hypervisor took {} of a CPU", percent(share)))
    })?;
    Some(Warning::new(
        "steal",
        seen,
        "Other guests compete for this machine. Run more rounds, or use dedicated CPUs.",
    ))
}

fn swapping(of: &Contender, site: &Site) -> Option<Warning> {
    let seen = on_any_host(of, site, |_, _, resources| {
        let pages = resources.swapped_pages;
        (pages > 256).then(|| format!("the machine swapped {} pages", count(pages)))
    })?;
    Some(Warning::new(
        "swapping",
        seen,
        "It is short of memory, which stalls whatever touches those pages. Free some.",
    ))
}

fn governor_changed(of: &Contender) -> Option<Warning> {
    let changed =
        |m: &Measurement| (!m.governor_held).then(|| "the pinned governor was changed".into());
    Some(Warning::new(
        "governor-changed",
        in_any_trial(of, changed)?,
        "A power daemon such as tuned or power-profiles-daemon may manage it. Pause that.",
    ))
}

fn turbo_changed(of: &Contender) -> Option<Warning> {
    let changed = |m: &Measurement| m.turbo_changed.then(|| "turbo was switched back on".into());
    Some(Warning::new(
        "turbo-changed",
        in_any_trial(of, changed)?,
        "A daemon such as thermald or TLP may manage it. Pause that.",
    ))
}
