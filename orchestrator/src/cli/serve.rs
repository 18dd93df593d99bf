//! `photofinish serve`: one built-in server, by itself.

use std::path::PathBuf;
use std::process::ExitCode;

use photofinish_contract::{Kind, Options, launch};

use super::exit::{BAD_CALL, CommandError};
use crate::build_info;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Which server
    kind: Kind,
    /// Also serve the [routes] of this matrix
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub(crate) fn run(mut args: Args) -> Result<ExitCode, CommandError> {
    if let Some(path) = &args.matrix {
        args.options.routes =
            photofinish_matrix::load_routes(path).map_err(|message| CommandError {
                status: BAD_CALL,
                message,
            })?;
    }
    let (serve, _) = build_info::server(args.kind);
    Ok(launch(args.kind, &args.options, serve))
}
