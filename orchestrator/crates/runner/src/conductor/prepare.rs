//! Makes the hosts ready: checks them all, then starts the services, builds, tunes, and
//! checks that the servers answer alike.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use photofinish_load::Engine;
use photofinish_model::plan::{Body, Database, Host, Plan, Program, Reach, Role};
use photofinish_model::record;
use photofinish_model::units::show_cpus;
use photofinish_protocol::{
    BuildRequest, HostRequest, Opened, Opening, Request, ServicesRequest, TrialError,
};

use super::room::Limits;
use super::{Conductor, Runners, network};
use crate::host;

pub enum PrepareError {
    /// The matrix asks for something that a host cannot give.
    Refused(anyhow::Error),
    /// The network is not as the matrix says, or not yet.
    Unreachable(anyhow::Error),
}

impl<'a> Conductor<'a> {
    pub async fn prepare(
        runners: &'a Runners,
        plan: &'a Plan,
        engine: Engine,
    ) -> Result<Self, PrepareError> {
        use PrepareError::{Refused, Unreachable};
        let opened = open(runners, plan, engine).await.map_err(Refused)?;
        network::check(runners, plan).await.map_err(Unreachable)?;
        let mut conductor = Self {
            runners,
            plan,
            hosts: BTreeMap::new(),
            crowded: crowded(runners, &opened),
            errors: opened.iter().flat_map(|host| host.unfit.clone()).collect(),
            differences: HashMap::new(),
            limits: Limits::new(runners, &opened),
        };
        let services_host = runners.first(Role::Services);
        let refused = |error| Refused(anyhow!(refusal(runners, services_host, error)));
        let services = runners.services(ServicesRequest::Start).await;
        let services = services.map_err(refused)?;
        conductor.build().await;

        let peers = Vec::from_iter(opened.iter().filter_map(|host| host.address));
        let tuning = runners.every_host(|_, answer| HostRequest::Tune(peers.clone(), answer));
        let mut hosts = tuning.await.map_err(refused)?;
        hosts[services_host].services = services;
        for (index, host) in hosts.iter_mut().enumerate() {
            let first = (0..index).find(|&other| opened[other].is_same_machine(&opened[index]));
            host.same_machine_as = first.map(|first| runners.hosts[first].name.clone());
        }
        let mut here = record::Cpus::default();
        for (host, tuned) in runners.hosts.iter().zip(hosts) {
            if host.reach == Reach::Local {
                here.server.extend(&tuned.cpus.server);
                here.load.extend(&tuned.cpus.load);
                here.services.extend(&tuned.cpus.services);
            }
            conductor.hosts.insert(host.name.clone(), tuned);
        }
        host::step_aside(&here);
        conductor.check_replies().await;
        Ok(conductor)
    }

    /// Checks each server's `requires` and runs its `build`, once.
    async fn build(&mut self) {
        let (runners, cells) = (self.runners, &self.plan.cells);
        let (host, mut done) = (runners.first(Role::Server), HashMap::new());
        for (index, cell) in cells.iter().enumerate() {
            let server = &cell.server;
            let Program::Command {
                build,
                cwd,
                requires,
                ..
            } = &server.program
            else {
                continue;
            };
            let preparing = async {
                let require = |answer| Request::Build(BuildRequest::Require(index, answer));
                runners.call(host, require).await?;
                if build.is_none() {
                    return Ok(());
                }
                // A service that only some of its cells need must not hold back the others.
                let mut pools = cell.pools.clone();
                let own = cells.iter().filter(|cell| cell.server.name == server.name);
                own.for_each(|cell| pools.retain(|service, _| cell.pools.contains_key(service)));
                let lend = |answer| ServicesRequest::Environment(pools, answer);
                let environment = runners.services(lend).await?;
                let request =
                    |answer| Request::Build(BuildRequest::Build(index, environment, answer));
                runners.call(host, request).await
            };
            let check = requires.as_ref().map(|requires| &requires.check);
            let result = match done.entry((&server.name, check, build, cwd)) {
                Entry::Occupied(built) => built.into_mut(),
                Entry::Vacant(unbuilt) => unbuilt.insert(preparing.await),
            };
            if let Err(error) = result {
                self.errors.insert(index, error.clone());
            }
        }
    }
}

