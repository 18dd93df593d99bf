//! Starts a runner on a host, after copying this program there if its cache lacks it.
//!
//! The only word that is run over there is `sh`, which reads the rest from its input. So nothing
//! depends on the login shell, nor on whether the way there joins words or keeps them apart.

use std::io::{BufRead, BufReader as Reader};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use photofinish_model::plan::Reach;
use photofinish_model::units::show_duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::os;
use crate::processes::{self, Log};

const SCRIPT: &str = include_str!("bootstrap.sh");
/// For logging in, and for each step of the copy.
const STEP_LIMIT: Duration = Duration::from_secs(20);
/// What `ssh` takes in at once may still have a slow link to cross.
const COPY_LIMIT: Duration = Duration::from_secs(120);
/// How long `ssh` or a `via` command may outlast its stream.
const LINGER: Duration = Duration::from_secs(1);

/// The way to a runner that has started.
pub(crate) struct RunnerProcess {
    pub child: Child,
    pub input: OwnedFd,
    pub output: OwnedFd,
    /// A local runner writes to our standard error instead.
    pub stderr: Option<StderrTail>,
}

/// The end of a command's standard error.
pub(crate) struct StderrTail {
    text: Arc<Mutex<String>>,
    ended: mpsc::Receiver<()>,
}

impl StderrTail {
    fn gather(stream: OwnedFd) -> Self {
        let (text, (end, ended)) = (Arc::new(Mutex::new(String::new())), mpsc::channel());
        let shared = text.clone();
        std::thread::spawn(move || {
            let lines = Reader::new(std::fs::File::from(stream)).split(b'\n');
            for line in lines.map_while(Result::ok) {
                let mut text = shared.lock().expect("no holder panics");
                *text = Log::tail(&format!("{text}\n{}", String::from_utf8_lossy(&line)));
            }
            drop(end);
        });
        Self { text, ended }
    }

    /// Indented lines to follow a message, if there are any.
    pub(crate) fn last(&self) -> String {
        let _ = self.ended.recv_timeout(Duration::from_millis(200));
        let text = self.text.lock().expect("no holder panics");
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.map(|line| format!("\n    {line}")).collect()
    }
}

fn own_program() -> Result<Vec<u8>> {
    std::fs::read(os::OWN_PROGRAM).context("cannot read this program")
}

pub fn own_sha256() -> Result<&'static str> {
    static SHA256: OnceLock<String> = OnceLock::new();
    if let Some(known) = SHA256.get() {
        return Ok(known);
    }
    let program = own_program()?;
    Ok(SHA256.get_or_init(|| photofinish_model::files::sha256(&program)))
}

fn command(reach: &Reach) -> Result<Command> {
    let (mut command, last);
    match reach {
        Reach::Local => (command, last) = (processes::photofinish(), "runner"),
        Reach::Ssh(words) => {
            let (destination, options) = words.split_last().context("`ssh` is empty")?;
            (command, last) = (Command::new("ssh"), "sh");
            // No prompt, and no terminal to mangle the stream. Keys and host keys are the user's.
            command.args(["-o", "BatchMode=yes", "-o", "RemoteCommand=none"]);
            command.args(options).args(["-T", "--", destination]);
        }
        Reach::Via(words) => {
            let (program, arguments) = words.split_first().context("`via` is empty")?;
            (command, last) = (Command::new(program), "sh");
            command.args(arguments);
        }
    }
    // Its own process group, so that Ctrl-C and a kill of our group leave it free to clean up.
    command.arg(last).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    Ok(command)
}

/// Kills a process group in which no runner has started yet.
struct KillGroupOnDrop(Option<u32>);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            os::kill_group(group as i32);
        }
    }
}

/// The error of a remote host follows its name: "… cannot be reached".
pub(crate) async fn reach(reach: &Reach, on_copy: impl FnOnce()) -> Result<RunnerProcess> {
    let (mut command, is_remote) = (command(reach)?, *reach != Reach::Local);
    if is_remote {
        command.stderr(Stdio::piped());
    }
    let program = command.as_std().get_program().display().to_string();
    let mut child = command.spawn().with_context(|| match reach {
        Reach::Local => "cannot start the runner".into(),
        _ => format!("cannot be reached: cannot start `{program}`"),
    })?;
    let mut kill_group = KillGroupOnDrop(child.id());
    let mut login = Login {
        input: child.stdin.take().expect("piped above"),
        output: BufReader::new(child.stdout.take().expect("piped above")),
        mark: format!("{:016x}", rand::random::<u64>()),
    };
    let stderr = child.stderr.take().map(|errors| errors.into_owned_fd());
    let stderr = stderr.transpose()?.map(StderrTail::gather);
    if is_remote && let Err(error) = login.start_runner(on_copy).await {
        let error = match error {
            Some(error) => format!("{error:#}"),
            None => format!(
                "cannot be reached: `{program}` {}",
                ending(&mut child).await
            ),
        };
        drop(kill_group);
        let said = tokio::task::spawn_blocking(|| stderr.map(|stderr| stderr.last()));
        bail!("{error}{}", said.await?.unwrap_or_default());
    }
    kill_group.0 = None;
    // The runner says nothing before it is asked, so only heartbeats can be left in the buffer.
    Ok(RunnerProcess {
        child,
        input: login.input.into_owned_fd()?,
        output: login.output.into_inner().into_owned_fd()?,
        stderr,
    })
}

