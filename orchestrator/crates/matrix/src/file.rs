//! Reading the matrix and the files that it names.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use photofinish_model::files::{decode, sha256};
use photofinish_model::plan;

use super::limits;
use super::mistake::{self, Span};

/// The files that a matrix names. Each is read once, however many settings name it.
pub(crate) struct Files<'a> {
    folder: &'a Path,
    read: HashMap<PathBuf, (plan::File, Vec<u8>)>,
}

impl<'a> Files<'a> {
    pub(crate) fn new(folder: &'a Path) -> Self {
        Self {
            folder,
            read: HashMap::new(),
        }
    }

    /// The file and its bytes. `span` is where the matrix names it.
    pub(crate) fn open(
        &mut self,
        name: &str,
        span: &Span,
    ) -> mistake::Result<&(plan::File, Vec<u8>)> {
        let unread = match self.read.entry(self.folder.join(name)) {
            Entry::Occupied(read) => return Ok(read.into_mut()),
            Entry::Vacant(unread) => unread,
        };
        let path = unread.key().clone();
        // Each trial reads it again, which a pipe would not allow.
        if path.exists() && !path.is_file() {
            return Err(span.mistake(format!("{} is not a regular file", path.display())));
        }
        let bytes = read(&path, limits::NAMED_FILE_BYTES).map_err(|why| span.mistake(why))?;
        let sha256 = sha256(&bytes);
        Ok(unread.insert((plan::File { path, sha256 }, bytes)))
    }

    /// Like [`Self::open`], for a file that has to be text.
    pub(crate) fn text(
        &mut self,
        name: &str,
        span: &Span,
    ) -> mistake::Result<(plan::File, String)> {
        let (file, bytes) = self.open(name, span)?;
        let text = decode(bytes)
            .map_err(|why| span.mistake(format!("cannot read {}: {why}", file.path.display())))?;
        Ok((file.clone(), text))
    }
}

pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > limit {
        return Err(format!(
            "{} is too large: the limit is {} MiB",
            path.display(),
            limit >> 20
        ));
    }
    Ok(bytes)
}
