//! How each load generator is called, and how its output is read.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use serde_json::Value;

use crate::mix::K6_JOURNEY;
use crate::rig::{PHOTOFINISH, Rig};

/// Ours name their engine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Client {
    Wrk,
    H2load,
    Oha,
    /// On the same journey as ours.
    K6,
    Ours(&'static str),
    /// A mix with drawn values.
    Mix(&'static str),
    Replay(&'static str),
    Journey(&'static str),
}

/// What every client of a table is asked to do.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub connections: u32,
    /// Requests in flight on a connection.
    pub depth: u32,
    pub seconds: u32,
    pub tls: bool,
    pub http2: bool,
    pub keep_alive: bool,
}

pub(crate) struct Job<'a> {
    pub load: Load,
    pub addr: SocketAddr,
    pub ca: Option<&'a Path>,
    /// Where [`Job::write_files`] puts the scripts and the list to replay.
    pub folder: &'a Path,
}

impl Job<'_> {
    pub(crate) fn write_files(&self) -> std::io::Result<()> {
        // wrk pipelines only through a script.
        let pipeline = format!(
            "init = function() batch = string.rep(wrk.format(), {}) end\n\
             request = function() return batch end\n",
            self.load.depth
        );
        let paths = String::from_iter((0..10_000).map(|nth| format!("/get?id={nth}\n")));
        std::fs::write(self.folder.join("pipeline.lua"), pipeline)?;
        std::fs::write(self.folder.join("journey.js"), K6_JOURNEY)?;
        std::fs::write(self.folder.join("paths.txt"), paths)
    }

    fn origin(&self) -> String {
        let scheme = if self.load.tls { "https" } else { "http" };
        format!("{scheme}://{}", self.addr)
    }

    fn ours(&self, engine: &str, url: &str) -> Command {
        let Load {
            connections: c,
            depth: p,
            seconds: d,
            ..
        } = self.load;
        let depth = match self.load.http2 {
            true => format!("--http2 --multiplex {p}"),
            false => format!("--pipeline {p}"),
        };
        let mut command = ours(engine, url, &format!("-c {c} -d {d}s {depth}"));
        if let Some(ca) = self.ca.filter(|_| self.load.tls) {
            command.arg("--ca").arg(ca);
        }
        command.args((!self.load.keep_alive).then_some("--no-keep-alive"));
        command
    }
}

impl Client {
    pub(crate) fn name(self) -> String {
        match self {
            Self::Wrk => "wrk".into(),
            Self::H2load => "h2load".into(),
            Self::Oha => "oha".into(),
            Self::K6 => "k6".into(),
            Self::Ours(engine) => format!("photofinish, {engine}"),
            Self::Mix(engine) => format!("photofinish, {engine}, a mix"),
            Self::Replay(engine) => format!("photofinish, {engine}, a replay"),
            Self::Journey(engine) => format!("photofinish, {engine}, a journey"),
        }
    }

    pub(crate) fn can_do(self, job: &Job, engines: &[&str]) -> bool {
        match self {
            Self::Ours(engine)
            | Self::Mix(engine)
            | Self::Replay(engine)
            | Self::Journey(engine) => engines.contains(&engine),
            Self::Oha if job.load.depth > 1 => false,
            _ => Command::new(self.name()).arg("--version").output().is_ok(),
        }
    }

    pub(crate) fn command(self, job: &Job) -> anyhow::Result<Command> {
        let Load {
            connections: c,
            depth: p,
            seconds: d,
            ..
        } = job.load;
        let (origin, url) = (job.origin(), job.origin() + "/get");
        let flags = match self {
            Self::Ours(engine) => return Ok(job.ours(engine, &url)),
            Self::Replay(engine) => {
                let mut command = job.ours(engine, &origin);
                command.arg("--replay").arg(job.folder.join("paths.txt"));
                return Ok(command);
            }
            Self::Mix(engine) => return crate::mix::command("mix", engine, job),
            Self::Journey(engine) => return crate::mix::command("journey", engine, job),
            Self::Wrk => format!("-t 1 -c {c} -d {d}s --timeout 30s {url}"),
            Self::H2load => format!("-t 1 -c {c} -m {p} -D {d} {url}"),
            Self::Oha => format!("--no-tui --output-format json -c {c} -z {d}s {url}"),
            Self::K6 => format!("run -q --no-usage-report -u {c} -d {d}s -e ORIGIN={origin}"),
        };
        let mut command = Command::new(self.name());
        command.args(flags.split(' '));
        match self {
            Self::Wrk if p > 1 => command.arg("-s").arg(job.folder.join("pipeline.lua")),
            Self::Wrk if !job.load.keep_alive => command.args(["-H", "Connection: close"]),
            Self::H2load if !job.load.http2 => command.arg("--h1"),
            Self::K6 => command.arg(job.folder.join("journey.js")),
            _ => &mut command,
        };
        Ok(command)
    }

    /// The good replies, and the seconds over which the client counted them.
    pub(crate) fn read(self, output: &str, job: &Job) -> anyhow::Result<(f64, f64)> {
        let number_at = |marker: &str, offset: isize| {
            let words: Vec<_> = output.split_whitespace().collect();
            let at = words.iter().position(|word| word.starts_with(marker))?;
            words
                .get(at.checked_add_signed(offset)?)?
                .parse::<f64>()
                .ok()
        };
        let json = |pointer| {
            serde_json::from_str::<Value>(output)
                .ok()?
                .pointer(pointer)?
                .as_f64()
        };
        let figures = match self {
            Self::Wrk => number_at("requests", -1)
                .zip(number_at("Requests/sec", 1))
                .map(|(all, rate)| (all - number_at("responses:", 1).unwrap_or(0.0), all / rate)),
            Self::H2load => number_at("2xx", -1).zip(Some(job.load.seconds.into())),
            Self::Oha => json("/statusCodeDistribution/200").zip(json("/summary/total")),
            Self::K6 => json("/metrics/http_reqs/values/count")
                .zip(json("/metrics/http_reqs/values/rate"))
                .map(|(all, rate)| (all, all / rate)),
            _ => json("/throughput")
                .zip(json("/elapsed_s"))
                .map(|(rate, elapsed)| (rate * elapsed, elapsed)),
        };
        figures.with_context(|| format!("cannot read the output of {}: {output}", self.name()))
    }
}

/// Our own command, checking each reply's status and whole body.
pub(crate) fn ours(engine: &str, url: &str, flags: &str) -> Command {
    let mut command = Command::new(PHOTOFINISH);
    command.args(["load", url, "--json", "--engine", engine]);
    command.args(["--expect-status", "200", "--expect-body", "ok"]);
    command.args(flags.split(' '));
    command
}

/// Our engines, less io_uring where it is forbidden.
pub(crate) fn engines(rig: &Rig) -> anyhow::Result<Vec<&'static str>> {
    let server = rig.server()?;
    let works = |engine: &&str| rig.client(ours(engine, &server.url, "-n 1")).is_ok();
    Ok(["uring", "epoll"].into_iter().filter(works).collect())
}
