//! Whether each stream survived an event, and how fast it recovered, in words.

use photofinish_model::show::{list, micros, percent};

use super::{Aftermath, Recovery};
use crate::CellResult;

/// Servers beyond these are left to the table.
const MOST_CLAUSES: usize = 6;

/// A sentence for each event and stream of a table.
pub fn findings(cells: &[CellResult]) -> Vec<String> {
    let Some(example) = cells.iter().find(|cell| !cell.events.is_empty()) else {
        return Vec::new();
    };
    let mut sentences = Vec::new();
    for (at, event) in example.events.iter().enumerate() {
        for (stream, recovery) in event.streams.iter().enumerate() {
            let mut fates: Vec<(String, Vec<String>)> = Vec::new();
            for cell in cells.iter().filter(|cell| at < cell.events.len()) {
                let fate = cell.events[at].streams[stream].fate();
                match fates.iter_mut().find(|(known, _)| *known == fate) {
                    Some((_, labels)) => labels.push(cell.label()),
                    None => fates.push((fate, vec![cell.label()])),
                }
            }
            let clause = |(fate, labels): &(String, Vec<String>)| match labels.len() {
                _ if cells.len() == 1 => format!("it {fate}"),
                all if all == cells.len() => format!("on every server it {fate}"),
                _ => format!("on {} it {fate}", list(labels)),
            };
            let mut clauses: Vec<_> = fates.iter().take(MOST_CLAUSES).map(clause).collect();
            clauses.extend((fates.len() > MOST_CLAUSES).then(|| "the table has the rest".into()));
            let subject = recovery.stream.as_deref().unwrap_or("The load");
            sentences.push(format!(
                "{subject}, with {}: {}.",
                event.event,
                clauses.join("; ")
            ));
        }
    }
    sentences
}

impl Recovery {
    fn fate(&self) -> String {
        let lost = (self.errors > 0).then(|| {
            let share = percent(self.errors as f64 / self.requests as f64);
            format!("lost {share} of the requests due meanwhile")
        });
        let slowest = self.slowest_us.map(|us| micros(us, 2));
        let harm = lost.clone().unwrap_or_else(|| match slowest {
            Some(slowest) => format!("survived with no error, but took up to {slowest}"),
            None => "stood still".into(),
        });
        let (time, rounds) = (self.time(), self.dissent());
        match (self.outcome, lost) {
            (Aftermath::Unaffected, None) => format!("was unaffected{rounds}"),
            (Aftermath::Unaffected, Some(lost)) => format!("was unaffected{rounds}, but {lost}"),
            (Aftermath::Recovered, _) => match time.strip_prefix('≤') {
                Some(time) => format!("{harm}, and recovered within {time}{rounds}"),
                None => format!("{harm}, and recovered after {time}{rounds}"),
            },
            (Aftermath::NotRecovered, _) => {
                let time = time.trim_start_matches('≥');
                format!("{harm}, and had not recovered {time} later{rounds}")
            }
            (Aftermath::Unknown, lost) => format!(
                "{}had too few requests before, during or after it to time a recovery",
                lost.map_or(String::new(), |lost| lost + ", and ")
            ),
        }
    }

    /// `0.8 s (0.6 to 1.1)`, `≤0.1 s`, `≥12 s`, or nothing.
    pub fn time(&self) -> String {
        let Some(spread) = self.recovery_s else {
            return String::new();
        };
        let [median, least, most] = [spread.median, spread.least, spread.most].map(tenths);
        let resolution = tenths(self.resolution_s);
        match self.outcome {
            Aftermath::NotRecovered => format!("≥{least} s"),
            _ if spread.most <= self.resolution_s * 1.05 => format!("≤{resolution} s"),
            _ if least == most => format!("{median} s"),
            _ => format!("{median} s ({least} to {most})"),
        }
    }

    /// ` in 3 of 5 rounds (unaffected in 2)`, unless they all agree.
    fn dissent(&self) -> String {
        use Aftermath::{NotRecovered, Recovered, Unaffected, Unknown};
        let count = |outcome| self.rounds.iter().filter(|r| **r == outcome).count();
        let others: Vec<_> = [Unaffected, Recovered, NotRecovered, Unknown]
            .into_iter()
            .filter(|&other| other != self.outcome && count(other) > 0)
            .map(|other| format!("{} in {}", other.name(), count(other)))
            .collect();
        if others.is_empty() {
            return String::new();
        }
        let (alike, all) = (count(self.outcome), self.rounds.len());
        format!(" in {alike} of {all} rounds ({})", others.join(", "))
    }
}

impl Aftermath {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unaffected => "unaffected",
            Self::Recovered => "recovered",
            Self::NotRecovered => "not recovered",
            Self::Unknown => "unknown",
        }
    }
}

/// A trace resolves no less.
fn tenths(seconds: f64) -> String {
    format!("{seconds:.1}")
}
