//! The orchestrator's side: it reaches a runner on each host, and takes them through the trials.
//!
//! Without `[hosts]` there is one runner, a child process with every role, and the code is the same.

mod clock;
mod crew;
mod link;
mod measure;
mod merge;
mod network;
mod prepare;
mod reach;
mod rehearsal;
mod trial;

use std::collections::{BTreeMap, HashMap};

use photofinish_model::plan::Plan;
use photofinish_model::record::HostState;

pub use self::crew::{Crew, News, Newsfeed};
pub use self::prepare::Unready;
pub use self::reach::own_sha256;
use super::trial::Setback;

/// A crew that has been made ready for the trials of one plan.
pub struct Conductor<'a> {
    crew: &'a Crew,
    plan: &'a Plan,
    pub hosts: BTreeMap<String, HostState>,
    /// For each host: whether another one runs on its CPUs.
    crowded: Vec<bool>,
    /// Of the cells that need not be tried, by index.
    setbacks: HashMap<usize, Setback>,
    /// What the rehearsal found, by the index of the cell.
    differences: HashMap<usize, String>,
}
