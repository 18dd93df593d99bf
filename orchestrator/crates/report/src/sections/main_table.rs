//! The main table: a row for each cell, with its figures and how they stand against the baseline's.

use photofinish_judge::{CellResult, Results, TableResult};

use crate::cell_text;
use crate::charts::exact_estimate;
use crate::document::{Block, Column, Entry, Grid, Group, Hinted, Holds};
use crate::ranking::Standing;
use crate::wording::{self, Named};

/// A column, and how to get a cell's entry in it.
type Filler<'a> = (Column, Box<dyn Fn(&CellResult) -> Entry + 'a>);

fn column<'a>(
    heading: &str,
    holds: Holds,
    group: Group,
    entry: impl Fn(&CellResult) -> Entry + 'a,
) -> Filler<'a> {
    let heading = heading.into();
    (
        Column {
            heading,
            holds,
            group,
        },
        Box::new(entry),
    )
}

/// The columns after the name, in every format.
fn columns<'a>(results: &'a Results, table: &'a TableResult) -> Vec<Filler<'a>> {
    let hinted = |text, hint| Entry::Text(Hinted { text, hint });
    let mut columns = Vec::new();
    for &metric in &table.judged {
        columns.push(column(
            metric.describe().heading,
            Holds::Figures,
            Group::Judged,
            move |cell| {
                hinted(
                    cell_text::with_spread(cell, metric),
                    exact_estimate(cell, metric),
                )
            },
        ));
        columns.push(column("ratio", Holds::Ratios, Group::Judged, move |cell| {
            Entry::Ratio(Standing::of(table, cell, metric).explained(results, table))
        }));
    }
    for &metric in &table.unjudged {
        let group = if metric.is_cost() {
            Group::Cost
        } else {
            Group::Load
        };
        columns.push(column(
            metric.describe().heading,
            Holds::Figures,
            group,
            move |cell| {
                hinted(
                    cell_text::figure(cell, metric),
                    exact_estimate(cell, metric),
                )
            },
        ));
    }
    columns.push(column(
        "errors",
        Holds::Figures,
        Group::Load,
        |cell| match cell.requests.errors() {
            0 => cell_text::errors(cell).into(),
            _ => Entry::Flaw(cell_text::errors(cell)),
        },
    ));
    columns.push(column(
        "limited by",
        Holds::Words,
        Group::Limit,
        move |cell| hinted(cell.limited_by.name().into(), wording::limit(cell)),
    ));
    columns
}

pub(super) fn block(results: &Results, table: &TableResult) -> Block {
    let (columns, entries): (Vec<_>, Vec<_>) = columns(results, table).into_iter().unzip();
    let mut grid = Grid::new("", &["server"]);
    grid.columns.extend(columns);
    for cell in &table.cells {
        let name = Entry::Name(cell_text::name(cell));
        match cell_text::absence_with_reason(cell) {
            Some(absence) => grid.add(name, [Entry::Absent(absence)]),
            None => grid.add(name, entries.iter().map(|entry| entry(cell))),
        }
    }
    Block::Ranking(grid)
}
