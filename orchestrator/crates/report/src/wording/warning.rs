//! What each warning says: what was seen, the likely cause and what to try.

pub(crate) mod brief;
mod load;

use std::fmt;

use photofinish_judge::{CellWarning, Results};
use photofinish_model::record::error_share;
use photofinish_model::show::{count, counted, digits, list, percent, rate, seconds};
use photofinish_model::units::{show_cpus, show_duration};
use photofinish_model::warning::Unevenness;
use photofinish_model::warning::Warning::{self, *};

use super::NO_REASON;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    /// What was seen, as a clause.
    pub seen: String,
    /// The likely cause and what to try.
    pub advice: &'static str,
}

impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}. {}", self.seen.trim_end_matches('.'), self.advice)
    }
}

/// The warnings about the whole run. Those about governors go in the order of their reasons.
pub(crate) fn of_run(results: &Results) -> Vec<&Warning> {
    fn reason(warning: &Warning) -> Option<&str> {
        let GovernorNotPinned { reason, .. } = warning else {
            return None;
        };
        Some(reason.as_deref().unwrap_or(NO_REASON))
    }
    let mut all = Vec::from_iter(&results.warnings);
    for alike in all.chunk_by_mut(|a, b| reason(a).is_some() && reason(b).is_some()) {
        alike.sort_by_key(|&warning| reason(warning));
    }
    all
}

/// The message, with where and how often the warning was raised.
pub fn of_cell(raised: &CellWarning) -> Message {
    let Message { mut seen, advice } = message(&raised.warning);
    if let Some((trials, all @ 2..)) = raised.trials {
        seen += &format!(" ({trials} of {all} trials)");
    }
    seen = match &raised.hosts[..] {
        [] => seen,
        [host] => format!("on {host}, {seen}"),
        [host, others @ ..] => format!("on {host}, {seen}; likewise on {}", list(others)),
    };
    if let Some(stream) = &raised.stream {
        if let Some(first) = seen.get_mut(..1) {
            first.make_ascii_lowercase();
        }
        seen = format!("in stream {stream}, {seen}");
    }
    Message { seen, advice }
}

