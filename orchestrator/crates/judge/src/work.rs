//! What a request is known to need of a cell's server, at the least.

use photofinish_contract::Service;
use photofinish_model::plan::{Cell, Class};
use photofinish_model::record::Measurement;

/// Whether the endpoint's work is known. Users' servers may serve a route of the matrix in any way
/// they like, and a request that is meant to be refused does not get through its steps.
pub(crate) fn is_known(cell: &Cell, class: &Class) -> bool {
    let is_ours = match class.own_route {
        Some(_) => cell.server.builtin().is_some(),
        None => class.route().is_some(),
    };
    // A group of a replay has any queries, and the errors that were recorded.
    let is_replayed = cell.workload.replays().next().is_some();
    is_ours && !is_replayed && class.expect.status.is_none_or(|status| status < 300)
}

/// Its transactions or gets.
pub(crate) fn calls(cell: &Cell, class: &Class, service: Service) -> u64 {
    match is_known(cell, class) {
        true => class.service_calls(service).into(),
        false => 0,
    }
}

/// The services that some request of the workload calls.
pub(crate) fn services(cell: &Cell) -> impl Iterator<Item = Service> {
    [Service::Postgres, Service::Memcached]
        .into_iter()
        .filter(|&service| {
            let mut classes = cell.workload.classes();
            classes.any(|class| calls(cell, class, service) > 0)
        })
}

/// The time for which PostgreSQL sleeps. A route's `wait` step is the server's own.
pub(crate) fn query_s(cell: &Cell, class: &Class) -> f64 {
    match class.own_route {
        None if calls(cell, class, Service::Postgres) > 0 => class.wait().as_secs_f64(),
        _ => 0.0,
    }
}

/// The time for which it keeps a pooled connection.
pub(crate) fn held_s(cell: &Cell, class: &Class) -> f64 {
    query_s(cell, class) + delay_s(cell, class)
}

/// The time for which it waits, wherever that is.
pub(crate) fn wait_s(cell: &Cell, class: &Class) -> f64 {
    match is_known(cell, class) {
        true => class.wait().as_secs_f64() + delay_s(cell, class),
        false => 0.0,
    }
}

pub(crate) fn longest_wait_s(cell: &Cell) -> f64 {
    let classes = cell.workload.classes();
    classes.map(|class| wait_s(cell, class)).fold(0.0, f64::max)
}

/// The mean of `time_s` over the replies of these trials, or over the classes if there were none.
pub(crate) fn per_reply(
    cell: &Cell,
    trials: &[&Measurement],
    time_s: fn(&Cell, &Class) -> f64,
) -> f64 {
    let (mut sum_s, mut replies) = (0.0, 0.0);
    for (at, class) in cell.workload.classes().enumerate() {
        let seen = trials.iter().filter_map(|trial| trial.load.classes.get(at));
        let count = seen.map(|stats| stats.requests.ok).sum::<u64>().max(1) as f64;
        sum_s += count * time_s(cell, class);
        replies += count;
    }
    sum_s / replies
}

/// Each statement takes a round trip. Those that begin and end a transaction need not.
fn delay_s(cell: &Cell, class: &Class) -> f64 {
    let trips = match (calls(cell, class, Service::Postgres), &class.own_route) {
        (1.., Some(route)) => route.statements().count() as u64,
        (calls, _) => calls,
    };
    trips as f64 * cell.delay.unwrap_or_default().as_secs_f64()
}
