//! Our load generator against its peers and against the truth. docs/measurements.md explains.
//!
//! `cargo bench -p orchestrator --bench load -- [SECTION]... [--rounds N] [--seconds N]`

mod accuracy;
mod clients;
mod cost;
mod mix;
mod rig;

use clap::{Parser, ValueEnum};
use rig::Rig;

#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// Runs of each client; the accuracy sections, which scatter less, make a third as many
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The length of one run against the peers; five times this at 10,000 connections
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
    for section in Section::value_variants() {
        if !sections.is_empty() && !sections.contains(section) {
            continue;
        }
        match section {
            Section::Plain => cost::race(&rig, 100, 1, rounds, seconds),
            Section::Pipelined => cost::race(&rig, 100, 16, rounds, seconds),
            Section::Crowd => cost::race(&rig, 10_000, 1, few, 5 * seconds),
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
