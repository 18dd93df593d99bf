//! What can be worked out about a route once, before its first request.

use super::{OwnRoute, Statement, Step, pieces};
use crate::Effect;
use crate::sql::Unprepared;

pub(crate) struct CompiledRoute {
    pub route: &'static OwnRoute,
    /// The names that a request must give values for: those used before any statement keeps them.
    pub needs: Vec<&'static str>,
    /// For each step, its round trips to PostgreSQL.
    pub(super) trips: Vec<Vec<RoundTrip>>,
}

#[derive(Clone, Copy)]
pub(super) struct RoundTrip {
    /// Its index among a connection's prepared statements.
    pub index: usize,
    pub effect: Effect,
    /// `None` for what begins or ends a transaction.
    pub statement: Option<&'static Statement>,
    /// The index of `ROLLBACK`, if a failure here may leave a transaction open.
    pub rollback: Option<usize>,
}

impl CompiledRoute {
    /// Adds the route's statements to those that a connection prepares.
    pub(crate) fn new(route: &'static OwnRoute, list: &mut Vec<Unprepared>) -> CompiledRoute {
        let trips = route
            .steps
            .iter()
            .map(|step| trips(&route.name, step, list));
        CompiledRoute {
            route,
            needs: needs(route),
            trips: trips.collect(),
        }
    }
}

fn trips(route: &'static str, step: &'static Step, list: &mut Vec<Unprepared>) -> Vec<RoundTrip> {
    let mut place = |unprepared: Unprepared| {
        let known = list.iter().position(|it| *it == unprepared);
        known.unwrap_or_else(|| {
            list.push(unprepared);
            list.len() - 1
        })
    };
    let rollback =
        matches!(step, Step::Transaction(_)).then(|| place(Unprepared::Fixed("ROLLBACK")));
    let mut trip = |unprepared, effect| RoundTrip {
        index: place(unprepared),
        effect,
        statement: unprepared.statement(),
        rollback,
    };
    let own = |statement| Unprepared::OfRoute(route, statement);
    match step {
        Step::Sql(statement) => vec![trip(own(statement), Effect::MayWrite)],
        Step::Transaction(statements) => {
            let mut trips = vec![trip(Unprepared::Fixed("BEGIN"), Effect::Harmless)];
            let rest = statements
                .iter()
                .map(own)
                .chain([Unprepared::Fixed("COMMIT")]);
            trips.extend(rest.map(|unprepared| trip(unprepared, Effect::InTransaction)));
            trips
        }
        Step::Memcached(_) | Step::CpuUs(_) | Step::WaitUs(_) => Vec::new(),
    }
}

fn needs(route: &OwnRoute) -> Vec<&str> {
    // Each name as it comes, and whether it is kept there or used.
    let mut mentions = Vec::new();
    for step in &route.steps {
        if let Step::Memcached(key) = step {
            mentions.extend(pieces(key).filter_map(|(_, name)| Some((name?, false))));
        }
        for statement in step.statements() {
            mentions.extend(statement.bind.iter().map(|name| (name.as_str(), false)));
            mentions.extend(statement.keep.iter().map(|name| (name.as_str(), true)));
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    mentions.retain(|&(name, kept)| seen.insert(name) && !kept);
    mentions.into_iter().map(|(name, _)| name).collect()
}
