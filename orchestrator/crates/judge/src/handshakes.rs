//! A cell's TLS handshakes, and whether the servers of a table agreed on the same.

use std::collections::BTreeSet;

use photofinish_load::{Agreed, Handshakes, LatencySummary, Protocol};
use photofinish_model::record::Measurement;
use photofinish_model::warning::Warning;
use schemars::JsonSchema;
use serde::Serialize;

use crate::results::CellResult;

/// Over all rounds, warm-ups included.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct HandshakeResult {
    pub protocol: Protocol,
    pub agreed: BTreeSet<Agreed>,
    pub full: u64,
    pub resumed: u64,
    /// From the end of TCP's handshake to the end of TLS's.
    pub full_us: Option<LatencySummary>,
    pub resumed_us: Option<LatencySummary>,
}

impl HandshakeResult {
    pub fn new(handshakes: &Handshakes, protocol: Protocol) -> Self {
        Self {
            protocol,
            agreed: handshakes.agreed.clone(),
            full: handshakes.full,
            resumed: handshakes.resumed,
            full_us: handshakes.full_time.summary(),
            resumed_us: handshakes.resumed_time.summary(),
        }
    }

    pub fn describe(&self) -> String {
        Vec::from_iter(self.agreed.iter().map(Agreed::to_string)).join(" or ")
    }
}

pub(crate) fn of_cell(trials: &[&Measurement]) -> Option<HandshakeResult> {
    let mut pooled = None::<Handshakes>;
    for own in trials.iter().filter_map(|it| it.load.handshakes.as_ref()) {
        pooled.get_or_insert_default().merge(own);
    }
    Some(HandshakeResult::new(&pooled?, trials[0].load.protocol))
}

/// `pairs` are each cell and the one that it is compared with.
pub(crate) fn warn_of_differences(cells: &mut [CellResult], pairs: &[(usize, usize)]) {
    for &(cell, against) in pairs {
        let describe = |at: usize| match &cells[at].handshakes {
            Some(handshakes) => Some(handshakes.describe()),
            None => (!cells[at].rounds.is_empty()).then(|| "no TLS".into()),
        };
        if let (Some(agreed), Some(other_agreed)) = (describe(cell), describe(against))
            && agreed != other_agreed
        {
            let warning = Warning::DifferentTls {
                agreed,
                other: cells[against].label(),
                other_agreed,
            };
            cells[cell].warnings.push(warning.into());
        }
    }
}
