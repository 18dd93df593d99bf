//! Did the server do the work? A service's own counters against the replies that were served.

use photofinish_contract::Service;
use photofinish_model::plan::{Action, Cell, Class};
use photofinish_model::record::{Audit, Header, Measurement};
use photofinish_model::warning::Warning;

use super::slicing::Heat;
use super::table::Table;
use super::work;

/// The share of the needed calls that has to be counted. It is under 1 since counters can lag.
const ENOUGH_CALLS: f64 = 0.95;
/// The same for the time that the queries sleep.
const ENOUGH_TIME: f64 = 0.75;
const TOO_MANY_CALLS: f64 = 1.5;
/// The most that a connection plausibly spends on starting and preparing its statements.
const SETUP_CALLS: u64 = 20;

/// What one trial's requests ask of a service.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// The good replies that needed it, their calls, and the time that their queries sleep.
    replies: u64,
    needed: u64,
    needed_s: f64,
    /// All requests that were sent, and their calls.
    requests: u64,
    sent_calls: u64,
    /// The most calls that they explain. Unset if some request's are not known.
    allowed: Option<u64>,
    pool: u64,
}

impl Demand {
    fn of(cell: &Cell, measurement: &Measurement, service: Service) -> Self {
        let (mut demand, mut most_each) = (Self::default(), 0);
        let in_slices = measurement.turns.iter().map(|turns| &turns.classes);
        for classes in [&measurement.load.classes].into_iter().chain(in_slices) {
            for (class, stats) in cell.workload.classes().zip(classes) {
                let calls = work::calls(cell, class, service);
                let sent = (stats.requests.total + stats.unrecorded).max(stats.ok_ever);
                if calls > 0 {
                    demand.replies += stats.ok_ever;
                    demand.needed += stats.ok_ever * calls;
                    demand.needed_s += stats.ok_ever as f64 * work::query_s(cell, class);
                }
                demand.requests += sent;
                demand.sent_calls += sent * calls;
                most_each = calls.max(most_each);
            }
        }
        let is_known = cell.workload.classes().all(|it| work::is_known(cell, it))
            // Logins and redirects are requests too.
            && cell.workload.streams.iter().all(|it| it.traffic.is_mix());
        // The `ready` request that proves each connection may be one that calls the service.
        let proofs = u64::from(cell.workload.load().connections()) * most_each;
        Self {
            allowed: is_known.then_some(demand.sent_calls + proofs),
            pool: cell.pools.get(&service).copied().unwrap_or(0).into(),
            ..demand
        }
    }
}

/// Starting a connection is a transaction of its own.
fn useful_calls(audit: &Audit) -> u64 {
    audit.calls.saturating_sub(audit.sessions.unwrap_or(0))
}

/// Whether `counted` falls short of all the needs by more than any one of them is forgiven.
fn falls_short(counted: f64, needs: impl Iterator<Item = f64> + Clone, enough: f64) -> bool {
    let least = needs.clone().filter(|need| *need > 0.0).reduce(f64::min);
    counted < needs.sum::<f64>() - (1.0 - enough) * least.unwrap_or(0.0)
}

fn lacks_calls(audit: &Audit, demands: &[Demand]) -> bool {
    let needs = demands.iter().map(|demand| demand.needed as f64);
    falls_short(useful_calls(audit) as f64, needs, ENOUGH_CALLS)
}

fn lacks_time(audit: &Audit, demands: &[Demand]) -> bool {
    let needs = demands.iter().map(|demand| demand.needed_s);
    (audit.active_s).is_some_and(|active_s| falls_short(active_s, needs, ENOUGH_TIME))
}

fn has_excess(audit: &Audit, demands: &[Demand]) -> bool {
    let Some(allowed) = Option::<Vec<_>>::from_iter(demands.iter().map(|it| it.allowed)) else {
        return false;
    };
    let pools = demands.iter().map(|demand| demand.pool).sum();
    let setup = SETUP_CALLS * audit.sessions.unwrap_or(pools).max(1);
    let forgiven = (TOO_MANY_CALLS - 1.0) * allowed.iter().min().copied().unwrap_or(0) as f64;
    audit.calls.saturating_sub(setup) as f64 > allowed.iter().sum::<u64>() as f64 + forgiven
}

