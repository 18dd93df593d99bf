//! Crosses the workloads' settings with the servers' settings.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use photofinish_contract::{MAX_THREADS, Service};
use photofinish_model::plan::{Cell, HEADROOM, Load, Params, Pick, Program, Source, Workload};

use super::limits;
use super::mistake::{Mistake, Result};
use super::servers::Entrant;
use super::services::{Axis, ServiceSettings};
use super::workloads::Course;

/// Counts the bytes of the settings made so far, which axes multiply.
#[derive(Default)]
pub(crate) struct Size(usize);

impl Size {
    pub(crate) fn admit<T: serde::Serialize>(&mut self, item: T) -> Result<T> {
        self.0 += serde_json::to_vec(&item)
            .map_err(|error| Mistake::new(error.to_string()))?
            .len();
        if self.0 > limits::PLAN_BYTES {
            let message = format!(
                "the settings of all cells together pass the limit of {} MiB",
                limits::PLAN_BYTES >> 20
            );
            return Err(Mistake::new(message).help("move a large `body` to a `body_file`"));
        }
        Ok(item)
    }
}

pub(crate) fn check_count(cells: usize) -> Result<()> {
    if cells > limits::CELLS {
        let message = format!(
            "the matrix has at least {cells} cells, and the limit is {}",
            limits::CELLS
        );
        return Err(Mistake::new(message).help("shorten an axis, or split the matrix"));
    }
    Ok(())
}

/// `wanted` says which cells to keep.
pub(crate) fn cross(
    courses: Vec<Course>,
    entrants: &[Entrant],
    services: &[ServiceSettings],
    mut wanted: impl FnMut(&Cell) -> bool,
) -> Result<Vec<Cell>> {
    let (mut cells, mut size) = (Vec::new(), Size::default());
    for settings in courses.chunk_by(|a, b| a.workload.name == b.workload.name) {
        let mut searches = Searches::default();
        for Course { workload, headroom } in settings {
            let field: Vec<_> = entrants
                .iter()
                .filter(|entrant| enters(entrant, workload))
                .collect();
            for table in Table::all(workload, &field, services)? {
                let mut labels = HashSet::new();
                for (place, entrant) in entrants.iter().enumerate() {
                    if !enters(entrant, &table.workload) {
                        continue;
                    }
                    let cell = table.cell(entrant)?;
                    if labels.insert(cell.server.label()) && wanted(&cell) {
                        check_events(&cell, services)?;
                        if *headroom {
                            searches.add(place, &cell)?;
                        }
                        cells.push(size.admit(cell)?);
                        check_count(cells.len())?;
                    }
                }
            }
        }
        for cell in searches
            .0
            .into_iter()
            .flat_map(|(_, cells)| cells.into_values())
        {
            if wanted(&cell) {
                cells.push(size.admit(cell)?);
            }
        }
    }
    check_count(cells.len())?;
    let mut ids = HashSet::new();
    if let Some(cell) = cells.iter().find(|cell| !ids.insert(&cell.id)) {
        let mistake = Mistake::new(format!("two cells would both be called `{}`", cell.id));
        return Err(mistake.help("rename a server or a workload"));
    }
    Ok(cells)
}

fn enters(entrant: &Entrant, workload: &Workload) -> bool {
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
    let picks = entrant.workloads.as_ref();
    picks.is_none_or(|picks| picks.iter().any(fits))
}

fn needs(entrant: &Entrant, workload: &Workload) -> Vec<Service> {
    let by_endpoint = || {
        let services = super::SERVICES.into_iter().map(|(_, service)| service);
        services.filter(|&service| workload.uses(service)).collect()
    };
    entrant.services.clone().unwrap_or_else(by_endpoint)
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

/// A workload setting with one value on each axis of its services, so that servers meet as equals.
#[derive(Clone)]
struct Table {
    workload: Workload,
    pools: BTreeMap<Service, u32>,
    delay: Option<Duration>,
    /// What a server's keys can be tied to.
    values: Params,
}

impl Table {
    fn all(
        workload: &Workload,
        field: &[&Entrant],
        services: &[ServiceSettings],
    ) -> Result<Vec<Self>> {
        let needed: BTreeSet<_> = field
            .iter()
            .flat_map(|entrant| needs(entrant, workload))
            .collect();
        let is_tied_to = |name| field.iter().any(|entrant| entrant.is_tied_to(name));
        let mut values = workload.params.clone();
        values
            .entry("connections".into())
            .or_insert(workload.load().connections().into());
        let mut tables = vec![Self {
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
                "pool"
            } else {
                "memcached_pool"
            };
            if needed.contains(&service) || (service >= owner && is_tied_to(name)) {
                tables = multiply(&tables, name, &settings.pool, |table, size| {
                    _ = table.pools.insert(service, size)
                })?;
            }
            if let Some(delay) = settings
                .delay
                .as_ref()
                .filter(|_| needed.contains(&service))
            {
                tables = multiply(&tables, "delay", delay, |table, delay| {
                    table.delay = Some(delay)
                })?;
            }
        }
        Ok(tables)
    }

    fn cell(&self, entrant: &Entrant) -> Result<Cell> {
        let workload = self.workload.clone();
        let needed = needs(entrant, &workload).into_iter();
        let pools: BTreeMap<_, _> = needed
            .map(|service| (service, self.pools[&service]))
            .collect();
        let mut server = entrant.under(&self.values, !pools.is_empty())?;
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
    tables: &[Table],
    name: &str,
    axis: &Axis<T>,
    choose: impl Fn(&mut Table, T),
) -> Result<Vec<Table>> {
    check_count(tables.len() * axis.values.len())?;
    let mut product = Vec::new();
    for table in tables {
        for (written, value) in &axis.values {
            let mut table = table.clone();
            choose(&mut table, *value);
            table.values.entry(name.into()).or_insert(written.clone());
            let Workload {
                name: workload,
                params,
                ..
            } = &mut table.workload;
            if axis.is_list && params.insert(name.into(), written.clone()).is_some() {
                return Err(Mistake::new(format!(
                    "`{name}` is both an axis and one of the `params` of `{workload}`"
                )));
            }
            product.push(table);
        }
    }
    Ok(product)
}

/// The searches for one workload's headroom: a table serves all of its rates. The cells are kept by
/// their servers' places in the file.
#[derive(Default)]
struct Searches(Vec<(Params, BTreeMap<usize, Cell>)>);

impl Searches {
    fn add(&mut self, place: usize, cell: &Cell) -> Result<()> {
        let mut cell = cell.clone();
        let workload = &mut cell.workload;
        let (
            Some(target),
            Load::Open {
                arrivals,
                connections,
                ..
            },
        ) = (workload.target, workload.load())
        else {
            return Ok(());
        };
        workload.streams[0].settings.load = Load::Capacity {
            p99: target.p99,
            arrivals,
            connections,
        };
        workload.params.insert("rate".into(), HEADROOM.into());
        cell.id = format!("{}/{}", workload.label(), cell.server.label());
        let params = cell.workload.params.clone();
        let Some((_, cells)) = self.0.iter_mut().find(|(known, _)| *known == params) else {
            self.0.push((params, [(place, cell)].into()));
            return Ok(());
        };
        let kept = cells.entry(place).or_insert_with(|| cell.clone());
        if (&kept.server, &kept.workload.streams) != (&cell.server, &cell.workload.streams) {
            let message = format!(
                "a key of `{}` is tied to `rate`, so one search cannot stand for every rate",
                cell.id
            );
            return Err(Mistake::new(message).help("put the rates in `params` and tie `rate` to that too, or add `headroom = false` to the target"));
        }
        Ok(())
    }
}
