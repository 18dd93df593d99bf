//! Crosses the workloads' settings with the servers' settings.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use photofinish_contract::{MAX_THREADS, Service};
use photofinish_model::plan::{Cell, Params, Pick, Program, Source, Workload};

use super::headroom::Searches;
use super::keys::{postgres, workload};
use super::limits::{PlanSize, check_cells};
use super::mistake::{Mistake, Result};
use super::servers::ServerSetting;
use super::services::{Axis, MEMCACHED_POOL, ServiceSettings};
use super::workloads::WorkloadSetting;

/// `wanted` says which cells to keep.
pub(crate) fn cross(
    workloads: Vec<WorkloadSetting>,
    servers: &[ServerSetting],
    services: &[ServiceSettings],
    mut wanted: impl FnMut(&Cell) -> bool,
) -> Result<Vec<Cell>> {
    let (mut cells, mut size) = (Vec::new(), PlanSize::default());
    for settings in workloads.chunk_by(|a, b| a.workload.name == b.workload.name) {
        let mut searches = Searches::default();
        for WorkloadSetting { workload, headroom } in settings {
            let entered: Vec<_> = servers
                .iter()
                .filter(|server| enters(server, workload))
                .collect();
            for conditions in Conditions::all(workload, &entered, services)? {
                let mut labels = HashSet::new();
                for (at, server) in servers.iter().enumerate() {
                    if !enters(server, &conditions.workload) {
                        continue;
                    }
                    let cell = conditions.cell(server, services)?;
                    if labels.insert(cell.server.label()) && wanted(&cell) {
                        check_events(&cell, services)?;
                        check_prefix(&cell)?;
                        if *headroom {
                            searches.add(at, &cell)?;
                        }
                        cells.push(size.count(cell)?);
                        check_cells(cells.len())?;
                    }
                }
            }
        }
        for cell in searches.into_cells() {
            if wanted(&cell) {
                cells.push(size.count(cell)?);
            }
        }
    }
    check_cells(cells.len())?;
    let mut ids = HashSet::new();
    if let Some(cell) = cells.iter().find(|cell| !ids.insert(&cell.id)) {
        let mistake = Mistake::new(format!("two cells would both be called `{}`", cell.id));
        return Err(mistake.help("rename a server or a workload"));
    }
    Ok(cells)
}

fn enters(server: &ServerSetting, workload: &Workload) -> bool {
    let fits = |pick: &Pick| {
        (pick.workloads.is_empty() || pick.workloads.contains(&workload.name))
            && pick.axes.iter().all(|(axis, wanted)| {
                // A key that is no axis here has one value, and nothing to choose from.
                workload
                    .params
                    .get(axis)
                    .is_none_or(|value| wanted.lists(value))
            })
    };
    let picks = server.workloads.as_ref();
    picks.is_none_or(|picks| picks.iter().any(fits))
}

fn needs(
    server: &ServerSetting,
    workload: &Workload,
    services: &[ServiceSettings],
) -> Vec<Service> {
    let by_endpoint = || {
        let services = services.iter().map(|settings| settings.service);
        services.filter(|&service| workload.uses(service)).collect()
    };
    server.services.clone().unwrap_or_else(by_endpoint)
}

/// No path can follow a query.
fn check_prefix(cell: &Cell) -> Result<()> {
    let has_query = matches!(&cell.server.program, Program::Url(url) if url.contains('?'));
    let has_path = cell.workload.all_classes().any(|class| class.path != "/");
    if has_query && (has_path || cell.workload.replays().next().is_some()) {
        let (server, workload) = (&cell.server.name, &cell.workload.name);
        let message = format!(
            "the `url` of `{server}` has a query, so no path of `{workload}` can follow it"
        );
        return Err(Mistake::new(message).help("move the query to the workload's path"));
    }
    Ok(())
}

