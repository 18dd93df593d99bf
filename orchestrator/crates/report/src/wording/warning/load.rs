//! The load generator's own warnings, which `photofinish load` prints too.

use photofinish_load::{Failure, Shortfall, Stats, Warning};
use photofinish_model::show::{count, counted};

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
        Warning::UnendedReplies(replies) => (
            match replies {
                1 => "A reply began and did not end".into(),
                _ => format!("{} replies began and did not end", count(replies)),
            },
            "An event stream does that, and so does a body with no Content-Length or a wrong one. \
             Only whole replies can be timed: load a path whose reply ends, or give a slow one a \
             longer timeout.",
        ),
        Warning::CompressedReplies(replies) => (
            format!(
                "The body of {} of the replies was compressed, and could not be decoded for its check",
                count(replies)
            ),
            "gzip and deflate are decoded unless they are damaged, but br and zstd are not. Send \
             `Accept-Encoding: gzip` or `identity`, or check only the status.",
        ),
        Warning::StreamLimit(limit) => (
            format!(
                "The server allows {} at a time on a connection, which held the load back",
                counted(limit as usize, "stream")
            ),
            "The wait for a stream is part of the latency. Raise the server's limit, or multiplex \
             less over more connections.",
        ),
        Warning::LateLogins(users) => (
            format!(
                "{} logged in only after the warm-up",
                counted(users as usize, "user")
            ),
            "The window then has less load than was asked for, and the cost of logins. Use a \
             longer warm-up.",
        ),
        Warning::ServerCloses {
            closes,
            requests,
            connections,
        } => (
            format!(
                "The server closes connections that the load would keep alive: {} took {} new \
                 connects, where {} would have done",
                counted(requests as usize, "request"),
                count(closes),
                counted(connections as usize, "connection"),
            ),
            "Its figures include the cost of connecting. Sync gunicorn and HTTP/1.0 servers close \
             after each reply, and others when a connection is idle. Turn keep-alive on in the \
             server, or off for the load, so that every server pays that cost.",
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

/// The server is not blamed where most of the errors are the load generator's own.
pub(super) fn advice_on_errors(stats: &Stats) -> &'static str {
    let failed = |failure: Failure| stats.failures.get(failure.name()).copied().unwrap_or(0);
    let own = failed(Failure::NoPorts) + failed(Failure::NoDescriptors) + stats.undecoded;
    if own > stats.requests.errors() / 2 {
        "Most of them are a limit of the load generator or its machine, and no fault of the server."
    } else {
        "The server may be overloaded, or `expect` or `timeout` too strict. Read its log."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lack_of_ports_is_not_blamed_on_the_server() {
        let advice = |failure: Failure| {
            let mut stats = Stats::default();
            stats.requests.failed = 9;
            stats.failures.insert(failure.name().into(), 9);
            advice_on_errors(&stats)
        };
        assert!(advice(Failure::NoPorts).contains("no fault of the server"));
        assert!(advice(Failure::Reset).contains("Read its log"));
    }
}
