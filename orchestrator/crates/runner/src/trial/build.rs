//! Checks a server's `requires` and runs its `build`, before anything is timed.

use std::path::Path;

use anyhow::ensure;
use photofinish_model::plan::{Program, Requirement, Server};

use super::TrialError;
use super::server::user_command;
use crate::context::HostContext;
use crate::processes::{Log, Reaper};
use crate::protocol::{BuildRequest, Environment, Response};

pub(crate) async fn handle(context: &HostContext, request: BuildRequest) -> Response {
    let server = |cell: usize| &context.plan.cells[cell].server;
    match request {
        BuildRequest::Require(cell, answer) => answer.with(require(context, server(cell)).await?),
        BuildRequest::Build(cell, environment, answer) => {
            answer.with(build(context, server(cell), environment).await?)
        }
    }
}

async fn require(context: &HostContext, server: &Server) -> Result<(), TrialError> {
    if let Program::Command { requires, cwd, .. } = &server.program
        && let Some(Requirement { check, hint }) = requires
        && run(context, server, check, cwd, Vec::new()).await.is_err()
    {
        let hint = hint
            .as_ref()
            .map_or(String::new(), |hint| format!(". {hint}"));
        let place = if context.plan.hosts.is_empty() {
            "here".into()
        } else {
            format!("on host `{}`", context.host.name)
        };
        return Err(TrialError::skipped(format!(
            "`{}` does not work {place}{hint}",
            check.join(" ")
        )));
    }
    Ok(())
}

async fn build(
    context: &HostContext,
    server: &Server,
    environment: Environment,
) -> Result<(), TrialError> {
    if let Program::Command { build, cwd, .. } = &server.program
        && let Some(words) = build
    {
        context.outbox.note(format!("building {}", server.name));
        run(context, server, words, cwd, environment).await?;
    }
    Ok(())
}

async fn run(
    context: &HostContext,
    server: &Server,
    words: &[String],
    cwd: &Path,
    environment: Environment,
) -> Result<(), TrialError> {
    let mut command = user_command(words, cwd);
    command.envs(environment).envs(&server.env);
    let log = Log::create(context.scratch.path())?;
    let building = async {
        let mut reaper = Reaper::start(&command, &context.cores.concat(), &log).await?;
        let status = reaper.wait().await?;
        ensure!(status.success(), "{status}");
        Ok(())
    };
    building.await.map_err(|error| TrialError {
        log: Some(log.text()),
        ..error.context("the build failed").into()
    })
}
