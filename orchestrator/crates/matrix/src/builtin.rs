//! The keys of a built-in server.

use photofinish_contract::{
    Builtin, Growth, Io, Kind, MAX_THREADS, MAX_WAITING, MAX_WORKERS, Period, PoolLimits,
};
use photofinish_model::plan::{Program, Server};

use super::axes::{Setting, braced};
use super::mistake::Result;
use super::servers::AXES;
use super::tree::Node;

const THREAD_KEYS: &[&str] = &["threads", "max_threads", "grow_every", "retire_after"];

const POOL_LIMIT_KEYS: &[&str] = &["pool_timeout", "max_waiting"];

fn kind(node: &Node) -> Result<Kind> {
    node.choice(&Kind::ALL.map(|kind| (kind.name(), kind)))
}

fn io(setting: &Setting, kind: Kind) -> Result<Io> {
    let model = kind.model();
    if model.ios.is_empty() {
        let why = format!("does not apply to `{}`", model.name);
        setting.table.forbid(&["io"], &why)?;
    }
    let choices: Vec<_> = model.ios.iter().map(|&io| (io.name(), io)).collect();
    let io = setting.table.get("io", |node| node.choice(&choices))?;
    Ok(io.unwrap_or_default())
}

/// Refuses the keys of a pool of threads where no value of `io` has one.
pub(crate) fn check_pool_keys(settings: &[Setting]) -> Result<()> {
    let Some(kind) = settings[0].table.get("builtin", kind)? else {
        return Ok(());
    };
    for setting in settings {
        if !setting.untied(&["io"]).is_empty() || kind.has_thread_pool(io(setting, kind)?) {
            return Ok(());
        }
    }
    let why = "applies only to `blocking` and to `io = \"offload\"`; this server takes `workers`";
    settings[0].table.forbid(THREAD_KEYS, why)
}

/// Takes what has no effect out of a server's name, so that settings which differ only there are one.
pub(crate) fn forget_idle_keys(
    server: &mut Server,
    setting: &Setting,
    has_services: bool,
) -> Result<()> {
    let Program::Builtin(builtin) = &mut server.program else {
        return Ok(());
    };
    let mut idle = Vec::new();
    if !builtin.has_thread_pool() {
        idle.extend(THREAD_KEYS);
    }
    if !has_services {
        idle.extend(POOL_LIMIT_KEYS);
        builtin.pool_limits = PoolLimits::default();
    }
    let given = AXES
        .iter()
        .copied()
        .filter(|key| setting.table.node(key).is_some());
    let (idle, mut used): (Vec<_>, Vec<_>) = given.partition(|key| idle.contains(key));
    for entry in setting.table.named("env")? {
        used.extend(braced(entry.node.text().unwrap_or_default()));
    }
    let idle = &setting.sources(idle) - &setting.sources(used);
    server
        .params
        .retain(|name, _| !idle.contains(name.as_str()));
    Ok(())
}

pub(crate) fn read(setting: &Setting, node: &Node) -> Result<Program> {
    let (table, kind) = (&setting.table, kind(node)?);
    table.forbid(
        &[
            "command", "requires", "build", "cwd", "services", "ready", "port", "url",
        ],
        "does not apply to a built-in server",
    )?;
    if !kind.model().has_executor {
        let why = format!("does not apply to `{}`, which takes `threads`", kind.name());
        table.forbid(&["workers"], &why)?;
    }
    let io = io(setting, kind)?;
    let count = |key, least, most: u32| table.get(key, |node| node.integer(least..=most));
    let (mut threads, mut growth) = (None, None);
    if kind.has_thread_pool(io) {
        threads = count("threads", 1, MAX_THREADS)?;
        growth = self::growth(
            setting,
            count("max_threads", threads.unwrap_or(1), MAX_THREADS)?,
        )?;
        if threads.is_none() {
            table.forbid(
                &["max_threads"],
                "needs `threads`, the size that the pool starts at",
            )?;
        }
    }
    Ok(Program::Builtin(Builtin {
        kind,
        io,
        threads,
        growth,
        pool_limits: PoolLimits {
            timeout: table.get("pool_timeout", period)?,
            max_waiting: count("max_waiting", 0, MAX_WAITING)?,
        },
        workers: count("workers", 1, MAX_WORKERS)?,
    }))
}

fn growth(setting: &Setting, max_threads: Option<u32>) -> Result<Option<Growth>> {
    let table = &setting.table;
    let Some(max_threads) = max_threads else {
        table.forbid(
            &["grow_every", "retire_after"],
            "applies only with `max_threads`",
        )?;
        return Ok(None);
    };
    Ok(Some(Growth::new(
        max_threads,
        table.get("grow_every", period)?,
        table.get("retire_after", period)?,
    )))
}

fn period(node: &Node) -> Result<Period> {
    Period::new(node.duration()?).ok_or_else(|| node.site.mistake("the least is 1ms"))
}
