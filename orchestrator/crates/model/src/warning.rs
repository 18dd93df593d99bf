//! Every doubt about a measurement, with the numbers that raised it.
//!
//! The judge raises them, and the report words each one together with its advice.

use std::time::Duration;

use photofinish_contract::Service;

#[derive(Clone, Debug, PartialEq)]
pub enum Warning {
    /// Raised by the load generator itself.
    Load(photofinish_load::Warning),

    UnoptimisedBuild {
        opt_level: String,
        debug_assertions: bool,
    },
    /// Here and in the next, `hosts` is empty if the run had only one.
    GovernorNotPinned {
        hosts: Vec<String>,
        reason: Option<String>,
    },
    TurboNotOff {
        hosts: Vec<String>,
        reason: String,
    },
    HostsShareCpus(Vec<String>),
    /// Here and in the next, `host` is unset if the run had only one.
    CpuQuota {
        host: Option<String>,
        quota: f64,
        cpus: usize,
    },
    UnevenCpus {
        host: Option<String>,
        cpus: Vec<usize>,
        how: Unevenness,
    },
    /// PostgreSQL is behind a pooler.
    Unaudited,

    NoisyNeighbour {
        cores: f64,
        busiest: Option<String>,
    },
    Steal {
        cores: f64,
    },
    /// The share of the quota's periods.
    Throttled(f64),
    Swapping {
        pages: u64,
    },
    StartError {
        host: String,
        error_s: f64,
        window_s: f64,
    },
    RelayCost {
        delay_s: f64,
        excess_s: f64,
        cores: f64,
    },
    GovernorChanged,
    TurboChanged,

    TooFewCalls {
        service: Service,
        calls: u64,
        replies: u64,
        needed: u64,
    },
    TooLittleQueryTime {
        service: Service,
        active_s: f64,
        replies: u64,
        needed_s: f64,
    },
    ExtraCalls {
        service: Service,
        calls: u64,
        requests: u64,
        needed: u64,
    },
    /// The difference, as the trial saved it.
    DifferentReply(String),
    /// What its handshakes agreed on, and what those of another server did.
    DifferentTls {
        agreed: String,
        other: String,
        other_agreed: String,
    },
    /// The mean sizes of the bodies under load.
    ReplySize {
        request: String,
        bytes: f64,
        other: String,
        other_bytes: f64,
    },
    /// Those that it had moved to, if that was seen, and the CPUs' worth of time that it used.
    OtherCpus {
        cpus: Vec<usize>,
        cores: f64,
        own: usize,
    },
    LostChildren,
    UnverifiedListener,
    ExternalServer,
    NoCapacity {
        lowest_rate: f64,
        rounds: usize,
        of: usize,
    },
    SearchUnfinished {
        probes: usize,
        rounds: usize,
        of: usize,
    },

    Errors {
        /// Pooled over the trials.
        stats: Box<photofinish_load::Stats>,
        /// Set where the workload has events.
        outside_events: Option<u64>,
        disqualifies: bool,
    },
    Trending {
        change: f64,
        trials: usize,
        of: usize,
        warmup_to_try: Duration,
    },
    ShortWarmup {
        reply_s: f64,
        warmup: Duration,
        warmup_to_try: Duration,
    },
    /// The requests in flight by Little's law, and by the load's settings.
    LittlesLaw {
        found: f64,
        expected: f64,
    },
    /// The server's output under load.
    Logging {
        bytes_per_request: f64,
    },
}

/// Why the server's CPUs are not equal to each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unevenness {
    Isolated,
    Speeds,
    Nodes,
}

impl Warning {
    /// Its name in reports and in `results.json`. Logic matches on the variants, not on this.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Load(warning) => warning.code(),
            Self::UnoptimisedBuild { .. } => "unoptimised-build",
            Self::GovernorNotPinned { .. } => "governor-not-pinned",
            Self::TurboNotOff { .. } => "turbo-not-off",
            Self::HostsShareCpus(_) => "hosts-share-cpus",
            Self::CpuQuota { .. } => "cpu-quota",
            Self::UnevenCpus { .. } => "uneven-cpus",
            Self::Throttled(_) => "throttled",
            Self::ReplySize { .. } => "reply-size",
            Self::OtherCpus { .. } => "other-cpus",
            Self::LostChildren => "lost-children",
            Self::Unaudited => "unaudited",
            Self::NoisyNeighbour { .. } => "noisy-neighbour",
            Self::Steal { .. } => "steal",
            Self::Swapping { .. } => "swapping",
            Self::StartError { .. } => "start-error",
            Self::RelayCost { .. } => "relay-cost",
            Self::GovernorChanged => "governor-changed",
            Self::TurboChanged => "turbo-changed",
            Self::TooFewCalls { .. } | Self::TooLittleQueryTime { .. } => "audit",
            Self::ExtraCalls { .. } => "extra-calls",
            Self::DifferentReply(_) => "different-reply",
            Self::DifferentTls { .. } => "different-tls",
            Self::UnverifiedListener => "unverified-listener",
            Self::ExternalServer => "external-server",
            Self::NoCapacity { .. } => "no-capacity",
            Self::SearchUnfinished { .. } => "search-unfinished",
            Self::Errors { .. } => "errors",
            Self::Trending { .. } => "trending",
            Self::ShortWarmup { .. } => "short-warmup",
            Self::LittlesLaw { .. } => "littles-law",
            Self::Logging { .. } => "logging",
        }
    }
}
