//! `[run]`

use std::time::Duration;

use photofinish_model::plan::Rounds;

use super::limits;
use super::mistake::Result;
use super::read::Table;
use super::tree::{Node, Value};

pub(crate) const RUN_KEYS: &[&str] =
    &["rounds", "warmup", "duration", "margin", "baseline", "seed"];

pub(crate) struct RunSettings<'a> {
    pub rounds: Rounds,
    pub warmup: Duration,
    pub duration: Duration,
    pub margin: f64,
    pub baseline: Option<&'a Node>,
    pub seed: Option<u64>,
}

pub(crate) fn run<'a>(root: &Table<'a>) -> Result<RunSettings<'a>> {
    let table = root.table("run", RUN_KEYS)?;
    Ok(RunSettings {
        rounds: table.get("rounds", rounds)?.unwrap_or(Rounds::Fixed(5)),
        warmup: table
            .get("warmup", Node::duration)?
            .unwrap_or(Duration::from_secs(2)),
        duration: table
            .get("duration", Node::positive_duration)?
            .unwrap_or(Duration::from_secs(10)),
        margin: table.get("margin", Node::percent)?.unwrap_or(0.05),
        baseline: table.node("baseline"),
        seed: table.get("seed", |node| node.integer(0..=i64::MAX as u64))?,
    })
}

fn rounds(node: &Node) -> Result<Rounds> {
    if !matches!(node.value, Value::Table(_)) {
        return node.integer(1..=limits::ROUNDS).map(Rounds::Fixed);
    }
    let table = node.table(&["min", "max", "precision"])?;
    // One round has no spread, so there would be nothing to stop on.
    let min = table.get("min", |node| node.integer(2..=limits::ROUNDS))?;
    let max = table.get("max", |node| {
        node.integer(min.unwrap_or(2)..=limits::ROUNDS)
    })?;
    let min = min.unwrap_or(max.unwrap_or(4).min(4));
    Ok(Rounds::Adaptive {
        min,
        max: max.unwrap_or(min.max(30)),
        precision: table.get("precision", Node::percent)?.unwrap_or(0.03),
    })
}
