//! `[servers.NAME]`

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use photofinish_contract::Service;
use photofinish_load::Request;
use photofinish_model::plan::{Params, Pick, Program, Requirement, Server};
use photofinish_model::url::Url;

use super::axes::{self, Setting};
use super::keys::{self, Key, Keys, Plain, Tag, requires, server};
use super::mistake::Result;
use super::tree::{Entry, Node};
use super::{builtin, limits, requests, selectors, wire};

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
pub(crate) struct ServerFolder<'a> {
    pub path: &'a Path,
    /// False if the servers run on another host, whose folders cannot be checked here.
    pub is_local: bool,
    /// What `photofinish fetch` calls this matrix.
    pub matrix: &'a str,
}

/// One setting of a server, before it meets a workload.
pub(crate) struct ServerSetting<'a> {
    pub name: &'a str,
    /// The services it asks for. Unset means those that the workload's endpoints use.
    pub services: Option<Vec<Service>>,
    /// The workload settings that it enters. Unset means all.
    pub workloads: Option<Vec<Pick>>,
    setting: Setting<'a>,
    folder: ServerFolder<'a>,
    /// The server, unless a key is tied to a value that only a workload has.
    complete: Option<Server>,
}

pub(crate) static AXES: LazyLock<Keys> = LazyLock::new(|| axes::among(&server::keys()));

/// The keys that this kind of server does not take.
pub(crate) fn foreign_keys(kind: Tag) -> Keys {
    let keys = server::keys().into_iter();
    keys.filter(|key| !key.has(kind)).collect()
}

pub(crate) fn settings(entry: &Entry) -> Result<Vec<Setting<'_>>> {
    let settings = axes::expand(entry.section(&server::keys())?, server::PARAMS, &AXES)?;
    builtin::check_thread_pool_keys(&settings).map(|()| settings)
}

impl<'a> ServerSetting<'a> {
    pub(crate) fn read(
        name: &'a str,
        setting: Setting<'a>,
        folder: ServerFolder<'a>,
        names: &selectors::KnownNames,
    ) -> Result<Self> {
        let section = &setting.section;
        let is_complete = setting.untied(&AXES).is_empty();
        let complete = is_complete.then(|| server(name, setting.clone(), folder));
        Ok(Self {
            name,
            complete: complete.transpose()?,
            services: match section.node(server::URL) {
                // A server that already runs brings its own services.
                Some(_) => Some(Vec::new()),
                None => section.get_with(server::SERVICES, services)?,
            },
            workloads: section.get_with(server::WORKLOADS, |node| names.workloads(node))?,
            setting,
            folder,
        })
    }

    pub(crate) fn is_tied_to(&self, name: &str) -> bool {
        self.complete.is_none() && self.setting.untied(&AXES).iter().any(|tie| tie.2 == name)
    }

    /// The server under a workload setting, whose `values` its keys may be tied to.
    pub(crate) fn for_workload(&self, values: &Params, has_services: bool) -> Result<Server> {
        let mut server = match &self.complete {
            Some(server) => server.clone(),
            None => self.tied(values)?,
        };
        builtin::drop_idle_keys(&mut server, &self.setting, has_services).map(|()| server)
    }

    fn tied(&self, values: &Params) -> Result<Server> {
        let tie = |(key, node, name): (_, &Node, _)| {
            Some((key, Node::of(node.span.clone(), values.get(name)?)))
        };
        let tied: Vec<_> = self
            .setting
            .untied(&AXES)
            .into_iter()
            .filter_map(tie)
            .collect();
        let mut setting = self.setting.clone();
        tied.iter()
            .for_each(|(key, node)| setting.section.choose(key, node));
        setting.check_ties(&AXES, &Vec::from_iter(values.keys().map(String::as_str)))?;
        server(self.name, setting, self.folder)
    }
}

fn server(name: &str, mut setting: Setting, folder: ServerFolder) -> Result<Server> {
    if let Some(cpus) = setting.section.node(server::CPUS) {
        setting.declare(server::CPUS.name, cpus);
    }
    let tied = keys::tagged(&server::keys(), &[Tag::Tie]);
    let setting = &setting.inner(setting.section.clone(), &tied)?;
    let section = &setting.section;
    let kinds: [&Key; 3] = [server::BUILTIN, server::URL, server::COMMAND];
    let program = match kinds.map(|key| section.node(key)) {
        [Some(kind), ..] => builtin::read(setting, kind)?,
        [None, Some(address), _] => url(setting, address)?,
        [None, None, Some(words)] => command(setting, words, folder)?,
        [None, None, None] => {
            let help = "add `builtin = \"async\"`, or your own `command = [\"node\", \"app.js\"]`";
            let message = format!("server `{name}` needs `builtin`, `command` or `url`");
            return Err(section.span.mistake(message).help(help));
        }
    };
    Ok(Server {
        name: name.into(),
        params: setting.params.clone(),
        program,
        cpus: section.get(server::CPUS)?,
        env: env(setting)?,
        ready: section.get_with(server::READY, |node| ready(setting, node))?,
        ready_timeout: section.get_or_default(server::READY_TIMEOUT)?,
        warmup: section.get(server::WARMUP)?.unwrap_or_default(),
        verification: wire::of_server(setting, folder.path)?,
    })
}

