//! `[routes.NAME]`

use photofinish_contract::steps::{self, OwnRoute, Statement, Step};
use photofinish_contract::{Refusal, Route};
use photofinish_load::Request;

use super::axes::braced;
use super::limits;
use super::mistake::{Result, Site};
use super::read::Table;
use super::tree::{Entry, Node};

const KINDS: &[&str] = &["sql", "transaction", "memcached", "cpu", "wait"];
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

pub(crate) fn read(root: &Table) -> Result<Vec<OwnRoute>> {
    let mut routes: Vec<OwnRoute> = Vec::new();
    let Some(node) = root.node("routes") else {
        return Ok(routes);
    };
    for entry in limits::parts(node, node.entries()?, "routes")? {
        routes.push(route(entry)?);
        steps::check(&routes).map_err(|why| entry.site.mistake(why))?;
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
    let (name, table) = (entry.name()?, entry.table(&["path", "method", "steps"])?);
    let method = table.get("method", |node| {
        let upper = Node::of(node.site.clone(), &node.text()?.to_ascii_uppercase().into());
        upper.choice(&METHODS.map(|method| (method, method)))
    })?;
    let (path, site) = match table.node("path") {
        Some(node) => (node.text()?.into(), &node.site),
        None => (format!("/{name}"), &entry.site),
    };
    check_path(&path, site)?;
    let steps = table.need(
        "steps",
        &format!("route `{name}`"),
        "[{ sql = \"SELECT 1\" }]",
    )?;
    Ok(OwnRoute {
        name: name.into(),
        method: method.unwrap_or("GET").into(),
        path,
        steps: tables(steps, "steps")?
            .iter()
            .map(step)
            .collect::<Result<_>>()?,
    })
}

fn check_path(path: &str, site: &Site) -> Result<()> {
    Request::get(path)
        .validate()
        .map_err(|error| site.mistake(error.to_string()))?;
    steps::check_path(path).map_err(|why| site.mistake(why))?;
    braced(path).try_for_each(|name| value_name(name, site).map(drop))
}

pub(crate) fn value_name<'a>(name: &'a str, site: &Site) -> Result<&'a str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if name.is_empty() || !name.chars().all(is_plain) {
        return Err(site.mistake(format!(
            "{name:?} cannot name a value: use letters, digits, `_` and `-`"
        )));
    }
    Ok(name)
}

fn tables<'a>(node: &'a Node, what: &str) -> Result<&'a [Node]> {
    limits::parts(node, node.list("a list of tables")?, what)
}

fn step(node: &Node) -> Result<Step> {
    let table = node.table(&[KINDS, &["bind", "keep"]].concat())?;
    let (kind, node) = table.one_of(KINDS, "a step")?;
    if kind != "sql" {
        table.forbid(&["bind", "keep"], "applies only beside `sql`")?;
    }
    let step = match kind {
        "sql" => Step::Sql(statement(&table)?),
        "transaction" => {
            let read = |node: &Node| statement(&node.table(&["sql", "bind", "keep"])?);
            Step::Transaction(
                tables(node, "statements")?
                    .iter()
                    .map(read)
                    .collect::<Result<_>>()?,
            )
        }
        "memcached" => Step::Memcached(key(node)?),
        "cpu" => Step::CpuUs(microseconds(node)?),
        _ => Step::WaitUs(microseconds(node)?),
    };
    steps::check_step(&step).map_err(|why| node.site.mistake(why))?;
    Ok(step)
}

fn statement(table: &Table) -> Result<Statement> {
    let node = table.need("sql", "a statement", "\"SELECT 1\"")?;
    let sql = node.text()?.trim();
    if sql.is_empty() || sql.contains('\0') {
        return Err(node
            .site
            .mistake("a statement cannot be empty or hold a NUL"));
    }
    let names = |node: &Node| {
        let names = node.list("a list of names, like [\"id\"]")?.iter();
        names
            .map(|name| value_name(name.text()?, &name.site).map(Into::into))
            .collect()
    };
    Ok(Statement {
        sql: sql.into(),
        bind: table.get("bind", names)?.unwrap_or_default(),
        keep: table.get("keep", names)?.unwrap_or_default(),
    })
}

fn key(node: &Node) -> Result<String> {
    let key = node.text()?;
    braced(key).try_for_each(|name| value_name(name, &node.site).map(drop))?;
    Ok(key.into())
}

fn microseconds(node: &Node) -> Result<u64> {
    Ok(node.positive_duration()?.as_micros().max(1) as u64)
}
