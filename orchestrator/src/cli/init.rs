//! `photofinish init`

mod curl;
mod recorded;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::exit::{BAD_CALL, CommandError, FAILED, OrExit, print, say};

pub(crate) const MATRIX: &str = "matrix.toml";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also write compose.yaml, for PostgreSQL and memcached in Docker
    #[arg(long)]
    compose: bool,
    /// Take the workload from a HAR file, or a file with a curl command
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub(crate) fn run(Args { compose, from }: Args) -> Result<ExitCode, CommandError> {
    let recorded = from.as_deref().map(recorded::starter).transpose();
    let (text, next) = recorded.or_exit(BAD_CALL)?.unwrap_or((
        include_str!("starter.toml").into(),
        "Put your server in it, then: photofinish run".into(),
    ));
    let mut files = vec![(MATRIX, &*text, &*next)];
    files.extend(compose.then_some((
        "compose.yaml",
        photofinish_runner::COMPOSE_FILE,
        "To keep the services up between runs: docker compose up --detach --wait",
    )));
    let mut status = BAD_CALL.into();
    for (name, text, next) in files {
        match create(Path::new(name), text) {
            Ok(()) => {
                print(&format!("Wrote {name}. {next}"));
                status = ExitCode::SUCCESS;
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                say(&format!("{name} already exists, and was left as it is."));
            }
            Err(error) => {
                return Err(CommandError::new(
                    FAILED,
                    format!("cannot write {name}: {error}"),
                ));
            }
        }
    }
    Ok(status)
}

pub(super) fn create(name: &Path, text: &str) -> io::Result<()> {
    // Half a file would be left alone by the next try.
    File::create_new(name)?
        .write_all(text.as_bytes())
        .inspect_err(|_| drop(fs::remove_file(name)))
}
