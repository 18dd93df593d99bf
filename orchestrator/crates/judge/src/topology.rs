//! Which host and CPUs each role had. A CPU's number means something only together with its host.

use photofinish_contract::Service;
use photofinish_model::plan::Role;
use photofinish_model::record::{Header, HostState, Measurement, Origin, Resources};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub server: CpuPlacement,
    pub services: CpuPlacement,
    pub loads: Vec<CpuPlacement>,
    /// Services that we did not start, and so cannot sample. Their samples are those of a relay.
    pub unsampled: Vec<Service>,
}

/// The CPUs that one role has on one host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CpuPlacement {
    pub host: String,
    /// Several hosts can be one machine, which then goes by the name of the first.
    pub machine: String,
    pub cpus: Vec<usize>,
}

impl Topology {
    pub(crate) fn of(header: &Header) -> Self {
        let places = |role, cpus: fn(&HostState) -> &Vec<usize>| {
            let hosts = header.hosts.iter();
            hosts
                .filter(move |(_, host)| host.roles.contains(&role))
                .map(move |(name, host)| CpuPlacement {
                    host: name.clone(),
                    machine: host.same_machine_as.as_ref().unwrap_or(name).clone(),
                    cpus: cpus(host).clone(),
                })
        };
        let first = |role, cpus| places(role, cpus).next().unwrap_or_default();
        let states = header.hosts.values().flat_map(|host| &host.services);
        let foreign =
            states.filter(|(_, state)| matches!(state.from, Origin::Url | Origin::Compose));
        Self {
            unsampled: foreign.map(|(&service, _)| service).collect(),
            server: first(Role::Server, |host| &host.cpus.server),
            services: first(Role::Services, |host| &host.cpus.services),
            loads: places(Role::Load, |host| &host.cpus.load).collect(),
        }
    }

    /// The topology of one trial, whose server may have had only some of the server CPUs.
    pub(crate) fn during(&self, trial: &Measurement) -> Self {
        let mut topology = self.clone();
        if let Some(cpus) = &trial.server_cpus {
            topology.server.cpus.clone_from(cpus);
        }
        topology
    }

    /// Each host once, the server's first.
    pub fn hosts(&self) -> Vec<&str> {
        let mut hosts = vec![self.server.host.as_str()];
        for place in self.loads.iter().chain([&self.services]) {
            if !place.host.is_empty() && !hosts.contains(&place.host.as_str()) {
                hosts.push(&place.host);
            }
        }
        hosts
    }

    /// The hosts that run on CPUs of another.
    pub(crate) fn crowded_hosts(&self) -> Vec<&str> {
        let places = || self.loads.iter().chain([&self.server, &self.services]);
        let is_crowded =
            |own: &CpuPlacement| places().any(|it| it.host != own.host && it.overlaps(own));
        let mut hosts = self.hosts();
        hosts.retain(|&host| places().any(|own| own.host == host && is_crowded(own)));
        hosts
    }

    /// What `host` sampled, if its window was long enough to divide by.
    pub(crate) fn samples<'a>(&self, trial: &'a Measurement, host: &str) -> Option<&'a Resources> {
        if host == self.server.host {
            return trial.sampled();
        }
        let resources = trial.hosts.get(host)?.resources.as_ref();
        resources.filter(|resources| resources.elapsed_s > 0.0)
    }

    pub(crate) fn has_sampled(&self, resources: &Resources, service: &Service) -> bool {
        resources.services.contains_key(service) && !self.unsampled.contains(service)
    }
}

impl CpuPlacement {
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.machine == other.machine && self.cpus.iter().any(|cpu| other.cpus.contains(cpu))
    }
}
