//! Text that a matrix gives, in place or in a file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use photofinish_load::{Recording, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Text(String),
    File(File),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct File {
    pub path: PathBuf,
    /// Of what it held when the matrix was read.
    pub sha256: String,
}

impl File {
    pub fn read(&self) -> Result<Vec<u8>> {
        let path = self.path.display();
        let bytes = std::fs::read(&self.path).with_context(|| format!("cannot read {path}"))?;
        ensure!(
            crate::files::sha256(&bytes) == self.sha256,
            "{path} changed during the run"
        );
        Ok(bytes)
    }

    /// Decoded as the matrix itself is.
    pub fn text(&self) -> Result<String> {
        crate::text::decode(&self.read()?).map_err(anyhow::Error::msg)
    }

    /// As a CSV file.
    pub fn table(&self) -> Result<Arc<Table>> {
        static TABLES: Parsed<Table> = Mutex::new(BTreeMap::new());
        parse_once(&TABLES, self.sha256.clone(), || {
            crate::spreadsheet::read(&self.text()?).map_err(anyhow::Error::msg)
        })
    }

    /// As the requests of a replay.
    pub fn recording(&self, with_writes: bool) -> Result<Arc<Recording>> {
        static RECORDINGS: Parsed<Recording> = Mutex::new(BTreeMap::new());
        parse_once(&RECORDINGS, format!("{}{with_writes}", self.sha256), || {
            Ok(Recording::read(&self.text()?, with_writes)?)
        })
    }
}

/// These files can be large, and every trial needs them.
type Parsed<T> = Mutex<BTreeMap<String, Arc<T>>>;

fn parse_once<T>(all: &Parsed<T>, key: String, parse: impl Fn() -> Result<T>) -> Result<Arc<T>> {
    let mut all = all.lock().expect("no holder panics");
    if !all.contains_key(&key) {
        all.insert(key.clone(), parse()?.into());
    }
    Ok(all[&key].clone())
}

impl Body {
    pub(super) fn file(&mut self) -> Option<&mut File> {
        match self {
            Body::File(file) => Some(file),
            Body::Text(_) => None,
        }
    }
}
