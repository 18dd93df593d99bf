//! Single requests that show a server to give the right answers.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use photofinish_load::{Error, Expect, Reply, Request, ServerAddress, Spec, Walked};
use photofinish_model::advice;
use photofinish_model::plan::{Cell, Server, Traffic};
use photofinish_protocol::Checked;

use super::fault::{fault, of_walk, still_loading, unanswered};
use super::{ServerLocation, readiness, spec};

/// A server that errs, even most of the time, still gets measured, with its errors shown.
const TRIES: u64 = 200;
/// One that is slow and always wrong is given up after this time, once it has had this many tries.
const ENOUGH: (Duration, u64) = (Duration::from_secs(3), 10);
/// A journey leaves data behind, so it is tried less often.
const WALKS: u64 = 5;

pub(crate) async fn probe(
    address: &ServerAddress,
    request: &Request,
    timeout: Duration,
) -> Result<Reply, Error> {
    let (address, request) = (address.clone(), request.clone());
    blocking(move || photofinish_load::probe(&address, &request, timeout)).await
}

pub(super) async fn blocking<T: Send + 'static>(
    send: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let sent = tokio::task::spawn_blocking(send).await;
    sent.map_err(|error| Error::System {
        action: "send a request",
        cause: error.into(),
    })?
}

/// Sends each kind of request of the workload, and checks the reply.
pub(crate) async fn replies(cell: &Cell, location: &ServerLocation, seed: u64) -> Result<Checked> {
    let mut bytes = Vec::new();
    let mut asker = Asker::new(&cell.server, &location.address);
    for stream in &cell.workload.streams {
        let spec = spec::requests(cell, stream, location)?;
        let classes = 0..spec.classes.len();
        match stream.traffic {
            Traffic::Mix => {
                for class in classes {
                    bytes.push(asker.check(&cell.server, &spec, class, seed).await?);
                }
            }
            Traffic::Journey(_) => {
                let walked = asker.walk(spec.clone(), seed).await?;
                if let Some(last) = walked.last().filter(|last| !last.is_ok) {
                    bail!(of_walk(stream, &spec, last));
                }
                let steps = walked.iter().filter(|it| classes.contains(&it.class));
                bytes.extend(steps.flat_map(|it| &it.reply).map(|it| it.sent_bytes));
            }
            // Real traffic has its dead links, so one good reply will do.
            Traffic::Replay(_) => {
                let mut faults = Vec::new();
                for class in classes.clone() {
                    match asker.check(&cell.server, &spec, class, seed).await {
                        Ok(_) => break,
                        Err(fault) => faults.push(fault),
                    }
                }
                if faults.len() == classes.len() {
                    return Err(faults.swap_remove(0));
                }
                bytes.extend(classes.map(|_| 0));
            }
        }
    }
    Ok(Checked {
        waited: asker.waited,
        bytes,
    })
}

/// Asks one server that has just started, and waits for it while it says that it is not ready.
pub(super) struct Asker<'a> {
    address: &'a ServerAddress,
    /// For all its requests together. A built-in server is ready once it answers.
    patience: Duration,
    waited: Duration,
}

impl<'a> Asker<'a> {
    pub(super) fn new(server: &Server, address: &'a ServerAddress) -> Self {
        Self {
            address,
            patience: server
                .builtin()
                .map_or(server.ready_timeout, |_| Duration::ZERO),
            waited: Duration::ZERO,
        }
    }

    /// Returns the size of the reply's body.
    async fn check(
        &mut self,
        server: &Server,
        spec: &Spec,
        class: usize,
        seed: u64,
    ) -> Result<u64> {
        // Other values for each try, since some may name a row that is not there.
        let draw = |tries| spec.sample(class, seed.wrapping_add(tries)).0;
        let (_, mut expect) = spec.sample(class, seed);
        let (Request { method, path, .. }, reply) = self.ask(draw, &expect, spec.timeout).await;
        let request = format!("{method} {path}");
        let reply = reply.map_err(|error| anyhow!(unanswered(&request, &error, spec.timeout)))?;
        if self.is_put_off(&reply, &expect) {
            bail!(still_loading(server, &request, &reply));
        }
        // What a log recorded is allowed, and not demanded.
        if reply.status < 300 {
            expect.status = spec.classes[class].expect.status;
        }
        match fault(&request, &reply, &expect) {
            Some(fault) => bail!(fault),
            None => Ok(reply.sent_bytes),
        }
    }

    /// The first walk through a journey that gets to its end, or else the last.
    pub(super) async fn walk(&mut self, spec: Spec, seed: u64) -> Result<Vec<Walked>, Error> {
        let (started, before, mut tries) = (Instant::now(), self.waited, 0);
        loop {
            let own = Spec {
                seed: seed.wrapping_add(tries),
                ..spec.clone()
            };
            let walked = blocking(move || photofinish_load::walk(&own)).await?;
            let Some(last) = walked.last().filter(|last| !last.is_ok) else {
                return Ok(walked);
            };
            let is_put_off = |reply| self.is_put_off(reply, &Expect::default());
            if last.reply.as_ref().is_ok_and(is_put_off) && self.waited < self.patience {
                readiness::pause(started.elapsed()).await;
                self.waited = before + started.elapsed();
                continue;
            }
            tries += 1;
            if tries == WALKS || started.elapsed() >= spec.timeout {
                return Ok(walked);
            }
        }
    }

    /// Like [`best_reply`].
    pub(super) async fn ask(
        &mut self,
        draw: impl Fn(u64) -> Request,
        expect: &Expect,
        timeout: Duration,
    ) -> (Request, Result<Reply, Error>) {
        let (started, before) = (Instant::now(), self.waited);
        let mut tries = TRIES;
        loop {
            let (request, result) = best_reply(self.address, &draw, expect, timeout, tries).await;
            let is_put_off = matches!(&result, Ok(reply) if self.is_put_off(reply, expect));
            if is_put_off && self.waited < self.patience {
                readiness::pause(started.elapsed()).await;
                (self.waited, tries) = (before + started.elapsed(), 1);
            } else if tries == 1 && !is_put_off && !is_right(&result, expect) {
                // It has finished loading, and gets its usual tries.
                tries = TRIES;
            } else {
                return (request, result);
            }
        }
    }

    fn is_put_off(&self, reply: &Reply, expect: &Expect) -> bool {
        !self.patience.is_zero()
            && advice::means_not_yet(reply.status)
            && expect.status != Some(reply.status)
    }
}

/// The first reply that meets `expect`, or else the outcome of the last try, with its request.
async fn best_reply(
    address: &ServerAddress,
    draw: impl Fn(u64) -> Request,
    expect: &Expect,
    timeout: Duration,
    most_tries: u64,
) -> (Request, Result<Reply, Error>) {
    let started = Instant::now();
    for tries in 1.. {
        let request = draw(tries);
        let result = probe(address, &request, timeout).await;
        let is_enough = started.elapsed()
            >= if tries < ENOUGH.1 {
                timeout
            } else {
                timeout.min(ENOUGH.0)
            };
        if is_right(&result, expect) || tries == most_tries || is_enough {
            return (request, result);
        }
    }
    unreachable!("the loop returns at its last try")
}

fn is_right(result: &Result<Reply, Error>, expect: &Expect) -> bool {
    matches!(result, Ok(reply) if fault("", reply, expect).is_none())
}
