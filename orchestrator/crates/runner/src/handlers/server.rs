//! The desk of the server under test.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;
use photofinish_model::plan::{Program, Server};
use photofinish_model::record::Listener;

use crate::context::HostContext;
use crate::os;
use crate::processes::Log;
use crate::protocol::{Answer, CellAddress, Environment, ServerRequest, Started, answer, note};
use crate::trial::{RunningServer, build, listeners};

#[derive(Default)]
pub(crate) struct ServerHandler {
    running: Option<RunningServer>,
    log: Option<Log>,
    /// Those that listened on its port when it was ready.
    sockets: BTreeSet<u64>,
    /// The servers that have been reported for listening too widely.
    exposed: HashSet<String>,
}

impl ServerHandler {
    pub(crate) async fn handle(&mut self, context: &HostContext, request: ServerRequest) -> Answer {
        let server = |cell: usize| &context.plan.cells[cell].server;
        match request {
            ServerRequest::Require { cell } => answer(build::require(context, server(cell)).await?),
            ServerRequest::Build { cell, environment } => {
                answer(build::build(context, server(cell), environment).await?)
            }
            ServerRequest::Start { cell, environment } => {
                answer(self.start(context, cell, environment).await?)
            }
            ServerRequest::Watch { stage } => {
                let never = std::future::pending::<Result<()>>();
                match &mut self.running {
                    Some(running) => answer(running.during(&stage, never).await?),
                    None => answer(never.await?),
                }
            }
            ServerRequest::Recheck { cell } => {
                let Some(running) = &mut self.running else {
                    return answer(());
                };
                let (port, tree) = (running.location.port, context.guests());
                let checking =
                    async { listeners::recheck(server(cell), port, &self.sockets, &tree) };
                answer(running.during("under load", checking).await?)
            }
            ServerRequest::Stop { cell } => answer(self.stop(server(cell))),
        }
    }

    async fn start(
        &mut self,
        context: &HostContext,
        index: usize,
        environment: Environment,
    ) -> Result<Started> {
        let cell = &context.plan.cells[index];
        let mut started = Started {
            at: CellAddress {
                cell: index,
                target: None,
            },
            listener: Listener::External,
            after: Duration::ZERO,
            workers: None,
            cpus: cell.server.cpus.map(|_| context.server_cpus(cell)),
        };
        if let Program::Url(_) = cell.server.program {
            return Ok(started);
        }
        let log = self.log.insert(Log::create(context.scratch.path())?);
        let running = RunningServer::start(context, cell, environment, log)?;
        let running = self.running.insert(running);
        (started.after, started.workers) = running.await_readiness(&cell.server).await?;
        started.at.target = Some(running.location.target.clone());
        let port = running.location.port;
        self.sockets = os::listening(port);
        started.listener =
            listeners::ownership(&cell.server, port, &self.sockets, &context.guests())?;
        let name = &cell.server.name;
        if let Some(address) = context.address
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
        if let Some(port) = self.running.take().map(|running| running.location.port)
            && server.builtin().is_none()
            && !os::listening(port).is_empty()
        {
            note(format!(
                "port {port} is still open after `{}` was stopped, by a process that is not ours to stop",
                server.name
            ));
        }
        self.log.take().map_or_else(String::new, |log| log.text())
    }
}
