//! The report that ends a run.

use photofinish_judge::{Results, TableResult};
use photofinish_model::plan::label;
use photofinish_model::record::Status;

use super::layout::paragraph;
use super::warnings::gather;
use super::{decision, grid, hosts, notes, parts, setting, study};

pub fn terminal(results: &Results) -> String {
    let mut out = paragraph("", &results.title);
    for sentence in hosts::sentences(results).concat() {
        out += &paragraph("", &sentence);
    }
    out += &paragraph("", &setting::method(&results.plan));
    if !results.complete {
        out += &paragraph("", notes::INTERRUPTED);
    }
    for listing in decision::listings(results) {
        out += &format!("\n{}", listing.text());
    }
    for table in &results.tables {
        out += "\n";
        out += &section(results, table);
    }
    for curve in &results.curves {
        let name = label(&curve.workload, &curve.workload_params);
        out += "\n";
        out += &paragraph("", &format!("{name}: latency against load"));
        out += &grid::curve(results, curve);
    }
    out.extend(hosts::listing(results).map(|listing| format!("\n{}", listing.text())));
    out += &study::text(results);
    if let Some(note) = notes::bounds(results) {
        out += "\n";
        out += &paragraph("", note);
    }
    out
}

fn section(results: &Results, table: &TableResult) -> String {
    let cells = &results.cells[table.cells.clone()];
    let heading = |results, table: &TableResult| {
        paragraph(
            "",
            &format!("{}: {}", table.id, notes::load(results, table)),
        )
    };
    let mut out = heading(results, table);
    if cells.iter().any(|cell| cell.status == Status::Ok) {
        out += &(grid::table(results, table) + "\n");
        for (results, stream) in results.streams_of(table) {
            out += &(heading(results, stream) + &grid::table(results, stream) + "\n");
        }
    }
    let listings = [
        parts::classes(results, table),
        parts::events(results, table),
    ];
    out.extend(
        listings
            .iter()
            .flatten()
            .map(|listing| listing.text() + "\n"),
    );
    for note in notes::of_table(results, table) {
        out += &paragraph("  - ", &note.text);
        for line in note.log {
            out += &paragraph("    | ", line);
        }
    }
    out
}

/// What follows the report, on standard error.
pub fn warnings(results: &Results) -> String {
    let mut out = String::new();
    for warning in gather(results) {
        out += &paragraph("warning: ", &format!("{} [{}]", warning.text, warning.code));
        for line in &warning.others {
            out += &paragraph("         - ", line);
        }
    }
    out
}
