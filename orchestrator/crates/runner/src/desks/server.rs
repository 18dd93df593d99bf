//! The desk of the server under test.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;
use photofinish_model::plan::{Program, Server};
use photofinish_model::record::Listener;

use crate::processes::{self, Log};
use crate::protocol::{Aim, Answer, Environment, ServerOrder, Started, answer, note};
use crate::site::Site;
use crate::trial::{RunningServer, build, listeners};

#[derive(Default)]
pub(crate) struct ServerDesk {
    running: Option<RunningServer>,
    log: Option<Log>,
    /// Those that listened on its port when it was ready.
    sockets: BTreeSet<u64>,
    /// The servers that have been reported for listening too widely.
    exposed: HashSet<String>,
}

impl ServerDesk {
    pub(crate) async fn obey(&mut self, site: &Site, order: ServerOrder) -> Answer {
        let server = |cell: usize| &site.plan.cells[cell].server;
        match order {
            ServerOrder::Require { cell } => answer(build::require(site, server(cell)).await?),
            ServerOrder::Build { cell, lent } => {
                answer(build::build(site, server(cell), lent).await?)
            }
            ServerOrder::Start { cell, lent } => answer(self.start(site, cell, lent).await?),
            ServerOrder::Watch { stage } => {
                let never = std::future::pending::<Result<()>>();
                match &mut self.running {
                    Some(running) => answer(running.during(&stage, never).await?),
                    None => answer(never.await?),
                }
            }
            ServerOrder::Recheck { cell } => {
                let Some(running) = &mut self.running else {
                    return answer(());
                };
                let (port, family) = (running.place.port, site.guests());
                let checking =
                    async { listeners::recheck(server(cell), port, &self.sockets, &family) };
                answer(running.during("under load", checking).await?)
            }
            ServerOrder::Stop { cell } => answer(self.stop(server(cell))),
        }
    }

    async fn start(&mut self, site: &Site, index: usize, lent: Environment) -> Result<Started> {
        let cell = &site.plan.cells[index];
        let mut started = Started {
            aim: Aim {
                cell: index,
                target: None,
            },
            listener: Listener::External,
            after: Duration::ZERO,
            workers: None,
            cpus: cell.server.cpus.map(|_| site.server_cpus(cell)),
        };
        if let Program::Url(_) = cell.server.program {
            return Ok(started);
        }
        let log = self.log.insert(Log::create(site.scratch.path())?);
        let running = RunningServer::start(site, cell, lent, log)?;
        let running = self.running.insert(running);
        (started.after, started.workers) = running.await_readiness(&cell.server).await?;
        started.aim.target = Some(running.place.target.clone());
        let port = running.place.port;
        self.sockets = processes::listening(port);
        started.listener = listeners::ownership(&cell.server, port, &self.sockets, &site.guests())?;
        let name = &cell.server.name;
        if let Some(address) = site.address
            && let Some(wider) = listeners::wider(port, address)
            && self.exposed.insert(name.clone())
        {
            note(format!(
                "warning: `{name}` listens on {wider}, and not only on {address}: have it bind \
                $HOST, or pass it {{host}}"
            ));
        }
        Ok(started)
    }

    /// Returns its output.
    fn stop(&mut self, server: &Server) -> String {
        if let Some(port) = self.running.take().map(|running| running.place.port)
            && server.builtin().is_none()
            && !processes::listening(port).is_empty()
        {
            note(format!(
                "port {port} is still open after `{}` was stopped, by a process that is not ours to stop",
                server.name
            ));
        }
        self.log.take().map_or_else(String::new, |log| log.text())
    }
}
