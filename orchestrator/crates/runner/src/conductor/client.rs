//! The orchestrator's end of one runner.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::News;
use super::reach::{RunnerProcess, StderrTail};
use crate::os::{self, Signal};
use crate::protocol::{Answer, Event, Message, Request, Time};
use crate::trial::TrialError;
use crate::wire::{Inbox, Outbox, SILENCE};

/// How long `ssh` or a `via` command may outlast its stream.
const LINGER: Duration = Duration::from_secs(1);

type Waiting = Arc<Mutex<HashMap<u64, oneshot::Sender<(Answer, Time)>>>>;

pub(crate) struct RunnerClient {
    child: tokio::process::Child,
    is_remote: bool,
    outbox: Outbox,
    next_number: AtomicU64,
    waiting: Waiting,
    /// Whether the runner said farewell, once its stream has ended or fallen silent.
    ended: oneshot::Receiver<bool>,
}

impl RunnerClient {
    /// `name` is that of the host, where the plan has hosts.
    pub(crate) fn new(
        process: RunnerProcess,
        name: Option<String>,
        news: mpsc::UnboundedSender<News>,
    ) -> Self {
        let is_remote = process.stderr.is_some();
        let (waiting, (end, ended)) = (Waiting::default(), oneshot::channel());
        let inbox = Inbox::new(process.output, is_remote.then_some(SILENCE));
        let receiver = Receiver {
            name,
            news,
            waiting: waiting.clone(),
            stderr: process.stderr,
        };
        std::thread::spawn(move || end.send(receiver.listen(inbox)));
        Self {
            child: process.child,
            is_remote,
            outbox: Outbox::new(process.input, is_remote),
            next_number: AtomicU64::new(0),
            waiting,
            ended,
        }
    }

    /// Sends the request at once. The answer comes with the time of its arrival. A runner that is
    /// lost never answers: that comes as [`News::Lost`].
    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        request: Request,
    ) -> impl Future<Output = Result<(T, Time), TrialError>> + use<T> {
        let (number, (sender, answer)) =
            (self.next_number.fetch_add(1, Relaxed), oneshot::channel());
        let mut waiting = self.waiting.lock().expect("no holder panics");
        waiting.retain(|_, sender| !sender.is_closed());
        waiting.insert(number, sender);
        drop(waiting);
        self.outbox.send(&Message::Request(number, request));
        async move {
            let Ok((answer, arrived)) = answer.await else {
                return std::future::pending().await;
            };
            let answer =
                serde_json::from_str(&answer?).context("cannot read the runner's answer")?;
            Ok((answer, arrived))
        }
    }

    /// Sends the request to finish at once. The future says whether the runner cleaned up.
    pub(crate) fn finish(self) -> impl Future<Output = bool> {
        let Self {
            mut child,
            is_remote,
            outbox,
            ended,
            ..
        } = self;
        outbox.send(&Message::Finish);
        drop(outbox);
        async move {
            let said_farewell = ended.await.unwrap_or(false);
            if !is_remote {
                return child.wait().await.is_ok_and(|status| status.success());
            }
            let limit = if said_farewell {
                LINGER
            } else {
                Duration::ZERO
            };
            if timeout(limit, child.wait()).await.is_err() {
                // Not its group: behind `via`, the runner may be in there, and still cleaning up.
                if let Some(pid) = child.id() {
                    let _ = os::signal(pid as i32, Signal::Terminate);
                }
                if timeout(LINGER, child.wait()).await.is_err() {
                    let _ = child.start_kill();
                }
            }
            said_farewell
        }
    }
}

struct Receiver {
    name: Option<String>,
    news: mpsc::UnboundedSender<News>,
    waiting: Waiting,
    stderr: Option<StderrTail>,
}

impl Receiver {
    /// Returns whether the runner said farewell.
    fn listen(self, mut inbox: Inbox) -> bool {
        let (said_farewell, why) = loop {
            let news = match inbox.receive() {
                Ok(Some(Event::Answer(number, answer))) => {
                    let caller = self
                        .waiting
                        .lock()
                        .expect("no holder panics")
                        .remove(&number);
                    let _ = caller.map(|caller| caller.send((answer, Time::now())));
                    continue;
                }
                Ok(Some(Event::Note(text))) => News::Note(self.signed(text)),
                Ok(Some(Event::Recent(replies))) => News::Recent(replies),
                Ok(Some(Event::Download { done, total, ended })) => {
                    News::Download { done, total, ended }
                }
                Ok(Some(Event::Farewell)) => break (true, "the runner ended unexpectedly".into()),
                Ok(None) => break (false, "the runner ended unexpectedly".into()),
                Err(error) => break (false, format!("{error:#}")),
            };
            let _ = self.news.send(news);
        };
        let said = self.stderr.as_ref().map(StderrTail::last);
        let why = why + &said.unwrap_or_default();
        let _ = self.news.send(News::Lost(match &self.name {
            Some(name) => format!("host `{name}` was lost: {why}"),
            None => why,
        }));
        said_farewell
    }

    fn signed(&self, note: String) -> String {
        match (&self.name, note.strip_prefix("warning: ")) {
            (None, _) => note,
            (Some(name), Some(warning)) => format!("warning: {name}: {warning}"),
            (Some(name), None) => format!("{name}: {note}"),
        }
    }
}
