//! Tables that select cells: `{ server = "async", workload = "primes", num = [0, 10] }`.

use std::ops::Range;

use photofinish_model::plan::{Pick, Wanted};
use photofinish_model::units;

use super::keys::{self, Key, postgres, root, selector, selector_axis, server, workload};
use super::mistake::Result;
use super::section::{self, Section};
use super::services::MEMCACHED_POOL;
use super::tree::{Entry, Node, Value};
use super::{axes, servers, workloads};

/// The names that a selector may use: all of the file's, whichever the command line selects.
pub(crate) struct KnownNames<'a> {
    servers: Vec<&'a str>,
    workloads: Vec<&'a str>,
    server_axes: Vec<String>,
    workload_axes: Vec<String>,
}

impl<'a> KnownNames<'a> {
    pub(crate) fn new(root: &Section<'a>) -> Result<Self> {
        let (servers, workloads) = (root.named(root::SERVERS)?, root.named(root::WORKLOADS)?);
        let names = |entries: &'a [Entry]| entries.iter().map(|entry| entry.key.as_str());
        let inside = |entries: &'a [Entry], key: &'static Key| {
            let tables = entries
                .iter()
                .flat_map(|entry| entry.node.entries().unwrap_or_default());
            tables
                .filter(move |entry| entry.key == key.name)
                .flat_map(move |table| names(table.node.entries().unwrap_or_default()))
        };
        let of_streams = inside(workloads, workload::STREAMS).flat_map(|stream| {
            let keys = workloads::STREAM_AXES.iter();
            keys.map(move |key| format!("{stream}.{}", key.name))
        });

        Ok(Self {
            servers: names(servers).collect(),
            workloads: names(workloads).collect(),
            server_axes: inside(servers, server::PARAMS)
                .chain(keys::names(&servers::AXES))
                .map(Into::into)
                .collect(),
            workload_axes: inside(workloads, workload::PARAMS)
                .chain(keys::names(&workloads::AXES))
                .chain([postgres::POOL.name, MEMCACHED_POOL, postgres::DELAY.name])
                .map(Into::into)
                .chain(of_streams)
                .collect(),
        })
    }

    pub(crate) fn server(&self, node: &Node) -> Result<String> {
        one_of(node, &self.servers)
    }

    pub(crate) fn workload(&self, node: &Node) -> Result<String> {
        one_of(node, &self.workloads)
    }

    pub(crate) fn cells(&self, node: &Node) -> Result<Pick> {
        self.pick(node, &self.keys(&selector::keys()))
    }

    pub(crate) fn excluded(&self, node: &Node) -> Result<Pick> {
        if node.entries()?.is_empty() {
            return Err(node.mistake("this would exclude every cell"));
        }
        self.listed(node, &self.keys(&[selector::SERVER, selector::WORKLOAD]))
    }

    /// `own`, and the axes of the workloads. With `server` among them, the servers' too.
    fn keys(&self, own: &[&Key]) -> Vec<&str> {
        let own = keys::names(own);
        let of_servers = self
            .server_axes
            .iter()
            .filter(|_| own.contains(&selector::SERVER.name));
        let axes = of_servers.chain(&self.workload_axes).map(String::as_str);
        own.iter().copied().chain(axes).collect()
    }

    /// A selector that gives each value itself, with no `{ per_cpu = … }`.
    fn listed(&self, node: &Node, keys: &[&str]) -> Result<Pick> {
        match node
            .entries()?
            .iter()
            .find(|entry| entry.node.entries().is_ok())
        {
            Some(entry) => Err(entry.node.expected("a value or a list")),
            None => self.pick(node, keys),
        }
    }

    /// A server's `workloads`: names, or tables that also hold an axis to some of its values.
    pub(crate) fn workloads(&self, node: &Node) -> Result<Vec<Pick>> {
        let items = node.list("a list like [\"get\"]")?;
        if items.is_empty() {
            return Err(node.mistake("an empty list leaves nothing to run"));
        }
        let pick = |item: &Node| match &item.value {
            Value::Table(_) => self.listed(item, &self.keys(&[selector::WORKLOAD])),
            _ => Ok(Pick {
                workloads: vec![self.workload(item)?],
                ..Pick::default()
            }),
        };
        items.iter().map(pick).collect()
    }

    fn pick(&self, node: &Node, keys: &[&str]) -> Result<Pick> {
        section::check_keys(node.entries()?, keys)?;
        let names = |node, known: &[&str]| -> Result<_> {
            axes::values(node)?
                .iter()
                .map(|name| one_of(name, known))
                .collect()
        };
        let mut pick = Pick::default();
        for Entry { key, node, .. } in node.entries()? {
            if key == selector::SERVER.name {
                pick.servers = names(node, &self.servers)?;
            } else if key == selector::WORKLOAD.name {
                pick.workloads = names(node, &self.workloads)?;
            } else if key == selector::DURING.name {
                pick.during = Some(node.quantity(tenths)?);
            } else {
                pick.axes.insert(key.clone(), wanted(node)?);
            }
        }
        Ok(pick)
    }
}

fn one_of(node: &Node, names: &[&str]) -> Result<String> {
    let choices: Vec<_> = names.iter().map(|&name| (name, name)).collect();
    node.choice(&choices).map(Into::into)
}

fn wanted(node: &Node) -> Result<Wanted> {
    if let Value::Table(_) = node.value {
        let each = node
            .section(&selector_axis::keys())?
            .get(selector_axis::PER_CPU)?;
        return each
            .map(Wanted::PerCpu)
            .ok_or_else(|| node.expected("a value, a list or { per_cpu = 2 }"));
    }
    let values = axes::values(node)?.iter().map(Node::scalar);
    values.collect::<Result<_>>().map(Wanted::AnyOf)
}

/// Reads `10%..30%` as `1..3`.
fn tenths(text: &str) -> std::result::Result<Range<usize>, String> {
    let tenth = |text| {
        let tenths = units::percent(text).ok()? * 10.0;
        ((tenths - tenths.round()).abs() < 1e-9).then_some(tenths.round() as usize)
    };
    let ends = text.split_once("..");
    let range = ends.and_then(|(start, end)| Some(tenth(start)?..tenth(end)?));
    range
        .filter(|range| !range.is_empty())
        .ok_or_else(|| "give a part of the window in steps of 10%, like \"10%..30%\"".into())
}
