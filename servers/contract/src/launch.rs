//! What happens around a server in its process: settings, limits and the exit status.

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::{Kind, Options, Settings};

/// A server. It runs until a signal ends the process, so it returns only with an error.
pub type Serve = fn(&Settings) -> io::Result<()>;

/// The whole of a server's own binary.
pub fn main(kind: Kind, serve: Serve) -> ExitCode {
    /// One of photofinish's built-in servers
    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        options: Options,
    }
    launch(kind, &Cli::parse().options, serve)
}

/// Runs a server. The status is 2 for bad settings, and 1 when it cannot start or go on.
pub fn launch(kind: Kind, options: &Options, serve: Serve) -> ExitCode {
    let env = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    let settings = match Settings::new(kind, options, env) {
        Ok(settings) => settings,
        Err(mistake) => {
            eprintln!("error: {mistake}");
            return ExitCode::from(2);
        }
    };
    raise_descriptor_limit();
    if let Err(error) = serve(&settings) {
        eprintln!("error: {error}");
    }
    ExitCode::FAILURE
}

fn raise_descriptor_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        eprintln!("warning: cannot raise the limit on open files: {error}");
    }
}

/// Words a failure to bind or listen, alike for every server.
pub fn cannot_listen(address: SocketAddr, error: io::Error) -> io::Error {
    let cause = match error.kind() {
        io::ErrorKind::AddrInUse => "the port is already in use; choose another --port".into(),
        _ => error.to_string(),
    };
    io::Error::new(error.kind(), format!("cannot listen on {address}: {cause}"))
}
