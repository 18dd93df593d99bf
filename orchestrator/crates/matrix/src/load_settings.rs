//! The keys that choose the load of a workload or a stream.

use photofinish_load::MAX_IN_FLIGHT;
use photofinish_model::plan::{Load, LoadSettings};

use super::keys::{Plain, capacity, workload};
use super::mistake::Result;
use super::section::Section;

/// The default connections of a closed loop, and of a load on a schedule.
const CLOSED_CONNECTIONS: u32 = 100;
const OPEN_CONNECTIONS: u32 = 256;

/// The timeout is the section's, or else that of the workload `around` it.
pub(crate) fn read(section: &Section, around: &Section) -> Result<LoadSettings> {
    let keep_alive = section.get_or_default(workload::KEEP_ALIVE)?;
    let load = load(section)?;
    let pipeline = section.get_with(workload::PIPELINE, |node| {
        match workload::PIPELINE.takes.read(node)? {
            2.. if !keep_alive => Err(node.mistake("pipelining needs `keep_alive`")),
            2.. if section.has(workload::USERS) => {
                Err(node.mistake("`users` wait for each reply, so they cannot pipeline"))
            }
            depth if u64::from(depth) * u64::from(load.connections()) > MAX_IN_FLIGHT => Err(node
                .mistake(format!(
                    "connections times pipeline passes the limit of {MAX_IN_FLIGHT}"
                ))),
            depth => Ok(depth),
        }
    })?;
    let timed = if section.has(workload::TIMEOUT) {
        section
    } else {
        around
    };
    Ok(LoadSettings {
        load,
        keep_alive,
        pipeline: pipeline.unwrap_or(workload::PIPELINE.default_value()),
        timeout: timed.get_or_default(workload::TIMEOUT)?,
    })
}

fn load(section: &Section) -> Result<Load> {
    let connections = section.get(workload::CONNECTIONS)?;

    if let Some(users) = section.get(workload::USERS)? {
        section.forbid(
            &[
                workload::CONNECTIONS,
                workload::REQUESTS,
                workload::RATE,
                workload::ARRIVALS,
                workload::CAPACITY,
            ],
            "cannot be combined with `users`",
        )?;
        let (think_min, think_max) = section.get(workload::THINK)?.unwrap_or_default();
        return Ok(Load::Users {
            users,
            think_min,
            think_max,
            spawn_rate: section.get(workload::SPAWN_RATE)?,
        });
    }
    section.forbid(
        &[workload::THINK, workload::SPAWN_RATE],
        "applies only with `users`",
    )?;

    let arrivals = section.get_or_default(workload::ARRIVALS)?;
    if section.has(workload::CAPACITY) {
        section.forbid(
            &[workload::REQUESTS, workload::RATE],
            "cannot be combined with `capacity`",
        )?;
        let search = section.nested(workload::CAPACITY)?;
        return Ok(Load::Capacity {
            p99: search.need(capacity::P99, "`capacity`", "\"10ms\"")?,
            arrivals,
            connections: connections.unwrap_or(OPEN_CONNECTIONS),
        });
    }
    if let Some(rate) = section.get(workload::RATE)? {
        section.forbid(&[workload::REQUESTS], "cannot be combined with `rate`")?;
        return Ok(Load::Open {
            rate,
            arrivals,
            connections: connections.unwrap_or(OPEN_CONNECTIONS),
        });
    }
    section.forbid(
        &[workload::ARRIVALS],
        "applies only with `rate` or `capacity`",
    )?;

    let connections = connections.unwrap_or(CLOSED_CONNECTIONS);
    let Some(requests) = section.get(workload::REQUESTS)? else {
        return Ok(Load::Closed { connections });
    };
    section.forbid(
        &[workload::DURATION],
        "cannot be combined with `requests`, which decide when the trial ends",
    )?;
    Ok(Load::Count {
        connections,
        requests,
    })
}
