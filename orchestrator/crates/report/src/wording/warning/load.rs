//! The load generator's own warnings, which `photofinish load` prints too.

use photofinish_load::{Shortfall, Warning};

/// What was seen, and the advice.
pub(super) fn message(warning: Warning) -> (String, &'static str) {
    match warning {
        Warning::StarvedConnections { starved, of } => (
            format!("{starved} of {of} connections waited for a reply and never got one"),
            "The server may serve only so many connections at once, or have lost some in a burst \
             of connects. Try fewer connections, more server threads or a longer timeout.",
        ),
        Warning::RateMissed {
            offered,
            achieved,
            cause,
        } => (
            format!(
                "{} requests a second were offered and {achieved:.1} achieved",
                offered as f32
            ),
            shortfall(cause),
        ),
        Warning::Busy(share) => (
            format!(
                "A load thread was busy for {:.0}% of the window, so the server may be faster than \
                 these figures show",
                share * 100.0
            ),
            "Give the load generator more CPUs, or pipeline the requests.",
        ),
        Warning::LateSends { p99_us } => (
            format!(
                "One request in a hundred was sent {:.1} ms late or more, and that delay is part \
                 of the latency",
                p99_us / 1e3
            ),
            "The load generator was probably kept from its CPU. Give it one of its own on a quiet \
             machine.",
        ),
        Warning::EmptyWindow => (
            "No request was sent in the window".into(),
            "The replies or the gaps between requests are longer than it is. Try a longer duration.",
        ),
        Warning::WarmupErrors(requests) => (
            format!(
                "{requests} requests of the warm-up failed or timed out after the window had \
                 opened, and are in none of its counts"
            ),
            "The server may have stalled on them. Run without a warm-up to see them counted.",
        ),
        Warning::ResentAfterReset(requests) => (
            format!(
                "{requests} requests met a reset on a reused connection and were sent again, as no \
                 error"
            ),
            "A server that closes between requests without notice causes this, but so does one \
             that aborts a request. Turn keep-alive off to count every reset as a failure.",
        ),
        Warning::StrayBytes { times } => (
            format!(
                "The server sent bytes that no request had asked for {times} times, and each time \
                 the connection was reopened"
            ),
            "Check that its Content-Length covers the whole body, and that it sends no body with \
             HEAD, 204 or 304.",
        ),
        Warning::OutOfPorts { failures } => (
            format!(
                "{failures} requests failed because this machine had no free port, which is no \
                 fault of the server"
            ),
            "Closed connections hold theirs for a minute. Use keep-alive or fewer connections, set \
             net.ipv4.tcp_tw_reuse=1, or widen net.ipv4.ip_local_port_range.",
        ),
    }
}

fn shortfall(cause: Shortfall) -> &'static str {
    match cause {
        Shortfall::LoadGeneratorBusy => "The load generator was at its limit: give it more CPUs.",
        Shortfall::NoFreeConnection => {
            "Requests waited for a free connection, so the server cannot keep up or the \
             connections are too few. Try more connections or a lower rate."
        }
        Shortfall::Errors => {
            "Some requests ended in errors, which do not count. Mend those or try a lower rate."
        }
        Shortfall::ServerBehind => {
            "The server is falling behind, or its replies take longer than the warm-up. Try a \
             lower rate or a longer warm-up."
        }
    }
}
