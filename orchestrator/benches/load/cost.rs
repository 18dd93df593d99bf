//! What a reply costs each client, in CPU time and in memory.

use std::io::{BufWriter, Write};

use rand::seq::SliceRandom;

use crate::clients::{Client, Job, Load, engines, ours};
use crate::rig::Rig;
use crate::{spread, table};

struct Trial {
    per_cpu_second: f64,
    throughput: f64,
    peak_bytes: f64,
}

/// One fixed request, a mix and a replay, against the coroutine server.
pub(crate) fn plain(rig: &Rig, load: Load, rounds: u32) -> anyhow::Result<()> {
    let mut clients = vec![Client::Wrk];
    for kind in [Client::Ours, Client::Mix, Client::Replay] {
        clients.extend(["uring", "epoll"].map(kind));
    }
    clients.extend([Client::H2load, Client::Oha]);
    let engines = engines(rig)?;
    let (server, folder) = (rig.server()?, tempfile::tempdir()?);
    let job = Job {
        load,
        addr: server.addr,
        ca: None,
        folder: folder.path(),
    };
    race(rig, &job, &clients, &engines, rounds)
}

/// The first client is the one that the others are compared with.
pub(crate) fn against_nginx(
    rig: &Rig,
    load: Load,
    clients: &[Client],
    rounds: u32,
) -> anyhow::Result<()> {
    let engines = engines(rig)?;
    let (server, folder) = (rig.nginx()?, tempfile::tempdir()?);
    let job = Job {
        load,
        addr: server.address(load.tls, load.http2),
        ca: Some(&server.certificate.cert),
        folder: folder.path(),
    };
    race(rig, &job, clients, &engines, rounds)
}

/// Runs every client once a round, in a fresh order, so that each ratio to the first client is
/// between runs that saw the same machine.
fn race(
    rig: &Rig,
    job: &Job,
    clients: &[Client],
    engines: &[&str],
    rounds: u32,
) -> anyhow::Result<()> {
    job.write_files()?;
    let mut results: Vec<(Client, Vec<Trial>)> = Vec::new();
    for &client in clients {
        if client.can_do(job, engines) {
            results.push((client, Vec::new()));
        } else {
            eprintln!(
                "{} is left out: it is missing or cannot do this",
                client.name()
            );
        }
    }
    // The server's first connections make it allocate, which no client should pay for.
    rig.client(Client::Ours("auto").command(job)?)?;

    for _ in 0..rounds {
        let mut order: Vec<_> = results.iter_mut().collect();
        order.shuffle(&mut rand::rng());
        for (client, trials) in order {
            let finished = rig.client(client.command(job)?)?;
            let (good, elapsed) = client.read(&finished.stdout, job)?;
            trials.push(Trial {
                per_cpu_second: good / finished.cpu_s,
                throughput: good / elapsed,
                peak_bytes: finished.peak_bytes,
            });
        }
    }

    let Load {
        connections,
        depth,
        seconds,
        ..
    } = job.load;
    let protocol = if job.load.http2 { "HTTP/2" } else { "HTTP/1.1" };
    let tls = if job.load.tls { " under TLS" } else { "" };
    let requests = match job.load.keep_alive {
        true => format!("{depth} in flight on each"),
        false => "each for one request".into(),
    };
    let peer = clients[0].name();
    let times_peer = format!("× {peer}");
    table(
        &format!(
            "{protocol}{tls}, {connections} connections, {requests}: {rounds} rounds of {seconds} s"
        ),
        &[
            "client",
            "thousand replies per CPU second",
            &times_peer,
            "thousand replies a second",
            &times_peer,
            "peak MB",
        ],
    );
    let first = results.iter().find(|(client, _)| *client == clients[0]);
    for (client, trials) in &results {
        let figure = |of: fn(&Trial) -> f64| {
            let ratio = first.map_or(format!("no {peer}"), |(_, first)| {
                let pairs = trials.iter().zip(first);
                spread(pairs.map(|(own, first)| of(own) / of(first)), 2)
            });
            let thousands = spread(trials.iter().map(|trial| of(trial) / 1e3), 1);
            format!("{thousands} | {ratio}")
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

/// How long a run takes that loads a log of a million lines and sends one request.
pub(crate) fn long_log(rig: &Rig, rounds: u32) -> anyhow::Result<()> {
    let log = tempfile::NamedTempFile::new()?;
    // Line by line, since a client's peak memory is at least that of the process it came from.
    let mut file = BufWriter::new(&log);
    for nth in 0..1_000_000 {
        let (minute, second) = (nth / 60_000, nth / 1000 % 60);
        writeln!(
            file,
            "192.0.2.1 - - [01/Dec/2026:10:{minute:02}:{second:02} +0000] \
             \"GET /get?id={nth} HTTP/1.1\" 200 2 \"-\" \"Mozilla/5.0 (X11; Linux x86_64)\""
        )?;
    }
    file.flush()?;
    let server = rig.server()?;
    let runs = (0..rounds).map(|_| {
        let mut command = ours("auto", &format!("http://{}", server.addr), "-n 1 --replay");
        command.arg(log.path());
        rig.client(command)
    });
    let runs = runs.collect::<Result<Vec<_>, _>>()?;
    table("A log of a million lines", &["CPU seconds", "peak MB"]);
    println!(
        "| {} | {} |",
        spread(runs.iter().map(|run| run.cpu_s), 2),
        spread(runs.iter().map(|run| run.peak_bytes / 1e6), 0)
    );
    Ok(())
}
