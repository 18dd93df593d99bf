//! `[servers.NAME]`

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use photofinish_contract::Service;
use photofinish_load::Request;
use photofinish_model::plan::{Params, Pick, Program, Requirement, Server};
use photofinish_model::url::Url;

use super::axes::{self, Setting};
use super::mistake::Result;
use super::tree::{Entry, Node};
use super::{builtin, limits, picks};

const KEYS: &[&str] = &[
    "builtin",
    "io",
    "threads",
    "max_threads",
    "grow_every",
    "retire_after",
    "workers",
    "pool_timeout",
    "max_waiting",
    "cpus",
    "command",
    "port",
    "url",
    "requires",
    "build",
    "cwd",
    "env",
    "params",
    "services",
    "ready",
    "ready_timeout",
    "warmup",
    "workloads",
];
pub(crate) const AXES: &[&str] = &[
    "io",
    "threads",
    "max_threads",
    "grow_every",
    "retire_after",
    "workers",
    "pool_timeout",
    "max_waiting",
    "cpus",
];
/// All but `cpus`.
const BUILTIN_AXES: &[&str] = AXES.split_at(AXES.len() - 1).0;

/// Variables that the runner sets for each trial.
const RESERVED: [&str; 6] = [
    "PORT",
    "PHOTOFINISH_ROUTES",
    "DATABASE_URL",
    "DATABASE_POOL",
    "MEMCACHED_ADDR",
    "MEMCACHED_POOL",
];

/// Where the servers' own files are.
#[derive(Clone, Copy)]
pub(crate) struct Home<'a> {
    pub folder: &'a Path,
    /// False if they run on another host, whose folders cannot be checked here.
    pub is_here: bool,
}

/// One setting of a server, before it meets a workload.
pub(crate) struct Entrant<'a> {
    pub name: &'a str,
    /// The services it asks for. Unset means those that the workload's endpoints use.
    pub services: Option<Vec<Service>>,
    /// The workload settings that it enters. Unset means all.
    pub workloads: Option<Vec<Pick>>,
    setting: Setting<'a>,
    home: Home<'a>,
}

pub(crate) fn settings(entry: &Entry) -> Result<Vec<Setting<'_>>> {
    let settings = axes::expand(entry.table(KEYS)?, AXES)?;
    builtin::check_pool_keys(&settings).map(|()| settings)
}

impl<'a> Entrant<'a> {
    pub(crate) fn read(
        name: &'a str,
        setting: Setting<'a>,
        home: Home<'a>,
        names: &picks::Names,
    ) -> Result<Self> {
        let table = &setting.table;
        // One that is tied to its workloads can be read only beside them.
        if setting.untied(AXES).is_empty() {
            server(name, setting.clone(), home)?;
        }
        Ok(Self {
            name,
            services: match table.node("url") {
                // It has its own, whatever path it is asked for.
                Some(_) => Some(Vec::new()),
                None => table.get("services", services)?,
            },
            workloads: table.get("workloads", |node| names.workloads(node))?,
            setting,
            home,
        })
    }

    pub(crate) fn is_tied_to(&self, name: &str) -> bool {
        self.setting.untied(AXES).iter().any(|tie| tie.2 == name)
    }

    /// The server under a workload setting, whose `values` its keys may be tied to.
    pub(crate) fn under(&self, values: &Params, has_services: bool) -> Result<Server> {
        let tie = |(key, node, name): (_, &Node, _)| {
            Some((key, Node::of(node.site.clone(), values.get(name)?)))
        };
        let tied: Vec<_> = self
            .setting
            .untied(AXES)
            .into_iter()
            .filter_map(tie)
            .collect();
        let mut setting = self.setting.clone();
        tied.iter()
            .for_each(|(key, node)| setting.table.choose(key, node));
        setting.check_ties(AXES, &Vec::from_iter(values.keys().map(String::as_str)))?;
        let mut server = server(self.name, setting, self.home)?;
        builtin::forget_idle_keys(&mut server, &self.setting, has_services).map(|()| server)
    }
}

