//! The flags that describe a load, which `load` and `versus` share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use photofinish_load::{Arrivals, Shape};
use photofinish_model::plan::Warmup;
use photofinish_model::units;

use super::numbers::{count, rate};

const CLOSED_CONNECTIONS: u32 = 100;
const OPEN_CONNECTIONS: u32 = 256;

#[derive(Debug, clap::Args)]
pub(crate) struct LoadFlags {
    /// Connections; with --rate, the most to use [default: 100, with --rate 256]
    #[arg(short, long, value_name = "N", value_parser = count::<u32>, help_heading = "Load")]
    pub connections: Option<u32>,
    /// How long to measure [default: 10s, and in versus 0.8s a round]
    #[arg(short, long, value_parser = units::positive_duration, help_heading = "Load")]
    pub duration: Option<Duration>,
    /// Make this many requests, however long they take
    #[arg(short = 'n', long, value_name = "N", value_parser = count::<u64>, conflicts_with_all = ["duration", "rate", "users"], help_heading = "Load")]
    pub requests: Option<u64>,
    /// Send this many requests a second, whether or not the server keeps up
    #[arg(long, value_parser = rate, conflicts_with = "users", help_heading = "Load")]
    pub rate: Option<f64>,
    /// How the requests of --rate are spaced [default: even]
    #[arg(long, value_parser = arrivals(), help_heading = "Load")]
    pub arrivals: Option<Arrivals>,
    /// Simulate users, with a connection each
    #[arg(
        long,
        value_name = "N",
        value_parser = count::<u32>,
        conflicts_with = "connections",
        help_heading = "Load"
    )]
    pub users: Option<u32>,
    /// A user's pause between requests, such as 0.5s..1s [default: none]
    #[arg(long, value_name = "RANGE", value_parser = units::duration_range, help_heading = "Load")]
    pub think: Option<(Duration, Duration)>,
    /// Users who join each second [default: all at once]
    #[arg(long, value_name = "RATE", value_parser = rate, help_heading = "Load")]
    pub spawn_rate: Option<f64>,
    /// Load for this long before measuring, or with auto until the server is steady [default: 0s, and in versus auto]
    #[arg(long, value_name = "DURATION", value_parser = Warmup::parse, help_heading = "Load")]
    pub warmup: Option<Warmup>,
    /// Requests in flight on each connection
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Load")]
    pub pipeline: u32,
    /// Open a new connection for each request
    #[arg(long, help_heading = "Load")]
    pub no_keep_alive: bool,

    /// The method [default: GET, or POST with a body]
    #[arg(long, help_heading = "Request")]
    pub method: Option<String>,
    /// A header, such as "Accept: text/plain"; may be repeated
    #[arg(short = 'H', long = "header", value_name = "HEADER", value_parser = header, help_heading = "Request")]
    pub headers: Vec<(String, String)>,
    /// The body
    #[arg(long, value_name = "TEXT", help_heading = "Request")]
    pub body: Option<String>,
    /// A file that holds the body
    #[arg(
        long,
        value_name = "FILE",
        conflicts_with = "body",
        help_heading = "Request"
    )]
    pub body_file: Option<PathBuf>,

    /// Send the requests of a list of paths or URLs, an access log or a HAR file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "body", "body_file"], help_heading = "Request")]
    pub replay: Option<PathBuf>,
    /// Send a log's requests at their recorded times, so many times faster
    #[arg(long, value_name = "TIMES", value_parser = rate, requires = "replay", conflicts_with_all = ["rate", "users", "requests"], help_heading = "Request")]
    pub pace: Option<f64>,
    /// Also send a log's writes, with an empty body
    #[arg(long, requires = "replay", help_heading = "Request")]
    pub replay_writes: bool,

    /// Speak HTTP/2: by ALPN to https://, and otherwise by prior knowledge
    #[arg(long, help_heading = "TLS and HTTP/2")]
    pub http2: bool,
    /// HTTP/2 requests in flight on each connection
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1,
        help_heading = "TLS and HTTP/2"
    )]
    pub multiplex: u32,
    /// Trust only the certificates in this PEM file [default: the system's roots]
    #[arg(long, value_name = "FILE", help_heading = "TLS and HTTP/2")]
    pub ca: Option<PathBuf>,
    /// Do not verify the server's certificate
    #[arg(long, conflicts_with = "ca", help_heading = "TLS and HTTP/2")]
    pub insecure: bool,
    /// The name to ask for and to verify [default: the URL's host]
    #[arg(long, value_name = "NAME", help_heading = "TLS and HTTP/2")]
    pub sni: Option<String>,
    /// Resume the last TLS session when a connection is opened again
    #[arg(long, help_heading = "TLS and HTTP/2")]
    pub resume_tls: bool,

    /// How long to wait for a reply
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = units::positive_duration, help_heading = "Reply")]
    pub timeout: Duration,
    /// The status of a good reply [default: any 2xx]
    #[arg(long, value_name = "STATUS", value_parser = value_parser!(u16).range(100..=999), help_heading = "Reply")]
    pub expect_status: Option<u16>,
    /// The whole body of a good reply
    #[arg(long, value_name = "TEXT", help_heading = "Reply")]
    pub expect_body: Option<String>,
    /// Text that the body of a good reply contains
    #[arg(long, value_name = "TEXT", help_heading = "Reply")]
    pub expect_body_contains: Option<String>,
}

impl LoadFlags {
    /// With a pace, its rate is of no account.
    pub(crate) fn shape(&self) -> anyhow::Result<Shape> {
        ensure!(
            self.arrivals.is_none() || self.rate.is_some(),
            "--arrivals needs --rate"
        );
        ensure!(
            (self.think.is_none() && self.spawn_rate.is_none()) || self.users.is_some(),
            "--think and --spawn-rate need --users"
        );
        let connections = self.connections.unwrap_or(CLOSED_CONNECTIONS);
        Ok(match (self.requests, self.rate.or(self.pace), self.users) {
            (Some(requests), ..) => Shape::Count {
                connections,
                requests,
            },
            (_, Some(rate), _) => Shape::Open {
                rate,
                arrivals: self.arrivals.unwrap_or_default(),
                connections: self.connections.unwrap_or(OPEN_CONNECTIONS),
            },
            (.., Some(users)) => Shape::Users {
                users,
                think: self.think.unwrap_or_default(),
                spawn_rate: self.spawn_rate,
            },
            (None, None, None) => Shape::Closed { connections },
        })
    }

    pub(crate) fn method(&self) -> &str {
        let has_body = self.body.is_some() || self.body_file.is_some();
        (self.method.as_deref()).unwrap_or(if has_body { "POST" } else { "GET" })
    }
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once(':')
        .ok_or("write a header as \"Name: value\"")?;
    Ok((name.into(), value.trim_matches([' ', '\t']).into()))
}

fn arrivals() -> impl TypedValueParser<Value = Arrivals> {
    PossibleValuesParser::new(["even", "poisson"]).map(|name| match &*name {
        "even" => Arrivals::Even,
        _ => Arrivals::Poisson,
    })
}
