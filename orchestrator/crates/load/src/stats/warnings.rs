//! Doubts about a run's figures. Each gives the symptom, the likely cause and what to try.

use serde::{Deserialize, Serialize};

use super::{Failure, Outcome, Stats};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub code: String,
    pub message: String,
}

type Doubt = fn(&Outcome, &Stats) -> Option<String>;

const DOUBTS: [(&str, Doubt); 9] = [
    ("starved-connections", starved),
    ("rate-missed", rate_missed),
    ("load-generator-busy", busy),
    ("late-sends", late_sends),
    ("empty-window", empty_window),
    ("warmup-errors", warmup_errors),
    ("resent-after-reset", resent_after_reset),
    ("stray-bytes", stray_bytes),
    ("out-of-ports", out_of_ports),
];

impl Outcome {
    pub fn warnings(&self) -> Vec<Warning> {
        let stats = self.stats();
        let raise = |(code, doubt): (&str, Doubt)| {
            doubt(self, &stats).map(|message| Warning {
                code: code.into(),
                message,
            })
        };
        DOUBTS.into_iter().filter_map(raise).collect()
    }
}

fn starved(outcome: &Outcome, _: &Stats) -> Option<String> {
    (outcome.starved > 0).then(|| {
        format!(
            "{} of {} connections waited for a reply and never got one. The server may serve only \
             so many connections at once, or have lost some in a burst of connects. Try fewer \
             connections, more server threads or a longer timeout.",
            outcome.starved, outcome.connections.asked
        )
    })
}

fn rate_missed(outcome: &Outcome, stats: &Stats) -> Option<String> {
    let offered = outcome.offered_rate?;
    // Against what was really scheduled, since Poisson arrivals fall short by chance.
    let scheduled = (stats.requests.total as f64).min(offered * outcome.elapsed_s);
    // Chance also decides how many requests straddle the window's edges. And at a higher rate
    // more of them reach out of the window than reached into it, each by half on average.
    let in_flight_s = least_service_s(outcome);
    let straddling = offered * in_flight_s;
    let reaching_out = outcome.rate_rise.unwrap_or(0.0) * in_flight_s / 2.0;
    let allowance = 0.02 * scheduled + 0.5 + 2.0 * straddling.sqrt() + reaching_out;
    if scheduled - stats.credited() <= allowance {
        return None;
    }
    let advice = if outcome.busy > 0.9 {
        "The load generator was at its limit: give it more CPUs."
    } else if stats.waiting.quantile_us(0.9).is_some_and(|us| us > 0.1) {
        "Requests waited for a free connection, so the server cannot keep up or the connections \
         are too few. Try more connections or a lower rate."
    } else if stats.requests.errors() > 0 {
        "Some requests ended in errors, which do not count. Mend those or try a lower rate."
    } else {
        "The server is falling behind, or its replies take longer than the warm-up. Try a lower \
         rate or a longer warm-up."
    };
    Some(format!(
        "{} requests a second were offered and {:.1} achieved. {advice}",
        offered as f32,
        outcome.throughput()
    ))
}

/// The mean time in flight, were each request as quick as the quickest of its class.
fn least_service_s(outcome: &Outcome) -> f64 {
    let (mut sum_us, mut count) = (0.0, 0);
    for class in &outcome.classes {
        let least_us = class.service_time.quantile_us(0.0).unwrap_or(0.0);
        sum_us += least_us * class.requests.total as f64;
        count += class.requests.total;
    }
    sum_us / 1e6 / count.max(1) as f64
}

fn busy(outcome: &Outcome, _: &Stats) -> Option<String> {
    (outcome.busy > 0.95 && outcome.elapsed_s >= 0.1).then(|| {
        format!(
            "A load thread was busy for {:.0}% of the window, so the server may be faster than \
             these figures show. Give the load generator more CPUs, or pipeline the requests.",
            outcome.busy * 100.0
        )
    })
}

fn late_sends(_: &Outcome, stats: &Stats) -> Option<String> {
    let late = stats.lateness.quantile_us(0.99)?;
    (late > 1000.0 && late > 0.25 * stats.latency.quantile_us(0.99)?).then(|| {
        format!(
            "One request in a hundred was sent {:.1} ms late or more, and that delay is part of \
             the latency. The load generator was probably kept from its CPU. Give it one of its \
             own on a quiet machine.",
            late / 1e3
        )
    })
}

fn empty_window(outcome: &Outcome, stats: &Stats) -> Option<String> {
    (stats.requests.total == 0 && !outcome.interrupted).then(|| {
        "No request was sent in the window. The replies or the gaps between requests are longer \
         than it is. Try a longer duration."
            .into()
    })
}

fn warmup_errors(_: &Outcome, stats: &Stats) -> Option<String> {
    (stats.warmup_errors > stats.requests.errors()).then(|| {
        format!(
            "{} requests of the warm-up failed or timed out after the window had opened, and are \
             in none of its counts. The server may have stalled on them. Run without a warm-up to \
             see them counted.",
            stats.warmup_errors
        )
    })
}

fn resent_after_reset(_: &Outcome, stats: &Stats) -> Option<String> {
    (stats.resent_in_doubt > 0).then(|| {
        format!(
            "{} requests met a reset on a reused connection and were sent again, as no error. A \
             server that closes between requests without notice causes this, but so does one that \
             aborts a request. Turn keep-alive off to count every reset as a failure.",
            stats.resent_in_doubt
        )
    })
}

fn stray_bytes(outcome: &Outcome, _: &Stats) -> Option<String> {
    (outcome.stray > 0).then(|| {
        format!(
            "The server sent bytes that no request had asked for {} times, and each time the \
             connection was reopened. Check that its Content-Length covers the whole body, and \
             that it sends no body with HEAD, 204 or 304.",
            outcome.stray
        )
    })
}

fn out_of_ports(outcome: &Outcome, stats: &Stats) -> Option<String> {
    let count = stats.failures.get(Failure::NoPorts.name())?;
    (outcome.connections.opened > 0).then(|| {
        format!(
            "{count} requests failed because this machine had no free port, which is no fault of \
             the server. Closed connections hold theirs for a minute. Use keep-alive or fewer \
             connections, set net.ipv4.tcp_tw_reuse=1, or widen net.ipv4.ip_local_port_range."
        )
    })
}
