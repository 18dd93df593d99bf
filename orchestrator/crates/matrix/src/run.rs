//! `[run]`

use std::time::Duration;

use photofinish_model::plan::{Rounds, Warmup};
use photofinish_model::slicing::Slice;

use super::keys::{self, Plain, root, rounds, run};
use super::mistake::Result;
use super::section::Section;
use super::tree::{Node, Value};

pub(crate) struct RunSettings<'a> {
    pub rounds: Rounds,
    pub warmup: Warmup,
    pub duration: Duration,
    pub slice: Slice,
    pub margin: f64,
    pub baseline: Option<&'a Node>,
    pub seed: Option<u64>,
}

pub(crate) fn read<'a>(root: &Section<'a>) -> Result<RunSettings<'a>> {
    let section = root.nested(root::RUN)?;
    let default_rounds = run::ROUNDS.default_node();
    Ok(RunSettings {
        rounds: rounds(section.node(run::ROUNDS).unwrap_or(&default_rounds))?,
        warmup: section.get_or_default(run::WARMUP)?,
        duration: section.get_or_default(run::DURATION)?,
        slice: section.get_or_default(run::SLICE)?,
        margin: section.get_or_default(run::MARGIN)?,
        baseline: section.node(run::BASELINE),
        seed: section.get(run::SEED)?,
    })
}

fn rounds(node: &Node) -> Result<Rounds> {
    if !matches!(node.value, Value::Table(_)) {
        return keys::FIXED_ROUNDS.read(node).map(Rounds::Fixed);
    }
    let section = node.section(&rounds::keys())?;
    let min = section.get(rounds::MIN)?;
    let max = section.get_at_least(rounds::MAX, min)?;
    // A default gives way to the other end, if that was given.
    let min = min.unwrap_or(rounds::MIN.default_value().min(max.unwrap_or(u32::MAX)));
    Ok(Rounds::Adaptive {
        min,
        max: max.unwrap_or(rounds::MAX.default_value().max(min)),
        precision: section.get_or_default(rounds::PRECISION)?,
    })
}
