//! A matrix's claims, and a study's tables beside the published ones.

use maud::{Markup, html};

use super::listing::{grid, notes};
use super::{Page, prose};
use crate::charts::Kind;
use crate::{Listing, study};

impl Page<'_> {
    pub(crate) fn claims(&self) -> Markup {
        html! {
            @for claim in &self.results.claims {
                @let outcome = claim.outcome.name();
                div.claim {
                    div { span class={ "verdict " (outcome.replace(' ', "-")) } { (outcome) } }
                    div { p.strong { (claim.text) } p.small.faint { (prose(&claim.evidence)) } }
                }
            }
        }
    }

    pub(crate) fn study(&self) -> Markup {
        html! {
            @if self.results.plan.study.is_some() {
                section #study {
                    h2 { "The study" }
                    (notes(&study::notes(self.results)))
                    @for table in study::tables(self.results) { (self.study_table(&table)) }
                }
            }
        }
    }

    fn study_table(&self, table: &Listing) -> Markup {
        let mut ids = self.results.tables.iter().map(|cells| Some(&cells.id));
        html! {
            h3 { (table.title) }
            @if let Some(place) = ids.position(|id| id == table.course_of.as_ref()) {
                (self.gallery(&[place], &[Kind::Time]))
                details { summary { "As a table" } (grid(table)) }
            } @else { (grid(table)) }
        }
    }
}
