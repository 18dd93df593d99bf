//! The `photofinish` command.

mod build_info;
mod bundle;
mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
