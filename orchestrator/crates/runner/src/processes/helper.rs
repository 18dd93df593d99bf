//! A helper process: this same program as a child, which reads and prints lines of JSON.

use std::io::{self, PipeWriter, Write};
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::{ProcessTree, wait_until};

/// For a helper to clean up, as a supervisor does when it resumes and stops its service.
const STOP_LIMIT: Duration = Duration::from_secs(30);

/// The ids of the helpers that have not been dropped.
static HELPERS: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// Dropping it closes its input, and waits until it is gone.
pub(crate) struct HelperProcess {
    /// Never waited for before the drop, so that no other process can get its id.
    child: Child,
    pub pid: i32,
    /// Written to without waiting, so that `Drop` can send. `None` closes it.
    pub input: Option<PipeWriter>,
    output: Lines<BufReader<ChildStdout>>,
}

impl HelperProcess {
    pub(crate) fn start(mut command: Command) -> io::Result<Self> {
        let (reader, input) = io::pipe()?;
        // Its own process group, so that it survives a kill of ours.
        command.process_group(0);
        let mut child = command.stdin(reader).stdout(Stdio::piped()).spawn()?;
        let pid = child.id().expect("not yet waited for") as i32;
        HELPERS.lock().expect("no holder panics").push(pid);
        Ok(Self {
            output: BufReader::new(child.stdout.take().expect("piped above")).lines(),
            child,
            pid,
            input: Some(input),
        })
    }

    pub(crate) fn send(&self, message: &impl Serialize) {
        write_line(self.input.as_ref().expect("open until dropped"), message);
    }

    /// `None` once the helper has ended. Safe to cancel.
    pub(crate) async fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let line = self.output.next_line().await?;
        Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
    }
}

impl Drop for HelperProcess {
    fn drop(&mut self) {
        self.input = None;
        if !wait_until(STOP_LIMIT, || !matches!(self.child.try_wait(), Ok(None))) {
            let _ = self.child.start_kill();
        }
        let mut helpers = HELPERS.lock().expect("no holder panics");
        helpers.retain(|&pid| pid != self.pid);
    }
}

/// A failure to write means that the other end is gone, which reading will show too.
pub(crate) fn write_line(mut stream: impl Write, message: &impl Serialize) {
    let line = serde_json::to_string(message).expect("messages have no map with odd keys");
    let _ = stream.write_all((line + "\n").as_bytes());
}

/// Our descendants that no helper looks after. We adopt them when their helper is killed.
pub(super) fn strays() -> ProcessTree {
    ProcessTree::of_this_process().without(HELPERS.lock().expect("no holder panics").clone())
}