fn server(name: &str, mut setting: Setting, home: Home) -> Result<Server> {
    if let Some(cpus) = setting.table.node("cpus") {
        setting.declare("cpus", cpus);
    }
    let setting = &setting.inner(setting.table.clone(), &["port"])?;
    let table = &setting.table;
    let program = match ["builtin", "url", "command"].map(|key| table.node(key)) {
        [Some(kind), ..] => builtin::read(setting, kind)?,
        [None, Some(address), _] => url(setting, address)?,
        [None, None, Some(words)] => command(setting, words, home)?,
        [None, None, None] => {
            let help = "add `builtin = \"async\"`, or your own `command = [\"node\", \"app.js\"]`";
            let message = format!("server `{name}` needs `builtin`, `command` or `url`");
            return Err(table.site.mistake(message).help(help));
        }
    };
    Ok(Server {
        name: name.into(),
        params: setting.params.clone(),
        program,
        cpus: table.get("cpus", |node| node.integer(1..=limits::CPU as u32 + 1))?,
        env: env(setting)?,
        ready: table.get("ready", |node| ready(setting, node))?,
        ready_timeout: table
            .get("ready_timeout", Node::positive_duration)?
            .unwrap_or(Duration::from_secs(30)),
        warmup: table.get("warmup", Node::duration)?.unwrap_or_default(),
    })
}

fn command(setting: &Setting, command: &Node, home: Home) -> Result<Program> {
    let (table, folder) = (&setting.table, home.folder);
    table.forbid(
        BUILTIN_AXES,
        "applies only to a built-in server; declare it in `params` and use it in `command`",
    )?;
    let cwd = table.get("cwd", |node| {
        let cwd = folder.join(setting.fill(node)?);
        if cwd.is_dir() || !home.is_here {
            Ok(cwd)
        } else {
            Err(node
                .site
                .mistake(format!("there is no folder {}", cwd.display())))
        }
    })?;
    Ok(Program::Command {
        command: words(setting, command)?,
        build: table.get("build", |node| words(setting, node))?,
        cwd_given: cwd.is_some(),
        cwd: cwd.unwrap_or_else(|| folder.into()),
        requires: table.get("requires", |node| requirement(setting, node))?,
        port: table.get("port", |node| node.integer(1..=u16::MAX))?,
    })
}

fn url(setting: &Setting, node: &Node) -> Result<Program> {
    let starting = [
        "command", "port", "requires", "build", "cwd", "env", "services",
    ];
    setting.table.forbid(
        &[&starting, AXES].concat(),
        "cannot be combined with `url`, whose server is already running",
    )?;
    node.text()?;
    let text = setting.fill(node)?;
    let url = Url::parse(&text).map_err(|error| node.site.mistake(error.to_string()))?;
    if url.path != "/" {
        let help = "give the host and the port alone, and the path in each workload";
        return Err(node.site.mistake("this URL has a path").help(help));
    }
    Ok(Program::Url(text))
}

fn requirement(setting: &Setting, node: &Node) -> Result<Requirement> {
    let table = node.table(&["check", "hint"])?;
    let Some(check) = table.node("check") else {
        let mistake = node.site.mistake("`requires` needs a `check`");
        return Err(
            mistake.help("write { check = [\"node\", \"--version\"], hint = \"how to get it\" }")
        );
    };
    Ok(Requirement {
        check: words(setting, check)?,
        hint: table.get("hint", Node::text)?.map(Into::into),
    })
}

fn words(setting: &Setting, node: &Node) -> Result<Vec<String>> {
    let words = node.list("a list of words").map_err(|mistake| {
        mistake.help("write [\"node\", \"app.js\"], or [\"sh\", \"-c\", \"…\"] for a shell")
    })?;
    if words.is_empty() {
        return Err(node.site.mistake("a command needs at least a program"));
    }
    words.iter().map(|word| setting.fill(word)).collect()
}

fn env(setting: &Setting) -> Result<BTreeMap<String, String>> {
    let variable = |entry: &Entry| {
        if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
            return Err(entry
                .site
                .mistake("this is not a name for an environment variable"));
        }
        // A user's own server may well bring its own database.
        if entry.key == "PORT"
            || (setting.table.node("builtin").is_some() && RESERVED.contains(&entry.key.as_str()))
        {
            return Err(entry.site.mistake(format!(
                "`{}` is set for each trial, and cannot be given here",
                entry.key
            )));
        }
        Ok((entry.key.clone(), setting.fill(&entry.node)?))
    };
    setting.table.named("env")?.iter().map(variable).collect()
}

fn ready(setting: &Setting, node: &Node) -> Result<String> {
    let path = setting.fill_path(node, &["host"])?;
    Request::get(&path)
        .validate()
        .map_err(|error| node.site.mistake(error.to_string()))?;
    Ok(path)
}

fn services(node: &Node) -> Result<Vec<Service>> {
    let names = node.list("a list like [\"postgres\"]")?.iter();
    names.map(|name| name.choice(&super::SERVICES)).collect()
}
