//! The hosts of a run: what they are, and how hard they worked.

use photofinish_judge::{HostResult, Results};
use photofinish_model::record::HostState;
use photofinish_model::show::{bits, count, list, percent, seconds};

use super::machine;
use crate::document::{Block, Grid};
use crate::lists::group;

/// Each distinct description, with the names of the hosts that it fits. A lone host is not named.
pub(super) fn alike<T: Clone + Eq + std::hash::Hash>(
    results: &Results,
    describe: impl Fn(&HostState) -> T,
) -> Vec<(Option<String>, T)> {
    let hosts = by_role(results).into_iter();
    let groups = group(hosts.map(|(name, host)| (describe(host), name.clone())));
    let named = |(text, names): (T, Vec<String>)| {
        let is_named = results.hosts.len() > 1 || !results.plan.hosts.is_empty();
        (is_named.then(|| list(&names)), text)
    };
    groups.into_iter().map(named).collect()
}

fn by_role(results: &Results) -> Vec<(&String, &HostState)> {
    let mut hosts = Vec::from_iter(&results.hosts);
    hosts.sort_by_key(|(_, host)| host.roles.iter().min());
    hosts
}

/// For each kind of host: its machine, and who has which of its CPUs.
pub(super) fn sentences(results: &Results) -> Vec<[String; 2]> {
    let describe = |host: &HostState| [machine::summary(host), machine::cpu_layout(host)];
    let named = |(names, [machine, layout]): (Option<String>, [String; 2])| match names {
        Some(names) => [format!("{names}: {machine}"), layout],
        None => [machine, layout],
    };
    alike(results, describe).into_iter().map(named).collect()
}

pub(super) fn grid(results: &Results) -> Option<Block> {
    let columns = [
        "host",
        "roles",
        "CPUs busy",
        "load busy",
        "requests",
        "link",
        "start",
    ];
    let mut grid = Grid {
        notes: vec![
            "Each is the highest of any cell, except that requests are those of all cells. Start is \
             how far a host's window may have opened from the common time."
                .into(),
        ],
        ..Grid::new("The hosts in the trials", &columns).with_words(&[1])
    };
    for (name, host) in by_role(results) {
        let parts = || results.cells().filter_map(|cell| cell.hosts.get(name));
        let highest = |figure: fn(&HostResult) -> Option<f64>, show: fn(f64) -> String| {
            parts().filter_map(figure).reduce(f64::max).map(show)
        };
        let loads = parts().filter_map(|part| part.load.as_ref());
        let requests = loads.map(|load| load.requests.total).reduce(|a, b| a + b);
        let busier_way = |part: &HostResult| part.link.as_ref().map(|it| it.sent.max(it.received));
        let traffic = highest(busier_way, bits);
        let share = highest(|part| part.link.as_ref()?.share(), percent);
        let share = share.map_or(String::new(), |share| format!(" ({share})"));
        let roles: Vec<_> = host.roles.iter().map(|role| role.name()).collect();
        let row = [
            Some(roles.join(", ")),
            highest(|part| part.cpus_busy, percent),
            highest(|part| Some(part.load.as_ref()?.busy), percent),
            requests.map(count),
            traffic.map(|traffic| traffic + &share),
            highest(|part| Some(part.start_error_s), seconds).map(|it| format!("±{it}")),
        ];
        grid.add(name.clone(), row.map(Option::unwrap_or_default));
    }
    let is_used = results.cells().any(|cell| !cell.hosts.is_empty());
    is_used.then(|| Block::Grid(grid.trimmed()))
}
