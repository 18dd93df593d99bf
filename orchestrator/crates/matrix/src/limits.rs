//! The limits of a matrix. They lie far above real use, and turn a slip into a quick refusal.

use std::time::Duration;

use super::mistake::{Mistake, Result};
use super::tree::{Entry, Node};

pub(crate) const FILE_BYTES: u64 = 1 << 20;
pub(crate) const NAMED_FILE_BYTES: u64 = 64 << 20;
/// About five million lines of an access log.
pub(crate) const REPLAY_BYTES: u64 = 1 << 30;
pub(crate) const CELLS: usize = 10_000;
/// The size of all the cells' settings together, since each cell holds its own copy.
pub(crate) const PLAN_BYTES: usize = 64 << 20;
pub(crate) const ROUNDS: u32 = 1_000;
pub(crate) const REQUESTS: u64 = 1_000_000_000_000;
/// In requests, or users who join, a second.
pub(crate) const LEAST_RATE: f64 = 0.001;
/// A connection's handshake takes several round trips, within the servers' limit on connecting.
pub(crate) const DELAY: Duration = Duration::from_millis(500);
/// The highest CPU number that an affinity mask can hold.
pub(crate) const CPU: usize = 1023;
/// The most requests in a mix, streams or events in a workload, steps in a route, routes and hosts.
pub(crate) const PARTS: usize = 256;
/// The most `params` of a server or a workload. Every cell holds a copy of each.
pub(crate) const PARAMS: usize = 100;
/// The most exclusions, claims and `--set`s, and headers, `values` or
/// variables in one table. Each is tried on every cell.
pub(crate) const ENTRIES: usize = 1_000;
/// For a matrix that comes through a pipe: until it has a writer, and until it ends.
pub(crate) const PIPE_OPENING: Duration = Duration::from_millis(500);
pub(crate) const PIPE_READING: Duration = Duration::from_secs(5);

/// Refuses the first entry beyond the `most`.
pub(crate) fn entries<'a>(all: &'a [Entry], most: usize, what: &str) -> Result<&'a [Entry]> {
    match all.get(most) {
        Some(extra) => Err(extra.mistake(format!("the limit is {most} {what}"))),
        None => Ok(all),
    }
}

/// The `items` of `node`, if there is at least one and there are not too many.
pub(crate) fn parts<'a, T>(node: &Node, items: &'a [T], what: &str) -> Result<&'a [T]> {
    match items.len() {
        0 => Err(node.mistake(format!("this has no {what}"))),
        1..=PARTS => Ok(items),
        _ => Err(node.mistake(format!("the limit is {PARTS} {what}"))),
    }
}

/// Counts the bytes of the settings made so far, which axes multiply.
#[derive(Default)]
pub(crate) struct PlanSize(usize);

impl PlanSize {
    pub(crate) fn count<T: serde::Serialize>(&mut self, item: T) -> Result<T> {
        self.0 += serde_json::to_vec(&item)
            .map_err(|error| Mistake::new(error.to_string()))?
            .len();
        if self.0 > PLAN_BYTES {
            let message = format!(
                "the settings of all cells together pass the limit of {} MiB",
                PLAN_BYTES >> 20
            );
            return Err(Mistake::new(message).help("move a large `body` to a `body_file`"));
        }
        Ok(item)
    }
}

pub(crate) fn check_cells(cells: usize) -> Result<()> {
    if cells > CELLS {
        let message = format!(
            "the matrix has at least {cells} cells, and the limit is {}",
            CELLS
        );
        return Err(Mistake::new(message).help("shorten an axis, or split the matrix"));
    }
    Ok(())
}
