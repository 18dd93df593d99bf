//! One trial: start the server, check it, load it, stop it, and wait until the services are idle.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow};
use photofinish_load::{Outcome, Stats};
use photofinish_model::plan::{NextTrial, Role};
use photofinish_model::record::{Audit, Listener, Measurement, Relay, Status, Trial};
use photofinish_model::units::show_duration;

use super::measure::Measured;
use super::runners::all;
use super::{Conductor, network};
use crate::processes::Log;
use crate::protocol::{
    CellAddress, Environment, HostRequest, LoadRequest, LoadResult, Sampled, ServerRequest,
    ServicesRequest, Started,
};
use crate::trial::TrialError;

/// What a trial has gathered, which an error does not take away.
#[derive(Default)]
struct Gathered {
    measurement: Option<Measurement>,
    log: String,
}

/// A closed loop that was cut off during the warm-up sends nothing in the window, good or bad. A
/// server that is cut off from its services answers with errors.
fn may_be_cut_off(load: &Outcome) -> bool {
    let has_errors = |class: &Stats| {
        let counts = &class.requests;
        let unanswered = counts.failed + counts.timed_out + counts.unsent;
        unanswered + counts.bad_status + class.warmup_errors > 0
    };
    load.starved > 0 || load.classes.iter().any(has_errors)
}

