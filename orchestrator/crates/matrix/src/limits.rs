//! The limits of a matrix. They lie far above real use, and turn a slip into a quick refusal.

use super::mistake::Result;
use super::tree::Node;

pub(crate) const FILE_BYTES: u64 = 1 << 20;
pub(crate) const NAMED_FILE_BYTES: u64 = 64 << 20;
pub(crate) const CELLS: usize = 10_000;
/// Of all the cells' settings together, since each cell holds its own copy.
pub(crate) const PLAN_BYTES: usize = 64 << 20;
pub(crate) const ROUNDS: u32 = 1_000;
pub(crate) const REQUESTS: u64 = 1_000_000_000_000;
/// The highest CPU number that an affinity mask can hold.
pub(crate) const CPU: usize = 1023;
/// Of a mix's requests, a workload's streams or events, a route's steps, the routes and the hosts.
pub(crate) const PARTS: usize = 256;

/// The `items` of `node`, if there is at least one and there are not too many.
pub(crate) fn parts<'a, T>(node: &Node, items: &'a [T], what: &str) -> Result<&'a [T]> {
    match items.len() {
        0 => Err(node.site.mistake(format!("this has no {what}"))),
        1..=PARTS => Ok(items),
        _ => Err(node.site.mistake(format!("the limit is {PARTS} {what}"))),
    }
}
