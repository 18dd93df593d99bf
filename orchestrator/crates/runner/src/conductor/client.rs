//! The conductor's end of one runner: it numbers the requests, and matches responses to them.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::LocalBoxFuture;
use photofinish_protocol::{FromRunner, News, Request, Response, Time, ToRunner};
use tokio::sync::{mpsc, oneshot};

use super::reach::RunnerProcess;
use crate::wire::{Receiver, SILENCE, Sender};

/// Who waits for the response to each request, by its number.
type Waiting = HashMap<u64, oneshot::Sender<(Response, Time)>>;

/// Takes what one runner says, on any thread.
#[derive(Clone)]
pub(super) struct Inbox {
    /// That of the host, where the plan has hosts.
    name: Option<String>,
    news: mpsc::UnboundedSender<News>,
    waiting: Arc<Mutex<Waiting>>,
}

impl Inbox {
    pub(super) fn new(name: Option<String>, news: mpsc::UnboundedSender<News>) -> Self {
        let waiting = Arc::default();
        Self {
            name,
            news,
            waiting,
        }
    }

    pub(super) fn respond(&self, number: u64, response: Response) {
        let mut waiting = self.waiting.lock().expect("no holder panics");
        if let Some(caller) = waiting.remove(&number) {
            let _ = caller.send((response, Time::now()));
        }
    }

    /// Passes it on, with the host's name where it is text.
    pub(super) fn news(&self, news: News) {
        let _ = self.news.send(match (&self.name, news) {
            (Some(name), News::Note(note)) => News::Note(match note.strip_prefix("warning: ") {
                Some(warning) => format!("warning: {name}: {warning}"),
                None => format!("{name}: {note}"),
            }),
            (Some(name), News::Lost(why)) => News::Lost(format!("host `{name}` was lost: {why}")),
            (_, news) => news,
        });
    }
}

pub(super) struct RunnerClient {
    send: Box<dyn Fn(ToRunner)>,
    inbox: Inbox,
    next_number: Cell<u64>,
    /// Resolves once the runner has ended, with whether it cleaned up.
    ending: LocalBoxFuture<'static, bool>,
}

impl RunnerClient {
    pub(super) fn new(
        send: Box<dyn Fn(ToRunner)>,
        inbox: Inbox,
        ending: LocalBoxFuture<'static, bool>,
    ) -> Self {
        Self {
            send,
            inbox,
            next_number: Cell::new(0),
            ending,
        }
    }

    pub(super) fn of_process(process: RunnerProcess, inbox: Inbox) -> Self {
        let RunnerProcess {
            child,
            input,
            output,
            stderr,
        } = process;
        let is_remote = stderr.is_some();
        let mut receiver = Receiver::new(output, is_remote.then_some(SILENCE));
        let (listening, (end, ended)) = (inbox.clone(), oneshot::channel());
        std::thread::spawn(move || {
            let last = loop {
                match receiver.receive() {
                    Ok(Some(FromRunner::Response(number, response))) => {
                        listening.respond(number, response)
                    }
                    Ok(Some(FromRunner::News(news))) => listening.news(news),
                    Ok(Some(FromRunner::Finished)) => break Ok(true),
                    Ok(None) => break Ok(false),
                    Err(error) => break Err(format!("{error:#}")),
                }
            };
            let has_finished = last == Ok(true);
            let why = last.err().unwrap_or("the runner ended unexpectedly".into());
            let said = stderr.map(|stderr| stderr.last()).unwrap_or_default();
            listening.news(News::Lost(why + &said));
            end.send(has_finished)
        });
        let ending = async move {
            let has_finished = ended.await.unwrap_or(false);
            super::reach::await_exit(child, is_remote, has_finished).await
        };
        let sender = Sender::new(input, is_remote);
        let send = Box::new(move |message| sender.send(&message));
        Self::new(send, inbox, Box::pin(ending))
    }

    /// Sends the request at once. The response comes with the time of its arrival. A runner that
    /// is lost never responds: that comes as [`News::Lost`].
    pub(super) fn call(&self, request: Request) -> impl Future<Output = (Response, Time)> + use<> {
        let number = self.next_number.replace(self.next_number.get() + 1);
        let (sender, response) = oneshot::channel();
        let mut waiting = self.inbox.waiting.lock().expect("no holder panics");
        waiting.retain(|_, sender| !sender.is_closed());
        waiting.insert(number, sender);
        drop(waiting);
        (self.send)(ToRunner::Request(number, request));
        async move {
            match response.await {
                Ok(response) => response,
                Err(_) => std::future::pending().await,
            }
        }
    }

    /// Tells the runner to finish at once. The future says whether it cleaned up.
    pub(super) fn finish(self) -> impl Future<Output = bool> {
        (self.send)(ToRunner::Finish);
        self.ending
    }
}