/// Waits for a runner whose stream has ended, and returns whether it cleaned up.
pub(super) async fn await_exit(mut child: Child, is_remote: bool, has_finished: bool) -> bool {
    if !is_remote {
        return child.wait().await.is_ok_and(|status| status.success());
    }
    let limit = if has_finished { LINGER } else { Duration::ZERO };
    if timeout(limit, child.wait()).await.is_err() {
        // Not its group: behind `via`, the runner may be in there, and still cleaning up.
        if let Some(pid) = child.id() {
            let _ = os::signal(pid as i32, os::Signal::Terminate);
        }
        if timeout(LINGER, child.wait()).await.is_err() {
            let _ = child.start_kill();
        }
    }
    has_finished
}

/// How a command ended that should have started a shell.
async fn ending(child: &mut Child) -> String {
    let Ok(Ok(status)) = timeout(Duration::from_secs(2), child.wait()).await else {
        return "closed its output".into();
    };
    match status.code() {
        Some(0) => {
            "ended without passing its input on. `kubectl exec` and `docker exec` need -i".into()
        }
        Some(126 | 127) => format!("ended ({status}). The host needs a POSIX `sh`"),
        _ => format!("ended ({status})"),
    }
}

struct Login {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// Starts the script's own lines, among whatever else the login prints.
    mark: String,
}

impl Login {
    /// The error is `None` if the stream ended without a reason.
    async fn start_runner(&mut self, on_copy: impl FnOnce()) -> Result<(), Option<anyhow::Error>> {
        let system = os::system();
        let size = std::fs::metadata(os::OWN_PROGRAM).context("cannot read this program")?;
        let script = SCRIPT
            .replace("@MARK@", &self.mark)
            .replace("@SYSTEM@", &system)
            .replace("@SHA256@", own_sha256()?)
            .replace("@SIZE@", &size.len().to_string());
        self.send(script.as_bytes()).await?;
        let mut said = self.read_line(STEP_LIMIT).await?;
        if said.as_deref() == Some("send") {
            on_copy();
            self.send(&own_program()?).await?;
            said = self.read_line(COPY_LIMIT).await?;
        }
        let said = said.ok_or(None)?;
        Err(Some(match said.split_once(' ').unwrap_or((&said, "")) {
            ("ready", _) => return Ok(()),
            ("foreign", theirs) => anyhow!(
                "cannot run this photofinish: it is {theirs}, and the program is for {system}. \
                Start the run from a machine of its kind"
            ),
            ("unrunnable", folder) => anyhow!(
                "cannot run this photofinish. If its C library is older than this machine's, or \
                is not glibc, build photofinish on a system like it. If {folder} is mounted \
                noexec, set XDG_CACHE_HOME there to another folder"
            ),
            ("unwritable", folder) => anyhow!(
                "cannot store photofinish in {folder}: make room, or set XDG_CACHE_HOME there to \
                another folder"
            ),
            _ => anyhow!(
                "got a damaged copy of photofinish: the way there has to pass bytes unchanged, \
                with no terminal"
            ),
        }))
    }

    /// If the far side stops reading, what it has said tells why.
    async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(64 << 10) {
            match timeout(STEP_LIMIT, self.input.write_all(piece)).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => break,
                Err(_) => match self.read_line(Duration::from_millis(100)).await {
                    Ok(Some(said)) => bail!("stopped taking the copy of photofinish ({said})"),
                    _ => bail!("stopped taking the copy of photofinish"),
                },
            }
        }
        Ok(())
    }

    /// The script's next line, or `None` at the end of the stream.
    async fn read_line(&mut self, limit: Duration) -> Result<Option<String>> {
        let hearing = async {
            let mut line = Vec::new();
            while self.output.read_until(b'\n', &mut line).await? > 0 {
                if let Some(said) = String::from_utf8_lossy(&line).strip_prefix(&self.mark) {
                    return Ok(Some(said.trim().to_owned()));
                }
                line.clear();
            }
            Ok(None)
        };
        let waited = show_duration(limit);
        let heard = timeout(limit, hearing).await.ok();
        heard.with_context(|| format!("cannot be reached: no answer within {waited}"))?
    }
}
