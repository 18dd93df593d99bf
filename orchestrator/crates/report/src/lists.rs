//! Grouping and shortening lists.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use photofinish_model::show::list;

/// How many names of a long list are spelt out. `results.json` has them all.
const SHOWN: usize = 6;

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

/// Each item once, in the order in which they first appear.
pub(crate) fn distinct<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

/// Lists `names`, or the first few of many.
pub(crate) fn some_of(names: &[String]) -> String {
    match names.len().checked_sub(SHOWN) {
        Some(more @ 2..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => list(names),
    }
}
