//! The charts of the page.

use maud::{Markup, html};
use photofinish_model::show::counted;

use super::Page;
use crate::CHARTS;
use crate::charts::{Chart, Kind};

/// The charts of a gallery beyond these are folded away.
const OPEN_CHARTS: usize = 12;

impl Page<'_> {
    /// The charts of these kinds that belong to these panels.
    pub(super) fn gallery(&self, panels: &[usize], kinds: &[Kind]) -> Markup {
        let of_panel = |&panel| {
            self.charts
                .iter()
                .copied()
                .filter(move |(chart, _)| chart.table == panel)
        };
        let all = panels.iter().flat_map(of_panel);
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
