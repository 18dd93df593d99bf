//! Reading the matrix and the files that it names.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use photofinish_model::files::sha256;
use photofinish_model::units::show_duration;
use photofinish_model::{plan, text};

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
        self.open_up_to(limits::NAMED_FILE_BYTES, name, span)
    }

    pub(crate) fn open_up_to(
        &mut self,
        limit: u64,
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
            let kind = if path.is_dir() {
                "a folder"
            } else {
                "a pipe or a device"
            };
            let message = format!("{} is {kind}, not a regular file", path.display());
            return Err(span.mistake(message));
        }
        let bytes = read(&path, limit).map_err(|why| span.mistake(why))?;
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
        let text = decode(&file.path, bytes).map_err(|why| span.mistake(why))?;
        Ok((file.clone(), text))
    }
}

/// The text of the matrix itself, which is read only once and so may come through a pipe.
pub(crate) fn matrix(path: &Path) -> Result<String, String> {
    decode(path, &read(path, limits::FILE_BYTES)?)
}

fn decode(path: &Path, bytes: &[u8]) -> Result<String, String> {
    text::decode(bytes).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

fn read(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let bytes = match path.is_file() {
        true => File::open(path).and_then(|file| read_up_to(file, limit)),
        false => read_pipe(path.into(), limit),
    };
    let bytes = bytes.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > limit {
        return Err(format!(
            "{} is too large: the limit is {} MiB",
            path.display(),
            limit >> 20
        ));
    }
    Ok(bytes)
}

fn read_up_to(file: File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// On a thread, since both opening a pipe and reading it can block for ever.
fn read_pipe(path: PathBuf, limit: u64) -> io::Result<Vec<u8>> {
    let ((opened, opening), (read, reading)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || {
        let file = File::open(path);
        let _ = opened.send(());
        read.send(file.and_then(|file| read_up_to(file, limit)))
    });
    let late = |what: &str| io::Error::other(format!("it is a pipe or a device, and {what}"));
    let opened = opening.recv_timeout(limits::PIPE_OPENING);
    opened.map_err(|_| late("nothing is writing to it"))?;
    let unended = format!("did not end within {}", show_duration(limits::PIPE_READING));
    let bytes = reading.recv_timeout(limits::PIPE_READING);
    bytes.map_err(|_| late(&unended))?
}
