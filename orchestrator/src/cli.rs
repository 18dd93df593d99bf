//! The command line.

mod compare;
mod completions;
mod doctor;
mod download;
mod exit;
mod fetch;
mod gate;
mod implied;
mod init;
mod load;
mod profile;
mod progress;
mod race;
mod report;
mod reproduce;
mod run;
mod schema;
mod serve;
mod versus;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::exit::{CommandError, OrExit, print};

#[derive(Parser)]
#[command(name = "photofinish", version, about, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  photofinish run --quick
  photofinish versus 'node old.js' 'node new.js'
  photofinish init
  photofinish doctor
  photofinish matrix.toml --servers blocking,async --set run.rounds=10
  photofinish reproduce db-slow --quick
  photofinish load http://127.0.0.1:8080/ -c 100 -d 10s";

#[derive(Subcommand)]
enum Command {
    /// Race the servers of a matrix (`run` may be left out before a .toml file or a path)
    Run(run::Args),
    /// Race commands or URLs against each other, with no matrix file
    Versus(Box<versus::Args>),
    /// Run a published study and print it beside the published table
    Reproduce(reproduce::Args),
    /// Get the toolchains that a study or a matrix lacks
    Fetch(fetch::Args),
    /// Count the lines of each built-in server's handlers and I/O
    Lines,
    /// Load one URL and report its throughput and latency (`load` may be left out before a URL)
    Load(Box<load::Args>),
    /// Start one built-in server on loopback
    Serve(serve::Args),
    /// Rebuild the reports of a saved run, or export it for another tool
    Report(report::Args),
    /// Set two saved runs side by side
    Compare(compare::Args),
    /// Print the JSON Schema of a matrix file or of results.json
    Schema(schema::Args),
    /// Write a starter matrix.toml in this folder
    Init(init::Args),
    /// Check whether this machine is fit to measure on, and measure its noise
    Doctor,
    /// Print a shell's completions
    Completions(completions::Args),
    /// Undo the host settings that a killed run left behind
    Restore,
    /// The child process that does a run's work on one host
    #[command(hide = true)]
    Runner {
        /// Send heartbeats, and take silence for the end of the run
        #[arg(long)]
        remote: bool,
        /// Only print the SHA-256 of this program
        #[arg(long)]
        sha256: bool,
    },
    #[command(flatten)]
    Helper(photofinish_runner::Helper),
}

pub(crate) fn main() -> ExitCode {
    // Children are started through /proc/self/exe, and `top` would call them `exe`.
    photofinish_runner::os::name_process(c"photofinish");
    photofinish_model::secrets::learn_environment();
    exit::settle(parse_and_carry_out().unwrap_or_else(CommandError::report))
}

fn parse_and_carry_out() -> Result<ExitCode, CommandError> {
    let args = implied::spelt_out(std::env::args_os().collect()).or_exit(exit::BAD_CALL)?;
    match Cli::try_parse_from(args) {
        Ok(cli) => carry_out(cli.command),
        Err(mistake) if mistake.use_stderr() => Err(CommandError {
            status: exit::BAD_CALL,
            message: mistake.to_string(),
        }),
        Err(help) => {
            exit::deliver(&help.to_string());
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn carry_out(command: Command) -> Result<ExitCode, CommandError> {
    match command {
        Command::Run(args) => run::run(args),
        Command::Versus(args) => versus::run(*args),
        Command::Reproduce(args) => reproduce::run(args),
        Command::Fetch(args) => fetch::run(args),
        Command::Lines => Ok(lines()),
        Command::Load(args) => Ok(load::run(*args)),
        Command::Serve(args) => serve::run(args),
        Command::Report(args) => report::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Init(args) => init::run(args),
        Command::Doctor => doctor::run(),
        Command::Completions(args) => completions::run(args),
        Command::Restore => restore(),
        Command::Helper(helper) => ended(helper.main()),
        Command::Runner { sha256: true, .. } => ended(photofinish_runner::own_sha256().map(print)),
        Command::Runner { remote, .. } => ended(photofinish_runner::main(remote)),
    }
}

fn ended(result: anyhow::Result<()>) -> Result<ExitCode, CommandError> {
    result.map(|()| ExitCode::SUCCESS).or_exit(exit::FAILED)
}

fn lines() -> ExitCode {
    print(&photofinish_report::lines(&crate::build_info::this_build()));
    ExitCode::SUCCESS
}

fn restore() -> Result<ExitCode, CommandError> {
    let undone = photofinish_runner::restore().or_exit(exit::FAILED)?;
    print(&if undone.is_empty() {
        "nothing to restore".into()
    } else {
        undone.join("\n")
    });
    Ok(ExitCode::SUCCESS)
}
