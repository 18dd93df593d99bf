//! The top of the page: who won each race, by how much, and how sure that is.

use maud::{Markup, html};
use photofinish_model::show::counted;

use super::grids::ratio;
use super::{Page, link};
use crate::document::{Entrant, Race};

/// The races beyond these are folded away.
const OPEN_RACES: usize = 16;

impl Page<'_> {
    pub(super) fn races(&self, races: &[Race]) -> Markup {
        let (open, folded) = races.split_at(races.len().min(OPEN_RACES));
        html! {
            @for race in open { (self.race(race)) }
            @if !folded.is_empty() {
                details { summary { (counted(folded.len(), "more table")) } @for race in folded { (self.race(race)) } }
            }
        }
    }

    fn race(&self, race: &Race) -> Markup {
        html! {
            div.finish {
                div { (link(race.panel, &race.title)) div.small.faint { (race.metric) ", " (race.direction) } }
                div.entrants { @for entrant in &race.entrants { (self.entrant(entrant)) } }
            }
        }
    }

    fn entrant(&self, entrant: &Entrant) -> Markup {
        html! {
            div.entrant {
                div.small { (self.name(&entrant.name)) }
                @if let Some(absence) = &entrant.absence {
                    div.figure.faint title=[&absence.hint] { (absence.text) }
                } @else {
                    div.figure title=[&entrant.figure.hint] { (entrant.figure.text) }
                    div.small { (ratio(&entrant.ratio)) }
                    @if let Some(flaw) = &entrant.flaw { div.small.flaw { (flaw) } }
                }
            }
        }
    }
}
