//! Doubts about a run's figures, each with the numbers that raised it. The reports word them.

use super::{Failure, Outcome, Stats};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warning {
    StarvedConnections {
        starved: u64,
        of: u64,
    },
    RateMissed {
        offered: f64,
        achieved: f64,
        cause: Shortfall,
    },
    /// The share of the window for which the busiest thread made load.
    Busy(f64),
    LateSends {
        p99_us: f64,
    },
    EmptyWindow,
    WarmupErrors(u64),
    ResentAfterReset(u64),
    StrayBytes {
        times: u64,
    },
    OutOfPorts {
        failures: u64,
    },
    UnendedReplies(u64),
    CompressedReplies(u64),
    ServerCloses {
        closes: u64,
        requests: u64,
        connections: u64,
    },
    /// The server's limit on the streams of a connection.
    StreamLimit(u32),
    LateLogins(u64),
}

/// The likeliest reason why an offered rate was missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    LoadGeneratorBusy,
    NoFreeConnection,
    Errors,
    ServerBehind,
}

impl Warning {
    pub fn code(self) -> &'static str {
        match self {
            Self::StarvedConnections { .. } => "starved-connections",
            Self::RateMissed { .. } => "rate-missed",
            Self::Busy(_) => "load-generator-busy",
            Self::LateSends { .. } => "late-sends",
            Self::EmptyWindow => "empty-window",
            Self::WarmupErrors(_) => "warmup-errors",
            Self::ResentAfterReset(_) => "resent-after-reset",
            Self::StrayBytes { .. } => "stray-bytes",
            Self::OutOfPorts { .. } => "out-of-ports",
            Self::UnendedReplies(_) => "unended-replies",
            Self::CompressedReplies(_) => "compressed-replies",
            Self::ServerCloses { .. } => "server-closes",
            Self::StreamLimit(_) => "stream-limit",
            Self::LateLogins(_) => "late-logins",
        }
    }
}

impl Outcome {
    pub fn warnings(&self) -> Vec<Warning> {
        let stats = self.stats();
        let no_ports = stats.failures.get(Failure::NoPorts.name());
        let warnings = [
            (self.starved > 0).then_some(Warning::StarvedConnections {
                starved: self.starved,
                of: self.connections.asked,
            }),
            rate_missed(self, &stats),
            (self.busy > 0.95 && self.elapsed_s >= 0.1).then_some(Warning::Busy(self.busy)),
            late_sends(&stats),
            (stats.requests.total == 0 && !self.interrupted).then_some(Warning::EmptyWindow),
            (stats.warmup_errors > stats.requests.errors())
                .then_some(Warning::WarmupErrors(stats.warmup_errors)),
            (stats.resent_in_doubt > 0).then_some(Warning::ResentAfterReset(stats.resent_in_doubt)),
            (self.stray > 0).then_some(Warning::StrayBytes { times: self.stray }),
            no_ports
                .filter(|_| self.connections.opened > 0)
                .map(|&failures| Warning::OutOfPorts { failures }),
            (self.unended > 0).then_some(Warning::UnendedReplies(self.unended)),
            (stats.undecoded > 0).then_some(Warning::CompressedReplies(stats.undecoded)),
            server_closes(self, &stats),
            self.stream_limit.map(Warning::StreamLimit),
            (self.late_logins > 0).then_some(Warning::LateLogins(self.late_logins)),
        ];
        warnings.into_iter().flatten().collect()
    }
}

impl Outcome {
    /// Whether an open loop's good replies fell short of its schedule by more than chance explains.
    pub fn fell_short(&self) -> bool {
        let Some(offered) = self.offered_rate else {
            return false;
        };
        // Of a journey, only the first step is on the schedule.
        let (classes, offered) = match (&self.journey, &self.classes[..]) {
            (Some(_), steps @ [_, ..]) => (&steps[..1], offered / steps.len() as f64),
            (_, classes) => (classes, offered),
        };
        // Against what was really scheduled, since Poisson arrivals fall short by chance.
        let total: u64 = classes.iter().map(|class| class.requests.total).sum();
        let scheduled = (total as f64).min(offered * self.elapsed_s);
        // Chance also decides how many requests straddle the window's edges. And at a higher rate
        // more of them reach out of the window than reached into it, each by half on average.
        let in_flight_s = least_service_s(self);
        let straddling = offered * in_flight_s;
        let reaching_out = self.rate_rise.unwrap_or(0.0) * in_flight_s / 2.0;
        let allowance = 0.02 * scheduled + 0.5 + 2.0 * straddling.sqrt() + reaching_out;
        scheduled - classes.iter().map(Stats::credited).sum::<f64>() > allowance
    }
}

fn rate_missed(outcome: &Outcome, stats: &Stats) -> Option<Warning> {
    let offered = outcome.offered_rate.filter(|_| outcome.fell_short())?;
    let cause = if outcome.busy > 0.9 {
        Shortfall::LoadGeneratorBusy
    } else if stats.waiting.quantile_us(0.9).is_some_and(|us| us > 0.1) {
        Shortfall::NoFreeConnection
    } else if stats.requests.errors() > 0 {
        Shortfall::Errors
    } else {
        Shortfall::ServerBehind
    };
    Some(Warning::RateMissed {
        offered,
        achieved: outcome.throughput(),
        cause,
    })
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

fn late_sends(stats: &Stats) -> Option<Warning> {
    let p99_us = stats.lateness.quantile_us(0.99)?;
    (p99_us > 1000.0 && p99_us > 0.25 * stats.latency.quantile_us(0.99)?)
        .then_some(Warning::LateSends { p99_us })
}

/// Not a server that closes after every hundredth request, or drops each connection just once.
fn server_closes(outcome: &Outcome, stats: &Stats) -> Option<Warning> {
    let (closes, requests) = (stats.server_closes, stats.requests.total);
    let connections = outcome.connections.answered;
    (closes > connections && closes >= requests / 20).then_some(Warning::ServerCloses {
        closes,
        requests,
        connections,
    })
}
