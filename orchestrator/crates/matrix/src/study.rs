//! `[study]`

use std::path::Path;

use photofinish_model::plan::{Layout, Row, Study, param_text};

use super::mistake::Result;
use super::picks::Names;
use super::tree::{Entry, Node, Value};
use super::{file, limits};

const KEYS: &[&str] = &[
    "layout",
    "credit",
    "notes",
    "published",
    "rows",
    "names",
    "time_scale",
    "unscaled",
];
const LAYOUTS: [(&str, Layout); 6] = [
    ("wrk", Layout::Wrk),
    ("ab", Layout::Ab),
    ("axis", Layout::Axis),
    ("users", Layout::Users),
    ("rates", Layout::Rates),
    ("idle", Layout::Idle),
];

pub(crate) fn read(node: &Node, folder: &Path, names: &Names) -> Result<Study> {
    let table = node.table(KEYS)?;
    let Some(layout) = table.get("layout", |node| node.choice(&LAYOUTS))? else {
        return Err(node.site.mistake("a study needs a `layout`"));
    };
    let texts = |key| -> Result<Row> {
        let pair = |entry: &Entry| Ok((entry.key.clone(), param_text(&entry.node.scalar()?)));
        table.named(key)?.iter().map(pair).collect()
    };
    let mut published = table
        .get("published", |node| rows(node, folder))?
        .unwrap_or_default();
    let wanted = texts("rows")?;
    published.retain(|row| {
        wanted
            .iter()
            .all(|(column, value)| row.get(column) == Some(value))
    });
    if published.is_empty() {
        table.forbid(&["rows"], "matches no row of the `published` table")?;
    }
    let notes = table.get("notes", |node| node.list("a list of sentences"))?;
    let notes = notes
        .unwrap_or_default()
        .iter()
        .map(|note| note.text().map(Into::into));
    let unscaled = table.get("unscaled", |node| node.list("a list of workloads"))?;
    let unscaled = unscaled
        .unwrap_or_default()
        .iter()
        .map(|node| names.workload(node));
    Ok(Study {
        layout,
        credit: table.get("credit", Node::text)?.map(Into::into),
        notes: notes.collect::<Result<_>>()?,
        published,
        names: texts("names")?,
        time_scale: table
            .get("time_scale", |node| node.number(1.0..=1e6))?
            .unwrap_or(1.0),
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
    rows.map_err(|why| node.site.mistake(why))
}

/// What `over` changes in `base`, as `run.duration 10s → 1s`.
pub(crate) fn changes(base: &[Entry], over: &[Entry]) -> Vec<String> {
    let mut all = Vec::new();
    for entry in over.iter().filter(|entry| entry.key != "study") {
        let below = base.iter().find(|below| below.key == entry.key);
        let below = below.map(|below| &below.node);
        if let Value::Table(over) = &entry.node.value {
            let base = below.and_then(|below| below.entries().ok());
            let inner = changes(base.unwrap_or_default(), over);
            all.extend(inner.iter().map(|change| format!("{}.{change}", entry.key)));
        } else {
            let before = below.map_or("default".into(), show);
            all.push(format!("{} {before} → {}", entry.key, show(&entry.node)));
        }
    }
    all
}

fn show(node: &Node) -> String {
    match &node.value {
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(show)).join(", ")),
        Value::Table(entries) => {
            let pair = |entry: &Entry| format!("{}={}", entry.key, show(&entry.node));
            format!(
                "{{{}}}",
                Vec::from_iter(entries.iter().map(pair)).join(", ")
            )
        }
        _ => node
            .scalar()
            .map(|value| param_text(&value))
            .unwrap_or_default(),
    }
}
