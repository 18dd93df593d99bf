//! The end of the page: the machine, the versions, the matrix and the command.

use maud::{Markup, html};
use photofinish_model::record::{HostState, Overrides};

use super::{Page, listing, prose};
use crate::hosts;
use crate::recipe::{self, Facts};

impl Page<'_> {
    pub(crate) fn setup(&self) -> Markup {
        let results = self.results;
        let describe = |host: &HostState| (recipe::machine(host), recipe::pinning(host));
        html! {
            section #setup {
                h2 { "How it was run" }
                div.facts {
                    @for (names, (machine, pinning)) in hosts::alike(results, describe) {
                        @let of = names.map_or(String::new(), |names| format!(" of {names}"));
                        (facts(&format!("Machine{of}"), machine))
                        (facts(&format!("Pinning{of}"), pinning))
                    }
                    (facts("Versions", recipe::versions(results)))
                }
                @if let Some(hosts) = hosts::listing(results) { (listing::titled(&hosts)) }
                h3 { "The matrix" }
                @if results.matrix.text.is_empty() {
                    p.key { "This run did not save it. results.json has every setting." }
                } @else {
                    p.key {
                        "Without its comments, and with secrets masked."
                        @if results.matrix.overrides != Overrides::default() {
                            " The flags of the command below override parts of it."
                        }
                    }
                    pre.matrix { (results.matrix.text) }
                }
                h3 { "To run it again" }
                pre { (recipe::command(results)) }
            }
        }
    }
}

fn facts(title: &str, facts: Facts) -> Markup {
    html! {
        div {
            h3 { (title) }
            dl { @for (name, value) in facts { dt { (name) } dd { (prose(&value)) } } }
        }
    }
}
