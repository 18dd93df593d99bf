//! What a reply costs each client, in CPU time and in memory.

use rand::seq::SliceRandom;

use crate::clients::{Client, Job, engines, ours, wrk_script};
use crate::rig::Rig;
use crate::{spread, table};

struct Trial {
    per_cpu_second: f64,
    throughput: f64,
    peak_bytes: f64,
}

/// Runs every client once a round, in a fresh order, so that each ratio to wrk is between runs
/// that saw the same machine.
pub(crate) fn race(
    rig: &Rig,
    connections: u32,
    pipeline: u32,
    rounds: u32,
    seconds: u32,
) -> anyhow::Result<()> {
    let script = tempfile::NamedTempFile::new()?;
    std::fs::write(&script, wrk_script(pipeline))?;
    let server = rig.server()?;
    let job = Job {
        addr: server.addr,
        url: &server.url,
        connections,
        pipeline,
        seconds,
        wrk_script: script.path(),
    };
    let mut results: Vec<(Client, Vec<Trial>)> = Vec::new();
    for client in [
        Client::Wrk,
        Client::Ours("uring"),
        Client::Ours("epoll"),
        Client::Mix("uring"),
        Client::Mix("epoll"),
        Client::H2load,
        Client::Oha,
    ] {
        if client.can_do(&job, rig) {
            results.push((client, Vec::new()));
        } else {
            eprintln!(
                "{} is left out: it is missing or cannot do this",
                client.name()
            );
        }
    }
    // The server's first connections make it allocate, which no client should pay for.
    rig.client(Client::Ours("auto").command(&Job { seconds: 1, ..job })?)?;

    for _ in 0..rounds {
        let mut order: Vec<_> = results.iter_mut().collect();
        order.shuffle(&mut rand::rng());
        for (client, trials) in order {
            let finished = rig.client(client.command(&job)?)?;
            let (good, elapsed) = client.read(&finished.stdout, &job)?;
            trials.push(Trial {
                per_cpu_second: good / finished.cpu_s,
                throughput: good / elapsed,
                peak_bytes: finished.peak_bytes,
            });
        }
    }

    table(
        &format!("{connections} connections, pipeline {pipeline}: {rounds} rounds of {seconds} s"),
        &[
            "client",
            "thousand replies per CPU second",
            "× wrk",
            "thousand replies a second",
            "× wrk",
            "peak MB",
        ],
    );
    let wrk = results.iter().find(|(client, _)| *client == Client::Wrk);
    for (client, trials) in &results {
        let figure = |of: fn(&Trial) -> f64| {
            let ratio = wrk.map_or("no wrk".into(), |(_, wrk)| {
                spread(
                    trials.iter().zip(wrk).map(|(own, wrk)| of(own) / of(wrk)),
                    2,
                )
            });
            format!(
                "{} | {ratio}",
                spread(trials.iter().map(|trial| of(trial) / 1e3), 0)
            )
        };
        println!(
            "| {} | {} | {} | {:.1} |",
            client.name(),
            figure(|trial| trial.per_cpu_second),
            figure(|trial| trial.throughput),
            trials
                .iter()
                .map(|trial| trial.peak_bytes / 1e6)
                .fold(0.0, f64::max),
        );
    }
    Ok(())
}

pub(crate) fn memory(rig: &Rig) -> anyhow::Result<()> {
    table(
        "Peak memory in MB",
        &["engine", "50,000 requests", "5,000,000 requests"],
    );
    let server = rig.server()?;
    for engine in engines(rig)? {
        let peak = |requests: u64| {
            let command = ours(engine, &server.url, &format!("--pipeline 16 -n {requests}"));
            rig.client(command)
                .map(|finished| finished.peak_bytes / 1e6)
        };
        println!(
            "| {engine} | {:.1} | {:.1} |",
            peak(50_000)?,
            peak(5_000_000)?
        );
    }
    Ok(())
}
