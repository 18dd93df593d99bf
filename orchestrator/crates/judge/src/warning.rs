//! Doubts about a measurement. Each says what was seen, the likely cause and what to try.

mod machine;
mod stream;

use photofinish_model::record::{Listener, Measurement};
use photofinish_model::show::{counted, rate};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::machine::of_run;
use super::audit;
use super::contender::Contender;
use super::recovery::EventResult;
use super::search::{Ending, MOST_PROBES};
use super::site::Site;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(into = "SavedWarning")]
pub struct Warning {
    pub code: String,
    /// What was seen, as a clause.
    pub seen: String,
    /// The likely cause and what to try: the same wherever this code appears.
    pub advice: &'static str,
}

impl Warning {
    fn new(code: &str, seen: String, advice: &'static str) -> Self {
        Self {
            code: code.into(),
            seen,
            advice,
        }
    }

    pub fn message(&self) -> String {
        format!("{}. {}", self.seen.trim_end_matches('.'), self.advice)
            .trim_end()
            .into()
    }
}

#[derive(Serialize, JsonSchema)]
struct SavedWarning {
    code: String,
    message: String,
}

impl From<Warning> for SavedWarning {
    fn from(warning: Warning) -> Self {
        Self {
            message: warning.message(),
            code: warning.code,
        }
    }
}

pub(crate) fn of_cell(contender: &Contender, site: &Site, events: &[EventResult]) -> Vec<Warning> {
    let checks = [
        skipped_work,
        extra_work,
        different_reply,
        unverified_listener,
        external_server,
        no_capacity,
        search_unfinished,
    ];
    let streams = 0..contender.cell.workload.streams.len();
    streams
        .flat_map(|at| stream::of_stream(contender, at, events))
        .chain(checks.iter().filter_map(|check| check(contender)))
        .chain(machine::of_cell(contender, site))
        .collect()
}

/// What `check` saw in the first trial where it saw anything, and how often it did.
fn in_any_trial(of: &Contender, check: impl Fn(&Measurement) -> Option<String>) -> Option<String> {
    let seen: Vec<_> = of.measurements().filter_map(check).collect();
    let first = seen.first()?;
    Some(match of.measurements().count() {
        1 => first.clone(),
        trials => format!("{first} ({} of {trials} trials)", seen.len()),
    })
}

fn skipped_work(of: &Contender) -> Option<Warning> {
    Some(Warning::new(
        "audit",
        in_any_trial(of, |m| audit::shortfall(of.cell, m))?,
        "The server probably caches or skips the call, so it cannot win or tie. \
         Have it call the service that it was given on every request.",
    ))
}

fn extra_work(of: &Contender) -> Option<Warning> {
    Some(Warning::new(
        "extra-calls",
        in_any_trial(of, |m| audit::excess(of.cell, m))?,
        "The server may prepare its statement or test its connection on every request, or \
         something else uses the service. Make one round trip a call.",
    ))
}

fn different_reply(of: &Contender) -> Option<Warning> {
    Some(Warning::new(
        "different-reply",
        of.measurements().find_map(|m| m.different_reply.clone())?,
        "The servers may not be doing the same work. Make them answer alike, and hold them to it \
         with `expect`.",
    ))
}

fn external_server(of: &Contender) -> Option<Warning> {
    of.measurements()
        .any(|m| m.listener == Listener::External)
        .then(|| {
            Warning::new(
                "external-server",
                "it was already running, so its CPU and memory are unknown".into(),
                "It is not confined to the server's CPUs, nor started afresh for each trial. \
                 Give its `command` in place of `url` to race it on equal terms.",
            )
        })
}

fn unverified_listener(of: &Contender) -> Option<Warning> {
    of.measurements()
        .any(|m| m.listener == Listener::Unverified)
        .then(|| {
            Warning::new(
                "unverified-listener",
                "the port's listener could not be traced to the command".into(),
                "It probably runs in a container, so its CPU and memory are unknown and it may not \
             keep to the server's CPUs. Start the server directly to have them measured.",
            )
        })
}

fn no_capacity(of: &Contender) -> Option<Warning> {
    let floor = of.rounds.first()?.search.as_ref()?.floor;
    let rounds = of.searches_ending(Ending::NoRate);
    (rounds > 0).then(|| {
        Warning::new(
            "no-capacity",
            format!(
                "no rate kept the target, down to {}, in {rounds} of {}",
                rate(floor),
                counted(of.rounds.len(), "round")
            ),
            "Single requests are too slow or go wrong. Run a low fixed `rate` to see, or relax `p99`.",
        )
    })
}

fn search_unfinished(of: &Contender) -> Option<Warning> {
    let rounds = of.searches_ending(Ending::Unfinished);
    (rounds > 0).then(|| {
        Warning::new(
            "search-unfinished",
            format!(
                "the search found no edge within {MOST_PROBES} probes in {rounds} of {}",
                counted(of.rounds.len(), "round")
            ),
            "The p99 is probably near the target at many rates, and the capacity shown is a lower \
             bound. Try a longer `duration`.",
        )
    })
}