fn check_events(cell: &Cell, services: &[ServiceSettings]) -> Result<()> {
    for ServiceSettings {
        service, source, ..
    } in services
    {
        if !cell
            .workload
            .events
            .iter()
            .any(|event| event.action.service() == Some(*service))
        {
            continue;
        }
        let what = format!(
            "workload `{}` pauses or restarts {service}",
            cell.workload.name
        );
        if let Source::Url(_) = source {
            let mistake = Mistake::new(format!("{what}, which is given by `url`"));
            return Err(mistake
                .help("that is done only to a service that photofinish starts: leave out `url`"));
        }
        if !cell.pools.contains_key(service) {
            let mistake = Mistake::new(format!(
                "{what}, which server `{}` does not get there",
                cell.server.name
            ));
            return Err(mistake.help("ask for an endpoint that uses it, list it in the server's `services`, or see the server's `workloads`"));
        }
    }
    Ok(())
}

/// What the cells of a table share: a workload setting, and one value on each axis of its services.
#[derive(Clone)]
struct Conditions {
    workload: Workload,
    pools: BTreeMap<Service, u32>,
    delay: Option<Duration>,
    /// What a server's keys can be tied to.
    values: Params,
}

impl Conditions {
    fn all(
        workload: &Workload,
        entered: &[&ServerSetting],
        services: &[ServiceSettings],
    ) -> Result<Vec<Self>> {
        let needed: BTreeSet<_> = entered
            .iter()
            .flat_map(|server| needs(server, workload, services))
            .collect();
        let is_tied_to = |name| entered.iter().any(|server| server.is_tied_to(name));
        let mut values = workload.params.clone();
        values
            .entry(workload::CONNECTIONS.name.into())
            .or_insert(workload.load().connections().into());
        let mut all = vec![Self {
            workload: workload.clone(),
            pools: BTreeMap::new(),
            delay: None,
            values,
        }];
        for settings in services {
            let service = settings.service;
            // `pool` is PostgreSQL's, unless memcached is the only service.
            let owner = needed.first().copied().unwrap_or(Service::Postgres);
            let name = if service == owner {
                postgres::POOL.name
            } else {
                MEMCACHED_POOL
            };
            if needed.contains(&service) || (service >= owner && is_tied_to(name)) {
                all = multiply(&all, name, &settings.pool, |conditions, size| {
                    _ = conditions.pools.insert(service, size)
                })?;
            }
            if let Some(delay) = settings
                .delay
                .as_ref()
                .filter(|_| needed.contains(&service))
            {
                all = multiply(&all, postgres::DELAY.name, delay, |conditions, delay| {
                    conditions.delay = Some(delay)
                })?;
            }
        }
        Ok(all)
    }

    fn cell(&self, server: &ServerSetting, services: &[ServiceSettings]) -> Result<Cell> {
        let workload = self.workload.clone();
        let needed = needs(server, &workload, services).into_iter();
        let pools: BTreeMap<_, _> = needed
            .map(|service| (service, self.pools[&service]))
            .collect();
        let mut server = server.for_workload(&self.values, !pools.is_empty())?;
        if let Program::Builtin(builtin) = &mut server.program
            && builtin.has_thread_pool()
        {
            let connections = workload.load().connections();
            builtin.threads.get_or_insert(connections.min(MAX_THREADS));
        }
        Ok(Cell {
            id: format!("{}/{}", workload.label(), server.label()),
            delay: self
                .delay
                .filter(|_| pools.contains_key(&Service::Postgres)),
            pools,
            server,
            workload,
        })
    }
}

fn multiply<T: Copy>(
    all: &[Conditions],
    name: &str,
    axis: &Axis<T>,
    choose: impl Fn(&mut Conditions, T),
) -> Result<Vec<Conditions>> {
    check_cells(all.len() * axis.values.len())?;
    let mut product = Vec::new();
    for conditions in all {
        for (written, value) in &axis.values {
            let mut conditions = conditions.clone();
            choose(&mut conditions, *value);
            conditions
                .values
                .entry(name.into())
                .or_insert(written.clone());
            let Workload {
                name: workload,
                params,
                ..
            } = &mut conditions.workload;
            if axis.is_list && params.insert(name.into(), written.clone()).is_some() {
                return Err(Mistake::new(format!(
                    "`{name}` is both an axis and one of the `params` of `{workload}`"
                )));
            }
            product.push(conditions);
        }
    }
    Ok(product)
}