fn refusal(runners: &Runners, host: usize, TrialError { reason, .. }: TrialError) -> String {
    match runners.name(host) {
        Some(name) => format!("host `{name}`: {reason}"),
        None => reason,
    }
}

/// The error has every host's refusal.
async fn open(runners: &Runners, plan: &Plan, engine: Engine) -> Result<Vec<Opened>> {
    let mut calls = Vec::new();
    for (index, host) in runners.hosts.iter().enumerate() {
        let opening = Box::new(opening(plan, host, engine)?);
        calls.push(runners.call(index, |answer| Request::Open(opening, answer)));
    }
    let (mut opened, mut refusals) = (Vec::new(), Vec::new());
    for (index, call) in calls.into_iter().enumerate() {
        match call.await {
            Ok(host) => opened.push(host),
            Err(error) => refusals.push(refusal(runners, index, error)),
        }
    }
    anyhow::ensure!(refusals.is_empty(), "{}", refusals.join("\n"));
    Ok(opened)
}

/// A host gets only the files that it needs, and one that just makes load gets none of the secrets
/// of the servers or the services.
fn opening(plan: &Plan, host: &Host, engine: Engine) -> Result<Opening> {
    let has = |role| host.roles.contains(&role);
    let mut plan = plan.clone();
    for other in &mut plan.hosts {
        other.reach = Reach::Local;
    }
    if !has(Role::Services) {
        plan.database = Database::default();
        plan.services.clear();
        plan.items.clear();
    }
    if !has(Role::Services) && !has(Role::Server) {
        for server in plan.cells.iter_mut().map(|cell| &mut cell.server) {
            server.env.clear();
            if let Program::Command {
                command,
                build,
                requires,
                ..
            } = &mut server.program
            {
                (*command, *build, *requires) = Default::default();
            }
        }
    }
    let scripts = [plan.database.setup.clone(), plan.database.reset.clone()];
    let mut files = BTreeMap::new();
    let servers = plan.cells.iter().map(|cell| &cell.server);
    let authorities = Vec::from_iter(servers.filter_map(|it| it.verification.ca.clone()));
    for file in plan.files_mut() {
        let is_needed = has(Role::Load)
            || authorities.contains(file)
            || scripts.contains(&Some(Body::File(file.clone())));
        if is_needed && host.reach != Reach::Local && !files.contains_key(&file.sha256) {
            files.insert(file.sha256.clone(), BASE64_STANDARD.encode(file.read()?));
        }
    }
    Ok(Opening {
        plan,
        host: host.clone(),
        engine,
        files,
    })
}

/// Which hosts run on another's CPUs, as containers on one machine may. The user is told.
fn crowded(runners: &Runners, opened: &[Opened]) -> Vec<bool> {
    let cpus =
        |Opened { cpus, .. }: &Opened| [&cpus.server[..], &cpus.load, &cpus.services].concat();
    let shared = |one: usize| {
        let mut own = cpus(&opened[one]);
        let is_neighbour =
            |&other: &usize| other != one && opened[other].is_same_machine(&opened[one]);
        let neighbours = (0..opened.len()).filter(is_neighbour);
        let theirs = Vec::from_iter(neighbours.flat_map(|other| cpus(&opened[other])));
        own.retain(|cpu| theirs.contains(cpu));
        own.sort_unstable();
        own.dedup();
        own
    };
    let shared = Vec::from_iter((0..opened.len()).map(shared));
    let hosts = runners.hosts.iter().zip(&shared);
    let hosts = hosts.filter(|(_, cpus)| !cpus.is_empty());
    let hosts =
        Vec::from_iter(hosts.map(|(host, cpus)| format!("`{}` ({})", host.name, show_cpus(cpus))));
    if !hosts.is_empty() {
        runners.note(format!(
            "warning: these hosts are on one machine with another, and share those CPUs with it: {}. \
            Give each its own with `server_cpus`, `load_cpus` and `service_cpus`",
            hosts.join(", ")
        ));
    }
    shared.iter().map(|cpus| !cpus.is_empty()).collect()
}
