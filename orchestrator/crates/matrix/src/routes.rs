//! `[routes.NAME]`

use std::time::Duration;

use photofinish_contract::steps::{self, OwnRoute, Statement, Step};
use photofinish_contract::{Refusal, Route};
use photofinish_load::Request;

use super::axes::braced;
use super::keys::{self, Plain, root, route, step};
use super::mistake::{Result, Span};
use super::section::Section;
use super::tree::{Entry, Node};
use super::{limits, requests};

pub(crate) fn read(root: &Section) -> Result<Vec<OwnRoute>> {
    let mut routes: Vec<OwnRoute> = Vec::new();
    let Some(node) = root.node(root::ROUTES) else {
        return Ok(routes);
    };
    for entry in limits::parts(node, node.entries()?, "routes")? {
        routes.push(route(entry)?);
        steps::check(&routes).map_err(|why| entry.mistake(why))?;
    }
    Ok(routes)
}

/// The route that a built-in server would take for a request.
pub(crate) fn find<'a>(
    routes: &'a [OwnRoute],
    method: &str,
    path: &str,
) -> std::result::Result<Option<&'a OwnRoute>, String> {
    if Route::parse("GET", path) != Err(Refusal::UnknownPath) {
        return Ok(None);
    }
    match (
        steps::find(routes, method, path),
        routes.iter().find(|route| route.has_path(path)),
    ) {
        (None, Some(other)) => Err(format!(
            "this is a {method} request, and route `{}` takes {}",
            other.name, other.method
        )),
        (found, _) => Ok(found),
    }
}

fn route(entry: &Entry) -> Result<OwnRoute> {
    let (name, section) = (entry.name()?, entry.section(&route::keys())?);
    let method = section.get_with(route::METHOD, |node| {
        let upper = Node::of(node.span.clone(), &node.text()?.to_ascii_uppercase().into());
        route::METHOD.takes.read(&upper)
    })?;
    let (path, span) = match section.node(route::PATH) {
        Some(node) => (node.text()?.into(), &node.span),
        None => (format!("/{name}"), &entry.span),
    };
    check_path(&path, span)?;
    let steps = section.need_node(
        route::STEPS,
        &format!("route `{name}`"),
        "[{ sql = \"SELECT 1\" }]",
    )?;
    Ok(OwnRoute {
        name: name.into(),
        method: method.unwrap_or(route::METHOD.default_value()).into(),
        path,
        steps: tables(steps, "steps")?
            .iter()
            .map(step)
            .collect::<Result<_>>()?,
    })
}

fn check_path(path: &str, span: &Span) -> Result<()> {
    requests::check(&Request::get(path), span)?;
    steps::check_path(path).map_err(|why| span.mistake(why))?;
    braced(path).try_for_each(|name| value_name(name, span).map(drop))
}

pub(crate) fn value_name<'a>(name: &'a str, span: &Span) -> Result<&'a str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if name.is_empty() || !name.chars().all(is_plain) {
        return Err(span.mistake(format!(
            "{name:?} cannot name a value: use letters, digits, `_` and `-`"
        )));
    }
    Ok(name)
}

fn tables<'a>(node: &'a Node, what: &str) -> Result<&'a [Node]> {
    limits::parts(node, node.list("a list of tables")?, what)
}

fn step(node: &Node) -> Result<Step> {
    let section = node.section(&step::keys())?;
    let node = section.action(&step::keys(), "a step")?;
    if !section.has(step::SQL) {
        section.forbid(&keys::statement_keys(), "applies only beside `sql`")?;
    }
    let step = if section.has(step::TRANSACTION) {
        let read = |node: &Node| statement(&node.section(&keys::statement_keys())?);
        let statements = tables(node, "statements")?.iter().map(read);
        Step::Transaction(statements.collect::<Result<_>>()?)
    } else if section.has(step::MEMCACHED) {
        Step::Memcached(memcached_key(node)?)
    } else if let Some(time) = section.get(step::CPU)? {
        Step::CpuUs(microseconds(time))
    } else if let Some(time) = section.get(step::WAIT)? {
        Step::WaitUs(microseconds(time))
    } else {
        Step::Sql(statement(&section)?)
    };
    steps::check_step(&step).map_err(|why| node.mistake(why))?;
    Ok(step)
}

fn statement(section: &Section) -> Result<Statement> {
    let node = section.need_node(step::SQL, "a statement", "\"SELECT 1\"")?;
    let sql = node.text()?.trim();
    if sql.is_empty() || sql.contains('\0') {
        return Err(node.mistake("a statement cannot be empty or hold a NUL"));
    }
    let name = |node: &Node| value_name(node.text()?, &node.span).map(Into::into);
    let names = |key| section.list(key, "a list of names, like [\"id\"]", name);
    Ok(Statement {
        sql: sql.into(),
        bind: names(step::BIND)?,
        keep: names(step::KEEP)?,
    })
}

fn memcached_key(node: &Node) -> Result<String> {
    let key = node.text()?;
    braced(key).try_for_each(|name| value_name(name, &node.span).map(drop))?;
    Ok(key.into())
}

fn microseconds(time: Duration) -> u64 {
    time.as_micros().max(1) as u64
}
