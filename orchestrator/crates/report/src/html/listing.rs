//! A table of plain text, with what it comes to.

use maud::{Markup, html};

use super::prose;
use crate::listing::Listing;

pub(crate) fn titled(listing: &Listing) -> Markup {
    html! { h3 { (listing.title) } (grid(listing)) }
}

pub(crate) fn grid(listing: &Listing) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table.listing {
                thead {
                    tr { @for (at, column) in listing.columns.iter().enumerate() { th.n[listing.is_figure(at)] { (column) } } }
                }
                tbody { @for fields in &listing.rows { (row(listing, fields)) } }
            }
        }
        @for answer in &listing.answer { p.answer { (prose(answer)) } }
        (notes(&listing.notes))
    }
}

fn row(listing: &Listing, fields: &[String]) -> Markup {
    let field = |at: usize| fields.get(at).map_or("", String::as_str);
    html! {
        tr.continued[field(0).is_empty()] {
            th.strong[fields.len() == 1].inset[field(0).starts_with(' ')] { (field(0)) }
            @for at in 1..listing.columns.len() {
                td.n[listing.is_figure(at)] {
                    @if listing.verdicts == Some(at) { (verdict(field(at))) } @else { (field(at)) }
                }
            }
        }
    }
}

fn verdict(text: &str) -> Markup {
    let (word, remark) = text.split_at(text.find(" (").unwrap_or(text.len()));
    html! {
        @if !word.is_empty() { span class={ "verdict " (word.replace(' ', "-")) } { (word) } }
        @if !remark.is_empty() { span.range { (remark) } }
    }
}

pub(crate) fn notes(notes: &[String]) -> Markup {
    html! { @if !notes.is_empty() { ul.notes { @for note in notes { li { (prose(note)) } } } } }
}
