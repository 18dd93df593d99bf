//! Each warning once, with the cells that it concerns.

use photofinish_judge::Results;
use photofinish_model::warning::Warning::Load;

use crate::document::Warning;
use crate::lists::{group, some_of};
use crate::wording::warning::{message, of_cell};

/// How many other sightings of a warning are spelt out. `results.json` has them all.
const SHOWN: usize = 3;

pub(crate) fn gather(results: &Results) -> Vec<Warning> {
    let of_run = results.warnings.iter().map(|warning| Warning {
        code: warning.code().into(),
        text: message(warning).to_string(),
        others: Vec::new(),
    });
    let mut gathered: Vec<_> = of_run.collect();
    let of_cells = results.cells().flat_map(|cell| {
        let warnings = cell.warnings.iter();
        warnings.map(|raised| (raised.warning.code(), (raised, &cell.id)))
    });
    for (code, entries) in group(of_cells) {
        let lines = group(
            entries
                .iter()
                .map(|&(raised, id)| (of_cell(raised), id.clone())),
        );
        let ((first, cells), others) = (&lines[0], &lines[1..]);
        // The load generator's messages are too long to repeat.
        let is_long = matches!(entries[0].0.warning, Load(_));
        let shown = if is_long { 0 } else { others.len().min(SHOWN) };
        let mut lines: Vec<_> = others[..shown]
            .iter()
            .map(|(message, cells)| format!("{}: {}", some_of(cells), message.seen))
            .collect();
        let rest: Vec<_> = others[shown..]
            .iter()
            .flat_map(|(_, cells)| cells.clone())
            .collect();
        if !rest.is_empty() {
            lines.push(format!("also {}", some_of(&rest)));
        }
        gathered.push(Warning {
            code: code.into(),
            text: format!("{}: {first}", some_of(cells)),
            others: lines,
        });
    }
    gathered
}
