//! `photofinish serve`: one built-in server, by itself.

use std::path::PathBuf;
use std::process::ExitCode;

use photofinish_contract::{Kind, Options, Serve, launch};

use super::exit::{BAD_CALL, CommandError};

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
    let serve: Serve = match args.kind {
        Kind::Blocking => photofinish_blocking::serve,
        Kind::Async => photofinish_async::serve,
        Kind::Coroutine => photofinish_coroutine::serve,
    };
    Ok(launch(args.kind, &args.options, serve))
}
