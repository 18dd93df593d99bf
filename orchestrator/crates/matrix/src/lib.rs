//! Turns a matrix file into a plan, or into the first mistake in it.

mod axes;
mod builtin;
mod cells;
mod claims;
mod events;
mod exclude;
mod file;
mod hosts;
mod limits;
mod mistake;
mod overrides;
mod pace;
mod picks;
mod read;
mod requests;
mod routes;
mod servers;
mod services;
mod settings;
mod study;
#[cfg(test)]
mod tests;
mod tree;
mod workloads;

use std::path::Path;

use photofinish_contract::Service;
use photofinish_contract::steps::OwnRoute;
use photofinish_model::files::{decode, sha256};
use photofinish_model::plan::{Plan, Reach, Role};
use photofinish_model::record::{MatrixFile, Overrides};
use photofinish_model::secrets;

use self::axes::Setting;
use self::cells::Size;
use self::exclude::Exclusions;
use self::file::Files;
use self::mistake::{Mistake, Result, Site, Text};
use self::read::Table;
use self::servers::{Entrant, Home};
use self::tree::{Entry, Node};

/// The JSON Schema of a matrix file.
pub const SCHEMA: &str = include_str!("../schema.json");

const KEYS: &[&str] = &[
    "title",
    "run",
    "host",
    "hosts",
    "postgres",
    "memcached",
    "servers",
    "routes",
    "workloads",
    "exclude",
    "claims",
    "study",
    "quick",
];
const SERVICES: [(&str, Service); 2] = [
    ("postgres", Service::Postgres),
    ("memcached", Service::Memcached),
];

pub struct Matrix {
    pub plan: Plan,
    pub file: MatrixFile,
}

/// The error is the mistake, laid out for the terminal.
pub fn load(path: &Path, overrides: &Overrides) -> std::result::Result<Matrix, String> {
    with_texts(path, |texts| interpret(path, overrides, texts))
}

/// Its `[routes]` alone, with the error as for [`load`].
pub fn load_routes(path: &Path) -> std::result::Result<Vec<OwnRoute>, String> {
    with_texts(path, |texts| {
        let root = tree::parse(&texts[0].content, 0)?;
        routes::read(&Table::new(&Site::default(), &root, KEYS)?)
    })
}

fn with_texts<T>(
    path: &Path,
    read: impl FnOnce(&mut Vec<Text>) -> Result<T>,
) -> std::result::Result<T, String> {
    let mut texts = Vec::new();
    let result = content(path).and_then(|content| {
        texts.push(Text {
            name: path.display().to_string(),
            content,
        });
        read(&mut texts)
    });
    result.map_err(|mistake| mistake.render(&texts))
}

fn content(path: &Path) -> Result<String> {
    let bytes = file::read(path, limits::FILE_BYTES).map_err(Mistake::new)?;
    decode(&bytes).map_err(|why| Mistake::new(format!("cannot read {}: {why}", path.display())))
}

fn interpret(path: &Path, overrides: &Overrides, texts: &mut Vec<Text>) -> Result<Matrix> {
    let mut root = tree::parse(&texts[0].content, 0)?;
    let quick = overrides::take_quick(&mut root)?;
    let sets = overrides
        .set
        .iter()
        .map(|argument| overrides::assignment(argument, texts));
    let sets = sets.collect::<Result<Vec<_>>>()?;
    let plan_with = |quick: Option<&Vec<Entry>>| {
        let mut root = root.clone();
        for layer in quick.into_iter().chain(&sets) {
            tree::overlay(&mut root, layer.clone());
        }
        let is_whole = quick.is_none()
            && sets.is_empty()
            && overrides.servers.is_empty()
            && overrides.workloads.is_empty();
        plan(&root, path, overrides, is_whole)
    };

    // Both forms are read, so that a mistake in one is not hidden by running the other.
    let mut plan = plan_with(None)?;
    let quick_plan = quick
        .as_ref()
        .map(|quick| plan_with(Some(quick)))
        .transpose()?;
    match quick_plan {
        _ if !overrides.quick => {}
        Some(quick_plan) => plan = quick_plan,
        None => overrides::shorten(&mut plan, &sets),
    }
    if let Some((study, quick)) = plan.study.as_mut().zip(quick).filter(|_| overrides.quick) {
        study.scaled = study::changes(&root, &quick);
    }

    let file = MatrixFile {
        path: texts[0].name.clone(),
        text: secrets::mask_matrix(&texts[0].content, &plan),
        sha256: fingerprint(&texts[0].content, overrides, &plan),
        overrides: Overrides {
            set: overrides
                .set
                .iter()
                .map(|set| secrets::mask_assignment(set, &plan))
                .collect(),
            ..overrides.clone()
        },
    };
    Ok(Matrix { plan, file })
}

