//! The default matrix, the studies, their published figures and the peers: built into the binary.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use photofinish_model::files::cache;
use sha2::{Digest, Sha256};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/harness_config.rs"));

const DEFAULT_MATRIX: &str = include_str!("../matrix.toml");

/// Unpacks them to the user's cache, where the peers' builds are kept too, and returns the folder.
///
/// Its name is a hash of the contents, so that two versions of photofinish never share one.
pub(crate) fn unpack() -> Result<PathBuf> {
    let mut hash = Sha256::new();
    for (name, bytes) in FILES {
        hash.update(name);
        hash.update(bytes);
    }
    let hash = format!("{:x}", hash.finalize());
    let folder = cache()?.join(format!("harness-config-{}", &hash[..12]));
    for (name, bytes) in FILES {
        put(&folder.join(name), bytes)?;
    }
    Ok(folder)
}

/// Like [`unpack`] for the default matrix, and returns the file.
pub(crate) fn default_matrix() -> Result<PathBuf> {
    let hash = photofinish_model::files::sha256(DEFAULT_MATRIX.as_bytes());
    let path = cache()?.join(format!("photofinish-default-{}/matrix.toml", &hash[..12]));
    put(&path, DEFAULT_MATRIX.as_bytes()).map(|()| path)
}

fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    restore(path, bytes).with_context(|| {
        format!(
            "cannot write {}; XDG_CACHE_HOME chooses another folder",
            path.display()
        )
    })
}

/// A file that was changed there is put right, since it would run under the study's name.
fn restore(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|found| found == bytes) {
        return Ok(());
    }
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    // Another run may be reading it.
    let file = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&file, bytes)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use photofinish_model::bundled::STUDIES;

    use super::*;

    #[test]
    fn every_study_file_is_listed() {
        let name =
            |(path, _): &(&'static str, _)| path.strip_prefix("studies/")?.strip_suffix(".toml");
        let mut listed = STUDIES;
        listed.sort_unstable();
        assert_eq!(Vec::from_iter(FILES.iter().filter_map(name)), listed);
    }
}
