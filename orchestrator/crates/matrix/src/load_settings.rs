//! The keys that choose the load of a workload or a stream.

use photofinish_load::{MAX_IN_FLIGHT, Protocol};
use photofinish_model::plan::{Load, LoadSettings};

use super::keys::{Count, Key, Plain, capacity, workload};
use super::mistake::Result;
use super::section::Section;
use super::wire;

/// The default connections of a closed loop, and of a load on a schedule.
const CLOSED_CONNECTIONS: u32 = 100;
const OPEN_CONNECTIONS: u32 = 256;

/// A load that other keys than `rate` and `users` have settled.
#[derive(Clone, Copy)]
pub(crate) enum Given {
    Rate(f64),
    Users(u32),
}

/// The timeout is the section's, or else that of the workload `around` it.
pub(crate) fn read(
    section: &Section,
    around: &Section,
    given: Option<Given>,
) -> Result<LoadSettings> {
    let keep_alive = section.get_or_default(workload::KEEP_ALIVE)?;
    let load = load(section, given)?;
    let depth = |key: &Key<Count<u32>>, protocol: Protocol, noun: &str| {
        let Some(node) = section.node(key) else {
            return Ok(None);
        };
        let is_spoken = around.get_or_default(workload::PROTOCOL)? == protocol;
        let why = match key.takes.read(node)? {
            2.. if !wire::may_speak(around, protocol)? => {
                format!("{noun} needs {}: see `protocol`", protocol.name())
            }
            _ if !is_spoken => return Ok(None),
            2.. if !keep_alive => format!("{noun} needs `keep_alive`"),
            2.. if matches!(load, Load::Users { .. }) => {
                format!("`users` wait for each reply, so they cannot {}", key.name)
            }
            depth if u64::from(depth) * u64::from(load.connections()) > MAX_IN_FLIGHT => {
                format!(
                    "connections times {} passes the limit of {MAX_IN_FLIGHT}",
                    key.name
                )
            }
            depth => return Ok(Some(depth)),
        };
        Err(node.mistake(why))
    };
    let pipeline = depth(workload::PIPELINE, Protocol::Http1, "pipelining")?;
    let timed = if section.has(workload::TIMEOUT) {
        section
    } else {
        around
    };
    Ok(LoadSettings {
        load,
        keep_alive,
        pipeline: pipeline.unwrap_or(workload::PIPELINE.default_value()),
        multiplex: depth(workload::MULTIPLEX, Protocol::Http2, "multiplexing")?,
        timeout: timed.get_or_default(workload::TIMEOUT)?,
    })
}

fn load(section: &Section, given: Option<Given>) -> Result<Load> {
    let connections = section.get(workload::CONNECTIONS)?;
    let (users, rate) = match given {
        Some(Given::Users(users)) => (Some(users), None),
        Some(Given::Rate(rate)) => (None, Some(rate)),
        None => (section.get(workload::USERS)?, section.get(workload::RATE)?),
    };

    if let Some(users) = users {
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
    if !(section.has(workload::STEPS) && (rate.is_some() || section.has(workload::CAPACITY))) {
        section.forbid(
            &[workload::THINK],
            "applies only with `users`, or to `steps` at a `rate`",
        )?;
    }
    section.forbid(&[workload::SPAWN_RATE], "applies only with `users`")?;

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
    if let Some(rate) = rate {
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
