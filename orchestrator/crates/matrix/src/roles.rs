//! Which host has which role, and whether the hosts can reach each other.

use photofinish_model::plan::{Host, HostSettings, Plan, Program, Reach, Role, Transport};
use photofinish_model::record::LOCAL;

use super::keys::root;
use super::mistake::{Mistake, Result, Span};
use super::section::Section;

pub(crate) fn host_of(hosts: &[Host], role: Role) -> Option<&Host> {
    hosts.iter().find(|host| host.roles.contains(&role))
}

/// Gives out the roles that the file gave to no host.
pub(crate) fn fill(hosts: &mut Vec<Host>, defaults: &HostSettings) -> Result<()> {
    for role in Role::ALL {
        if host_of(hosts, role).is_none() {
            let at = default_host(hosts, role, defaults)?;
            hosts[at].roles.push(role);
        }
    }
    Ok(())
}

/// The server's host for the services, and otherwise this machine, which is added if need be.
fn default_host(hosts: &mut Vec<Host>, role: Role, defaults: &HostSettings) -> Result<usize> {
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

/// Refuses two hosts that share a role other than the load, or that are one machine.
pub(crate) fn check_apart(host: &Host, other: &Host, span: &Span) -> Result<()> {
    let (name, is_shared) = (&other.name, |role: &&Role| {
        **role != Role::Load && other.roles.contains(role)
    });
    if let Some(role) = host.roles.iter().find(is_shared) {
        let message = format!(
            "`{name}` has the role \"{}\" already, and only \"load\" may be on several hosts",
            role.name()
        );
        return Err(span.mistake(message));
    }
    if host.reach == Reach::Local && other.reach == Reach::Local {
        let mistake = span.mistake(format!("this host and `{name}` are both this machine"));
        return Err(mistake.help("add `ssh` or `via`, or give one host all their `roles`"));
    }
    Ok(())
}

/// Whether each host can reach those that it has to, now that the plan's cells are known.
pub(crate) fn check_reach(plan: &Plan, root: &Section) -> Result<()> {
    let (Some(server), Some(services)) = (
        host_of(&plan.hosts, Role::Server),
        host_of(&plan.hosts, Role::Services),
    ) else {
        return Ok(());
    };
    let starts_servers = plan
        .cells
        .iter()
        .any(|cell| !matches!(cell.server.program, Program::Url(_)));
    let is_remote_load = |host: &&Host| host.roles.contains(&Role::Load) && *host != server;
    let callers = [
        (
            server,
            plan.hosts
                .iter()
                .find(is_remote_load)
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
        return Err(match root.named(root::HOSTS)?.iter().find(|entry| entry.key == host.name) {
            Some(entry) => entry.mistake(message).help("add one like `address = \"10.0.0.1\"`"),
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