fn command(setting: &Setting, command: &Node, folder: ServerFolder) -> Result<Program> {
    let section = &setting.section;
    section.forbid(
        &axes::among(&foreign_keys(Tag::Command)),
        "applies only to a built-in server; declare it in `params` and use it in `command`",
    )?;
    let cwd = section.get_with(server::CWD, |node| {
        let cwd = folder.path.join(setting.fill(node)?);
        if cwd.is_dir() || !folder.is_local {
            Ok(cwd)
        } else {
            Err(node.mistake(format!("there is no folder {}", cwd.display())))
        }
    })?;
    Ok(Program::Command {
        command: words(setting, command)?,
        build: section.get_with(server::BUILD, |node| words(setting, node))?,
        cwd_given: cwd.is_some(),
        cwd: cwd.unwrap_or_else(|| folder.path.into()),
        requires: section.get_with(server::REQUIRES, |node| requirement(setting, node, folder))?,
        port: section.get(server::PORT)?,
    })
}

fn url(setting: &Setting, node: &Node) -> Result<Program> {
    let mut foreign = foreign_keys(Tag::Url);
    // Of several such keys, the message names one that would start a server, if there is one.
    foreign.sort_by_key(|key| key.has(Tag::Axis));
    setting.section.forbid(
        &foreign,
        "cannot be combined with `url`, whose server is already running",
    )?;
    node.text()?;
    let text = setting.fill(node)?;
    let url = Url::parse(&text).map_err(|error| node.mistake(error.to_string()))?;
    requests::check(&Request::get(&url.path), &node.span)?;
    if !url.is_https {
        let why = "applies only to an https:// `url`";
        (setting.section).forbid(&[server::CA, server::INSECURE, server::SNI], why)?;
    }
    Ok(Program::Url(text))
}

fn requirement(setting: &Setting, node: &Node, folder: ServerFolder) -> Result<Requirement> {
    let section = node.section(&requires::keys())?;
    let Some(check) = section.node(requires::CHECK) else {
        let mistake = node.mistake("`requires` needs a `check`");
        return Err(
            mistake.help("write { check = [\"node\", \"--version\"], hint = \"how to get it\" }")
        );
    };
    let fetch = section.get_with(requires::FETCH, |node| words(setting, node))?;
    let command = format!("Run `photofinish fetch {}` to get it", folder.matrix);
    let hints = [
        fetch.as_ref().map(|_| command),
        section.get(requires::HINT)?,
    ];
    Ok(Requirement {
        check: words(setting, check)?,
        hint: hints
            .into_iter()
            .flatten()
            .reduce(|a, b| format!("{a}. {b}")),
        fetch,
    })
}

fn words(setting: &Setting, node: &Node) -> Result<Vec<String>> {
    let words = node.list("a list of words").map_err(|mistake| {
        mistake.help("write [\"node\", \"app.js\"], or [\"sh\", \"-c\", \"…\"] for a shell")
    })?;
    if words.is_empty() {
        return Err(node.mistake("a command needs at least a program"));
    }
    words.iter().map(|word| setting.fill(word)).collect()
}

fn env(setting: &Setting) -> Result<BTreeMap<String, String>> {
    let variable = |entry: &Entry| {
        if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
            return Err(entry.mistake("this is not a name for an environment variable"));
        }
        // A user's own server may well bring its own database.
        if entry.key == "PORT"
            || (setting.section.has(server::BUILTIN) && RESERVED.contains(&entry.key.as_str()))
        {
            return Err(entry.mistake(format!(
                "`{}` is set for each trial, and cannot be given here",
                entry.key
            )));
        }
        Ok((entry.key.clone(), setting.fill(&entry.node)?))
    };
    let given = setting.section.named(server::ENV)?;
    let given = limits::entries(given, limits::ENTRIES, "variables")?;
    given.iter().map(variable).collect()
}

fn ready(setting: &Setting, node: &Node) -> Result<String> {
    let path = setting.fill_path(node, &["host"])?;
    requests::check(&Request::get(&path), &node.span).map(|()| path)
}

fn services(node: &Node) -> Result<Vec<Service>> {
    let names = node.list("a list like [\"postgres\"]")?.iter();
    names.map(|name| keys::SERVICE.read(name)).collect()
}
