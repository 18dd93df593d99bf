//! Each warning once, with the cells that it concerns.

use photofinish_judge::Results;
use photofinish_model::warning::Warning::Load;

use crate::document::WarningText;
use crate::lists::{group, some_of};
use crate::wording::warning::{message, of_cell, of_run};

/// How many other sightings of a warning are spelt out. `results.json` has them all.
const SHOWN: usize = 3;

pub(crate) fn gather(results: &Results) -> Vec<WarningText> {
    let of_run = of_run(results).into_iter().map(|warning| WarningText {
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
        let worded = |&(raised, id): &(_, &String)| (of_cell(raised), id.clone());
        let lines = group(entries.iter().map(worded));
        let ((first, cells), others) = (&lines[0], &lines[1..]);
        // The load generator's messages are too long to repeat.
        let is_long = matches!(entries[0].0.warning, Load(_));
        let shown = if is_long { 0 } else { others.len().min(SHOWN) };
        let mut lines: Vec<_> = others[..shown]
            .iter()
            .map(|(message, cells)| format!("{}: {}", some_of(cells), message.seen))
            .collect();
        let rest = Vec::from_iter(others[shown..].iter().flat_map(|it| it.1.clone()));
        if !rest.is_empty() {
            lines.push(format!("also {}", some_of(&rest)));
        }
        gathered.push(WarningText {
            code: code.into(),
            text: format!("{}: {first}", some_of(cells)),
            others: lines,
        });
    }
    gathered
}
