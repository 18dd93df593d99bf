//! The figures of each stage of a load, and where a target was first missed.

use photofinish_judge::{CellResult, Results, TableResult};
use photofinish_load::Counts;
use photofinish_model::plan::{Load, Workload};
use photofinish_model::show::exact;
use photofinish_model::units::show_duration;

use super::classes;
use crate::cell_text::{self, absence};
use crate::document::Grid;

pub(super) fn grid(table: &TableResult) -> Option<Grid> {
    let workload = table.workload();
    let mut columns = vec!["server", "stage", "errors", "req/s", "p50", "p99"];
    columns.extend(workload.stages.as_ref()?.p99.map(|_| "target"));
    let mut grid = Grid::new("By stage", &columns).with_words(&[1]);
    for cell in table.cells.iter().filter(|cell| absence(cell).is_none()) {
        let mut label = cell.label();
        for (at, stage) in cell.stages.iter().flat_map(|it| &it.list).enumerate() {
            let requests = Counts {
                total: stage.ok + stage.errors,
                ok: stage.ok,
                failed: stage.errors,
                ..Counts::default()
            };
            let mut row = vec![
                format!("{}: {}", at + 1, describe(workload, at)),
                cell_text::error_rate(&requests),
            ];
            row.extend(classes::figures(cell, &stage.metrics, &stage.at_least));
            row.extend(stage.missed_rounds.map(|missed| match missed {
                0 => "kept".into(),
                _ if missed == cell.rounds.len() => "missed".into(),
                _ => format!("missed {missed}/{}", cell.rounds.len()),
            }));
            grid.add(std::mem::take(&mut label), row);
        }
    }
    (!grid.rows.is_empty()).then_some(grid)
}

/// `100 to 500 req/s`
fn describe(workload: &Workload, stage: usize) -> String {
    let stages = workload.stages.as_ref().expect("it has stages");
    let [from, to] = [stages.from(stage), stages.list[stage].to].map(exact);
    let unit = match workload.load() {
        Load::Users { .. } => "users",
        _ if workload.streams[0].journey().is_some() => "journeys/s",
        _ => "req/s",
    };
    match from == to {
        true => format!("{to} {unit}"),
        false => format!("{from} to {to} {unit}"),
    }
}

/// A sentence for each table whose stages have a target.
pub(super) fn in_the_answer(results: &Results) -> Vec<String> {
    let sentence = |table: &TableResult| {
        let p99 = show_duration(table.workload().stages.as_ref()?.p99?);
        let measured = table.cells.iter().filter(|cell| absence(cell).is_none());
        let clauses = Vec::from_iter(measured.filter_map(clause)).join("; ");
        (!clauses.is_empty()).then(|| {
            format!(
                "{}, with a target of p99 within {p99}: {clauses}.",
                table.id
            )
        })
    };
    results.tables.iter().filter_map(sentence).collect()
}

fn clause(cell: &CellResult) -> Option<String> {
    let (stages, label) = (cell.stages.as_ref()?, cell.label());
    let is_ever_missed = stages.list.iter().any(|it| it.missed_rounds > Some(0));
    let Some(stage) = stages.first_missed else {
        let rounds = if is_ever_missed {
            " in at least half the rounds"
        } else {
            ""
        };
        return Some(format!("{label} kept it in every stage{rounds}"));
    };
    let load = describe(&cell.planned.workload, stage - 1);
    // The harness can make a latency worse than the server's own.
    let doubt = match cell.limited_by.understates() {
        true => ", perhaps held back by the harness",
        false => "",
    };
    Some(format!(
        "{label} first missed it in stage {stage} ({load}){doubt}"
    ))
}
