//! A runner at work: each order goes to the desk that carries it out.

mod host;
mod load;
mod server;
mod services;

use anyhow::{Result, bail};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use self::host::HostHandler;
use self::load::LoadHandler;
use self::server::ServerHandler;
use self::services::ServicesHandler;
use super::context::HostContext;
use super::processes::ProcessTree;
use super::protocol::{Answer, Event, Request, answer};

/// Each with its number.
pub(crate) type Requests<T> = UnboundedReceiver<(u64, T)>;

/// Dropped from the top down.
#[derive(Default)]
struct Handlers {
    load: LoadHandler,
    server: ServerHandler,
    host: HostHandler,
    services: ServicesHandler,
    _strays: Strays,
}

/// Stops whatever its owner lost track of.
#[derive(Default)]
struct Strays;

impl Drop for Strays {
    fn drop(&mut self) {
        ProcessTree::default().stop(None);
    }
}

pub(crate) async fn handle(mut requests: Requests<Request>) -> Result<()> {
    let context = loop {
        let (number, opening) = match requests.recv().await {
            Some((number, Request::Open(opening))) => (number, opening),
            Some(_) => bail!("an order came out of turn"),
            None => return Ok(()),
        };
        match HostContext::open(*opening) {
            Ok(context) => {
                Event::Answer(number, answer(context.opened())).send();
                break context;
            }
            Err(error) => Event::Answer(number, Err(error.into())).send(),
        }
    };

    let mut handlers = Handlers::default();
    let ((to_load, load), (to_server, server)) = (unbounded_channel(), unbounded_channel());
    let ((to_host, host), (to_services, services)) = (unbounded_channel(), unbounded_channel());
    let sorting = async {
        while let Some((number, request)) = requests.recv().await {
            match request {
                Request::Load(request) => _ = to_load.send((number, request)),
                Request::Server(request) => _ = to_server.send((number, request)),
                Request::Host(request) => _ = to_host.send((number, request)),
                Request::Services(request) => _ = to_services.send((number, request)),
                Request::Open(_) | Request::Time => bail!("an order came out of turn"),
            }
        }
        Ok(())
    };
    tokio::select! {
        result = sorting => result,
        () = serve(load, async |request| handlers.load.handle(&context, request).await) => Ok(()),
        () = serve(server, async |request| handlers.server.handle(&context, request).await) => Ok(()),
        () = serve(host, async |request| handlers.host.handle(&context, request).await) => Ok(()),
        () = serve(services, async |request| handlers.services.handle(&context, request).await) => Ok(()),
    }
}

/// Works on one order at a time, and drops it unanswered when the next comes.
async fn serve<T>(mut requests: Requests<T>, mut work: impl AsyncFnMut(T) -> Answer) {
    let mut next = requests.recv().await;
    while let Some((number, request)) = next {
        next = tokio::select! {
            biased;
            answer = work(request) => {
                Event::Answer(number, answer).send();
                requests.recv().await
            }
            next = requests.recv() => next,
        };
    }
}
