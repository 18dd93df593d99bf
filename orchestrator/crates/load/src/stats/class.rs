//! The figures of one class of request.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Latency, Series, Trace};

/// What became of the requests of the window. `total` is the sum of the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub total: u64,
    pub ok: u64,
    pub bad_status: u64,
    pub bad_body: u64,
    pub failed: u64,
    pub timed_out: u64,
    pub unsent: u64,
    pub unfinished: u64,
}

impl Counts {
    pub fn merge(&mut self, other: &Counts) {
        self.total += other.total;
        self.ok += other.ok;
        self.bad_status += other.bad_status;
        self.bad_body += other.bad_body;
        self.failed += other.failed;
        self.timed_out += other.timed_out;
        self.unsent += other.unsent;
        self.unfinished += other.unfinished;
    }

    /// The requests that ended badly, which leaves out the `unfinished`.
    pub fn errors(&self) -> u64 {
        self.bad_status + self.bad_body + self.failed + self.timed_out + self.unsent
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    pub requests: Counts,
    /// Requests sent before or after the window.
    pub unrecorded: u64,
    /// `ok` replies over the whole run, warm-up and drain included.
    pub ok_ever: u64,
    /// Requests of the warm-up that ended badly once the window had opened.
    pub warmup_errors: u64,
    /// Requests sent again because their connection ended before the server read them.
    pub resent: u64,
    /// Those of them where a reset left it in doubt whether the server had.
    pub resent_in_doubt: u64,
    /// Times that HTTP/2 said of a request that it was not processed, and could be sent again.
    #[serde(skip_serializing_if = "is_zero")]
    pub refused: u64,
    /// Further requests that the window's steps made: after a redirect, and after a new login.
    #[serde(skip_serializing_if = "is_zero")]
    pub redirects: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub relogins: u64,
    /// The part of `requests.timed_out` whose reply had begun.
    pub unended: u64,
    /// The part of `requests.bad_body` whose compression could not be undone.
    pub undecoded: u64,
    /// Times in the window that the server closed a connection which the load would have kept.
    pub server_closes: u64,
    /// Of `ok` replies, with timed-out and unsent requests as lower bounds.
    pub latency: Latency,
    /// Open loop: from the actual send to the end of the reply.
    pub service_time: Latency,
    /// Open loop: from the scheduled time until a connection was free.
    pub waiting: Latency,
    /// Open loop: from then until the load generator acted.
    pub lateness: Latency,
    /// The handshakes made for requests of the window.
    pub connect: Latency,
    /// From the actual send to the first byte of an `ok` reply.
    pub first_byte: Latency,
    /// `ok` replies in each tenth of the window, each counting by the share of its time in flight
    /// that lies there. Empty for a fixed count.
    #[serde(rename = "slices")]
    pub tenths: Vec<f64>,
    pub series: Series,
    #[serde(skip_serializing_if = "Trace::is_empty")]
    pub trace: Trace,
    /// Complete replies by status. The keys are text, as JSON needs them.
    pub statuses: BTreeMap<String, u64>,
    /// The part of `statuses` that makes up `bad_status`.
    pub bad_statuses: BTreeMap<String, u64>,
    /// `failed` by [`crate::Failure::name`], or by the capture or the step that failed.
    pub failures: BTreeMap<String, u64>,
    /// Bytes written and read while the window was open.
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// The bodies of the replies in `requests.ok`, without headers or the framing of chunks.
    /// Older saved runs lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_bytes: Option<u64>,
}

pub(super) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Stats {
    pub fn merge(&mut self, other: &Stats) {
        self.requests.merge(&other.requests);
        self.unrecorded += other.unrecorded;
        self.ok_ever += other.ok_ever;
        self.warmup_errors += other.warmup_errors;
        self.resent += other.resent;
        self.resent_in_doubt += other.resent_in_doubt;
        self.refused += other.refused;
        self.redirects += other.redirects;
        self.relogins += other.relogins;
        self.unended += other.unended;
        self.undecoded += other.undecoded;
        self.server_closes += other.server_closes;
        self.latency.merge(&other.latency);
        self.service_time.merge(&other.service_time);
        self.waiting.merge(&other.waiting);
        self.lateness.merge(&other.lateness);
        self.connect.merge(&other.connect);
        self.first_byte.merge(&other.first_byte);
        let tenths = self.tenths.len().max(other.tenths.len());
        self.tenths.resize(tenths, 0.0);
        for (tenth, more) in self.tenths.iter_mut().zip(&other.tenths) {
            *tenth += more;
        }
        self.series.merge(&other.series);
        self.trace.merge(&other.trace);
        for (counts, more) in [
            (&mut self.statuses, &other.statuses),
            (&mut self.bad_statuses, &other.bad_statuses),
            (&mut self.failures, &other.failures),
        ] {
            for (name, count) in more {
                *counts.entry(name.clone()).or_default() += count;
            }
        }
        self.bytes_sent += other.bytes_sent;
        self.bytes_received += other.bytes_received;
        if let Some(more) = other.body_bytes {
            *self.body_bytes.get_or_insert(0) += more;
        }
    }

    /// The errors by kind, commonest first: "120 x status 503, 3 x connection reset".
    pub fn describe_errors(&self) -> Option<String> {
        let mut kinds = vec![
            (
                self.requests.bad_body.saturating_sub(self.undecoded),
                "wrong body".to_string(),
            ),
            (
                self.undecoded,
                "compressed body that cannot be checked".into(),
            ),
            (
                self.requests.timed_out.saturating_sub(self.unended),
                "timed out".into(),
            ),
            (
                self.unended,
                "timed out on a reply that began and did not end".into(),
            ),
            (self.requests.unsent, "unsent".into()),
        ];
        let statuses = self.bad_statuses.iter();
        kinds.extend(statuses.map(|(status, &count)| (count, format!("status {status}"))));
        kinds.extend(self.failures.iter().map(|(name, &n)| (n, name.clone())));
        kinds.retain(|&(count, _)| count > 0);
        kinds.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let parts: Vec<_> = kinds
            .iter()
            .map(|(n, kind)| format!("{n} x {kind}"))
            .collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// The `ok` replies that count towards throughput.
    pub(super) fn credited(&self) -> f64 {
        if self.tenths.is_empty() {
            self.requests.ok as f64
        } else {
            self.tenths.iter().sum()
        }
    }
}
