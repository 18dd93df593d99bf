//! The keys that choose the load of a workload or a stream.

use std::time::Duration;

use photofinish_load::{Arrivals, MAX_CONNECTIONS, MAX_IN_FLIGHT, MAX_PIPELINE, MAX_RATE};
use photofinish_model::plan::{Load, LoadSettings};
use photofinish_model::units;

use super::limits;
use super::mistake::Result;
use super::read::Table;
use super::tree::Node;

/// What a stream has of its own.
pub(crate) const KEYS: &[&str] = &[
    "connections",
    "rate",
    "arrivals",
    "users",
    "think",
    "spawn_rate",
    "pipeline",
    "keep_alive",
];

pub(crate) fn rate(node: &Node) -> Result<f64> {
    node.number(0.001..=MAX_RATE)
}

/// The timeout is the table's, or else that of the `workload` around it.
pub(crate) fn read(table: &Table, workload: &Table) -> Result<LoadSettings> {
    let keep_alive = table.get("keep_alive", Node::switch)?.unwrap_or(true);
    let load = load(table)?;
    let pipeline = table.get("pipeline", |node| match node.integer(1..=MAX_PIPELINE)? {
        2.. if !keep_alive => Err(node.site.mistake("pipelining needs `keep_alive`")),
        2.. if table.node("users").is_some() => Err(node
            .site
            .mistake("`users` wait for each reply, so they cannot pipeline")),
        depth if u64::from(depth) * u64::from(load.connections()) > MAX_IN_FLIGHT => {
            Err(node.site.mistake(format!(
                "connections times pipeline passes the limit of {MAX_IN_FLIGHT}"
            )))
        }
        depth => Ok(depth),
    })?;
    let timeout = table.node("timeout").or(workload.node("timeout"));
    Ok(LoadSettings {
        load,
        keep_alive,
        pipeline: pipeline.unwrap_or(1),
        timeout: timeout.map_or(Ok(Duration::from_secs(30)), Node::positive_duration)?,
    })
}

fn load(table: &Table) -> Result<Load> {
    let count = |node: &Node| node.integer(1..=MAX_CONNECTIONS);
    let connections = table.get("connections", count)?;

    if let Some(users) = table.get("users", count)? {
        table.forbid(
            &["connections", "requests", "rate", "arrivals", "capacity"],
            "cannot be combined with `users`",
        )?;
        let think = table.get("think", |node| node.quantity(units::duration_range))?;
        let (think_min, think_max) = think.unwrap_or_default();
        return Ok(Load::Users {
            users,
            think_min,
            think_max,
            spawn_rate: table.get("spawn_rate", rate)?,
        });
    }
    table.forbid(&["think", "spawn_rate"], "applies only with `users`")?;

    let choices = [("even", Arrivals::Even), ("poisson", Arrivals::Poisson)];
    let arrivals = table
        .get("arrivals", |node| node.choice(&choices))?
        .unwrap_or(Arrivals::Even);
    if let Some(node) = table.node("capacity") {
        table.forbid(&["requests", "rate"], "cannot be combined with `capacity`")?;
        let p99 = node
            .table(&["p99"])?
            .need("p99", "`capacity`", "\"10ms\"")?
            .positive_duration()?;
        return Ok(Load::Capacity {
            p99,
            arrivals,
            connections: connections.unwrap_or(256),
        });
    }
    if let Some(rate) = table.get("rate", rate)? {
        table.forbid(&["requests"], "cannot be combined with `rate`")?;
        return Ok(Load::Open {
            rate,
            arrivals,
            connections: connections.unwrap_or(256),
        });
    }
    table.forbid(&["arrivals"], "applies only with `rate` or `capacity`")?;

    let connections = connections.unwrap_or(100);
    let Some(requests) = table.get("requests", |node| node.integer(1..=limits::REQUESTS))? else {
        return Ok(Load::Closed { connections });
    };
    table.forbid(
        &["duration"],
        "cannot be combined with `requests`, which decide when the trial ends",
    )?;
    Ok(Load::Count {
        connections,
        requests,
    })
}
