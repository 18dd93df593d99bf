//! The judge's numbers and enums in words. Most files word the judge's module of that name.

pub mod claims;
pub mod decision;
pub mod figures;
pub(crate) mod findings;
mod gate;
mod limit;
pub mod recovery;
pub mod warning;

use photofinish_judge::{Aftermath, ClaimOutcome, LimitedBy, TargetOutcome, Verdict};

pub use self::findings::findings;
pub use self::gate::gate;
pub use self::limit::limit;

/// An outcome as a table shows it.
pub(crate) trait Named {
    fn name(self) -> &'static str;
}

impl Named for Verdict {
    fn name(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Tie => "tie",
            Self::Inconclusive => "inconclusive",
        }
    }
}

impl Named for LimitedBy {
    fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::LoadGenerator => "load-generator",
            Self::Service => "service",
            Self::SharedCpu => "shared-cpu",
            Self::Network => "network",
            Self::Pool => "pool",
            Self::OfferedLoad => "offered-load",
            Self::Unknown => "unknown",
        }
    }
}

impl Named for TargetOutcome {
    fn name(self) -> &'static str {
        match self {
            Self::Meets => "meets",
            Self::Unsure => "unsure",
            Self::Misses => "misses",
        }
    }
}

impl Named for ClaimOutcome {
    fn name(self) -> &'static str {
        match self {
            Self::Holds => "holds",
            Self::DoesNotHold => "does not hold",
            Self::Inconclusive => "inconclusive",
            Self::NotApplicable => "not applicable",
        }
    }
}

impl Named for Aftermath {
    fn name(self) -> &'static str {
        match self {
            Self::Unaffected => "unaffected",
            Self::Recovered => "recovered",
            Self::NotRecovered => "not recovered",
            Self::Unknown => "unknown",
        }
    }
}
