//! `--quick` for a file without `[quick]`.

use std::collections::HashSet;
use std::time::Duration;

use photofinish_model::plan::{Cell, Load, Plan, Rounds, Stream, Workload};

use super::keys::{root, run, server};
use super::tree::{Entry, find};

/// The fewest whose intervals are narrow enough for verdicts.
const ROUNDS: u32 = 3;
/// The warm-up and the window where replies are known to come thick and fast.
const SHORT: (Duration, Duration) = (Duration::from_millis(200), Duration::from_millis(600));
/// The same for any other workload.
const LONG: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(1));
/// Below this rate, a short window would hold only a handful of requests.
const LEAST_RATE: f64 = 10.0;

/// Cuts the rounds and the times. What `--set` gave stays.
pub(crate) fn shorten(plan: &mut Plan, sets: &[Vec<Entry>]) {
    let is_set = |path: &[&str]| sets.iter().any(|entries| find(entries, path).is_some());
    if !is_set(&[root::RUN.name, run::ROUNDS.name]) {
        plan.rounds = Rounds::Fixed(rounds(plan));
    }
    // Nothing says how long a user's server or route takes to reply.
    let is_users = |cell: &&Cell| {
        cell.server.builtin().is_none() || cell.workload.classes().any(|it| it.own_route.is_some())
    };
    let of_users = plan.cells.iter().filter(is_users);
    let unknown = HashSet::<_>::from_iter(of_users.map(|cell| cell.workload.name.clone()));
    for cell in &mut plan.cells {
        let workload = &mut cell.workload;
        let keeps = |key| {
            is_set(&[root::RUN.name, key])
                || is_set(&[root::WORKLOADS.name, &workload.name, key])
                || workload.params.contains_key(key)
        };
        let (keeps_warmup, keeps_duration) = (keeps(run::WARMUP.name), keeps(run::DURATION.name));
        let is_short = can_be_short(workload) && !unknown.contains(&workload.name);
        let (warmup, duration) = if is_short { SHORT } else { LONG };
        let wait = workload.longest_wait();
        if !keeps_warmup && !workload.awaits_steady {
            // Long enough for one reply, or the window would open on an idle server.
            workload.warmup = workload.warmup.min(warmup + wait);
        }
        // A shorter window could end before its events or its stages do.
        if !keeps_duration && workload.events.is_empty() && workload.stages.is_none() {
            workload.duration = workload.duration.min(duration.max(wait));
        }
        if !is_set(&[root::SERVERS.name, &cell.server.name, server::WARMUP.name]) {
            cell.server.warmup = cell.server.warmup.min(LONG.0);
        }
    }
}

/// More than one round is quick only if the trials are short.
fn rounds(plan: &Plan) -> u32 {
    let (Rounds::Fixed(most) | Rounds::Adaptive { max: most, .. }) = plan.rounds;
    let short = (plan.cells.iter()).filter(|cell| can_be_short(&cell.workload));
    match 2 * short.count() >= plan.cells.len() {
        true => ROUNDS.min(most),
        false => 1,
    }
}

fn can_be_short(workload: &Workload) -> bool {
    let is_busy = |stream: &Stream| match stream.settings.load {
        Load::Closed { .. } => true,
        Load::Open { rate, .. } => rate >= LEAST_RATE,
        Load::Count { .. } | Load::Users { .. } | Load::Capacity { .. } => false,
    };
    workload.streams.iter().all(is_busy)
        && workload.events.is_empty()
        && !workload.has_changing_load()
        && workload.longest_wait() <= SHORT.1 / 2
}
