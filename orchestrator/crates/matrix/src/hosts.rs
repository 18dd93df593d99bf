//! `[host]` and `[hosts.NAME]`

use std::net::IpAddr;

use photofinish_model::plan::{
    Governor, Host, HostSettings, Plan, Program, Reach, Role, Transport, Turbo, param_text,
};
use photofinish_model::record::LOCAL;

use super::limits;
use super::mistake::{Mistake, Result, Site};
use super::read::Table;
use super::tree::{Entry, Node, Value};

const SETTINGS: &[&str] = &[
    "governor",
    "turbo",
    "server_cpus",
    "load_cpus",
    "service_cpus",
];
const KEYS: &[&str] = &["roles", "address", "ssh", "via", "link_speed"];

/// `[host]`
pub(crate) fn defaults(root: &Table) -> Result<HostSettings> {
    settings(&root.table("host", SETTINGS)?, &HostSettings::default())
}

fn settings(table: &Table, defaults: &HostSettings) -> Result<HostSettings> {
    let governors = [
        ("performance", Governor::Performance),
        ("keep", Governor::Keep),
    ];
    let turbos = [("keep", Turbo::Keep), ("off", Turbo::Off)];
    Ok(HostSettings {
        governor: table
            .get("governor", |node| node.choice(&governors))?
            .unwrap_or(defaults.governor),
        turbo: table
            .get("turbo", |node| node.choice(&turbos))?
            .unwrap_or(defaults.turbo),
        server_cpus: table
            .get("server_cpus", cpus)?
            .or(defaults.server_cpus.clone()),
        load_cpus: table.get("load_cpus", cpus)?.or(defaults.load_cpus.clone()),
        service_cpus: table
            .get("service_cpus", cpus)?
            .or(defaults.service_cpus.clone()),
    })
}

/// With every role given to some host, unless there are none.
pub(crate) fn read(root: &Table, defaults: &HostSettings) -> Result<Vec<Host>> {
    let Some(node) = root.node("hosts") else {
        return Ok(Vec::new());
    };
    let entries = limits::parts(node, node.entries()?, "hosts")?;
    let mut hosts: Vec<Host> = Vec::new();
    for entry in entries {
        let host = host(entry, defaults)?;
        hosts
            .iter()
            .try_for_each(|other| check_apart(&host, other, &entry.site))?;
        hosts.push(host);
    }
    for role in Role::ALL {
        if of(&hosts, role).is_none() {
            let at = stand_in(&mut hosts, role, defaults)?;
            hosts[at].roles.push(role);
        }
    }
    for (at, host) in hosts.iter_mut().enumerate() {
        host.roles.sort();
        let sets = [
            (Role::Server, "server_cpus", &mut host.settings.server_cpus),
            (Role::Load, "load_cpus", &mut host.settings.load_cpus),
            (
                Role::Services,
                "service_cpus",
                &mut host.settings.service_cpus,
            ),
        ];
        for (role, key, cpus) in sets.into_iter().filter(|set| !host.roles.contains(&set.0)) {
            *cpus = None;
            if let Some(entry) = entries.get(at) {
                let why = format!("applies only to a host with the role \"{}\"", role.name());
                table(entry)?.forbid(&[key], &why)?;
            }
        }
    }
    Ok(hosts)
}

pub(crate) fn of(hosts: &[Host], role: Role) -> Option<&Host> {
    hosts.iter().find(|host| host.roles.contains(&role))
}

/// Who takes a role that nobody was given: the server's host the services, and this machine the rest.
fn stand_in(hosts: &mut Vec<Host>, role: Role, defaults: &HostSettings) -> Result<usize> {
    let fits = |host: &Host| match role {
        Role::Services => host.roles.contains(&Role::Server),
        Role::Server | Role::Load => host.reach == Reach::Local,
    };
    if let Some(at) = hosts.iter().position(fits) {
        return Ok(at);
    }
    if hosts.iter().any(|host| host.name == LOCAL) {
        let message = format!(
            "no host has the role \"{}\", and the name `{LOCAL}` is taken",
            role.name()
        );
        return Err(Mistake::new(message).help("give the role to a host"));
    }
    hosts.push(Host {
        name: LOCAL.into(),
        roles: Vec::new(),
        address: None,
        reach: Reach::Local,
        settings: defaults.clone(),
        link_speed: None,
    });
    Ok(hosts.len() - 1)
}

