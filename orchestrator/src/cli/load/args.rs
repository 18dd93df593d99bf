//! The command's flags, and the load that they describe.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use photofinish_load::{
    Class, Engine, Expect, Protocol, Recording, Replay, Request, ServerAddress, Spec, Tls, Traffic,
    Trust, allowed_cpus,
};
use photofinish_model::plan::Warmup;
use photofinish_model::url::Url;
use photofinish_model::{secrets, text};

use super::LoadFlags;

const MAX_BODY_BYTES: u64 = 256 << 20;
const MAX_TEXT_BYTES: u64 = 1 << 30;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to load, such as http://localhost:8080/get
    pub(super) url: String,
    /// Threads, pinned to the allowed CPUs in turn [default: one for each]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// auto takes io_uring where it works, else epoll
    #[arg(long, env = "PHOTOFINISH_ENGINE", default_value = "auto", value_parser = engine())]
    engine: Engine,
    /// The seed of Poisson arrivals and think times [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Print the results as one JSON object
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    flags: LoadFlags,
    /// First open the connections one at a time, each proven by a GET of this path
    #[arg(
        long,
        value_name = "PATH",
        conflicts_with = "no_keep_alive",
        help_heading = "Load"
    )]
    ready: Option<String>,
}

impl Args {
    pub(super) fn spec(&self) -> Result<Spec> {
        let (url, flags) = (Url::parse(&self.url)?, &self.flags);
        let (shape, request) = (flags.shape()?, self.request(&url)?);
        let address = self.address(&url)?;
        let allowed = allowed_cpus()?;
        let threads = self.threads.map_or(allowed.len(), usize::from);
        let bytes = |text: &Option<String>| text.clone().map(String::into_bytes);
        let expect = Expect {
            status: flags.expect_status,
            body: bytes(&flags.expect_body),
            body_contains: bytes(&flags.expect_body_contains),
        };
        let mut spec = Spec {
            keep_alive: !flags.no_keep_alive,
            pipeline: flags.pipeline,
            multiplex: flags.multiplex,
            awaits_steady: flags.warmup == Some(Warmup::Auto),
            warmup: flags.warmup.map_or(Duration::ZERO, Warmup::length),
            duration: flags.duration.unwrap_or(Duration::from_secs(10)),
            timeout: flags.timeout,
            ready: self.ready.clone(),
            cpus: allowed.iter().copied().cycle().take(threads).collect(),
            engine: self.engine,
            // Short enough to survive a reader that holds JSON numbers as doubles.
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            ..Spec::new(address, Class::new(request, expect), shape)
        };
        if let Some(path) = &flags.replay {
            ensure!(
                !url.path.contains('?'),
                "a replay's paths cannot follow the URL's query"
            );
            let recording = Recording::read(&read_text(path)?, flags.replay_writes);
            let recording =
                recording.with_context(|| format!("cannot replay {}", path.display()))?;
            spec.classes = recording.classes(&spec.classes[0]);
            spec.traffic = Traffic::Replay(Replay {
                recording: recording.into(),
                pace: flags.pace,
                prefix: url.path.trim_end_matches('/').into(),
            });
        }
        spec.validate()?;
        spec.own_cpus = has_own_cpus(&spec.address, spec.threads() as usize, allowed.len());
        Ok(spec)
    }

    fn address(&self, url: &Url) -> Result<ServerAddress> {
        let flags = &self.flags;
        ensure!(
            url.is_https || !(flags.ca.is_some() || flags.sni.is_some() || flags.resume_tls),
            "--ca, --sni and --resume-tls need an https:// URL"
        );
        let trust = match &flags.ca {
            Some(path) => {
                let trust = Trust::Only(read_text(path)?);
                let usable = trust
                    .validate()
                    .with_context(|| format!("cannot use {}", path.display()));
                usable.map(|()| trust)?
            }
            None if flags.insecure => Trust::Anyone,
            None => Trust::System,
        };
        let tls = Tls {
            name: flags.sni.clone().unwrap_or_else(|| url.host.clone()),
            trust,
            resumes: flags.resume_tls,
        };
        Ok(ServerAddress {
            tls: url.is_https.then_some(tls),
            protocol: if flags.http2 {
                Protocol::Http2
            } else {
                Protocol::Http1
            },
            ..url.resolve()?
        })
    }

    fn request(&self, url: &Url) -> Result<Request> {
        let flags = &self.flags;
        let body = match &flags.body_file {
            Some(path) => text::body(
                &read(path, "the body file ", MAX_BODY_BYTES)?,
                &flags.headers,
            )
            .into(),
            None => flags.body.clone().unwrap_or_default().into(),
        };
        for (name, value) in &flags.headers {
            secrets::learn_entry(name, value);
        }
        Ok(Request {
            method: flags.method().into(),
            path: url.path.clone(),
            headers: flags.headers.clone(),
            body,
        })
    }
}

/// Busy-waiting makes send times exact, but must not take a CPU that a local server needs.
fn has_own_cpus(address: &ServerAddress, threads: usize, allowed: usize) -> bool {
    let mut ips = address.addrs.iter().map(|addr| addr.ip().to_canonical());
    let local = ips.any(|ip| ip.is_loopback() || ip.is_unspecified());
    let machine = photofinish_runner::os::machine_cpus().unwrap_or(allowed);
    threads <= allowed && (!local || threads < machine)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = text::decode(&read(path, "", MAX_TEXT_BYTES)?).map_err(anyhow::Error::msg);
    text.with_context(|| format!("cannot read {}", path.display()))
}

/// `what` goes before its name in an error.
fn read(path: &Path, what: &str, limit: u64) -> Result<Vec<u8>> {
    let (mut bytes, name) = (Vec::new(), path.display());
    std::fs::File::open(path)
        .and_then(|file| {
            bytes.reserve(file.metadata()?.len().min(limit) as usize);
            file.take(limit + 1).read_to_end(&mut bytes)
        })
        .with_context(|| format!("cannot read {what}{name}"))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{what}{name} is over the limit of {} MiB",
        limit >> 20
    );
    Ok(bytes)
}

fn engine() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(["auto", "uring", "epoll"]).try_map(|name| name.parse::<Engine>())
}
