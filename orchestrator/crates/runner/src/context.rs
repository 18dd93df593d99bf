//! What a runner knows of its host and its part in the plan.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use photofinish_contract::Service;
use photofinish_load::Engine;
use photofinish_model::plan::{Cell, Host, Plan, Program, Reach, Role};
use photofinish_model::record::Cpus;
use photofinish_model::secrets;
use photofinish_protocol::{Opened, Opening, ServerId, TrialError};

use super::host::{self, Demand};
use super::os;
use super::processes::ProcessTree;
use super::scratch::Scratch;
use super::trial::{self};
use crate::wire::Outbox;

pub(crate) struct HostContext {
    pub plan: Plan,
    pub host: Host,
    pub engine: Engine,
    /// Where its servers and services listen, if not on loopback.
    pub address: Option<IpAddr>,
    /// The CPUs that it may use, by physical core.
    pub cores: Vec<Vec<usize>>,
    pub cpus: Cpus,
    /// Whether a quota is too small for those, so that busy-waiting would take the server's time.
    pub is_rationed: bool,
    /// The root of each service's processes, once they have started here.
    pub services: OnceCell<BTreeMap<Service, i32>>,
    /// PostgreSQL's process for our own connection, whose work is not a server's.
    pub own_backend: std::cell::Cell<Option<i32>>,
    /// The processes of each server that is up here.
    pub servers: RefCell<HashMap<ServerId, ProcessTree>>,
    /// The warnings that have been given, since every trial of a server would repeat them.
    warned: RefCell<HashSet<String>>,
    /// The version of each program that has listened here.
    pub versions: RefCell<HashMap<PathBuf, String>>,
    /// The labels of the servers that have got as far as a reply.
    pub have_been_up: RefCell<HashSet<String>>,
    certificate: OnceCell<trial::Certificate>,
    pub outbox: Outbox,
    pub scratch: Scratch,
}

impl HostContext {
    /// Refuses what this host cannot give, and starts nothing.
    pub(crate) fn open(opening: Opening, outbox: Outbox) -> Result<Self> {
        let Opening {
            mut plan,
            host,
            engine,
            files,
        } = opening;
        secrets::learn_plan(&plan);
        os::adopt_orphans()?;
        let has = |role| host.roles.contains(&role);
        let cores = host::cores(&photofinish_load::allowed_cpus()?);
        let demand = Demand {
            roles: &host.roles,
            starts_services: plan.starts_services(),
            server_cpus: Vec::from_iter(plan.cells.iter().flat_map(|cell| cell.server.cpus)),
            kinds: os::cpu_kinds(&cores.concat()),
        };
        let (settings, quota) = (&host.settings, os::cpu_quota());
        let given = [
            &settings.server_cpus,
            &settings.load_cpus,
            &settings.service_cpus,
        ];
        let usable = match quota.filter(|_| given.iter().all(|cpus| cpus.is_none())) {
            Some(quota) => host::within_quota(&cores, quota, &host.roles),
            None => cores.clone(),
        };
        let cpus = host::assign(&usable, settings, &demand)?;
        os::allow_descriptors(connections(&plan, &host))?;
        let listens = has(Role::Server) || has(Role::Services);
        let address = host.address.as_deref().filter(|_| listens);
        let address = address.map(host::network::own_address).transpose()?;
        if has(Role::Server) {
            for cell in &mut plan.cells {
                trial::check_port(&cell.server)?;
                if host.reach != Reach::Local {
                    choose_folder(cell)?;
                }
            }
        }

        for undone in super::recover().unwrap_or_else(|error| vec![format!("{error:#}")]) {
            outbox.note(undone);
        }
        let scratch = Scratch::create(outbox.clone())?;
        unpack(&files, &mut plan, &scratch).context("cannot store the matrix's files")?;
        Ok(Self {
            plan,
            host,
            engine,
            address,
            cores,
            is_rationed: quota.is_some_and(|quota| quota < cpus.all().len() as f64),
            cpus,
            services: OnceCell::new(),
            own_backend: None.into(),
            servers: RefCell::default(),
            warned: RefCell::default(),
            versions: RefCell::default(),
            have_been_up: RefCell::default(),
            certificate: OnceCell::new(),
            outbox,
            scratch,
        })
    }