fn check_apart(host: &Host, other: &Host, site: &Site) -> Result<()> {
    let (name, is_shared) = (&other.name, |role: &&Role| {
        **role != Role::Load && other.roles.contains(role)
    });
    if let Some(role) = host.roles.iter().find(is_shared) {
        let message = format!(
            "`{name}` has the role \"{}\" already, and only \"load\" may be on several hosts",
            role.name()
        );
        return Err(site.mistake(message));
    }
    if host.reach == Reach::Local && other.reach == Reach::Local {
        let mistake = site.mistake(format!("this host and `{name}` are both this machine"));
        return Err(mistake.help("add `ssh` or `via`, or give one host all their `roles`"));
    }
    Ok(())
}

/// Whether each host can reach those that it has to, now that the plan's cells are known.
pub(crate) fn check(plan: &Plan, root: &Table) -> Result<()> {
    let (Some(server), Some(services)) = (
        of(&plan.hosts, Role::Server),
        of(&plan.hosts, Role::Services),
    ) else {
        return Ok(());
    };
    let starts_servers = plan
        .cells
        .iter()
        .any(|cell| !matches!(cell.server.program, Program::Url(_)));
    let is_far_load = |host: &&Host| host.roles.contains(&Role::Load) && *host != server;
    let callers = [
        (
            server,
            plan.hosts
                .iter()
                .find(is_far_load)
                .filter(|_| starts_servers),
        ),
        (
            services,
            Some(server).filter(|_| server != services && plan.starts_services()),
        ),
    ];
    for (host, caller) in callers {
        let Some(caller) = caller.filter(|_| host.address.is_none()) else {
            continue;
        };
        let message = format!(
            "`{}` needs an `address` at which `{}` can reach it",
            host.name, caller.name
        );
        return Err(match root.named("hosts")?.iter().find(|entry| entry.key == host.name) {
            Some(entry) => entry.site.mistake(message).help("add one like `address = \"10.0.0.1\"`"),
            None => Mistake::new(message).help(format!(
                "no host has the role \"server\", so this machine takes it: add [hosts.{LOCAL}] with that role and its address"
            )),
        });
    }
    if plan.transport == Transport::Unix && server != services {
        let message = format!(
            "`transport = \"unix\"` cannot reach from `{}` to `{}`",
            server.name, services.name
        );
        return Err(Mistake::new(message).help("give one host both roles, or use \"tcp\""));
    }
    Ok(())
}

fn table(entry: &Entry) -> Result<Table<'_>> {
    entry.table(&[KEYS, SETTINGS].concat())
}

fn host(entry: &Entry, defaults: &HostSettings) -> Result<Host> {
    let (name, table) = (entry.name()?, table(entry)?);
    let (settings, reach) = (settings(&table, defaults)?, reach(&table)?);
    let mut roles = Vec::new();
    for node in table
        .need("roles", &format!("host `{name}`"), "[\"load\"]")?
        .items("a list like [\"load\"]")?
    {
        let role = node.choice(&Role::ALL.map(|role| (role.name(), role)))?;
        if roles.contains(&role) {
            return Err(node.site.mistake("this value is in the list twice"));
        }
        roles.push(role);
    }
    Ok(Host {
        name: name.into(),
        roles,
        address: table.get("address", address)?,
        reach,
        settings,
        link_speed: table.get("link_speed", |node| node.quantity(bits_a_second))?,
    })
}

fn reach(table: &Table) -> Result<Reach> {
    let words = |node: &Node| -> Result<Vec<_>> {
        let word = |node: &Node| match param_text(&node.scalar()?) {
            word if word.contains('\0') => Err(node.site.mistake("an argument cannot hold a NUL")),
            word => Ok(word),
        };
        node.items("a list of words")?.iter().map(word).collect()
    };
    let Some(node) = table.node("ssh") else {
        return Ok(table.get("via", words)?.map_or(Reach::Local, Reach::Via));
    };
    table.forbid(&["via"], "cannot be combined with `ssh`")?;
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
            .site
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
        .site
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
        .scalar()
        .map_err(|mistake| mistake.help("list CPUs like \"0-3,6\""))?;
    let text = param_text(&text);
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
                    .site
                    .mistake(format!("`{part}` is not a CPU or a range of CPUs"))
                    .help(help));
            }
        }
    }
    Ok(cpus.into_iter().collect())
}
