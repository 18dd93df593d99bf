//! A server keeps its colour and its marker throughout. Its settings differ in their dashes.

use std::collections::HashMap;

use maud::{Markup, html};
use photofinish_judge::Results;

use super::frame::px;

/// As many as `chart.css` has.
const COLOURS: usize = 10;
const DASHES: usize = 8;

/// Outlines around the current point, so that grey print still tells servers apart. Their number
/// shares no factor with that of the colours.
const MARKERS: [&str; 3] = [
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0z",
    "m-2.7-2.7h5.4v5.4h-5.4z",
    "m0-3.8l3.8 3.8l-3.8 3.8l-3.8-3.8z",
];

pub(crate) struct Pens<'a>(HashMap<&'a str, usize>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pen(usize);

impl<'a> Pens<'a> {
    pub(crate) fn new(results: &'a Results) -> Self {
        let mut places = HashMap::new();
        for cell in results.cells() {
            let next = places.len();
            places.entry(cell.server.as_str()).or_insert(next);
        }
        Self(places)
    }

    pub(crate) fn of(&self, server: &str) -> Pen {
        Pen(self.0[server])
    }
}

impl Pen {
    /// The class that sets `currentColor`.
    pub(crate) fn class(self) -> String {
        format!("s{}", self.0 % COLOURS)
    }

    pub(crate) fn marker(self, x: f64, y: f64) -> String {
        format!("M{} {}{}", px(x), px(y), MARKERS[self.0 % MARKERS.len()])
    }

    /// For beside a name in the page.
    pub(crate) fn swatch(self) -> Markup {
        html! { span class={ "swatch " (self.class()) " m" (self.0 % MARKERS.len()) } {} }
    }
}

/// The class of a server's `nth` line in a chart.
pub(crate) fn line_class(nth: usize) -> String {
    format!("line d{}", nth % DASHES)
}
