//! Internal to photofinish: the plan, the saved records and the metrics, which all layers share.

pub mod advice;
pub mod bundled;
pub mod files;
pub mod metric;
pub mod plan;
pub mod profile;
pub mod record;
pub mod secrets;
pub mod show;
pub mod slicing;
pub mod spreadsheet;
pub mod store;
pub mod text;
pub mod units;
pub mod url;
pub mod warning;
