//! Did the server do the work? A service's own counters against the replies that were served.

use photofinish_model::plan::{Action, Cell};
use photofinish_model::record::{Audit, Measurement};
use photofinish_model::warning::Warning;

use super::work;

/// The share of the needed calls that has to be counted. It is under 1 since counters can lag.
const ENOUGH_CALLS: f64 = 0.95;
/// The same for the time that the queries sleep.
const ENOUGH_TIME: f64 = 0.75;
const TOO_MANY_CALLS: f64 = 1.5;
/// The most that a connection plausibly spends on starting and preparing its statements.
const SETUP_CALLS: u64 = 20;

/// A warning, if the service did less than the replies required.
pub(crate) fn shortfall(cell: &Cell, measurement: &Measurement) -> Option<Warning> {
    audits(cell, measurement).find_map(|audit| shortfall_in(audit, cell, measurement))
}

fn shortfall_in(audit: &Audit, cell: &Cell, measurement: &Measurement) -> Option<Warning> {
    let (mut replies, mut needed, mut needed_s) = (0, 0, 0.0);
    for (class, stats) in cell.workload.classes().zip(&measurement.load.classes) {
        let calls = work::calls(cell, class, audit.service);
        if calls > 0 {
            replies += stats.ok_ever;
            needed += stats.ok_ever * calls;
            needed_s += stats.ok_ever as f64 * work::query_s(cell, class);
        }
    }
    let service = audit.service;
    // Starting a connection is a transaction of its own.
    let calls = audit.calls.saturating_sub(audit.sessions.unwrap_or(0));
    if (calls as f64) < ENOUGH_CALLS * needed as f64 {
        return Some(Warning::TooFewCalls {
            service,
            calls,
            replies,
            needed,
        });
    }
    let active_s = audit
        .active_s
        .filter(|active| *active < ENOUGH_TIME * needed_s)?;
    Some(Warning::TooLittleQueryTime {
        service,
        active_s,
        replies,
        needed_s,
    })
}

/// A warning, if the service did far more than the requests required.
pub(crate) fn excess(cell: &Cell, measurement: &Measurement) -> Option<Warning> {
    audits(cell, measurement).find_map(|audit| excess_in(audit, cell, measurement))
}

fn excess_in(audit: &Audit, cell: &Cell, measurement: &Measurement) -> Option<Warning> {
    let (mut requests, mut needed, mut most_each) = (0, 0, 0);
    for (class, stats) in cell.workload.classes().zip(&measurement.load.classes) {
        if !work::is_known(cell, class) {
            return None;
        }
        let sent = (stats.requests.total + stats.unrecorded).max(stats.ok_ever);
        let calls = work::calls(cell, class, audit.service);
        requests += sent;
        needed += sent * calls;
        most_each = calls.max(most_each);
    }
    let pool = cell.pools.get(&audit.service).copied().unwrap_or(0);
    let setup = SETUP_CALLS * audit.sessions.unwrap_or(pool.into()).max(1);
    // The `ready` request that proves each connection may be one that calls the service.
    let allowed = needed + u64::from(cell.workload.load().connections()) * most_each;
    let is_excess = audit.calls.saturating_sub(setup) as f64 > TOO_MANY_CALLS * allowed as f64;
    is_excess.then_some(Warning::ExtraCalls {
        service: audit.service,
        calls: audit.calls,
        requests,
        needed,
    })
}

/// A restart loses some of the service's counts.
fn audits<'a>(cell: &Cell, measurement: &'a Measurement) -> impl Iterator<Item = &'a Audit> {
    let all = measurement.audit.iter().chain(&measurement.other_audit);
    all.filter(|audit| {
        let mut actions = cell.workload.events.iter().map(|event| event.action);
        let is_restarted = actions.any(|action| action == Action::Restart(audit.service));
        work::services(cell).any(|service| service == audit.service) && !is_restarted
    })
}
