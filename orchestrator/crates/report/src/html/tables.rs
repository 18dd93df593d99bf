//! The middle of the page: each workload's tables, with their sentences and charts.

use maud::{Markup, html};
use photofinish_judge::{CellResult, Results, TableResult};
use photofinish_model::record::Status;
use photofinish_model::show::counted;

use super::{Page, listing, prose};
use crate::charts::{Chart, Kind, exact_estimate, study_over_time};
use crate::fields::{self, absence, heading};
use crate::standing::Standing;
use crate::warnings::group;
use crate::{CHARTS, notes, parts};

/// A workload with more tables than this shows its overview, and folds them away.
const OPEN_TABLES: usize = 3;
/// The charts of a gallery beyond these are folded away.
const OPEN_CHARTS: usize = 12;
/// A table of more cells than this has its charts first, which say more at a glance.
const GLANCE: usize = 12;

impl Page<'_> {
    pub(crate) fn workloads(&self) -> Markup {
        let results = self.results;
        let tables = results.tables.iter().enumerate();
        let workloads =
            group(tables.map(|(place, table)| (&results.cells[table.cells.start].workload, place)));
        html! {
            div #workloads {
                @for (workload, places) in workloads {
                    section {
                        @if let [place] = places[..] {
                            h2 { (results.tables[place].id) }
                            (self.table(place))
                        } @else {
                            h2 { (workload) }
                            (self.gallery(&places, &[Kind::Overview]))
                            @for &place in &places {
                                @let is_headroom = results.workload(&results.tables[place]).is_headroom();
                                details.setting open[places.len() <= OPEN_TABLES && !is_headroom] {
                                    summary { h3 { (results.tables[place].id) } }
                                    (self.table(place))
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn table(&self, place: usize) -> Markup {
        let (results, table) = (self.results, &self.results.tables[place]);
        let cells = &results.cells[table.cells.clone()];
        let codes = group(
            cells
                .iter()
                .flat_map(|cell| &cell.warnings)
                .map(|warning| (&warning.code, ())),
        );
        let mut kinds = vec![Kind::Leading, Kind::Detail, Kind::Sketch];
        kinds.extend(study_over_time(results).is_none().then_some(Kind::Time));
        let charts = self.gallery(&[place], &kinds);
        html! {
            // A link to here unfolds whatever it lies in.
            p.load id={ "table-" (place) } { (notes::load(results, table)) }
            @if cells.len() > GLANCE { (charts) }
            @if cells.iter().any(|cell| cell.status == Status::Ok) {
                (self.grid(results, table))
                @for (results, stream) in results.streams_of(table) {
                    h3 { (stream.id) }
                    p.load { (notes::load(results, stream)) }
                    (self.grid(results, stream))
                }
            }
            @if let Some(classes) = parts::classes(results, table) { (listing::titled(&classes)) }
            ul.notes {
                @for note in notes::of_table(results, table) {
                    li { (prose(&note.text)) @if !note.log.is_empty() { pre { (note.log.join("\n")) } } }
                }
                @if !codes.is_empty() {
                    li {
                        "Warnings:"
                        @for (code, _) in codes {
                            " " a href={ "#warning-" (code) } { code { (code) } }
                        }
                    }
                }
            }
            @if cells.len() <= GLANCE { (charts) }
        }
    }

    fn grid(&self, results: &Results, table: &TableResult) -> Markup {
        let (judged, unjudged) = (&table.judged, &table.unjudged);
        let row = |cell: &CellResult| {
            html! {
                @for &metric in judged {
                    td.n.strong title=[exact_estimate(cell, metric)] { (fields::with_spread(cell, metric)) }
                    td { (Self::standing(results, Standing::of(results, table, cell, metric))) }
                }
                @for &metric in unjudged {
                    td.n title=[exact_estimate(cell, metric)] { (fields::figure(cell, metric)) }
                }
                td.n.flaw[cell.requests.errors() > 0] { (fields::errors(cell)) }
                td title=[&cell.limited_by_evidence] { (cell.limited_by.name()) }
            }
        };
        html! {
            div.scroll tabindex="0" {
                table.crowded[judged.len() > 1] {
                    thead {
                        tr {
                            th { "server" }
                            @for &metric in judged { th.n { (heading(metric)) } th { "ratio" } }
                            @for &metric in unjudged { th.n { (heading(metric)) } }
                            th.n { "errors" }
                            th { "limited by" }
                        }
                    }
                    tbody {
                        @for cell in &results.cells[table.cells.clone()] {
                            tr {
                                th scope="row" { (self.name(cell)) }
                                @if let Some(word) = absence(cell) {
                                    td.n.faint title=[&cell.reason] { (word) }
                                    td colspan=(2 * judged.len() + unjudged.len() + 1) {}
                                } @else { (row(cell)) }
                            }
                        }
                    }
                }
            }
        }
    }

    /// The charts of these kinds that belong to these tables.
    pub(crate) fn gallery(&self, places: &[usize], kinds: &[Kind]) -> Markup {
        let all = places.iter().flat_map(|&place| &self.charts[place]);
        let (mut shown, filed): (Vec<_>, Vec<_>) = all
            .filter(|(chart, _)| kinds.contains(&chart.kind))
            .partition(|(_, fits)| *fits);
        shown.sort_by_key(|(chart, _)| chart.kind == Kind::Sketch);
        let sketches = shown
            .iter()
            .filter(|(chart, _)| chart.kind == Kind::Sketch)
            .count();
        let (open, folded) = shown.split_at((shown.len() - sketches).min(OPEN_CHARTS));
        let summary = match folded.len() {
            all if all == sketches => format!("{} over time", counted(all, "more chart")),
            all => counted(all, "more chart"),
        };
        let figures = |charts: &[(&Chart, bool)]| {
            html! { div.charts { @for (chart, _) in charts { figure { (chart.inline()) } } } }
        };
        html! {
            @if !open.is_empty() { (figures(open)) }
            @if !folded.is_empty() {
                details { summary { (summary) } (figures(folded)) }
            }
            @if !filed.is_empty() {
                p.key {
                    "To keep this page small, " (counted(filed.len(), "chart"))
                    " can be found only in " code { (CHARTS) "/" } "."
                }
            }
        }
    }
}
