//! How long things will take, from the plan alone. The costs are those of a small virtual machine.

use std::collections::BTreeSet;

use photofinish_contract::{Builtin, Io, Service};
use photofinish_load::SHORTEST_WARMUP;
use photofinish_model::plan::{Cell, Load, Plan, Program, Source, Stream};

use crate::work::longest_wait_s;

/// Checking a reply, agreeing on a time to start, and collecting the figures.
const TRIAL_S: f64 = 0.03;
/// Starting and stopping a built-in server.
const BUILTIN_S: f64 = 0.03;
/// The same for a command, if it is as quick as Node.js.
const COMMAND_S: f64 = 0.2;
/// Opening one of the load's connections, and proving it with a request.
const CONNECTION_S: f64 = 0.000_6;
/// Opening and closing a connection to PostgreSQL, which has a process for each.
const SESSION_S: f64 = 0.007;
/// Passing the turn from one server to the next, as a share of `duration`.
const BETWEEN_SLICES: f64 = 0.02;
/// Making a throw-away PostgreSQL, and removing it.
const POSTGRES_S: f64 = 1.2;
/// Starting the runners and memcached.
const RUN_S: f64 = 0.1;
/// A cell's share of writing the reports.
const REPORT_S: f64 = 0.012;
/// The rate of a fixed count, until one trial of it has been timed.
const GUESSED_RATE: f64 = 20_000.0;
/// The same where each request has a connection of its own.
const GUESSED_CONNECTS: f64 = 5_000.0;

/// What a run does before its first trial and after its last.
pub(super) fn around_trials_s(plan: &Plan) -> f64 {
    let postgres_s = match plan.services.get(&Service::Postgres) {
        None | Some(Source::Url(_)) => 0.0,
        Some(_) => POSTGRES_S,
    };
    // Where a user's server has rivals, each is started once to see that they answer alike.
    let tables = plan.tables().map(|table| &plan.cells[table]);
    let is_users = |cell: &Cell| cell.server.builtin().is_none();
    let compared = tables.filter(|cells| cells.len() > 1 && cells.iter().any(is_users));
    let mut started = BTreeSet::new();
    let checks_s: f64 = (compared.flatten())
        .filter(|cell| started.insert((cell.server.label(), Vec::from_iter(cell.pools.keys()))))
        .map(|cell| start_and_stop_s(cell) + longest_wait_s(cell))
        .sum();
    RUN_S + postgres_s + checks_s + REPORT_S * plan.cells.len() as f64
}

pub(crate) fn trial_s(cell: &Cell, is_sliced: bool) -> f64 {
    let window_s = window_s(cell) * if is_sliced { 1.0 + BETWEEN_SLICES } else { 1.0 };
    // One wait goes to checking a reply before the load starts.
    let before_s = longest_wait_s(cell) + connecting_s(cell) + cell.warmup().as_secs_f64();
    let steady_s = f64::from(cell.workload.awaits_steady) * SHORTEST_WARMUP.as_secs_f64();
    TRIAL_S + start_and_stop_s(cell) + before_s + steady_s + window_s + drain_s(cell, window_s)
}

fn start_and_stop_s(cell: &Cell) -> f64 {
    let sessions = cell.pools.get(&Service::Postgres).copied().unwrap_or(0);
    let pool_s = f64::from(sessions) * SESSION_S;
    match cell.server.program {
        Program::Builtin(_) => BUILTIN_S + pool_s,
        Program::Command { .. } => COMMAND_S + pool_s,
        Program::Url(_) => 0.0,
    }
}

fn connecting_s(cell: &Cell) -> f64 {
    let beforehand = |stream: &Stream| match stream.settings.load {
        Load::Users { .. } => 0,
        _ if !stream.settings.keep_alive => 0,
        load => load.connections(),
    };
    let connections: u32 = cell.workload.streams.iter().map(beforehand).sum();
    f64::from(connections) * CONNECTION_S
}

fn window_s(cell: &Cell) -> f64 {
    let workload = &cell.workload;
    let Load::Count {
        requests,
        connections,
    } = workload.load()
    else {
        return workload.duration.as_secs_f64();
    };
    let rate = match workload.streams[0].settings.keep_alive {
        true => GUESSED_RATE,
        false => GUESSED_CONNECTS,
    };
    requests as f64 * (longest_wait_s(cell) / f64::from(connections)).max(1.0 / rate)
}

/// The last requests queue for the fewest slots that the server has.
fn drain_s(cell: &Cell, window_s: f64) -> f64 {
    let workload = &cell.workload;
    let connections = f64::from(workload.load().connections());
    let threads = match cell.server.program {
        Program::Builtin(Builtin {
            threads,
            growth: Some(growth),
            ..
        }) => {
            let added =
                (cell.warmup().as_secs_f64() + window_s) / growth.grow_every.0.as_secs_f64();
            threads.map(|threads| growth.max_threads.min(threads.saturating_add(added as u32)))
        }
        Program::Builtin(Builtin {
            io: Io::Inline,
            workers,
            ..
        }) => workers.or(Some(1)),
        Program::Builtin(builtin) => builtin.threads,
        Program::Command { .. } | Program::Url(_) => None,
    };
    let slots = cell.pools.values().copied().chain(threads).min();
    let waves = slots.map_or(1.0, |slots| {
        (connections / f64::from(slots.max(1))).max(1.0)
    });
    let timeouts = workload
        .streams
        .iter()
        .map(|stream| stream.settings.timeout);
    (longest_wait_s(cell) * waves).min(timeouts.max().unwrap_or_default().as_secs_f64())
}
