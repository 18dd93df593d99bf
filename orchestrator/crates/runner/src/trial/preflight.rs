//! Checked before the run: whether the host can give a server its CPUs, its threads and its
//! connections, and whether the server can speak as the cell asks.

use photofinish_contract::Service;
use photofinish_contract::sslmode::Encryption;
use photofinish_model::plan::{Cell, Load, Plan, Program, Source};
use photofinish_model::units::show_cpus;
use photofinish_model::url::Url;
use photofinish_protocol::TrialError;

use crate::os;

/// Its stack and its signal stack, each with a guard page.
const MAPPINGS_A_THREAD: u64 = 4;
/// For the program itself, its allocator and its pools.
const SPARE_MAPPINGS: u64 = 1_000;
const SPARE_DESCRIPTORS: u64 = 16;

/// `own` are the server's CPUs, of the host's `all`.
pub(crate) fn cpus(cell: &Cell, own: &[usize], all: usize) -> Result<(), TrialError> {
    let Some(asked) = cell.server.cpus.filter(|&asked| asked as usize > own.len()) else {
        return Ok(());
    };
    let remedy = if asked as usize <= all {
        "Give the load and the services other machines under [hosts], or name more in `server_cpus`"
    } else {
        "Run it on a larger machine, which [hosts] can name"
    };
    Err(TrialError::skipped(format!(
        "it asks for {asked} CPUs, and the server has {} of its host's {all} (`server_cpus` is {}). {remedy}",
        own.len(),
        show_cpus(own)
    )))
}

/// What a `command` speaks shows only once it is up.
pub(crate) fn wire(plan: &Plan, cell: &Cell) -> Result<(), TrialError> {
    let wire = cell.workload.wire;
    let needs_encryption = || match plan.services.get(&Service::Postgres) {
        Some(Source::Url(url)) => Encryption::of(url).1.is_required(),
        _ => false,
    };
    let why = match &cell.server.program {
        Program::Builtin(_)
            if cell.pools.contains_key(&Service::Postgres) && needs_encryption() =>
        {
            Some(
                "the built-in servers have no TLS to PostgreSQL, and its `url` asks for that"
                    .into(),
            )
        }
        Program::Builtin(it) => it.obstacle(wire.tls == Some(true), !wire.protocol.is_http1()),
        Program::Url(url) => match (Url::parse(url)?.is_https, wire.tls) {
            (true, Some(false)) => Some("its `url` is https://, and `tls` is off".into()),
            (false, Some(true)) => Some("its `url` is http://, and `tls` is on".into()),
            _ => None,
        },
        Program::Command { .. } => None,
    };
    why.map_or(Ok(()), |why| Err(TrialError::skipped(why)))
}

/// A server that ran into one of these would be blamed for the machine's settings.
pub(crate) fn limits(cell: &Cell) -> Result<(), TrialError> {
    let Program::Builtin(builtin) = cell.server.program else {
        return Ok(());
    };
    // An open loop opens only the connections that it needs, which in a stall is all of them.
    let streams = cell.workload.streams.iter();
    let loads = streams.map(|stream| stream.settings.load);
    let held = loads.filter(|load| {
        !matches!(load, Load::Open { .. } | Load::Capacity { .. })
            || !cell.workload.events.is_empty()
    });
    let connections: u64 = held.map(|load| u64::from(load.connections())).sum();
    let (threads, descriptors) = builtin.needs(connections);
    let descriptors = descriptors + SPARE_DESCRIPTORS;
    let mappings = MAPPINGS_A_THREAD * threads + SPARE_MAPPINGS;

    let mut remedies = Vec::new();
    if let Some(limit) = os::descriptor_limit().filter(|&limit| limit < descriptors) {
        remedies.push(format!(
            "{descriptors} open files, where the hard limit (`ulimit -Hn`) is {limit}"
        ));
    }
    if let Some(limit) = os::mapping_limit().filter(|&limit| limit < mappings) {
        remedies.push(format!(
            "{mappings} memory mappings, where `sysctl vm.max_map_count` is {limit}"
        ));
    }
    if remedies.is_empty() {
        return Ok(());
    }
    Err(TrialError::skipped(format!(
        "it needs about {}",
        remedies.join(", and ")
    )))
}
