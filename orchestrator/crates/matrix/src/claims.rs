//! `[claims.NAME]`

use photofinish_model::plan::{Claim, Quantity};

use super::mistake::Result;
use super::picks::Names;
use super::read::Table;
use super::tree::{Entry, Node};

const TEST_KEYS: &[&str] = &[
    "metric",
    "of",
    "against",
    "relative_to",
    "above",
    "below",
    "min_cpus",
];

pub(crate) fn read(entry: &Entry, names: &Names) -> Result<Claim> {
    let keys = [&["text", "not_measured"], TEST_KEYS].concat();
    let table = Table::new(&entry.site, entry.node.entries()?, &keys)?;
    let lacks = |what: &str, example: &str| {
        let mistake = entry
            .site
            .mistake(format!("claim `{}` needs {what}", entry.key));
        Err(mistake.help(format!("add one like `{example}`")))
    };
    let pick = |key| table.get(key, |node| names.cells(node));
    let bound = |key, least| table.get(key, |node| node.number(least..=1e15));
    let above = bound("above", 0.0)?;
    let claim = Claim {
        id: entry.key.clone(),
        text: table.get("text", Node::text)?.unwrap_or(&entry.key).into(),
        not_measured: table.get("not_measured", Node::text)?.map(Into::into),
        min_cpus: table
            .get("min_cpus", |node| node.integer(1..=super::limits::CPU))?
            .unwrap_or(1),
        metric: table
            .get("metric", |node| node.choice(&Quantity::choices()))?
            .unwrap_or_default(),
        of: pick("of")?.unwrap_or_default(),
        against: pick("against")?,
        relative_to: pick("relative_to")?,
        above,
        below: bound("below", above.unwrap_or(0.0))?,
    };
    if claim.not_measured.is_some() {
        table.forbid(TEST_KEYS, "cannot be combined with `not_measured`")?;
        return Ok(claim);
    }
    if table.node("metric").is_none() {
        return lacks("a `metric`", "metric = \"throughput\"");
    }
    if table.node("of").is_none() {
        return lacks(
            "`of`, the cells that it is about",
            "of = { server = \"async\" }",
        );
    }
    if claim.above.is_none() && claim.below.is_none() {
        return lacks("a bound, `above` or `below`", "above = 1.1");
    }
    let picks = [
        Some(&claim.of),
        claim.against.as_ref(),
        claim.relative_to.as_ref(),
    ];
    let in_part = picks
        .into_iter()
        .flatten()
        .any(|pick| pick.during.is_some());
    if in_part && !claim.metric.is_known_by_tenths() {
        table.forbid(
            &["metric"],
            "has to be `throughput` or `threads` where `during` is given",
        )?;
    }
    Ok(claim)
}
