//! A length of time among a server's settings.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, TryFromFloatSecsError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// It is saved as a number of seconds, and written with a unit in a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "f64", try_from = "f64")]
#[schemars(inline, description = "")]
pub struct Period(pub Duration);

impl Period {
    /// `None` unless it is from a millisecond to a day.
    pub fn new(duration: Duration) -> Option<Period> {
        let allowed = Duration::from_millis(1)..=Duration::from_secs(24 * 60 * 60);
        allowed.contains(&duration).then_some(Period(duration))
    }
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Period, Self::Err> {
        let period = humantime::parse_duration(text).ok().and_then(Period::new);
        period.ok_or("it must be a duration from 1ms to 24h, with its unit")
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}us", self.0.as_micros())
    }
}

impl From<Period> for f64 {
    fn from(period: Period) -> f64 {
        period.0.as_secs_f64()
    }
}

impl TryFrom<f64> for Period {
    type Error = TryFromFloatSecsError;

    fn try_from(seconds: f64) -> Result<Period, Self::Error> {
        Duration::try_from_secs_f64(seconds).map(Period)
    }
}
