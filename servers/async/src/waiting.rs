//! What this model lacks for waiting: work that survives cancellation, and cheap timers.

use std::io::{ErrorKind, Result};
use std::pin::Pin;
use std::time::Duration;

use photofinish_contract::SERVICE_TIMEOUT;
use tokio::runtime::Handle;
use tokio::time::{Instant, Sleep};

/// Awaits `work`, and finishes it in a task of its own if the caller is dropped first.
///
/// hyper drops a handler whose client has left. The other servers finish theirs, and a query
/// left running would delay the next user of its connection. Spawning only then keeps a task
/// switch out of every other request.
pub(crate) fn to_the_end<F>(work: F) -> impl Future<Output = F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut unfinished = Unfinished(Some(Box::pin(work)));
    std::future::poll_fn(move |cx| {
        let Unfinished(place) = &mut unfinished;
        // Taken out while it runs, so that work that has panicked is not resumed.
        let mut work = place.take().expect("polled after it finished");
        let poll = work.as_mut().poll(cx);
        if poll.is_pending() {
            *place = Some(work);
        }
        poll
    })
}

struct Unfinished<F: Future<Output: Send> + Send + 'static>(Option<Pin<Box<F>>>);

impl<F: Future<Output: Send> + Send + 'static> Drop for Unfinished<F> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(work);
        }
    }
}

/// tokio would round even a wait of zero up to its next millisecond.
pub(crate) async fn sleep(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}

/// One timer for a connection's life. Postponing it is an atomic write, whereas a new timer for
/// each read takes a lock and often a system call, which the other servers don't pay.
pub(crate) struct Timeout(Pin<Box<Sleep>>);

impl Timeout {
    pub(crate) fn new() -> Timeout {
        Timeout(Box::pin(tokio::time::sleep(SERVICE_TIMEOUT)))
    }

    pub(crate) async fn limit<T>(&mut self, io: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.as_mut().reset(Instant::now() + SERVICE_TIMEOUT);
        tokio::select! {
            biased;
            outcome = io => outcome,
            () = &mut self.0 => Err(ErrorKind::TimedOut.into()),
        }
    }
}
