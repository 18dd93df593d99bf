//! Writes reports into a results folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use photofinish_model::files::replace_unsynced;

use crate::charts::is_chart;
use crate::{CHARTS, ReportFile};

/// Writes a run's reports, in place of any that were made before.
pub fn write_reports(folder: &Path, files: &[ReportFile]) -> Result<()> {
    let mut written = HashSet::new();
    for file in files {
        written.insert(write(folder, file)?);
    }
    // A chart goes when its cells fail after a resume. Files of the user's own stay.
    for entry in fs::read_dir(folder.join(CHARTS))
        .into_iter()
        .flatten()
        .flatten()
    {
        let path = entry.path();
        if !written.contains(&path) && fs::read_to_string(&path).is_ok_and(|text| is_chart(&text)) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

pub fn write(folder: &Path, file: &ReportFile) -> Result<PathBuf> {
    let path = folder.join(&file.path);
    let parent = path.parent().unwrap_or(folder);
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    replace_unsynced(&path, file.text.as_bytes())?;
    Ok(path)
}
