//! `photofinish schema`

use std::process::ExitCode;

use super::exit::{CommandError, deliver};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose schema
    #[arg(value_enum)]
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    /// A matrix file, for editors
    Matrix,
    /// results.json
    Results,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, CommandError> {
    match args.file {
        File::Matrix => deliver(&photofinish_matrix::schema())?,
        File::Results => deliver(&photofinish_report::schema())?,
    }
    Ok(ExitCode::SUCCESS)
}
