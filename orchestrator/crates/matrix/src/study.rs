//! `[study]`

use std::path::Path;

use photofinish_model::plan::{Row, Study};

use super::keys::study;
use super::mistake::Result;
use super::selectors::KnownNames;
use super::tree::{Entry, Node};
use super::{file, limits};

pub(crate) fn read(node: &Node, folder: &Path, names: &KnownNames) -> Result<Study> {
    let section = node.section(&study::keys())?;
    let Some(layout) = section.get(study::LAYOUT)? else {
        return Err(node.mistake("a study needs a `layout`"));
    };
    let texts = |key| -> Result<Row> {
        let pair = |entry: &Entry| Ok((entry.key.clone(), entry.node.scalar_text()?));
        section.named(key)?.iter().map(pair).collect()
    };
    let mut published = section
        .get_with(study::PUBLISHED, |node| rows(node, folder))?
        .unwrap_or_default();
    let wanted = texts(study::ROWS)?;
    published.retain(|row| {
        wanted
            .iter()
            .all(|(column, value)| row.get(column) == Some(value))
    });
    if published.is_empty() {
        section.forbid(&[study::ROWS], "matches no row of the `published` table")?;
    }
    let notes = section.get_with(study::NOTES, |node| node.list("a list of sentences"))?;
    let notes = notes
        .unwrap_or_default()
        .iter()
        .map(|note| note.text().map(Into::into));
    let unscaled = section.get_with(study::UNSCALED, |node| node.list("a list of workloads"))?;
    let unscaled = unscaled
        .unwrap_or_default()
        .iter()
        .map(|node| names.workload(node));
    Ok(Study {
        layout,
        credit: section.get(study::CREDIT)?,
        notes: notes.collect::<Result<_>>()?,
        published,
        names: texts(study::NAMES)?,
        time_scale: section.get_or_default(study::TIME_SCALE)?,
        unscaled: unscaled.collect::<Result<_>>()?,
        scaled: Vec::new(),
    })
}

fn rows(node: &Node, folder: &Path) -> Result<Vec<Row>> {
    let path = folder.join(node.text()?);
    let rows = file::read(&path, limits::FILE_BYTES).and_then(|bytes| {
        let mut reader = csv::Reader::from_reader(&bytes[..]);
        let rows: csv::Result<_> = reader.deserialize().collect();
        rows.map_err(|error| format!("cannot read {}: {error}", path.display()))
    });
    rows.map_err(|why| node.mistake(why))
}
