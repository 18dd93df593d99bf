//! The services of our `compose.yaml`: those the user has brought up, or containers for one run.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use photofinish_contract::Service;
use photofinish_model::plan::Action;
use photofinish_model::record::Origin;
use tokio::process::Command;

use super::postgres::settings;
use super::source::{Found, Needs};
use super::supervisor::SHUTDOWN_LIMIT;
use super::{fresh_password, key, title};
use crate::processes::Log;

/// Built in, so that a `compose.yaml` of the user's own, with their own database, is never used.
pub const FILE: &str = include_str!("../../compose.yaml");
/// The `name` in that file.
const PROJECT: &str = "photofinish";
/// The one in that file, which is good only on loopback.
const PASSWORD: &str = "photofinish";
/// A scratch folder that holds this file has containers, in a project named after the folder.
const MARKER: &str = "compose.yaml";
const QUESTION_LIMIT: Duration = Duration::from_secs(10);
/// Long enough to pull an image.
const START_LIMIT: Duration = Duration::from_secs(600);

/// An error means that there is no working `docker compose`.
pub(crate) async fn already_up(service: Service) -> Result<Option<Found>> {
    let mut file = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    file.write_all(FILE.as_bytes())?;
    let running = run(
        compose(
            PROJECT,
            file.path(),
            &["ps", "--status", "running", "--services"],
        ),
        QUESTION_LIMIT,
    )
    .await?;
    if !running.lines().any(|name| name.trim() == key(service)) {
        return Ok(None);
    }
    locate(
        service,
        PROJECT,
        file.path(),
        Ipv4Addr::LOCALHOST.into(),
        PASSWORD,
    )
    .await
    .map(Some)
}

/// In a project of the run's own, so that removing it cannot touch another run's containers.
pub(crate) async fn start(needs: &Needs<'_>) -> Result<Found> {
    let (service, scratch) = (needs.service, needs.scratch);
    needs.outbox.note(format!(
        "starting {} with docker compose, which may first pull its image",
        title(service)
    ));
    let (project, file) = (scratch.name(), scratch.path().join(MARKER));
    let password = needs.address.map_or(PASSWORD.into(), |_| fresh_password());
    // A port of Docker's choosing would change with a restart.
    let port = needs.has_event(Action::Restart).then(|| needs.free_port());
    let text = adapt(
        // The other service may have changed its own part.
        &fs::read_to_string(&file).unwrap_or(FILE.into()),
        service,
        (needs.ip(), port.transpose()?),
        &password,
        &needs.plan.database.settings,
    )?;
    let mut options = fs::File::options();
    let options = options.write(true).create(true).truncate(true).mode(0o600);
    options.open(&file)?.write_all(text.as_bytes())?;

    let mut up = compose(&project, &file, &["up", "--detach", "--wait", key(service)]);
    up.env(
        "PHOTOFINISH_SERVICE_CPUS",
        photofinish_model::units::show_cpus(needs.cpus),
    );
    if let Err(error) = run(up, START_LIMIT).await {
        let logs = compose(&project, &file, &["logs", "--no-log-prefix", key(service)]);
        let log = run(logs, QUESTION_LIMIT).await.unwrap_or_default();
        return Err(needs.blame_settings(&log).map_or(error, Into::into));
    }
    locate(service, &project, &file, needs.ip(), &password).await
}

/// The file with one service's part changed for a run.
fn adapt(
    text: &str,
    service: Service,
    (ip, port): (IpAddr, Option<u16>),
    password: &str,
    settings: &BTreeMap<String, String>,
) -> Result<String> {
    let ip = if ip.is_ipv6() {
        format!("[{ip}]")
    } else {
        ip.to_string()
    };
    let (port, inside) = (
        port.map_or(String::new(), |port| port.to_string()),
        inside(service),
    );
    let mut changes = vec![(
        format!("127.0.0.1::{inside}"),
        format!("{ip}:{port}:{inside}"),
    )];
    if service == Service::Postgres {
        let entry = |password| format!("POSTGRES_PASSWORD: \"{password}\"");
        changes.push((entry(PASSWORD), entry(password)));
        // JSON's strings are YAML's too, and compose reads `$$` as a dollar sign.
        let quote = |word: &String| format!(", {}", serde_json::json!(word.replace('$', "$$")));
        let more: String = settings::arguments(settings).iter().map(quote).collect();
        let last = "\"max_connections=300\"";
        changes.push((last.into(), format!("{last}{more}")));
    }
    changes
        .iter()
        .try_fold(text.to_owned(), |text, (old, new)| {
            // The last, since a setting's value comes earlier and can hold anything.
            let (before, after) = text
                .rsplit_once(old)
                .with_context(|| format!("compose.yaml lacks {old}"))?;
            Ok(format!("{before}{new}{after}"))
        })
}

