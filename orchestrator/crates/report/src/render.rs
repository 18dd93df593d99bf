//! Writes a document out. Each renderer knows its own format, and nothing of the results.

pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod terminal;
