//! Fills a document in from the results. The order of a report is decided here, and each module
//! below writes one part of it for every format.

pub(crate) mod answer;
mod breakdown;
mod classes;
pub(crate) mod compare;
mod curves;
mod events;
mod gaps;
mod handshakes;
mod hosts;
mod load;
mod machine;
mod main_table;
mod opening;
mod profiles;
mod remarks;
mod setup;
mod stages;
pub mod study;
mod targets;
pub(crate) mod warnings;
mod workloads;

use photofinish_judge::Results;

use crate::document::Medium::{Comment, Page, Terminal};
use crate::document::Topic::{
    Answer, Key, Opening, Profiles, Questions, Setup, Study, Warnings, Workloads,
};
use crate::document::{Block, Detail, Document, Medium};

const ALL: &[Medium] = &[Terminal, Comment, Page];
const FILES: &[Medium] = &[Comment, Page];

/// A comment and a page are read from the top, so they open with the answer. A terminal is left
/// showing its last lines, so there [`answer::screen`] follows this document and the warnings.
pub(crate) fn document(results: &Results, detail: Detail) -> Document {
    let warnings = warnings::in_full(results);
    let count = warnings.len();
    let warnings = (count > 0).then_some(Block::Warnings(warnings));
    let signs = answer::signs(results).map(Block::Paragraph);

    let mut document = Document::new(&results.title);
    document.add(Opening, ALL, opening::blocks(results));
    document.add(Answer, FILES, answer::blocks(results));
    document.add(Key, FILES, answer::key(results));
    document.add(Questions, ALL, targets::answers(results));
    document.add(Questions, FILES, gaps::block(results));
    document.add(Questions, FILES, events::answers(results));
    document.add(Questions, FILES, [study::claims(results)]);
    document.add(Questions, &[Comment], study::blocks(results));
    document.add(Questions, &[Comment], profiles::blocks(results));
    document.add(Study, &[Page], study::blocks(results));
    document.add(Workloads, ALL, [workloads::panels(results, detail)]);
    document.add(Workloads, &[Terminal], curves::grids(results));
    document.add(Workloads, &[Terminal], hosts::grid(results));
    document.add(Workloads, &[Terminal], gaps::block(results));
    document.add(Study, &[Terminal], study::blocks(results));
    document.add(Study, &[Terminal], [study::claims(results)]);
    document.add(Key, &[Terminal], signs);
    document.add(Profiles, &[Terminal, Page], profiles::blocks(results));
    // In a terminal the warnings go to standard error, apart from the report.
    document.add(Warnings { count }, FILES, warnings);
    document.add(Setup, FILES, setup::blocks(results));
    document
}