/// Pauses, unpauses or restarts a container of the run of this scratch folder.
pub(crate) async fn control(verb: &str, service: Service, scratch: &Path) -> Result<()> {
    let project = scratch.file_name().unwrap_or_default().to_string_lossy();
    let mut command = compose(&project, &scratch.join(MARKER), &[verb, key(service)]);
    let mut limit = QUESTION_LIMIT;
    if verb == "restart" {
        command.args(["--timeout", &SHUTDOWN_LIMIT.as_secs().to_string()]);
        limit += SHUTDOWN_LIMIT;
    }
    run(command, limit).await.map(drop)
}

/// Removes the containers that were started for the run of this scratch folder, if any were.
pub(crate) fn remove_containers(scratch: &Path) -> Result<()> {
    let file = scratch.join(MARKER);
    if !file.exists() {
        return Ok(());
    }
    let project = scratch.file_name().unwrap_or_default().to_string_lossy();
    let output = compose(&project, &file, &["down", "--volumes", "--timeout", "1"])
        .into_std()
        .output();
    if !output.is_ok_and(|output| output.status.success()) {
        bail!(
            "cannot remove the containers of the compose project {project}. `photofinish restore` tries again"
        );
    }
    Ok(())
}

/// Its port in the container.
fn inside(service: Service) -> &'static str {
    match service {
        Service::Postgres => "5432",
        Service::Memcached => "11211",
    }
}

async fn locate(
    service: Service,
    project: &str,
    file: &Path,
    ip: IpAddr,
    password: &str,
) -> Result<Found> {
    let published = run(
        compose(project, file, &["port", key(service), inside(service)]),
        QUESTION_LIMIT,
    )
    .await?;
    let port = published
        .lines()
        .next()
        .and_then(|line| line.trim().rsplit_once(':')?.1.parse::<u16>().ok());
    let port = port.with_context(|| format!("compose publishes no port for {}", key(service)))?;
    let host = SocketAddr::from((ip, port));
    let address = match service {
        Service::Postgres => {
            format!("postgresql://photofinish:{password}@{host}/photofinish")
        }
        Service::Memcached => host.to_string(),
    };
    Ok(Found {
        address,
        from: Origin::Compose,
        private: project != PROJECT,
        supervisor: None,
    })
}

fn compose(project: &str, file: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("docker");
    command
        .args(["compose", "--project-name", project, "--file"])
        .arg(file)
        .args(arguments);
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

async fn run(mut command: Command, limit: Duration) -> Result<String> {
    let output = tokio::time::timeout(limit, command.output())
        .await
        .context("docker compose did not finish")??;
    if !output.status.success() {
        bail!(
            "docker compose failed: {}",
            Log::tail(&String::from_utf8_lossy(&output.stderr))
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_changes_the_address_the_password_and_the_settings_of_one_service() {
        let settings = [("search_path".into(), "\"$user\", x".into())].into();
        let place = ("fd00::1".parse().unwrap(), Some(7));
        let text = adapt(FILE, Service::Postgres, place, "1e5", &settings).unwrap();
        let changed = text.lines().filter(|line| !FILE.contains(line));
        assert_eq!(
            Vec::from_iter(changed.map(str::trim)),
            [
                r#"command: ["postgres", "-c", "max_connections=300", "-c", "search_path=\"$$user\", x"]"#,
                r#"POSTGRES_PASSWORD: "1e5""#,
                r#"ports: ["[fd00::1]:7:5432"]"#,
            ]
        );
    }
}
