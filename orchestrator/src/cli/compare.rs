//! `photofinish compare`

use std::path::PathBuf;
use std::process::ExitCode;

use photofinish_model::store;

use super::exit::{BAD_CALL, CommandError, OrExit, print};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The results folder of the earlier run
    old: PathBuf,
    /// The results folder of the later run
    new: PathBuf,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, CommandError> {
    let old = store::read(&args.old).or_exit(BAD_CALL)?;
    let new = store::read(&args.new).or_exit(BAD_CALL)?;
    print(&photofinish_report::compare(&old, &new));
    Ok(ExitCode::SUCCESS)
}