/// A warning, if a pooler kept the run from counting PostgreSQL's calls.
pub(crate) fn unaudited(header: &Header) -> Option<Warning> {
    let mut services = header.hosts.values().flat_map(|it| it.services.values());
    services.any(|it| it.pooler).then_some(Warning::Unaudited)
}

/// A warning, if the service did less than the replies of a whole trial required.
pub(crate) fn shortfall(cell: &Cell, measurement: &Measurement) -> Option<Warning> {
    own_audits(cell, measurement).find_map(|(audit, demand)| {
        let (service, replies) = (audit.service, demand.replies);
        if lacks_calls(audit, &[demand]) {
            return Some(Warning::TooFewCalls {
                service,
                calls: useful_calls(audit),
                replies,
                needed: demand.needed,
            });
        }
        Some(Warning::TooLittleQueryTime {
            service,
            active_s: audit.active_s.filter(|_| lacks_time(audit, &[demand]))?,
            replies,
            needed_s: demand.needed_s,
        })
    })
}

/// A warning, if the service did far more than the requests of a whole trial required.
pub(crate) fn excess(cell: &Cell, measurement: &Measurement) -> Option<Warning> {
    own_audits(cell, measurement).find_map(|(audit, demand)| {
        has_excess(audit, &[demand]).then_some(Warning::ExtraCalls {
            service: audit.service,
            calls: audit.calls,
            requests: demand.requests,
            needed: demand.sent_calls,
        })
    })
}

/// A service whose count for a heat is off by enough to raise a warning, were one server to blame.
pub(crate) fn doubt(table: &Table, heat: &Heat) -> Option<Service> {
    let mut all = heat_audits(table, heat);
    let is_off = |(audit, demands): &(&Audit, Vec<Demand>)| {
        lacks_calls(audit, demands) || lacks_time(audit, demands) || has_excess(audit, demands)
    };
    all.find(is_off).map(|(audit, _)| audit.service)
}

/// Whether some server of a heat left work undone.
pub(crate) fn is_short(table: &Table, heat: &Heat) -> bool {
    let mut all = heat_audits(table, heat);
    all.any(|(audit, demands)| lacks_calls(audit, &demands) || lacks_time(audit, &demands))
}

/// The time that PostgreSQL spent executing for each reply.
pub(crate) fn time_per_reply_s(cell: &Cell, measurement: &Measurement) -> Option<f64> {
    let audit = measurement.audit.as_ref()?;
    if measurement.turns.is_none() {
        return Some(
            audit.active_s?
                / measurement
                    .load
                    .classes
                    .iter()
                    .map(|it| it.ok_ever)
                    .sum::<u64>() as f64,
        );
    }
    // The servers of a heat share one count, and send the same queries.
    let calls = |_: &Cell, class: &Class| class.service_calls(Service::Postgres).into();
    Some(audit.active_s? / audit.calls as f64 * work::per_reply(cell, &[measurement], calls))
}

/// Those of a trial in a heat are not its own.
fn own_audits<'a>(
    cell: &'a Cell,
    measurement: &'a Measurement,
) -> impl Iterator<Item = (&'a Audit, Demand)> {
    let own = audits(cell, measurement).filter(|_| measurement.turns.is_none());
    own.map(|audit| (audit, Demand::of(cell, measurement, audit.service)))
}

/// Each service's count for a heat, with what each server that was given it asked of it. A heat
/// that was saved only in part has none.
fn heat_audits<'a>(
    table: &'a Table,
    heat: &'a Heat,
) -> impl Iterator<Item = (&'a Audit, Vec<Demand>)> {
    let members = heat.members.iter();
    let members = members.filter(|member| member.turns.servers == heat.members.len());
    let members = members.map(|member| (&table.cells[member.place], member.stretch));
    let of_service = move |service| {
        let mut all = members.clone().flat_map(|(cell, it)| audits(cell, it));
        let audit = all.find(|audit| audit.service == service)?;
        let given = members
            .clone()
            .filter(|it| it.0.pools.contains_key(&service));
        let demands = given.map(|(cell, stretch)| Demand::of(cell, stretch, service));
        Some((audit, demands.collect()))
    };
    [Service::Postgres, Service::Memcached]
        .into_iter()
        .filter_map(of_service)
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
