//! Each warning once, with the cells that it concerns.

use std::collections::HashMap;
use std::hash::Hash;

use photofinish_judge::Results;
use photofinish_model::show::list;

/// How many cells, or lines about cells, are spelt out. `results.json` has them all.
const SHOWN: usize = 6;

pub(crate) struct Gathered<'a> {
    pub code: &'a str,
    /// What was seen in the first cells, the likely cause and what to try.
    pub text: String,
    /// What was seen in the others.
    pub others: Vec<String>,
}

pub(crate) fn gather(results: &Results) -> Vec<Gathered<'_>> {
    let of_run = results.warnings.iter().map(|warning| Gathered {
        code: &warning.code,
        text: warning.message(),
        others: Vec::new(),
    });
    let mut gathered: Vec<_> = of_run.collect();
    let of_cells = results.cells.iter().flat_map(|cell| {
        let entries = cell.warnings.iter();
        entries.map(|warning| {
            (
                (&warning.code, warning.advice),
                (&warning.seen, cell.id.clone()),
            )
        })
    });
    for ((code, advice), entries) in group(of_cells) {
        let lines = group(entries.into_iter());
        let ((seen, cells), others) = (&lines[0], &lines[1..]);
        let first = format!(
            "{}: {}. {advice}",
            some_of(cells),
            seen.trim_end_matches('.')
        );
        // The load generator's messages carry their advice, which is not worth repeating.
        let shown = if advice.is_empty() {
            0
        } else {
            others.len().min(SHOWN / 2)
        };
        let mut lines: Vec<_> = others[..shown]
            .iter()
            .map(|(seen, cells)| format!("{}: {seen}", some_of(cells)))
            .collect();
        let rest: Vec<_> = others[shown..]
            .iter()
            .flat_map(|(_, cells)| cells.clone())
            .collect();
        if !rest.is_empty() {
            lines.push(format!("also {}", some_of(&rest)));
        }
        gathered.push(Gathered {
            code,
            text: first.trim_end().into(),
            others: lines,
        });
    }
    gathered
}

/// Gathers the values of equal keys, in the order in which the keys first appear.
pub(crate) fn group<K: Clone + Eq + Hash, V>(
    entries: impl Iterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    let mut places = HashMap::new();
    for (key, value) in entries {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(value);
    }
    groups
}

/// Lists `names`, or the first few of many.
pub(crate) fn some_of(names: &[String]) -> String {
    match names.len().checked_sub(SHOWN) {
        Some(more @ 2..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => list(names),
    }
}
