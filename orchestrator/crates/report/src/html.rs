//! `report.html`: one file with no script, which fetches nothing.

mod findings;
mod listing;
mod setup;
mod study;
mod tables;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use photofinish_judge::{CellResult, Results};
use photofinish_model::show::counted;
use photofinish_model::units::printable;

use super::charts::{self, Chart, Pens};
use super::{hosts, notes, setting, warnings};

/// The page takes charts until it is this large. The rest are only in their own files.
const MOST_BYTES: usize = 4_500_000;
/// What the elements around a chart take, at most, beside its title.
const CHART_OVERHEAD: usize = 300;

/// Holds even if some text were to slip through unescaped.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

struct Page<'a> {
    results: &'a Results,
    pens: Pens<'a>,
    /// By table: each chart, and whether the page has room for it.
    charts: Vec<Vec<(&'a Chart, bool)>>,
}

pub(crate) fn page(results: &Results, charts: &[Chart]) -> String {
    let mut by_worth: Vec<_> = (0..charts.len()).collect();
    by_worth.sort_by_key(|&at| charts[at].kind);
    let mut fits = vec![false; charts.len()];
    let mut bytes = render(results, charts, &fits).len();
    for at in by_worth {
        bytes += charts[at].bytes() + charts[at].title.len() + CHART_OVERHEAD;
        fits[at] = bytes <= MOST_BYTES;
    }
    render(results, charts, &fits)
}

fn render(results: &Results, charts: &[Chart], fits: &[bool]) -> String {
    let mut page = Page {
        results,
        pens: Pens::new(results),
        charts: vec![Vec::new(); results.tables.len()],
    };
    for (chart, &fits) in charts.iter().zip(fits) {
        page.charts[chart.table].push((chart, fits));
    }
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (results.title) }
                style { (PreEscaped(include_str!("html/page.css"))) (PreEscaped(charts::STYLE)) }
            }
            body {
                (page.header())
                main { (page.findings()) (page.study()) (page.workloads()) (page.warnings()) (page.setup()) }
            }
        }
    };
    printable(&markup.into_string()) + "\n"
}

impl Page<'_> {
    fn header(&self) -> Markup {
        let results = self.results;
        let warnings = warnings::gather(results);
        html! {
            header {
                p.kicker { "photofinish · " (results.started_at.replace('T', " ").replace('Z', " UTC")) }
                h1 { (results.title) }
                p.faint {
                    (setting::method(&results.plan))
                    @for sentences in hosts::sentences(results) { br; (sentences.join(" ")) }
                }
                @for caveat in notes::caveats(results) { p.caveat { (caveat) } }
                nav {
                    a href="#findings" { "Findings" }
                    @if results.plan.study.is_some() { a href="#study" { "The study" } }
                    a href="#workloads" { "Workloads" }
                    @if !warnings.is_empty() { a href="#warnings" { (counted(warnings.len(), "warning")) } }
                    a href="#setup" { "How it was run" }
                }
            }
        }
    }

    fn warnings(&self) -> Markup {
        let warnings = warnings::gather(self.results);
        html! {
            @if !warnings.is_empty() {
                section #warnings {
                    h2 { "Warnings" }
                    @for warning in warnings {
                        div.warning id={ "warning-" (warning.code) } {
                            p { code { (warning.code) } " " (prose(&warning.text)) }
                            @if !warning.others.is_empty() {
                                ul { @for line in warning.others { li { (prose(&line)) } } }
                            }
                        }
                    }
                }
            }
        }
    }

    /// A cell's server in its colour, and its setting.
    fn name(&self, cell: &CellResult) -> Markup {
        let setting = &cell.label()[cell.server.len()..];
        html! {
            (self.pens.of(&cell.server).swatch()) bdi { (cell.server) }
            @if !setting.is_empty() { wbr; span.faint { (setting) } }
        }
    }
}

/// A message that was worded for a terminal, where backticks mark code.
fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (at, part) in text.split('`').enumerate() {
                @if at % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}
