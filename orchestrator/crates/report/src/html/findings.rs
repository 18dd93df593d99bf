//! The top of the page: who won each table, by how much, and how sure that is.

use maud::{Markup, html};
use photofinish_judge::findings::sentence;
use photofinish_judge::{CellResult, Doubt, Metric, Results, TableResult};
use photofinish_model::show::counted;

use super::{Page, listing};
use crate::charts::exact_estimate;
use crate::fields::{self, absence, flaw};
use crate::standing::{self, Standing};
use crate::{decision, notes, parts};

/// The tables beyond these are folded away.
const SHOWN: usize = 16;

impl Page<'_> {
    pub(crate) fn findings(&self) -> Markup {
        let results = self.results;
        let races = standing::races(results);
        let mut rows = races
            .iter()
            .map(|&(place, results, table)| self.finish(place, results, table));
        let tally = standing::tally(results);
        html! {
            section #findings {
                h2 { "Findings" }
                @for decision in decision::listings(results) { (listing::titled(&decision)) }
                @for (place, table) in results.tables.iter().enumerate() {
                    @if let Some(events) = parts::events(results, table) {
                        h3 { a href={ "#table-" (place) } { (events.title) } }
                        (listing::grid(&events))
                    }
                }
                @if !results.claims.is_empty() {
                    h3 { "Claims" }
                    (self.claims())
                }
                @let has_others = !results.claims.is_empty() || results.cells.iter().any(|cell| cell.target.is_some() || !cell.events.is_empty());
                @if has_others && !races.is_empty() { h3 { "Server against server" } }
                @if !tally.is_empty() { ul.tally { @for line in tally { li { (line) } } } }
                @for row in rows.by_ref().take(SHOWN) { (row) }
                @if rows.len() > 0 {
                    details { summary { (counted(rows.len(), "more table")) } @for row in rows { (row) } }
                }
                p.key {
                    @if !races.is_empty() {
                        @if results.cells.iter().any(|cell| !cell.server_params.is_empty()) {
                            "A server with several settings is shown at its best. "
                        }
                        "Ratios are to the baseline, and ±, ×/÷ and brackets give intervals. "
                        "Inconclusive is not a tie: the run could not tell. "
                    }
                    (notes::bounds(results).unwrap_or_default())
                }
            }
        }
    }

    fn finish(&self, place: usize, results: &Results, table: &TableResult) -> Markup {
        let metric = table.leading_metric;
        html! {
            div.finish {
                div {
                    a href={ "#table-" (place) } { (table.id) }
                    div.small.faint { (metric.name()) ", " (fields::direction(metric)) }
                }
                div.entrants {
                    @for (cell, standing) in standing::finish(results, table) {
                        (self.entrant(results, cell, standing, metric))
                    }
                }
            }
        }
    }

    fn entrant(
        &self,
        results: &Results,
        cell: &CellResult,
        standing: Standing,
        metric: Metric,
    ) -> Markup {
        html! {
            div.entrant {
                div.small { (self.name(cell)) }
                @if let Some(word) = absence(cell) {
                    div.figure.faint title=[&cell.reason] { (word) }
                } @else {
                    div.figure title=[exact_estimate(cell, metric)] { (fields::with_unit(cell, metric)) }
                    div.small { (Self::standing(results, standing)) }
                    @if let Some(flaw) = flaw(cell) { div.small.flaw { (flaw) } }
                }
            }
        }
    }

    /// A ratio and its verdict, then its interval or why it has none.
    pub(crate) fn standing(results: &Results, standing: Standing) -> Markup {
        let comparison = standing.comparison();
        let doubt =
            comparison
                .and_then(|comparison| comparison.doubt)
                .and_then(|doubt| match doubt {
                    Doubt::OneRound => Some("one round"),
                    Doubt::Errors => Some("errors"),
                    Doubt::Audit => Some("audit"),
                    Doubt::Bound => Some("only a bound"),
                    Doubt::Noise => None,
                });
        html! {
            span title=[comparison.map(|comparison| sentence(results, comparison))] {
                @if let Some(word) = standing.word() { span class={ "verdict " (word) } { (word) } " " }
                @if let Some(ratio) = standing.ratio().filter(|ratio| ratio != "?") { (ratio) " " }
                @if let Some(remark) = doubt.map(String::from).or(standing.interval()) {
                    span.range { "(" (remark) ")" }
                }
            }
        }
    }
}