impl Conductor<'_> {
    /// Also returns the server's output. The error is a network that has come apart, in which the
    /// trial says nothing about its server. `watched` asks for [`super::News::Recent`].
    pub async fn trial(&self, next: NextTrial, watched: bool) -> Result<(Trial, String)> {
        let (started_at, started) = (SystemTime::now(), Instant::now());
        let mut gathered = Gathered::default();
        let error = self.attempt(next, watched, &mut gathered).await.err();
        let took_s = started.elapsed().as_secs_f64();

        let status = error.as_ref().map_or(Status::Ok, |error| error.status);
        let load = gathered.measurement.as_ref().map(|taken| &taken.load);
        if status == Status::Failed || load.is_some_and(may_be_cut_off) {
            network::check(self.runners, self.plan).await?;
        }

        let (reason, log) = match error {
            Some(TrialError { reason, log, .. }) => (reason, log.unwrap_or(gathered.log)),
            None => (String::new(), gathered.log),
        };
        let [reason, log] = self.mask([reason, log]).await;
        let is_ok = status == Status::Ok;
        let trial = Trial {
            cell: self.plan.cells[next.cell].id.clone(),
            round: next.round,
            rate: next.rate,
            started_at: humantime::format_rfc3339_millis(started_at).to_string(),
            took_s,
            status,
            log_tail: Some(Log::tail(&log)).filter(|tail| !is_ok && !tail.is_empty()),
            reason: (!is_ok).then_some(reason),
            measurement: gathered.measurement,
        };
        Ok((trial, log))
    }

    async fn attempt(
        &self,
        next: NextTrial,
        watched: bool,
        gathered: &mut Gathered,
    ) -> Result<(), TrialError> {
        let (runners, cell) = (self.runners, next.cell);
        if let Some(error) = self.errors.get(&cell) {
            return Err(error.clone());
        }
        let _: Vec<()> = runners.everyone(|_| HostRequest::Hold).await?;
        let environment = runners
            .services(ServicesRequest::BeginTrial { cell })
            .await?;

        let result = self
            .exercise(next, watched, environment, &mut gathered.measurement)
            .await;
        if result.is_err() {
            let gather = |host| runners.load::<LoadResult>(host, LoadRequest::Gather);
            let _ = all(runners.with(Role::Load).map(gather).collect()).await;
            let _ = runners
                .everyone::<Sampled, _>(|_| HostRequest::Collect)
                .await;
        }

        let stopping = Instant::now();
        gathered.log = runners.server(ServerRequest::Stop { cell }).await?;
        let (audits, relay) = self.end_trial(cell).await?;
        if let Some(measurement) = &mut gathered.measurement {
            let workload = &self.plan.cells[cell].workload;
            let mut used = audits
                .into_iter()
                .filter(|audit| workload.uses(audit.service));
            (measurement.audit, measurement.other_audit) = (used.next(), used.next());
            measurement.relay = relay;
            measurement.stop_s = stopping.elapsed().as_secs_f64();
        }
        result
    }

    async fn exercise(
        &self,
        next: NextTrial,
        watched: bool,
        environment: Environment,
        measurement: &mut Option<Measurement>,
    ) -> Result<(), TrialError> {
        let (runners, cell) = (self.runners, next.cell);
        let started = self.start(cell, environment).await?;
        let (at, seed) = (started.at.clone(), next.seed);
        let checking = runners.load(runners.first(Role::Load), LoadRequest::Check { at, seed });
        let () = self.during("before the load", checking).await?;

        let Measured { taken, silent_for } = self.measure(next, watched, &started).await?;
        let measurement = measurement.insert(taken);
        let () = runners.server(ServerRequest::Recheck { cell }).await?;
        // A capacity search overloads the server on purpose.
        if next.rate.is_some() {
            return Ok(());
        }
        let judging = self.judge(&started.at, measurement, &silent_for);
        self.during("under load", judging).await
    }

    /// Returns once the server answers.
    pub(super) async fn start(
        &self,
        cell: usize,
        environment: Environment,
    ) -> Result<Started, TrialError> {
        let runners = self.runners;
        let mut started: Started = runners
            .server(ServerRequest::Start { cell, environment })
            .await?;
        if started.listener == Listener::External {
            for host in runners.with(Role::Load) {
                let waited = runners.load(host, LoadRequest::Await { cell }).await?;
                started.after = started.after.max(waited);
            }
        }
        Ok(started)
    }

    /// Does `work`, unless the server ends first.
    pub(super) async fn during<T>(
        &self,
        stage: &str,
        work: impl Future<Output = Result<T, TrialError>>,
    ) -> Result<T, TrialError> {
        let stage = stage.into();
        let mut ending = std::pin::pin!(self.runners.server::<()>(ServerRequest::Watch { stage }));
        let result = tokio::select! {
            biased;
            Err(ended) = &mut ending => return Err(ended),
            result = work => result,
        };
        // A dying process loses its sockets a moment before its end is known, and that is the cause.
        if result.is_err() {
            let ended = tokio::time::timeout(Duration::from_millis(100), ending).await;
            ended.unwrap_or(Ok(()))?;
        }
        result
    }

    /// `silent_for` is how long each stream went on after its last ok reply.
    async fn judge(
        &self,
        at: &CellAddress,
        measurement: &Measurement,
        silent_for: &[Duration],
    ) -> Result<(), TrialError> {
        let stats = measurement.load.stats();
        let errors = stats
            .describe_errors()
            .unwrap_or_else(|| "none was sent in the window".into());
        if stats.requests.ok == 0 {
            return Err(anyhow!("no request was ok: {errors}").into());
        }
        // Events are meant to hurt, and a server that does not recover is their result.
        if !self.plan.cells[at.cell].workload.events.is_empty() {
            return Ok(());
        }
        let mut classes = measurement.load.classes.iter();
        for (index, stream) in self.plan.cells[at.cell].workload.streams.iter().enumerate() {
            let own = classes.by_ref().take(stream.classes.len());
            let timed_out: u64 = own.map(|class| class.requests.timed_out).sum();
            // A hang costs one timeout a connection, which would pass for a small share of errors.
            if timed_out == 0 || silent_for[index] < stream.settings.timeout / 2 {
                continue;
            }
            // A stream may be starved by the others, so it gets longer than its own timeout.
            let most = Duration::from_secs(5);
            let timeout = match silent_for.len() {
                1 => stream.settings.timeout.min(most),
                _ => most,
            };
            let request = LoadRequest::Probe {
                at: at.clone(),
                stream: index,
                timeout,
            };
            if !self
                .runners
                .load(self.runners.first(Role::Load), request)
                .await?
            {
                let timeout = show_duration(timeout);
                return Err(TrialError::failed(format!(
                    "the server hung under load: {errors}, and no reply within {timeout} afterwards"
                )));
            }
        }
        Ok(())
    }

    pub(super) async fn end_trial(
        &self,
        cell: usize,
    ) -> Result<(Vec<Audit>, Option<Relay>), TrialError> {
        self.runners
            .services(ServicesRequest::EndTrial { cell })
            .await
    }

    /// Only the services' host knows the passwords that it made.
    pub(super) async fn mask(&self, texts: [String; 2]) -> [String; 2] {
        if texts.iter().all(String::is_empty) {
            return texts;
        }
        let masked = self
            .runners
            .services(ServicesRequest::Mask(texts.into()))
            .await;
        masked.unwrap_or_else(|error| [error.reason, String::new()])
    }
}
