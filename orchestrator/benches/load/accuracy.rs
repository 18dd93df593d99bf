//! How near the reported times are to the truth.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use serde_json::Value;

use crate::clients::{engines, ours};
use crate::rig::{Rig, pin};
use crate::{quantile, spread, table};

const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const MS: Duration = Duration::from_millis(1);

pub(crate) fn lateness(rig: &Rig, rounds: u32) -> anyhow::Result<()> {
    table(
        &format!("Lateness of a send at 10,000 requests a second, in µs: {rounds} runs of 2 s"),
        &["engine", "p50", "p99"],
    );
    let server = rig.server()?;
    for engine in engines(rig)? {
        let run = |_| {
            let finished = rig.client(ours(
                engine,
                &server.url,
                "--rate 10000 --warmup 200ms -d 2s",
            ))?;
            percentiles(&finished.stdout, "lateness_us")
        };
        let runs: Vec<_> = (0..rounds).map(run).collect::<Result<_, _>>()?;
        let [p50, p99] = [0, 1].map(|which| spread(runs.iter().map(|run| run[which]), 1));
        println!("| {engine} | {p50} | {p99} |");
    }
    Ok(())
}

/// Nineteen replies in twenty take 2 ms and the other 20 ms.
pub(crate) fn delays(rig: &Rig, rounds: u32) -> anyhow::Result<()> {
    let script = Script {
        delay: |index| if index % 20 == 19 { 20 * MS } else { 2 * MS },
        frozen: Duration::ZERO..Duration::ZERO,
        interval: None,
        gap: Duration::ZERO,
    };
    compare(
        rig,
        rounds,
        "Scripted delays, closed loop",
        "-c 100 -d 2s",
        &script,
    )
}

/// Every request waits its turn, which is when the generator lets replies gather.
pub(crate) fn queue(rig: &Rig, rounds: u32) -> anyhow::Result<()> {
    let script = Script {
        delay: |_| Duration::ZERO,
        frozen: Duration::ZERO..Duration::ZERO,
        interval: None,
        gap: MS / 50,
    };
    compare(rig, rounds, "A queue, closed loop", "-c 100 -d 2s", &script)?;
    // The same load, but replies to users are never left to gather.
    compare(
        rig,
        rounds,
        "The same, as a control",
        "--users 100 -d 2s",
        &script,
    )
}

pub(crate) fn freeze(rig: &Rig, rounds: u32) -> anyhow::Result<()> {
    let script = Script {
        delay: |_| 2 * MS,
        frozen: 1000 * MS..2000 * MS,
        interval: Some(MS),
        gap: Duration::ZERO,
    };
    compare(
        rig,
        rounds,
        "A one-second freeze, open loop",
        "--rate 1000 -d 4s",
        &script,
    )
}

struct Script {
    /// By the number of the request.
    delay: fn(u32) -> Duration,
    /// No reply goes out in this span after the first request.
    frozen: Range<Duration>,
    /// In an open loop, the gap between scheduled times.
    interval: Option<Duration>,
    /// The least time between two replies.
    gap: Duration,
}

fn compare(
    rig: &Rig,
    rounds: u32,
    title: &str,
    flags: &str,
    script: &Script,
) -> anyhow::Result<()> {
    table(
        &format!("{title} (`{flags}`), in µs: {rounds} runs"),
        &["engine", "true p50", "error", "true p99", "error"],
    );
    for engine in engines(rig)? {
        let mut runs = Vec::new();
        for _ in 0..rounds {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            rustix::net::listen(&listener, 1024)?;
            let url = format!("http://{}/", listener.local_addr()?);
            let over = AtomicBool::new(false);
            let (finished, truth) = std::thread::scope(|scope| {
                let server = scope.spawn(|| serve(rig, &listener, script, &over));
                let finished = rig.client(ours(engine, &url, flags));
                over.store(true, Relaxed);
                (finished, server.join().expect("the server does not panic"))
            });
            let mut truth = truth?;
            let truth = [0.5, 0.99].map(|q| quantile(&mut truth, q));
            runs.push((truth, percentiles(&finished?.stdout, "latency_us")?));
        }
        let [p50, p99] = [0, 1].map(|which| {
            let truth = spread(runs.iter().map(|(truth, _)| truth[which]), 0);
            let error = spread(
                runs.iter().map(|(truth, read)| read[which] - truth[which]),
                0,
            );
            format!("{truth} | {error}")
        });
        println!("| {engine} | {p50} | {p99} |");
    }
    Ok(())
}

fn percentiles(json: &str, field: &str) -> anyhow::Result<[f64; 2]> {
    let report: Value = serde_json::from_str(json)?;
    let read = |name| report[field][name].as_f64().context("no samples");
    Ok([read("p50")?, read("p99")?])
}

/// A server that busy-waits, so that its delays are exact. Returns each request's true latency
/// in µs: from when it was read, or in an open loop was due, until its reply was written.
fn serve(
    rig: &Rig,
    listener: &TcpListener,
    script: &Script,
    over: &AtomicBool,
) -> anyhow::Result<Vec<f64>> {
    pin(rig.server_cpu)?;
    let poller = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    let readable = epoll::EventFlags::IN;
    epoll::add(
        &poller,
        listener,
        epoll::EventData::new_u64(u64::MAX),
        readable,
    )?;
    let (mut streams, mut events) = (Vec::<TcpStream>::new(), Vec::with_capacity(64));
    let (mut arrivals, mut replies, mut pending) = (Vec::new(), Vec::new(), BinaryHeap::new());
    let mut next_reply = Instant::now();
    while !over.load(Relaxed) {
        events.clear();
        epoll::wait(
            &poller,
            spare_capacity(&mut events),
            Some(&Timespec::default()),
        )?;
        for event in &events {
            let id = event.data.u64() as usize;
            let Some(mut stream) = streams.get(id) else {
                let (stream, _) = listener.accept()?;
                stream.set_nodelay(true)?;
                epoll::add(
                    &poller,
                    &stream,
                    epoll::EventData::new_u64(streams.len() as u64),
                    readable,
                )?;
                streams.push(stream);
                continue;
            };
            if !matches!(stream.read(&mut [0; 1024]), Ok(1..)) {
                epoll::delete(&poller, stream)?;
                continue;
            }
            let (index, now) = (arrivals.len() as u32, Instant::now());
            arrivals.push(now);
            let mut due = now + (script.delay)(index);
            if script.frozen.contains(&(due - arrivals[0])) {
                due = arrivals[0] + script.frozen.end;
            }
            pending.push(Reverse((due, index, id)));
        }
        if let Some(&Reverse((due, index, id))) = pending.peek()
            && due.max(next_reply) <= Instant::now()
        {
            pending.pop();
            next_reply = due.max(next_reply) + script.gap;
            replies.push((index, Instant::now()));
            let _ = streams[id].write_all(REPLY);
        }
    }
    // No request arrives before its time, so the earliest shows where the schedule began.
    let began = |interval| {
        (0..)
            .zip(&arrivals)
            .map(|(index, &at)| at - interval * index)
            .min()
    };
    let schedule = script
        .interval
        .and_then(|interval| Some((began(interval)?, interval)));
    let latency = |(index, written): (u32, Instant)| {
        let start = schedule.map_or(arrivals[index as usize], |(began, gap)| began + gap * index);
        (written - start).as_secs_f64() * 1e6
    };
    Ok(replies.into_iter().map(latency).collect())
}
