//! A runner at work: each order goes to the desk that carries it out.

mod host;
mod load;
mod server;
mod services;

use anyhow::{Result, bail};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use self::host::HostDesk;
use self::load::LoadDesk;
use self::server::ServerDesk;
use self::services::ServicesDesk;
use super::processes::Family;
use super::protocol::{Answer, Event, Order, answer};
use super::site::Site;

/// Each with its number.
pub(crate) type Orders<T> = UnboundedReceiver<(u64, T)>;

/// Dropped from the top down.
#[derive(Default)]
struct Desks {
    load: LoadDesk,
    server: ServerDesk,
    host: HostDesk,
    services: ServicesDesk,
    _strays: Strays,
}

/// Stops whatever its owner lost track of.
#[derive(Default)]
struct Strays;

impl Drop for Strays {
    fn drop(&mut self) {
        Family::default().stop(None);
    }
}

pub(crate) async fn obey(mut orders: Orders<Order>) -> Result<()> {
    let site = loop {
        let (number, opening) = match orders.recv().await {
            Some((number, Order::Open(opening))) => (number, opening),
            Some(_) => bail!("an order came out of turn"),
            None => return Ok(()),
        };
        match Site::open(*opening) {
            Ok(site) => {
                Event::Answer(number, answer(site.opened())).send();
                break site;
            }
            Err(error) => Event::Answer(number, Err(error.into())).send(),
        }
    };

    let mut desks = Desks::default();
    let ((to_load, load), (to_server, server)) = (unbounded_channel(), unbounded_channel());
    let ((to_host, host), (to_services, services)) = (unbounded_channel(), unbounded_channel());
    let sorting = async {
        while let Some((number, order)) = orders.recv().await {
            match order {
                Order::Load(order) => _ = to_load.send((number, order)),
                Order::Server(order) => _ = to_server.send((number, order)),
                Order::Host(order) => _ = to_host.send((number, order)),
                Order::Services(order) => _ = to_services.send((number, order)),
                Order::Open(_) | Order::Time => bail!("an order came out of turn"),
            }
        }
        Ok(())
    };
    tokio::select! {
        result = sorting => result,
        () = serve(load, async |order| desks.load.obey(&site, order).await) => Ok(()),
        () = serve(server, async |order| desks.server.obey(&site, order).await) => Ok(()),
        () = serve(host, async |order| desks.host.obey(&site, order).await) => Ok(()),
        () = serve(services, async |order| desks.services.obey(&site, order).await) => Ok(()),
    }
}

/// Works on one order at a time, and drops it unanswered when the next comes.
async fn serve<T>(mut orders: Orders<T>, mut work: impl AsyncFnMut(T) -> Answer) {
    let mut next = orders.recv().await;
    while let Some((number, order)) = next {
        next = tokio::select! {
            biased;
            answer = work(order) => {
                Event::Answer(number, answer).send();
                orders.recv().await
            }
            next = orders.recv() => next,
        };
    }
}
