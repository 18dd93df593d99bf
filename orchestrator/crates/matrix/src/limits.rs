//! The limits of a matrix. They lie far above real use, and turn a slip into a quick refusal.

use std::time::Duration;

use super::mistake::{Mistake, Result};
use super::tree::Node;

pub(crate) const FILE_BYTES: u64 = 1 << 20;
pub(crate) const NAMED_FILE_BYTES: u64 = 64 << 20;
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
