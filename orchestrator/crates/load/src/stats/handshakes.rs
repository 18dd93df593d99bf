//! The TLS handshakes of a load, from its first connection to its last.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Latency;
use super::latency::Histogram;
use crate::Nanos;
use crate::protocol::Handshake;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Handshakes {
    pub full: u64,
    pub resumed: u64,
    /// Of each kind, from the end of TCP's handshake to the end of TLS's.
    pub full_time: Latency,
    pub resumed_time: Latency,
    /// In the full ones. One server gives just one.
    pub agreed: BTreeSet<Agreed>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Agreed {
    /// `1.2` or `1.3`.
    pub version: String,
    pub cipher: String,
    /// That of the key exchange.
    pub group: String,
}

impl std::fmt::Display for Agreed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (version, cipher, group) = (&self.version, &self.cipher, &self.group);
        write!(formatter, "TLS {version} with {cipher} and {group}")
    }
}

impl Handshakes {
    pub fn merge(&mut self, other: &Self) {
        self.full += other.full;
        self.resumed += other.resumed;
        self.full_time.merge(&other.full_time);
        self.resumed_time.merge(&other.resumed_time);
        self.agreed.extend(other.agreed.iter().cloned());
    }
}

#[derive(Default)]
pub(crate) struct HandshakeMeter {
    full: Histogram,
    resumed: Histogram,
    kinds: Vec<Handshake>,
}

impl HandshakeMeter {
    pub(crate) fn record(&mut self, handshake: Handshake, took: Nanos) {
        if handshake.is_resumed {
            return self.resumed.record(took);
        }
        self.full.record(took);
        if !self.kinds.iter().any(|kind| kind.agrees_with(&handshake)) {
            self.kinds.push(handshake);
        }
    }

    /// `None` if there was none.
    pub(crate) fn finish(&self) -> Option<Handshakes> {
        let (full_time, resumed_time) = (self.full.latency(), self.resumed.latency());
        (!self.kinds.is_empty()).then(|| Handshakes {
            full: full_time.len(),
            resumed: resumed_time.len(),
            full_time,
            resumed_time,
            agreed: self.kinds.iter().map(Handshake::agreed).collect(),
        })
    }
}
