//! Checks a server's `requires` and runs its `build`, before anything is timed.

use std::path::Path;

use anyhow::ensure;
use photofinish_model::plan::{Program, Requirement, Server};

use super::Setback;
use super::server::user_command;
use crate::processes::{Log, Process, Role};
use crate::protocol::{Environment, note};
use crate::site::Site;

pub(crate) async fn require(site: &Site, server: &Server) -> Result<(), Setback> {
    if let Program::Command { requires, cwd, .. } = &server.program
        && let Some(Requirement { check, hint }) = requires
        && run(site, server, check, cwd, Vec::new()).await.is_err()
    {
        let hint = hint
            .as_ref()
            .map_or(String::new(), |hint| format!(". {hint}"));
        let place = if site.plan.hosts.is_empty() {
            "here".into()
        } else {
            format!("on host `{}`", site.host.name)
        };
        return Err(Setback::skipped(format!(
            "`{}` does not work {place}{hint}",
            check.join(" ")
        )));
    }
    Ok(())
}

pub(crate) async fn build(site: &Site, server: &Server, lent: Environment) -> Result<(), Setback> {
    if let Program::Command { build, cwd, .. } = &server.program
        && let Some(words) = build
    {
        note(format!("building {}", server.name));
        run(site, server, words, cwd, lent).await?;
    }
    Ok(())
}

async fn run(
    site: &Site,
    server: &Server,
    words: &[String],
    cwd: &Path,
    lent: Environment,
) -> Result<(), Setback> {
    let mut command = user_command(words, cwd);
    command.envs(lent).envs(&server.env);
    let log = Log::create(site.scratch.path())?;
    let building = async {
        let role = Role::Guest(site.guests());
        let status = Process::start(command, &site.cores.concat(), &log, role)?
            .wait()
            .await?;
        ensure!(status.success(), "{status}");
        Ok(())
    };
    building.await.map_err(|error| Setback {
        log: Some(log.text()),
        ..error.context("the build failed").into()
    })
}
