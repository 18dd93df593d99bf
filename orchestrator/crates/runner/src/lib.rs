//! The runner: a process that does everything that touches a host. The orchestrator has one on
//! each host, and its [`Conductor`] takes them through a trial together.
//!
//! Whatever a runner starts or changes is owned by a value that undoes it when dropped. So the end
//! of its standard input, silence, a signal, an error and a panic all clean up by the same path.

mod conductor;
mod context;
pub mod doctor;
mod handlers;
mod host;
pub mod os;
mod processes;
mod protocol;
mod scratch;
mod services;
mod trial;
mod wire;

use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

pub use self::conductor::{Conductor, News, Newsfeed, PrepareError, Runners, own_sha256};
use self::protocol::{Event, Message, OUTBOX, Request, Time, answer};
pub use self::services::{COMPOSE_FILE, Helper};
use self::wire::{Inbox, Outbox, SILENCE};

/// How the code that runs during a trial was compiled. The commands around it are not optimised.
pub const OPT_LEVEL: &str = env!("BUILD_OPT_LEVEL");
pub const DEBUG_ASSERTIONS: bool = cfg!(debug_assertions);

/// Undoes what a killed run left behind, and says what that was.
pub fn recover() -> Result<Vec<String>> {
    let mut undone = scratch::sweep();
    undone.extend(host::Journal::from_env().recover()?);
    Ok(undone)
}

/// Only a `remote` runner takes silence for the end: a local orchestrator may be suspended.
pub fn main(remote: bool) -> Result<()> {
    let input = std::io::stdin().as_fd().try_clone_to_owned()?;
    let output = std::io::stdout().as_fd().try_clone_to_owned()?;
    let outbox = OUTBOX.get_or_init(|| Outbox::new(output, remote));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    // Children are started from this thread alone: their parent-death signal follows the thread.
    let result = runtime.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let (requests, closed) = read_requests(Inbox::new(input, remote.then_some(SILENCE)));
        tokio::select! {
            biased;
            closed = closed => closed?,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
            result = handlers::handle(requests) => result,
        }
    });
    runtime.shutdown_background();
    outbox.send(&Event::Farewell);
    outbox.flush(Duration::from_secs(2));
    result
}

/// The requests, and word of their end that arrives even in the middle of one.
fn read_requests(mut inbox: Inbox) -> (handlers::Requests<Request>, oneshot::Receiver<Result<()>>) {
    let (sender, requests) = mpsc::unbounded_channel();
    let (close, closed) = oneshot::channel();
    std::thread::spawn(move || {
        let ending = loop {
            match inbox.receive() {
                // Here, so that no other work lengthens the round trip.
                Ok(Some(Message::Request(number, Request::Time))) => {
                    Event::Answer(number, answer(Time::now())).send();
                }
                Ok(Some(Message::Request(number, request))) => _ = sender.send((number, request)),
                Ok(Some(Message::Finish) | None) => break Ok(()),
                Err(error) => break Err(error.context("the orchestrator was lost")),
            }
        };
        let _ = close.send(ending);
    });
    (requests, closed)
}