pub fn message(warning: &Warning) -> Message {
    const SKIPPED_WORK: &str = "The server probably caches or skips the call, so it cannot win or \
        tie. Have it call the service that it was given on every request.";
    const QUOTA: &str = "Once it is spent, the kernel stalls the server and the load together. Give \
        the container whole CPUs: --cpuset-cpus in place of --cpus.";
    let on = |hosts: &[String]| match hosts {
        [] => String::new(),
        hosts => format!(" on {}", list(hosts)),
    };
    let (seen, advice) = match warning {
        Load(warning) => load::message(*warning),
        UnoptimisedBuild {
            opt_level,
            debug_assertions,
        } => (
            match debug_assertions {
                true => {
                    format!("photofinish was built at opt-level {opt_level}, with debug assertions")
                }
                false => format!("photofinish was built at opt-level {opt_level}"),
            },
            "That slows the built-in servers and the load generator, and not equally. \
             Use `cargo run` or `cargo build --release`.",
        ),
        GovernorNotPinned { hosts, reason } => (
            format!(
                "the CPU governor was not pinned{}: {}",
                on(hosts),
                reason.as_deref().unwrap_or(NO_REASON)
            ),
            "The clock speed may have changed between trials, which widens the intervals.",
        ),
        TurboNotOff { hosts, reason } => (
            format!("turbo was not switched off{}: {reason}", on(hosts)),
            "The clock speed may have followed the temperature and the number of busy cores.",
        ),
        Unaudited => (
            "PostgreSQL is behind a pooler, so skipped queries would go unnoticed".into(),
            "A pooler's sessions stay open and report their counts late, so there is no audit. \
             To have one, give the database's own `url`.",
        ),
        HostsShareCpus(hosts) => (
            list(hosts) + " ran on CPUs of another host on the same machine",
            "They competed for those. Give each its own with `server_cpus`, `load_cpus` and \
             `service_cpus`.",
        ),
        CpuQuota { host, quota, cpus } => (
            format!(
                "a quota{} allows {} CPUs' worth of time for {}",
                on(host.as_slice()),
                digits(*quota, 2),
                counted(*cpus, "CPU")
            ),
            QUOTA,
        ),
        Throttled(share) => (
            format!("the CPU quota ran out in {} of its periods", percent(*share)),
            QUOTA,
        ),
        UnevenCpus { host, cpus, how } => {
            let (how, advice) = match how {
                Unevenness::Isolated => (
                    "include isolated ones",
                    "The kernel does not spread threads over those, so all of a server's may have \
                     shared one. Name others in `server_cpus`.",
                ),
                Unevenness::Speeds => (
                    "are of different speeds",
                    "A figure depends on where the threads land. Name one kind in `server_cpus`.",
                ),
                Unevenness::Nodes => (
                    "lie on several NUMA nodes",
                    "A figure depends on where the memory lands. Name one node's in `server_cpus`.",
                ),
            };
            let (cpus, host) = (show_cpus(cpus), on(host.as_slice()));
            (format!("the server's CPUs {cpus}{host} {how}"), advice)
        }
        ReplySize { request, bytes, other, other_bytes } => (
            format!(
                "under load its replies to {request} had {} bytes on average, and those of {other} {}",
                count(bytes.round() as u64),
                count(other_bytes.round() as u64)
            ),
            "It may leave out some of the work, so it cannot win or tie. Make the servers answer \
             alike. With `expect.body` or `expect.body_contains`, each wrong reply counts as an error.",
        ),
        DifferentTls { agreed, other, other_agreed } => (
            format!("it was loaded with {agreed}, and {other} with {other_agreed}"),
            "Their costs differ, so this is a part of the gap. Give both servers the same versions, \
             ciphers and groups.",
        ),
        OtherCpus { cpus, cores, own } => (
            match &cpus[..] {
                [] => format!("it used {} CPUs' worth of time, and was given {own}", digits(*cores, 2)),
                cpus => format!("under load it moved itself to CPU {}, outside its own", show_cpus(cpus)),
            },
            "It sets its own affinity, so it cannot win or tie. Take out its `taskset` or its \
             pinning of workers. `server_cpus` under [host] gives every server more.",
        ),
        LostChildren => (
            "its children may have ended without being waited for, so its CPU and memory are unknown".into(),
            "The kernel drops the CPU time of such a child. Have the server wait for its children, \
             and not ignore SIGCHLD.",
        ),
        NoisyNeighbour { cores, busiest } => (
            match (percent(*cores), busiest) {
                (share, Some(name)) => {
                    format!("other processes used {share} of a CPU, most of all `{name}`")
                }
                (share, None) => format!("other processes used {share} of a CPU"),
            },
            "They compete with the server or the load. Stop them, or choose other CPUs in [host].",
        ),
        Steal { cores } => (
            format!("the hypervisor took {} of a CPU", percent(*cores)),
            "Other guests compete for this machine. Run more rounds, or use dedicated CPUs.",
        ),
        Swapping { pages } => (
            format!("the machine swapped {} pages", count(*pages)),
            "It is short of memory, which stalls whatever touches those pages. Free some.",
        ),
        StartError {
            host,
            error_s,
            window_s,
        } => (
            format!(
                "{host} may have started {} away from the other hosts, in a window of {}",
                seconds(*error_s),
                seconds(*window_s)
            ),
            "Its link is slow or jittery, so the hosts did not measure quite the same stretch of \
             time. Use a longer `duration`.",
        ),
        RelayCost {
            delay_s,
            excess_s,
            cores,
        } => (
            format!(
                "the relay added {} to a round trip beyond the {} asked, and used {} of a CPU",
                seconds(*excess_s),
                seconds(*delay_s),
                percent(*cores)
            ),
            "The database seems farther away than `delay` says. Give the services more CPUs, or \
             put them on a host of their own.",
        ),
        GovernorChanged => (
            "the pinned governor was changed".into(),
            "A power daemon such as tuned or power-profiles-daemon may manage it. Pause that.",
        ),
        TurboChanged => (
            "turbo was switched back on".into(),
            "A daemon such as thermald or TLP may manage it. Pause that.",
        ),
        TooFewCalls {
            service,
            calls,
            replies,
            needed,
        } => {
            let [calls, replies, needed] = [*calls, *replies, *needed].map(count);
            let seen =
                format!("{service} counted {calls} calls where {replies} replies need {needed}");
            (seen, SKIPPED_WORK)
        }
        TooLittleQueryTime {
            service,
            active_s,
            replies,
            needed_s,
        } => {
            let (time, replies, needed) = (seconds(*active_s), count(*replies), seconds(*needed_s));
            let seen =
                format!("{service} ran queries for {time} where {replies} replies need {needed}");
            (seen, SKIPPED_WORK)
        }
        ExtraCalls {
            service,
            calls,
            requests,
            needed,
        } => {
            let [calls, requests, needed] = [*calls, *requests, *needed].map(count);
            (
                format!("{service} counted {calls} calls where {requests} requests need {needed}"),
                "The server may prepare its statement or test its connection on every request, or \
                 something else uses the service. Make one round trip a call.",
            )
        }
        DifferentReply(difference) => (
            difference.clone(),
            "The servers may not be doing the same work. Make them answer alike, and hold them to \
             it with `expect`.",
        ),
        UnverifiedListener => (
            "the port's listener could not be traced to the command".into(),
            "It probably runs in a container, so its CPU and memory are unknown and it may not \
             keep to the server's CPUs. Start the server directly to have them measured.",
        ),
        ExternalServer => (
            "it was already running, so its CPU and memory are unknown".into(),
            "It is not confined to the server's CPUs, nor started afresh for each trial. \
             Give its `command` in place of `url` to race it on equal terms.",
        ),
        NoCapacity {
            lowest_rate,
            rounds,
            of,
        } => (
            format!(
                "no rate kept the target, down to {}, in {rounds} of {}",
                rate(*lowest_rate),
                counted(*of, "round")
            ),
            "Single requests are too slow or go wrong. Run a low fixed `rate` to see, or relax \
             `p99`.",
        ),
        SearchUnfinished { probes, rounds, of } => (
            format!(
                "the search found no edge within {probes} probes in {rounds} of {}",
                counted(*of, "round")
            ),
            "The p99 is probably near the target at many rates, and the capacity shown is a lower \
             bound. Try a longer `duration`.",
        ),
        Errors {
            stats,
            outside_events,
            disqualifies,
        } => {
            let share = percent(error_share(&stats.requests));
            let kinds = stats.describe_errors().unwrap_or_default();
            let mut seen = format!("{share} of requests went wrong ({kinds})");
            if let Some(errors) = outside_events {
                seen += &format!(", {} of them away from any event", count(*errors));
            }
            if *disqualifies {
                seen += ", more than `max_errors`, so the cell cannot win or tie";
            }
            (seen, load::advice_on_errors(stats))
        }
        Trending {
            change,
            trials,
            of,
            warmup_to_try,
        } => (
            format!(
                "throughput {} by {} across the window in {trials} of {}: try warmup = \"{}\"",
                if *change > 0.0 { "rose" } else { "fell" },
                percent(change.abs()),
                counted(*of, "trial"),
                show_duration(*warmup_to_try)
            ),
            "The server had not settled: a JIT, a cache, a growing pool or users still joining.",
        ),
        ShortWarmup {
            reply_s,
            warmup,
            warmup_to_try,
        } => (
            format!(
                "a reply takes {}, longer than the warm-up of {}: try warmup = \"{}\"",
                seconds(*reply_s),
                show_duration(*warmup),
                show_duration(*warmup_to_try)
            ),
            "The window opened while the first requests were still queued, before a steady state.",
        ),
        LittlesLaw { found, expected } => (
            format!(
                "throughput × mean latency gives {} requests in flight, where the load keeps {}",
                digits(*found, 2),
                count(*expected as u64)
            ),
            "Time went unmeasured, in a busy load generator or in reconnecting, or the window is \
             too short for these replies. Distrust the latency, and try a fixed `rate`.",
        ),
        Logging { bytes_per_request } => (
            format!(
                "the server logged {} for each request",
                photofinish_model::show::bytes(*bytes_per_request)
            ),
            "Its logging is being measured, and can cost more than the reply. Turn off its access \
             and debug logs, unless every server is meant to write them.",
        ),
    };
    Message { seen, advice }
}
