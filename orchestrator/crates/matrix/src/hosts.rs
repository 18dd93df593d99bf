//! `[host]` and `[hosts.NAME]`

use std::net::IpAddr;

use photofinish_model::plan::{Host, HostSettings, Reach, Role};

use super::keys::{self, Key, Plain, host, named_host, root};
use super::mistake::Result;
use super::section::Section;
use super::tree::{Entry, Node, Value};
use super::{limits, roles};

/// `[host]`
pub(crate) fn defaults(root: &Section) -> Result<HostSettings> {
    let unset = HostSettings {
        governor: host::GOVERNOR.default_value(),
        turbo: host::TURBO.default_value(),
        ..HostSettings::default()
    };
    settings(&root.nested(root::HOST)?, &unset)
}

fn settings(section: &Section, defaults: &HostSettings) -> Result<HostSettings> {
    let cpus_or = |key: &Key, default: &Option<Vec<usize>>| {
        Ok(section.get_with(key, cpus)?.or(default.clone()))
    };
    Ok(HostSettings {
        governor: section.get(host::GOVERNOR)?.unwrap_or(defaults.governor),
        turbo: section.get(host::TURBO)?.unwrap_or(defaults.turbo),
        server_cpus: cpus_or(host::SERVER_CPUS, &defaults.server_cpus)?,
        load_cpus: cpus_or(host::LOAD_CPUS, &defaults.load_cpus)?,
        service_cpus: cpus_or(host::SERVICE_CPUS, &defaults.service_cpus)?,
    })
}

/// `[hosts]`. If there are any, each role ends up with a host.
pub(crate) fn read(root: &Section, defaults: &HostSettings) -> Result<Vec<Host>> {
    let Some(node) = root.node(root::HOSTS) else {
        return Ok(Vec::new());
    };
    let entries = limits::parts(node, node.entries()?, "hosts")?;
    let mut hosts: Vec<Host> = Vec::new();
    for entry in entries {
        let host = host(entry, defaults)?;
        hosts
            .iter()
            .try_for_each(|other| roles::check_apart(&host, other, &entry.span))?;
        hosts.push(host);
    }
    roles::fill(&mut hosts, defaults)?;
    for (at, host) in hosts.iter_mut().enumerate() {
        host.roles.sort();
        let settings = &mut host.settings;
        let sets = [
            (Role::Server, host::SERVER_CPUS, &mut settings.server_cpus),
            (Role::Load, host::LOAD_CPUS, &mut settings.load_cpus),
            (
                Role::Services,
                host::SERVICE_CPUS,
                &mut settings.service_cpus,
            ),
        ];
        for (role, key, cpus) in sets.into_iter().filter(|set| !host.roles.contains(&set.0)) {
            *cpus = None;
            if let Some(entry) = entries.get(at) {
                let why = format!("applies only to a host with the role \"{}\"", role.name());
                entry
                    .section(&keys::named_host_keys())?
                    .forbid(&[key], &why)?;
            }
        }
    }
    Ok(hosts)
}

fn host(entry: &Entry, defaults: &HostSettings) -> Result<Host> {
    let (name, section) = (entry.name()?, entry.section(&keys::named_host_keys())?);
    let (settings, reach) = (settings(&section, defaults)?, reach(&section)?);
    let mut roles = Vec::new();
    for node in section
        .need_node(named_host::ROLES, &format!("host `{name}`"), "[\"load\"]")?
        .items("a list like [\"load\"]")?
    {
        let role = keys::ROLE.read(node)?;
        if roles.contains(&role) {
            return Err(node.mistake("this value is in the list twice"));
        }
        roles.push(role);
    }
    Ok(Host {
        name: name.into(),
        roles,
        address: section.get_with(named_host::ADDRESS, address)?,
        reach,
        settings,
        link_speed: section
            .get_with(named_host::LINK_SPEED, |node| node.quantity(bits_a_second))?,
    })
}

fn reach(section: &Section) -> Result<Reach> {
    let words = |node: &Node| -> Result<Vec<_>> {
        let word = |node: &Node| match node.scalar_text()? {
            word if word.contains('\0') => Err(node.mistake("an argument cannot hold a NUL")),
            word => Ok(word),
        };
        node.items("a list of words")?.iter().map(word).collect()
    };
    let Some(node) = section.node(named_host::SSH) else {
        return Ok(section
            .get_with(named_host::VIA, words)?
            .map_or(Reach::Local, Reach::Via));
    };
    section.forbid(&[named_host::VIA], "cannot be combined with `ssh`")?;
    let arguments = match &node.value {
        Value::Text(destination) => vec![destination.clone()],
        _ => words(node)?,
    };
    let destination = arguments.last().expect("there is at least one");
    if destination.is_empty()
        || destination.starts_with('-')
        || destination.contains(char::is_whitespace)
    {
        let help = "write \"user@name\", or ssh's arguments as a list that ends with it: [\"-p\", \"2222\", \"user@name\"]";
        return Err(node
            .mistake(format!("{destination:?} is not a destination for ssh"))
            .help(help));
    }
    Ok(Reach::Ssh(arguments))
}

fn address(node: &Node) -> Result<String> {
    let text = node.text()?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let why = match text.parse::<IpAddr>() {
        Ok(ip) if !ip.is_unspecified() && !ip.is_multicast() => return Ok(text.into()),
        Err(_) if text.chars().all(is_name) && text.contains(char::is_alphabetic) => {
            return Ok(text.into());
        }
        Ok(_) => "this is not the address of one host",
        Err(_) => "this is not an IP address or a host name",
    };
    Err(node
        .mistake(why)
        .help("give the one at which the other hosts reach it, with no port: \"10.0.0.1\""))
}

/// Reads `1Gbit`, `1 Gbit/s` or `1Gbps`.
fn bits_a_second(text: &str) -> std::result::Result<f64, String> {
    let speed = ["bit/s", "bit", "bps"].iter().find_map(|unit| {
        let scaled = text.trim().strip_suffix(unit)?;
        let scales = [('k', 1e3), ('M', 1e6), ('G', 1e9)];
        scales.iter().find_map(|&(prefix, scale)| {
            Some(scaled.strip_suffix(prefix)?.trim().parse::<f64>().ok()? * scale)
        })
    });
    speed
        .filter(|speed| speed.is_finite() && *speed > 0.0)
        .ok_or_else(|| format!("{text:?} is not a speed: write it like \"100Mbit\" or \"10Gbit\""))
}

fn cpus(node: &Node) -> Result<Vec<usize>> {
    let text = node
        .scalar_text()
        .map_err(|mistake| mistake.help("list CPUs like \"0-3,6\""))?;

    let mut cpus = std::collections::BTreeSet::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        match (first.trim().parse::<usize>(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last && last <= limits::CPU => {
                cpus.extend(first..=last)
            }
            _ => {
                let help = format!(
                    "list CPUs like \"0-3,6\", up to the limit of {}",
                    limits::CPU
                );
                return Err(node
                    .mistake(format!("`{part}` is not a CPU or a range of CPUs"))
                    .help(help));
            }
        }
    }
    Ok(cpus.into_iter().collect())
}
