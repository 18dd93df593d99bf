//! From saved trials to the next trial, and to figures, verdicts and their grounds.
//!
//! All of it is numbers and enums, which the report puts into words. `docs/statistics.md` has the
//! rules.

mod analysis;
mod audit;
mod breakdown;
mod cell;
mod claims;
mod decision;
mod explanation;
mod fairness;
mod findings;
mod gaps;
mod gate;
mod handshakes;
mod history;
mod hosts;
pub mod interval;
mod limit;
mod measured;
mod parts;
pub mod profiles;
mod ranking;
mod readings;
mod recovery;
mod reply_size;
mod results;
pub mod schedule;
mod search;
mod slicing;
mod stages;
mod streams;
mod table;
mod topology;
mod trend;
mod verdict;
mod warning;
mod work;

pub use photofinish_model::metric::Metric;

pub use self::analysis::analyse;
pub use self::breakdown::{Breakdown, Happenings, PartTime, RequestPart};
pub use self::claims::{Check, ClaimOutcome, ClaimResult, Missing};
pub use self::decision::target::{Headroom, Reason, TargetOutcome, TargetResult};
pub use self::decision::{
    AtCpus, Choice, Conclusion, Cost, CpusNeeded, Decision, FewerCpus, Leeway,
};
pub use self::explanation::{Explanation, Lead, PartDifference};
pub use self::findings::Finding;
pub use self::gaps::{Factor, Gap};
pub use self::gate::{Gate, GateCheck, GateOutcome, Ruling};
pub use self::handshakes::HandshakeResult;
pub use self::history::{History, histories};
pub use self::hosts::{HostLoad, HostResult, RelayResult};
pub use self::interval::Estimate;
pub use self::limit::{Cause, Evidence, Limit, LimitedBy, LoadHost};
pub use self::measured::Disqualified;
pub use self::parts::PartResult;
pub use self::ranking::{Entrant, Ranking};
pub use self::readings::{EQUAL_RATES, OpenSides};
pub use self::recovery::{Aftermath, Episode, EventResult, Recovery, Spread, episodes};
pub use self::results::*;
pub use self::search::Ending;
pub use self::slicing::Slicing;
pub use self::stages::{StageResult, StagesResult};
pub use self::streams::{StreamHistory, stream_histories};
pub use self::table::alpha_per_look;
pub use self::topology::{CpuPlacement, Topology};
pub use self::trend::Trend;
pub use self::verdict::{Doubt, Verdict};
pub use self::warning::CellWarning;
