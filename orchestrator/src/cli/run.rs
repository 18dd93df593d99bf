//! `photofinish run`: from the arguments to a race, and from its trials to the exit status.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use photofinish_judge::schedule;
use photofinish_matrix::Matrix;
use photofinish_model::plan::{Cell, Plan, Program, Rounds};
use photofinish_model::record::Overrides;
use photofinish_model::show::counted;
use photofinish_model::store::Store;

use super::exit::{BAD_CALL, CommandError, FAILED, OrExit, print, say};
use super::gate::{self, GateFlags};
use super::progress::rough_time;
use super::race::{self, Destination, Saved};
use super::{init, report};
use crate::bundle;

const EXAMPLES: &str = "Examples:
  photofinish run --quick
  photofinish matrix.toml --dry-run
  photofinish matrix.toml --servers old,new --fail-if-slower 5%
  photofinish matrix.toml --set run.rounds=10 --set host.turbo=off";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The matrix file [default: ./matrix.toml, or the built-in race where there is none]
    pub matrix: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Clone, clap::Args)]
pub(crate) struct Options {
    /// Where to save the results [default: results/<name>-<time>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Run only these servers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    servers: Vec<String>,
    /// Run only these workloads
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    workloads: Vec<String>,
    /// Change a key of the matrix, like run.rounds=3; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Use the file's [quick] overrides, or else one round of short trials
    #[arg(long)]
    quick: bool,
    /// Print the cells and the expected time, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Carry on with the interrupted run saved in DIR
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    pub resume: Option<PathBuf>,
    /// After the rounds, sample each server and name the functions that differ most
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    gate: GateFlags,
    /// Print every warning and finding in full
    #[arg(long)]
    verbose: bool,
    /// How the load generator talks to the kernel
    #[arg(long, env = "PHOTOFINISH_ENGINE", value_enum, default_value = "auto")]
    engine: Engine,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    Auto,
    Uring,
    Epoll,
}

impl Options {
    pub(crate) fn take_overrides(&mut self, saved: Overrides) {
        (self.quick, self.set) = (saved.quick, saved.set);
        (self.servers, self.workloads) = (saved.servers, saved.workloads);
    }

    pub(crate) fn overrides(&self) -> Overrides {
        Overrides {
            quick: self.quick,
            set: self.set.clone(),
            servers: self.servers.clone(),
            workloads: self.workloads.clone(),
        }
    }
}

pub(crate) fn run(args: Args) -> Result<ExitCode, CommandError> {
    let file = args.matrix.map_or_else(default_matrix, Ok)?;
    run_with(&file, None, &args.options, |saved| {
        format!("run {} --resume {}", file.display(), saved.display())
    })
}

/// `text` stands in for the file. `resume` gives the arguments that carry on with the run saved in a folder.
pub(crate) fn run_with(
    file: &Path,
    text: Option<&str>,
    options: &Options,
    resume: impl FnOnce(&Path) -> String,
) -> Result<ExitCode, CommandError> {
    let (matrix, destination) = open(file, text, options)?;
    matrix.warnings.iter().for_each(|warning| say(warning));
    if options.dry_run {
        print(&dry_run(&matrix.plan, &destination));
        if options.profile {
            print(&dry_profiles(&matrix.plan, &destination));
        }
        return Ok(ExitCode::SUCCESS);
    }
    let engine = match options.engine {
        Engine::Auto => photofinish_load::Engine::Auto,
        Engine::Uring => photofinish_load::Engine::Uring,
        Engine::Epoll => photofinish_load::Engine::Epoll,
    };
    let flag = if options.profile { " --profile" } else { "" };
    match race::race(
        matrix,
        destination,
        engine,
        options.gate.settings(),
        options.profile,
    ) {
        (Some(saved), ending) => conclude(
            options,
            &saved,
            ending,
            &(resume(saved.store.folder()) + flag),
        ),
        (None, ending) => ending.map(|()| FAILED.into()),
    }
}

fn default_matrix() -> Result<PathBuf, CommandError> {
    let own = Path::new(init::MATRIX);
    // A broken link is the user's matrix too, and its error is theirs to see.
    if own.symlink_metadata().is_ok() {
        return Ok(own.into());
    }
    say(
        "There is no matrix.toml here, so this is the built-in race. `photofinish init` starts your own.",
    );
    bundle::default_matrix().or_exit(FAILED)
}

