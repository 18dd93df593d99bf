//! Waits for a server's first reply, and says why none came.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use photofinish_load::{Error, Failure, Reply, Request, ServerAddress};
use photofinish_model::advice;
use photofinish_model::plan::{Program, Server};
use photofinish_model::units::show_duration;
use photofinish_protocol::TrialError;

use super::{checks, excerpt};

/// A last try with less time than this says nothing by timing out.
const FAIR_TRY: Duration = Duration::from_millis(250);
/// A server that knows no TLS may wait for the rest of what it takes for a request.
const HANDSHAKE: Duration = Duration::from_secs(1);
const LONGER: &str = "`ready_timeout` gives it longer";

/// Between two tries, after `waited` in all. That keeps the time of the first reply within 5%.
pub(super) async fn pause(waited: Duration) {
    let pause = (waited / 20).clamp(Duration::from_millis(2), Duration::from_millis(100));
    tokio::time::sleep(pause).await;
}

/// Waits until the server, which was started at `started`, answers its `ready` path.
/// `why_deaf` is asked if in the end it refuses the connection.
pub(crate) async fn first_reply(
    server: &Server,
    address: &ServerAddress,
    started: Instant,
    why_deaf: impl FnOnce() -> Option<String>,
) -> Result<Reply> {
    let path = match server.builtin() {
        Some(_) => "/status",
        None => server.ready.as_deref().unwrap_or("/"),
    };
    let mut last = None;
    let time_left = || server.ready_timeout.checked_sub(started.elapsed());
    while let Some(left) = time_left().filter(|left| !left.is_zero()) {
        refuse_mismatch(address, path).await?;
        match checks::probe(address, &Request::get(path), left).await {
            Ok(reply) if reply.status < 400 || server.ready.is_none() => return Ok(reply),
            Err(Error::TimedOut(_) | Error::Unended { .. })
                if left < FAIR_TRY && last.is_some() => {}
            outcome => last = Some(outcome),
        }
        pause(started.elapsed()).await;
    }
    let must_listen = format!("It has to listen on {}; {LONGER}", place(server, address));
    let (seen, advice) = match last {
        None => ("it was never asked".into(), LONGER.into()),
        Some(Ok(reply)) => of_reply(&reply),
        Some(Err(error @ Error::Failed(Failure::Refused))) => {
            (error.to_string(), why_deaf().unwrap_or(must_listen))
        }
        Some(Err(error @ Error::TimedOut(_))) => (
            "no reply came".into(),
            of_error(server, &error).unwrap_or(must_listen),
        ),
        Some(Err(error)) => (
            error.to_string(),
            of_error(server, &error).unwrap_or(must_listen),
        ),
    };
    let timeout = show_duration(server.ready_timeout);
    bail!("the server was not ready on {path} within {timeout} ({seen}). {advice}");
}

/// An error if the server is up, and cannot be spoken to as the cell asks.
async fn refuse_mismatch(address: &ServerAddress, path: &str) -> Result<()> {
    let shake_hands = || {
        let address = address.clone();
        checks::blocking(move || photofinish_load::shake_hands(&address, HANDSHAKE))
    };
    if address.is_plain() {
        return Ok(());
    }
    match shake_hands().await {
        Ok(()) | Err(Error::Failed(Failure::Refused)) => return Ok(()),
        Err(Error::Failed(Failure::NotTls | Failure::NotHttp2)) => {}
        Err(Error::Failed(failure)) if failure.is_mismatch() => {
            bail!(advice::join(failure.name(), advice::of_failure(failure)))
        }
        Err(error @ Error::Invalid(_)) => return Err(error.into()),
        Err(_) => {}
    }
    // A server that is still starting fails a handshake too, so it has to answer something else.
    let mut simpler = address.clone();
    for lacking in ["HTTP/2", "TLS"] {
        let is_simpler = match lacking {
            "TLS" => simpler.tls.take().is_some(),
            _ => !std::mem::take(&mut simpler.protocol).is_http1(),
        };
        if is_simpler
            && (checks::probe(&simpler, &Request::get(path), HANDSHAKE).await).is_ok()
            && shake_hands().await.is_err()
        {
            let hint = match lacking {
                "TLS" => "A `command` gets its certificate as $TLS_CERT and $TLS_KEY",
                _ => "A `command` is told to by $HTTP_PROTOCOL",
            };
            bail!(TrialError::skipped(format!(
                "it answers, but does not speak {lacking}. {hint}"
            )));
        }
    }
    Ok(())
}

fn place(server: &Server, address: &ServerAddress) -> String {
    let host = match address.addrs.first().map(SocketAddr::ip) {
        Some(ip) if ip != Ipv4Addr::LOCALHOST => format!("$HOST ({ip}) and "),
        _ => String::new(),
    };
    match &server.program {
        Program::Url(url) => url.clone(),
        Program::Command {
            port: Some(port), ..
        } => format!("{host}port {port}"),
        _ => format!("{host}$PORT, or on a fixed `port`"),
    }
}

fn of_reply(reply: &Reply) -> (String, String) {
    let (status, body) = (reply.status, excerpt::of_reply(reply));
    let advice = match status {
        500.. | 425 | 429 => format!("It may still be loading, or lack a service: {LONGER}"),
        400 => "The port may be for TLS, or the server may not allow this Host".into(),
        _ => "It is up, but `ready` has to be a path that answers a GET below 400, and is sent no \
              credentials"
            .into(),
    };
    let seen = format!("its last reply had status {status}, with the body {body}");
    (seen, advice)
}

fn of_error(server: &Server, error: &Error) -> Option<String> {
    let is_boxed = matches!(&server.program, Program::Command { command, .. }
        if command.iter().any(|word| word.contains("docker") || word.contains("podman")));
    match error {
        Error::Unended { .. } => Some(
            "It is up, but this path may be an event stream: set `ready` to one whose reply ends"
                .into(),
        ),
        // A host elsewhere may not have taken the connection.
        Error::TimedOut(_) if !matches!(server.program, Program::Url(_)) => Some(format!(
            "It takes the connection and does not answer. If it is still loading, {LONGER}. If \
             this path is slow, set `ready` to another"
        )),
        Error::Failed(Failure::Closed | Failure::Reset) if is_boxed => Some(format!(
            "Inside a container it has to listen on 0.0.0.0, at the port that `-p` leads to; {LONGER}"
        )),
        Error::Failed(failure) => advice::of_failure(*failure).map(Into::into),
        _ => None,
    }
}
