//! The settings that a matrix gives a PostgreSQL that we start.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

/// Those that a matrix may not give, and why.
const OURS: [(&[&str], &str); 5] = [
    (
        &[
            "listen_addresses",
            "port",
            "unix_socket_directories",
            "unix_socket_group",
            "unix_socket_permissions",
        ],
        "`postgres.transport` and the host's `address` say where it listens",
    ),
    (
        &["hba_file", "ident_file"],
        "only the run's own password may open it",
    ),
    (
        &["data_directory", "config_file", "external_pid_file"],
        "its files stay in the run's temporary folder",
    ),
    (
        &["dynamic_shared_memory_type", "shared_memory_type"],
        "it must leave no shared memory behind if it is killed",
    ),
    (&["track_counts"], "the audit reads its counters"),
];

/// Meant for the servers' sessions, and turned off in ours: they would break a script.
const HINDRANCES: [&str; 5] = [
    "default_transaction_read_only",
    "idle_session_timeout",
    "lock_timeout",
    "statement_timeout",
    "transaction_timeout",
];

/// The matrix reader has put the names in lower case.
pub(crate) fn check(settings: &BTreeMap<String, String>) -> Result<()> {
    for (name, value) in settings {
        ensure!(
            !value.contains('\0'),
            "`postgres.settings.{name}` holds a NUL character"
        );
        if let Some((_, why)) = OURS
            .iter()
            .find(|(names, _)| names.contains(&name.as_str()))
        {
            bail!("`postgres.settings.{name}` cannot be set: {why}");
        }
    }
    Ok(())
}

/// For the `postgres` program, after our defaults: the last value of a setting holds.
pub(crate) fn arguments(settings: &BTreeMap<String, String>) -> Vec<String> {
    let pairs = settings.iter();
    let pairs = pairs.flat_map(|(name, value)| ["-c".into(), format!("{name}={value}")]);
    pairs.collect()
}

/// What our own sessions start with.
pub(crate) fn undone(settings: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    let names = settings
        .keys()
        .filter(|name| HINDRANCES.contains(&name.as_str()));
    names.map(|name| format!("{name}=0"))
}
