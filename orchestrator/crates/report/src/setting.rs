//! The machine and the settings, in words.

use photofinish_judge::recovery::episodes;
use photofinish_model::plan::{Cell, Governor, Load, Plan, Role, Rounds, Stream};
use photofinish_model::record::HostState;
use photofinish_model::show::{count, counted, exact, list, percent};
use photofinish_model::units::{show_cpus, show_duration};

use super::warnings::some_of;

pub(crate) fn machine(host: &HostState) -> String {
    let machine = &host.machine;
    let governor = match (host.governor.pinned, host.governor.wanted) {
        (true, _) => "pinned",
        (false, Governor::Keep) => "left as it was",
        (false, _) => "not pinned",
    };
    let turbo = if host.turbo.pinned { ", turbo off" } else { "" };
    format!(
        "{}, {}{}, Linux {}; governor {governor}{turbo}.",
        machine.cpu_model,
        counted(machine.cpus, "CPU"),
        if machine.virtualised {
            " (virtual)"
        } else {
            ""
        },
        machine.kernel.trim_start_matches("Linux ")
    )
}

/// `The server has CPU 0; the load generator and the services share CPU 1.`
pub(crate) fn cpu_layout(host: &HostState) -> String {
    let cpus = &host.cpus;
    let mut parties = Vec::new();
    for (role, name, cpus) in [
        (Role::Server, "the server", &cpus.server),
        (Role::Load, "the load generator", &cpus.load),
    ] {
        parties.extend(host.roles.contains(&role).then_some((name, cpus)));
    }
    if host.services.values().any(|service| service.pinned) {
        parties.push(("the services", &cpus.services));
    }
    let mut clauses = Vec::new();
    while let Some(&(_, set)) = parties.first() {
        let names: Vec<String> = parties
            .extract_if(.., |party| party.1 == set)
            .map(|party| party.0.into())
            .collect();
        let verb = match &names[..] {
            [one] if one.ends_with('s') => "have",
            [_] => "has",
            _ => "share",
        };
        let plural = if set.len() == 1 { "" } else { "s" };
        clauses.push(format!(
            "{} {verb} CPU{plural} {}",
            list(&names),
            show_cpus(set)
        ));
    }
    if host.services.values().any(|service| !service.pinned) {
        clauses.push("a service runs on CPUs that we don't control".into());
    }
    match clauses.join("; ").split_at_checked(1) {
        Some((first, rest)) => format!("{}{rest}.", first.to_uppercase()),
        None => "No service was needed.".into(),
    }
}

pub(crate) fn method(plan: &Plan) -> String {
    let rounds = match plan.rounds {
        Rounds::Fixed(1) => return "One round: figures, but no intervals and no verdicts.".into(),
        Rounds::Fixed(rounds) => format!("{rounds} rounds"),
        Rounds::Adaptive { min, max, .. } => format!("{min} to {max} rounds"),
    };
    format!(
        "{rounds}, seed {}. Intervals are 95%, and differences within {} are ties.",
        plan.seed,
        percent(plan.margin)
    )
}

/// `GET /get, 100 connections, 10s`
pub(crate) fn workload(cell: &Cell) -> String {
    let workload = &cell.workload;
    let window = show_duration(workload.duration);
    let mut text = match &workload.streams[..] {
        [only] => match only.settings.load {
            Load::Count { .. } => stream(only),
            Load::Capacity { .. } => format!("{}, {window} a probe", stream(only)),
            _ => format!("{}, {window}", stream(only)),
        },
        streams => {
            let names: Vec<_> = streams.iter().map(|stream| stream.name.clone()).collect();
            format!("the streams {} together, {window}", list(&names))
        }
    };
    let delay = cell.delay.map(show_duration);
    text.extend(delay.map(|delay| format!("; PostgreSQL {delay} away")));
    text.extend(
        episodes(workload)
            .iter()
            .map(|episode| format!("; {}", episode.name)),
    );
    text
}

fn stream(stream: &Stream) -> String {
    let connections = counted(stream.settings.load.connections() as usize, "connection");
    let load = match stream.settings.load {
        Load::Closed { .. } => connections,
        Load::Count { requests, .. } => format!("{} requests on {connections}", count(requests)),
        Load::Open { rate, .. } => format!("{} req/s offered", exact(rate)),
        Load::Users { users, .. } => counted(users as usize, "user"),
        Load::Capacity { p99, .. } => {
            format!("the highest rate with p99 within {}", show_duration(p99))
        }
    };
    let weights: f64 = stream.classes.iter().map(|class| class.weight).sum();
    let requests = stream.classes.iter().map(|class| {
        let request = format!("{} {}", class.method, class.path);
        match stream.classes.len() {
            1 => request,
            _ => format!("{} {request}", percent(class.weight / weights)),
        }
    });
    format!("{}, {load}", some_of(&requests.collect::<Vec<_>>()))
}