fn fingerprint(content: &str, overrides: &Overrides, plan: &Plan) -> String {
    let mut plan = plan.clone();
    let files: Vec<_> = plan
        .files_mut()
        .into_iter()
        .map(|file| &file.sha256)
        .collect();
    let Overrides {
        quick,
        set,
        servers,
        workloads,
    } = overrides;
    sha256(
        serde_json::json!([content, quick, set, servers, workloads, files])
            .to_string()
            .as_bytes(),
    )
}

/// `is_whole` says that nothing has been laid over the file or selected from it.
fn plan(root: &[Entry], path: &Path, overrides: &Overrides, is_whole: bool) -> Result<Plan> {
    let root = Table::new(&Site::default(), root, KEYS)?;
    let absolute = std::path::absolute(path).map_err(|error| Mistake::new(error.to_string()))?;
    let folder = absolute.parent().unwrap_or(&absolute);
    let run = settings::run(&root)?;
    let services = SERVICES.map(|(_, service)| services::read(&root, service));
    let services = services.into_iter().collect::<Result<Vec<_>>>()?;
    let host = hosts::defaults(&root)?;
    let hosts = hosts::read(&root, &host)?;
    let routes = routes::read(&root)?;
    let mut files = Files::new(folder);
    let database = services::database(&root, &mut files)?;

    let names = picks::Names::new(&root)?;
    let is_here = hosts::of(&hosts, Role::Server).is_none_or(|host| host.reach == Reach::Local);
    let entrants = read_all(
        &root,
        "servers",
        &overrides.servers,
        servers::settings,
        |name, setting| Entrant::read(name, setting, Home { folder, is_here }, &names),
    )?;
    let (mut requests, mut size) = (requests::Reader::new(files, &routes), Size::default());
    let workloads = read_all(
        &root,
        "workloads",
        &overrides.workloads,
        workloads::settings,
        |name, setting| size.admit(workloads::read(name, &setting, &run, &mut requests)?),
    )?;
    for (found, key, example) in [
        (entrants.len(), "servers", "builtin = \"async\""),
        (workloads.len(), "workloads", "path = \"/get\""),
    ] {
        if found == 0 {
            let mistake = Mistake::new(format!("{} has no {key}", path.display()));
            return Err(mistake.help(format!("add a table [{key}.NAME] with `{example}`")));
        }
    }
    cells::check_count(entrants.len() * workloads.len())?;
    let mut exclusions = Exclusions::read(&root, &names)?;
    let cells = cells::cross(workloads, &entrants, &services, |cell| {
        exclusions.spare(cell)
    })?;
    if is_whole {
        exclusions.check_used()?;
    }

    if cells.is_empty() {
        let mistake = Mistake::new("none of these servers enters any of these workloads");
        return Err(mistake.help("see the servers' `workloads`, and `exclude`"));
    }

    let claims = root.named("claims")?.iter();
    let baseline = run.baseline.map(|node| names.server(node)).transpose()?;
    // `--servers` may have left the baseline out.
    let baseline = baseline.filter(|name| entrants.iter().any(|entrant| entrant.name == *name));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let plan = Plan {
        title: root.get("title", Node::text)?.unwrap_or(&stem).into(),
        rounds: run.rounds,
        margin: run.margin,
        baseline: baseline.unwrap_or_else(|| entrants[0].name.into()),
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
        study: root.get("study", |node| study::read(node, folder, &names))?,
    };
    hosts::check(&plan, &root).map(|()| plan)
}

/// Reads every setting of every table under `key`, and returns those of the `selected` names.
fn read_all<'a, T>(
    root: &Table<'a>,
    key: &str,
    selected: &[String],
    expand: fn(&'a Entry) -> Result<Vec<Setting<'a>>>,
    mut read: impl FnMut(&'a str, Setting<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let entries = root.named(key)?;
    let names: Vec<_> = entries.iter().map(|entry| entry.key.as_str()).collect();
    if let Some(name) = selected.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(Mistake::new(format!(
            "--{key} names `{name}`, which the matrix does not have"
        ))
        .suggest(name, &names));
    }
    let (mut all, mut count) = (Vec::new(), 0);
    for entry in entries {
        let name = entry.name()?;
        let settings = expand(entry)?;
        count += settings.len();
        cells::check_count(count)?;
        for setting in settings {
            let item = read(name, setting)?;
            if selected.is_empty() || selected.contains(&entry.key) {
                all.push(item);
            }
        }
    }
    Ok(all)
}
