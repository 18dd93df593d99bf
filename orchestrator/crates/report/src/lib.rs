//! A run's results in each form that people and tools read. All are pure functions of the run.

mod charts;
mod compare;
mod csv;
mod decision;
mod fields;
mod github;
mod grid;
mod hgrm;
mod hosts;
mod html;
mod layout;
mod listing;
mod markdown;
mod notes;
mod parts;
mod recipe;
pub mod save;
mod setting;
mod standing;
pub mod study;
mod terminal;
mod warnings;

use photofinish_judge::Results;
use photofinish_model::record::Run;
use schemars::generate::SchemaSettings;

pub use self::compare::compare;
pub use self::csv::csv;
pub use self::github::{Benchmarks, github_benchmark};
pub use self::hgrm::hgrm;
pub use self::layout::paragraph;
pub use self::listing::Listing;
pub use self::markdown::markdown;
pub use self::terminal::{terminal, warnings};

const CHARTS: &str = "charts";
pub const PAGE: &str = "report.html";

/// The contents of a file, and its path in the results folder.
#[derive(Debug, PartialEq)]
pub struct File {
    pub path: String,
    pub text: String,
}

/// Everything that a results folder holds beside the trials and the logs.
pub fn files(run: &Run, results: &Results) -> Vec<File> {
    let charts = charts::draw(run, results);
    let reports = [
        ("results.json", json(results)),
        ("results.csv", csv(results)),
        ("report.md", markdown(results)),
        (PAGE, html::page(results, &charts)),
    ];
    let reports = reports.map(|(path, text)| File {
        path: path.into(),
        text,
    });
    let charts = charts.iter().map(|chart| File {
        path: chart.path(),
        text: chart.standalone(),
    });
    reports.into_iter().chain(charts).collect()
}

pub fn json(results: &Results) -> String {
    serde_json::to_string_pretty(results).expect("results have no map with odd keys") + "\n"
}

/// The JSON Schema of `results.json`.
pub fn schema() -> String {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    let schema = generator.into_root_schema_for::<Results>();
    serde_json::to_string_pretty(&schema).expect("a schema is JSON") + "\n"
}
