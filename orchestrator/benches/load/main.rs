//! Our load generator against its peers and against the truth. docs/measurements.md explains.
//!
//! `cargo bench -p orchestrator --bench load -- [SECTION]... [--rounds N] [--seconds N]`

mod accuracy;
mod clients;
mod cost;
mod mix;
mod rig;

use clap::{Parser, ValueEnum};
use clients::{Client, Load};
use rig::Rig;

#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// Runs of each client; sections with long runs or little scatter make a third as many
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The length of one run against the peers; some sections take a multiple of it
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    Plain,
    Pipelined,
    Crowd,
    Journey,
    Users,
    Log,
    Https,
    Http2,
    Handshakes,
    Memory,
    Lateness,
    Delays,
    Queue,
    Freeze,
}

fn main() -> anyhow::Result<()> {
    if mix::act_as_client()? {
        return Ok(());
    }
    let Options {
        sections,
        rounds,
        seconds,
        ..
    } = Options::parse();
    let rig = Rig::new()?;
    let few = rounds.div_ceil(3);
    let plain = Load {
        connections: 100,
        depth: 1,
        seconds,
        tls: false,
        http2: false,
        keep_alive: true,
    };
    let crowd = Load {
        connections: 10_000,
        seconds: 5 * seconds,
        ..plain
    };
    // Long, so that the handshakes count for little.
    let https = Load {
        tls: true,
        seconds: 10 * seconds,
        ..plain
    };
    let http2 = |tls| Load {
        connections: 16,
        depth: 32,
        http2: true,
        tls,
        seconds: 3 * seconds,
        ..plain
    };
    let handshakes = Load {
        keep_alive: false,
        seconds,
        ..https
    };
    let beside = |peer, ours: fn(&'static str) -> Client| vec![peer, ours("uring"), ours("epoll")];
    let (wrk, h2load) = (
        beside(Client::Wrk, Client::Ours),
        beside(Client::H2load, Client::Ours),
    );
    let journeys = beside(Client::Wrk, Client::Journey);
    let nginx = |load, clients: &[Client], rounds| cost::against_nginx(&rig, load, clients, rounds);
    for section in Section::value_variants() {
        if !sections.is_empty() && !sections.contains(section) {
            continue;
        }
        match section {
            Section::Plain => cost::plain(&rig, plain, rounds),
            Section::Pipelined => cost::plain(&rig, Load { depth: 16, ..plain }, rounds),
            Section::Crowd => cost::plain(&rig, crowd, few),
            // Longer, so that the time k6 takes to start counts for little.
            Section::Journey => nginx(
                Load {
                    seconds: 5 * seconds,
                    ..plain
                },
                &[&journeys[..], &[Client::K6]].concat(),
                few,
            ),
            Section::Users => nginx(crowd, &journeys, 1),
            Section::Log => cost::long_log(&rig, few),
            Section::Https => nginx(https, &wrk, few),
            Section::Http2 => nginx(http2(false), &h2load, rounds)
                .and_then(|()| nginx(http2(true), &h2load, rounds)),
            Section::Handshakes => nginx(handshakes, &wrk, rounds),
            Section::Memory => cost::memory(&rig),
            Section::Lateness => accuracy::lateness(&rig, few),
            Section::Delays => accuracy::delays(&rig, few),
            Section::Queue => accuracy::queue(&rig, few),
            Section::Freeze => accuracy::freeze(&rig, few),
        }?;
    }
    Ok(())
}

/// Sorts `values`, of which there is at least one.
fn quantile(values: &mut [f64], q: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let place = q * (values.len() - 1) as f64;
    let (below, above) = (
        values[place.floor() as usize],
        values[place.ceil() as usize],
    );
    below + (above - below) * place.fract()
}

/// The median, and the quartiles in brackets.
fn spread(values: impl IntoIterator<Item = f64>, decimals: usize) -> String {
    let mut values: Vec<_> = values.into_iter().collect();
    let [low, median, high] = [0.25, 0.5, 0.75].map(|q| quantile(&mut values, q));
    format!("{median:.decimals$} ({low:.decimals$} to {high:.decimals$})")
}

/// Starts a Markdown table.
fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |", columns.join(" | "));
    println!("{}|", "|---".repeat(columns.len()));
}
