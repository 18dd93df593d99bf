//! Each warning once, with the cells that it concerns.

use photofinish_judge::Results;

use crate::document::Warning;
use crate::lists::{group, some_of};

/// How many other sightings of a warning are spelt out. `results.json` has them all.
const SHOWN: usize = 3;

pub(crate) fn gather(results: &Results) -> Vec<Warning> {
    let of_run = results.warnings.iter().map(|warning| Warning {
        code: warning.code.clone(),
        text: warning.message(),
        others: Vec::new(),
    });
    let mut gathered: Vec<_> = of_run.collect();
    let of_cells = results.cells.iter().flat_map(|cell| {
        let entries = cell.warnings.iter();
        entries.map(|warning| {
            (
                (&warning.code, warning.advice),
                (&warning.seen, cell.id.clone()),
            )
        })
    });
    for ((code, advice), entries) in group(of_cells) {
        let lines = group(entries.into_iter());
        let ((seen, cells), others) = (&lines[0], &lines[1..]);
        let first = format!(
            "{}: {}. {advice}",
            some_of(cells),
            seen.trim_end_matches('.')
        );
        // The load generator's messages carry their advice, which is not worth repeating.
        let shown = if advice.is_empty() {
            0
        } else {
            others.len().min(SHOWN)
        };
        let mut lines: Vec<_> = others[..shown]
            .iter()
            .map(|(seen, cells)| format!("{}: {seen}", some_of(cells)))
            .collect();
        let rest: Vec<_> = others[shown..]
            .iter()
            .flat_map(|(_, cells)| cells.clone())
            .collect();
        if !rest.is_empty() {
            lines.push(format!("also {}", some_of(&rest)));
        }
        gathered.push(Warning {
            code: code.clone(),
            text: first.trim_end().into(),
            others: lines,
        });
    }
    gathered
}
