//! Reads each section of the file, and puts the plan together.

use std::path::Path;

use photofinish_model::plan::{Plan, Reach, Role};
use photofinish_model::record::Overrides;

use super::axes::Setting;
use super::exclude::Exclusions;
use super::file::Files;
use super::keys::{self, Key, root};
use super::limits::{self, PlanSize};
use super::mistake::{Mistake, Result, Span};
use super::section::Section;
use super::servers::{self, ServerFolder, ServerSetting};
use super::tree::Entry;
use super::{
    cells, claims, hosts, requests, roles, routes, run, selectors, services, study, workloads,
};

/// `is_whole` says that nothing has been laid over the file or selected from it.
pub(crate) fn read(
    root: &[Entry],
    path: &Path,
    overrides: &Overrides,
    is_whole: bool,
) -> Result<Plan> {
    let root = Section::new(&Span::default(), root, &root::keys())?;
    let absolute = std::path::absolute(path).map_err(|error| Mistake::new(error.to_string()))?;
    let folder = absolute.parent().unwrap_or(&absolute);
    let run = run::read(&root)?;
    let services = keys::variants().into_iter();
    let services = services
        .map(|(_, service)| services::read(&root, service, folder))
        .collect::<Result<Vec<_>>>()?;
    let host = hosts::defaults(&root)?;
    let hosts = hosts::read(&root, &host)?;
    let routes = routes::read(&root)?;
    let mut files = Files::new(folder);
    let database = services::database(&root, &mut files)?;

    let names = selectors::KnownNames::new(&root)?;
    let file = folder.join(path.file_name().unwrap_or_default());
    let file = file.to_string_lossy();
    let server_folder = ServerFolder {
        path: folder,
        matrix: photofinish_model::bundled::study_at(path).unwrap_or(&file),
        is_local: roles::host_of(&hosts, Role::Server)
            .is_none_or(|host| host.reach == Reach::Local),
    };
    let servers = read_all(
        &root,
        root::SERVERS,
        &overrides.servers,
        servers::settings,
        |name, setting| ServerSetting::read(name, setting, server_folder, &names),
    )?;
    let (mut requests, mut size) = (requests::Reader::new(files, &routes), PlanSize::default());
    let workloads = read_all(
        &root,
        root::WORKLOADS,
        &overrides.workloads,
        workloads::settings,
        |name, setting| size.count(workloads::read(name, &setting, &run, &mut requests)?),
    )?;
    for (found, key, example) in [
        (servers.len(), "servers", "builtin = \"async\""),
        (workloads.len(), "workloads", "path = \"/get\""),
    ] {
        if found == 0 {
            let mistake = Mistake::new(format!("{} has no {key}", path.display()));
            return Err(mistake.help(format!("add a table [{key}.NAME] with `{example}`")));
        }
    }
    limits::check_cells(servers.len() * workloads.len())?;
    let mut exclusions = Exclusions::read(&root, &names)?;
    let cells = cells::cross(workloads, &servers, &services, |cell| {
        exclusions.allow(cell)
    })?;
    if is_whole {
        exclusions.check_used()?;
    }

    if cells.is_empty() {
        let mistake = Mistake::new("none of these servers enters any of these workloads");
        return Err(mistake.help("see the servers' `workloads`, and `exclude`"));
    }

    let claims = limits::entries(root.named(root::CLAIMS)?, limits::ENTRIES, "claims")?.iter();
    let baseline = run.baseline.map(|node| names.server(node)).transpose()?;
    // `--servers` may have left the baseline out.
    let baseline = baseline.filter(|name| servers.iter().any(|server| server.name == *name));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let plan = Plan {
        title: root.get(root::TITLE)?.unwrap_or(stem.into()),
        rounds: run.rounds,
        margin: run.margin,
        baseline: baseline.unwrap_or_else(|| servers[0].name.into()),
        // Small enough to survive a reader whose JSON numbers are doubles.
        seed: run.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        host,
        services: services
            .into_iter()
            .filter(|settings| {
                cells
                    .iter()
                    .any(|cell| cell.pools.contains_key(&settings.service))
            })
            .map(|settings| (settings.service, settings.source))
            .collect(),
        cells,
        hosts,
        database,
        items: services::items(&root)?,
        transport: services::transport(&root)?,
        claims: claims
            .map(|entry| claims::read(entry, &names))
            .collect::<Result<_>>()?,
        study: root.get_with(root::STUDY, |node| {
            study::read(node, &mut Files::new(folder), &names)
        })?,
    };
    roles::check_reach(&plan, &root).map(|()| plan)
}

/// Reads every setting of every section under `key`, and returns those of the `selected` names.
fn read_all<'a, T>(
    root: &Section<'a>,
    key: &Key,
    selected: &[String],
    expand: fn(&'a Entry) -> Result<Vec<Setting<'a>>>,
    mut read: impl FnMut(&'a str, Setting<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let entries = root.named(key)?;
    let names: Vec<_> = entries.iter().map(|entry| entry.key.as_str()).collect();
    if let Some(name) = selected.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(Mistake::new(format!(
            "--{} names `{name}`, which the matrix does not have",
            key.name
        ))
        .suggest(name, &names));
    }
    let (mut all, mut count) = (Vec::new(), 0);
    for entry in entries {
        let name = entry.name()?;
        let settings = expand(entry)?;
        count += settings.len();
        limits::check_cells(count)?;
        for setting in settings {
            let item = read(name, setting)?;
            if selected.is_empty() || selected.contains(&entry.key) {
                all.push(item);
            }
        }
    }
    Ok(all)
}
