//! `photofinish load URL`: the load generator alone.

mod args;
mod flags;
mod histogram;
mod json;
mod numbers;
pub(super) mod pasted;
mod text;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Context;
pub(crate) use args::{Args, read_text};
pub(crate) use flags::LoadFlags;
use photofinish_load::{
    Control, Error, LeftOut, Outcome, Shape, Spec, Traffic, Watcher, shake_hands,
};
use photofinish_model::advice;
use photofinish_model::warning::Warning;
use photofinish_report::wording;
use tokio::signal::unix::{SignalKind, signal};

use super::exit::{BAD_CALL, CommandError, FAILED, INTERRUPTED, OrExit, TERMINATED, deliver, say};
use super::progress::{REDRAW, describe, status_line};

pub(crate) fn run(args: Args) -> ExitCode {
    load(&args).unwrap_or_else(CommandError::report)
}

fn load(args: &Args) -> Result<ExitCode, CommandError> {
    let spec = args.spec().or_exit(BAD_CALL)?;
    if let Traffic::Replay(replay) = &spec.traffic
        && let Some(left_out) =
            LeftOut::describe(&replay.recording.left_out, replay.recording.len() as u64)
    {
        say(&format!("warning: {left_out}"));
    }
    refuse_mismatch(&spec)?;
    let (outcome, signalled) = load_until_signalled(&spec).map_err(|error| {
        let status = match error.downcast_ref() {
            Some(Error::DescriptorLimit { .. } | Error::UringUnavailable(_)) => BAD_CALL,
            _ => FAILED,
        };
        CommandError::new(status, error)
    })?;

    let report = if args.json {
        json::render(&spec, &outcome)
    } else {
        text::render(&args.url, &spec, &outcome)
    };
    deliver(&report);
    for warning in outcome.warnings().into_iter().map(Warning::Load) {
        let message = wording::warning::message(&warning);
        say(&format!("warning: {message} [{}]", warning.code()));
    }

    let stats = outcome.stats();
    match signalled {
        Some(status) => Ok(status.into()),
        None if stats.requests.ok > 0 => Ok(ExitCode::SUCCESS),
        None => {
            let cause = stats.describe_errors();
            let cause = cause.as_deref().unwrap_or("no request fell in the window");
            let message =
                advice::join(format!("no good reply: {cause}"), advice::of_errors(&stats));
            Err(CommandError::new(FAILED, message))
        }
    }
}

/// A whole run of failed handshakes would say no more than the first.
fn refuse_mismatch(spec: &Spec) -> Result<(), CommandError> {
    let timeout = spec.timeout.min(Duration::from_secs(3));
    match (!spec.address.is_plain()).then(|| shake_hands(&spec.address, timeout)) {
        Some(Err(Error::Failed(failure))) if failure.is_mismatch() => {
            let message = advice::join(failure.name(), advice::of_failure(failure));
            Err(CommandError::new(FAILED, message))
        }
        Some(Err(error @ Error::Invalid(_))) => Err(CommandError::new(BAD_CALL, error)),
        _ => Ok(()),
    }
}

/// Also returns the exit status that a signal calls for, if one ended the run.
fn load_until_signalled(spec: &Spec) -> anyhow::Result<(Outcome, Option<u8>)> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot watch for signals")?;
    let _context = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let control = &Control::default();
    let progress = status_line();
    let (running, mut ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::scope(|scope| {
        let load = scope.spawn(move || {
            let _running = running;
            photofinish_load::run(spec, control)
        });
        let signalled = runtime.block_on(async {
            let mut watcher = Watcher::new(Instant::now());
            loop {
                tokio::select! {
                    _ = &mut ended => break None,
                    _ = interrupt.recv() => break Some(INTERRUPTED),
                    _ = terminate.recv() => break Some(TERMINATED),
                    () = tokio::time::sleep(REDRAW), if !progress.is_hidden() => {
                        let live = describe(watcher.look(control, Instant::now()));
                        progress.set_message(format!("{}, {live}", stage(spec, control)));
                    }
                }
            }
        });
        control.stop();
        let outcome = load.join();
        progress.finish_and_clear();
        let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((outcome, signalled))
    })
}

fn stage(spec: &Spec, control: &Control) -> String {
    let since_opening = |opens| Instant::now().checked_duration_since(opens);
    match control.window_opens().map(since_opening) {
        None if spec.awaits_steady => "warming up".into(),
        None => "starting".into(),
        Some(None) => "warming up".into(),
        Some(Some(_)) if matches!(spec.shape, Shape::Count { .. }) => "measuring".into(),
        Some(Some(elapsed)) => match spec.duration.checked_sub(elapsed) {
            Some(left) => format!("{}s left", left.as_secs() + 1),
            None => "waiting for the last requests".into(),
        },
    }
}