    pub(crate) fn opened(&self) -> Opened {
        let cells = self.plan.cells.iter().enumerate();
        let unfit = cells.filter(|_| self.has(Role::Server));
        let unfit = unfit.filter_map(|(index, cell)| Some((index, self.fits(cell).err()?)));
        Opened {
            address: self.address,
            cpus: self.cpus.clone(),
            boot: os::boot_id(),
            unfit: unfit.collect(),
            free_bytes: os::free_bytes(),
            descriptors: os::descriptor_limit(),
        }
    }

    fn fits(&self, cell: &Cell) -> Result<(), TrialError> {
        trial::preflight::cpus(cell, &self.cpus.server, self.cores.concat().len())?;
        trial::preflight::wire(&self.plan, cell)?;
        trial::preflight::limits(cell)
    }

    pub(crate) fn certificate(&self) -> Result<&trial::Certificate> {
        if let Some(made) = self.certificate.get() {
            return Ok(made);
        }
        let made = trial::Certificate::new(self.address, self.scratch.path());
        let made = made.context("cannot make a certificate")?;
        Ok(self.certificate.get_or_init(|| made))
    }

    pub(crate) fn warn_once(&self, warning: String) {
        if self.warned.borrow_mut().insert(warning.clone()) {
            self.outbox.note(format!("warning: {warning}"));
        }
    }

    pub(crate) fn has(&self, role: Role) -> bool {
        self.host.roles.contains(&role)
    }

    /// The CPUs that the cell's server gets on this host.
    pub(crate) fn server_cpus(&self, cell: &Cell) -> Vec<usize> {
        match cell.server.cpus {
            Some(count) => host::choose(&self.cores, &self.cpus, count as usize),
            None => self.cpus.server.clone(),
        }
    }
}

/// The most connections that the load can hold open on this host.
fn connections(plan: &Plan, host: &Host) -> u32 {
    let makes_load = |host: &&Host| host.roles.contains(&Role::Load);
    let loads = plan.cells.iter().map(|cell| cell.workload.load());
    let most = loads.map(|load| load.connections()).max().unwrap_or(0);
    match (makes_load(&host), host.roles.contains(&Role::Server)) {
        (false, _) => 0,
        (true, true) => most,
        (true, false) => most.div_ceil(plan.hosts.iter().filter(makes_load).count().max(1) as u32),
    }
}

/// Another host need not have the matrix's folder, but it has to have one that was asked for.
fn choose_folder(cell: &mut Cell) -> Result<()> {
    if let Program::Command { cwd, cwd_given, .. } = &mut cell.server.program
        && !cwd.is_dir()
    {
        ensure!(
            !*cwd_given,
            "`{}` is to run in {}, and there is no such folder there. A server's files are not \
            copied: put them on its host, and give that folder as `cwd`",
            cell.server.name,
            cwd.display()
        );
        *cwd = std::env::current_dir().context("cannot find the login folder")?;
    }
    Ok(())
}

/// Writes the files that came with the plan where only this user can read them, and puts their
/// new paths into the plan.
fn unpack(files: &BTreeMap<String, String>, plan: &mut Plan, scratch: &Scratch) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    if files.is_empty() {
        return Ok(());
    }
    let folder = scratch.path().join("files");
    std::fs::DirBuilder::new().mode(0o700).create(&folder)?;
    for (sha256, content) in files {
        std::fs::write(folder.join(sha256), BASE64_STANDARD.decode(content)?)?;
    }
    for file in plan.files_mut() {
        if files.contains_key(&file.sha256) {
            file.path = folder.join(&file.sha256);
        }
    }
    Ok(())
}
