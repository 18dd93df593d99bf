//! Exit statuses, and output that survives a closed pipe.

use std::io::Write;
use std::process::ExitCode;

use photofinish_model::units::printable;

pub(crate) const FAILED: u8 = 1;
pub(crate) const BAD_CALL: u8 = 2;
pub(crate) const SLOWER: u8 = 3;
pub(crate) const INTERRUPTED: u8 = 130;
pub(crate) const TERMINATED: u8 = 143;

pub(crate) struct CommandError {
    pub status: u8,
    /// Laid out in full, `error:` and all.
    pub message: String,
}

impl CommandError {
    pub(crate) fn new(status: u8, message: impl std::fmt::Display) -> Self {
        Self {
            status,
            message: format!("error: {message:#}"),
        }
    }

    pub(crate) fn report(self) -> ExitCode {
        say(&self.message);
        self.status.into()
    }
}

pub(crate) trait OrExit<T> {
    fn or_exit(self, status: u8) -> Result<T, CommandError>;
}

impl<T> OrExit<T> for anyhow::Result<T> {
    fn or_exit(self, status: u8) -> Result<T, CommandError> {
        self.map_err(|error| CommandError::new(status, error))
    }
}

/// A result, to standard output.
pub(crate) fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", printable(text.trim_end()));
}

/// A result that is saved nowhere else, so that failing to write it is failing.
pub(crate) fn deliver(text: &str) -> Result<(), CommandError> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(CommandError::new(
            FAILED,
            format!("cannot write the results: {error}"),
        )),
        _ => Ok(()),
    }
}

/// Progress or a warning, to standard error.
pub(crate) fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(text.trim_end()));
}
