//! How each load generator is called, and how its output is read.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use serde_json::Value;

use crate::rig::{PHOTOFINISH, Rig};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Client {
    Wrk,
    H2load,
    Oha,
    Ours(&'static str),
    /// Ours, with a mix and drawn values.
    Mix(&'static str),
}

pub(crate) struct Job<'a> {
    pub addr: SocketAddr,
    pub url: &'a str,
    pub connections: u32,
    pub pipeline: u32,
    pub seconds: u32,
    /// wrk pipelines only through a script.
    pub wrk_script: &'a Path,
}

impl Client {
    pub(crate) fn name(self) -> String {
        match self {
            Self::Wrk => "wrk".into(),
            Self::H2load => "h2load".into(),
            Self::Oha => "oha".into(),
            Self::Ours(engine) => format!("photofinish, {engine}"),
            Self::Mix(engine) => format!("photofinish, {engine}, a mix"),
        }
    }

    pub(crate) fn can_do(self, job: &Job, rig: &Rig) -> bool {
        match self {
            Self::Ours(engine) | Self::Mix(engine) => {
                rig.client(ours(engine, job.url, "-n 1")).is_ok()
            }
            Self::Oha if job.pipeline > 1 => false,
            _ => Command::new(self.name()).arg("--version").output().is_ok(),
        }
    }

    pub(crate) fn command(self, job: &Job) -> anyhow::Result<Command> {
        let (c, p, d) = (job.connections, job.pipeline, job.seconds);
        let flags = match self {
            Self::Ours(engine) => {
                return Ok(ours(
                    engine,
                    job.url,
                    &format!("-c {c} -d {d}s --pipeline {p}"),
                ));
            }
            Self::Mix(engine) => return crate::mix::command(engine, job),
            Self::Wrk => format!("-t 1 -c {c} -d {d}s --timeout 30s"),
            Self::H2load => format!("--h1 -t 1 -c {c} -m {p} -D {d}"),
            Self::Oha => format!("--no-tui --output-format json -c {c} -z {d}s"),
        };
        let mut command = Command::new(self.name());
        command.args(flags.split(' '));
        if self == Self::Wrk && p > 1 {
            command.arg("-s").arg(job.wrk_script);
        }
        command.arg(job.url);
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
            Self::H2load => number_at("2xx", -1).zip(Some(job.seconds.into())),
            Self::Oha => json("/statusCodeDistribution/200").zip(json("/summary/total")),
            Self::Ours(_) | Self::Mix(_) => json("/throughput")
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

pub(crate) fn wrk_script(pipeline: u32) -> String {
    format!(
        "init = function() batch = string.rep(wrk.format(), {pipeline}) end\n\
         request = function() return batch end\n"
    )
}