fn open(
    file: &Path,
    text: Option<&str>,
    options: &Options,
) -> Result<(Matrix, Destination), CommandError> {
    let load = |overrides: &Overrides| {
        let matrix = match text {
            Some(text) => photofinish_matrix::load_text(file, text, overrides),
            None => photofinish_matrix::load(file, overrides),
        };
        matrix.map_err(|message| CommandError {
            status: BAD_CALL,
            message,
        })
    };
    let given = options.overrides();
    let Some(folder) = &options.resume else {
        let matrix = load(&given)?;
        if let Some(out) = &options.out {
            Store::check_free(out).or_exit(BAD_CALL)?;
        }
        return Ok((matrix, Destination::New(options.out.clone())));
    };

    let (store, run) = Store::reopen(folder).or_exit(BAD_CALL)?;
    let saved = &run.header.matrix;
    let mut matrix = load(if given == Overrides::default() {
        &saved.overrides
    } else {
        &given
    })?;
    if matrix.file.sha256 != saved.sha256 {
        return Err(CommandError::new(
            BAD_CALL,
            format!(
                "the matrix has changed since the run in {} began, so their trials cannot be mixed. Resume with the \
            file, its body files and the flags as they were (repeat a --set that held a secret), or start a new run",
                folder.display()
            ),
        ));
    }
    matrix.plan.seed = run.header.plan.seed;
    Ok((matrix, Destination::Resumed(Box::new(Saved { store, run }))))
}

fn dry_run(plan: &Plan, destination: &Destination) -> String {
    let done = match destination {
        Destination::Resumed(saved) => &saved.run.trials[..],
        Destination::New(_) => &[],
    };
    let remaining = schedule::expected(plan, done);
    let rounds = match plan.rounds {
        Rounds::Fixed(1) => "1 round".into(),
        Rounds::Fixed(rounds) => format!("{rounds} rounds"),
        Rounds::Adaptive { min, max, .. } => format!("{min} to {max} rounds"),
    };
    let ids: Vec<_> = plan.cells.iter().map(|cell| cell.id.as_str()).collect();
    let at_most = if remaining.at_most { "at most " } else { "" };
    let has_build =
        |cell: &Cell| matches!(cell.server.program, Program::Command { build: Some(_), .. });
    let builds = match plan.cells.iter().any(has_build) {
        true => ", after `build`",
        false => "",
    };
    let scaled = plan
        .study
        .as_ref()
        .and_then(photofinish_report::study::scaled);
    let scaled = scaled.map_or(String::new(), |scaled| format!("\n{scaled}"));
    format!(
        "{}{scaled}\n\n{}\n\n{} {} in {rounds}: {at_most}{} to run, expected to take {at_most}about {}{builds}",
        plan.title,
        ids.join("\n"),
        ids.len(),
        if ids.len() == 1 { "cell" } else { "cells" },
        if remaining.trials == 1 {
            "1 trial".into()
        } else {
            format!("{} trials", remaining.trials)
        },
        rough_time(remaining.time),
    )
}

fn dry_profiles(plan: &Plan, destination: &Destination) -> String {
    let done = match destination {
        Destination::Resumed(saved) => &saved.run.profiles[..],
        Destination::New(_) => &[],
    };
    let left = schedule::expected_profiles(plan, done);
    let trials = counted(left.trials, "profiled trial");
    format!(
        "Then {trials}, expected to take about {}",
        rough_time(left.time)
    )
}

/// Reports what was measured, however the race ended.
fn conclude(
    options: &Options,
    saved: &Saved,
    ending: Result<(), CommandError>,
    resume: &str,
) -> Result<ExitCode, CommandError> {
    let results = photofinish_judge::analyse(&saved.run);
    let written = report::write(saved.store.folder(), &saved.run, &results).or_exit(FAILED);
    report::show(&results, options.verbose);
    let report = match written {
        Ok(()) => format!("{}\n", report::whereabouts(saved.store.folder())),
        Err(_) => String::new(),
    };
    match ending.and(written) {
        Ok(()) => say(&format!("\n{report}")),
        Err(failure) => {
            let message = format!(
                "\n{report}{}\nThe finished trials are saved. To carry on: photofinish {resume}",
                failure.message
            );
            return Err(CommandError { message, ..failure });
        }
    }
    Ok(gate::status(&results))
}
