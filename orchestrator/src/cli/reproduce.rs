//! `photofinish reproduce`: the studies that are built into the binary.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use clap::builder::PossibleValuesParser;
use photofinish_judge::schedule;
use photofinish_model::bundled::STUDIES;
use photofinish_model::record::Overrides;
use photofinish_model::store::{self, Store};
use photofinish_runner::os::move_to;

use super::exit::{self, BAD_CALL, CommandError, FAILED, OrExit, print, say};
use super::progress::rough_time;
use super::{race, run};
use crate::bundle;

const AWAIT_COST: &str = "\
The cost of one async call is a microbenchmark, not a race. In a checkout of photofinish, run:

  cargo bench -p await-cost

docs/await-cost.md has its figures and the published claims.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Which study [default: list them]
    #[arg(value_parser = PossibleValuesParser::new(STUDIES.into_iter().chain(["await-cost", "all"])))]
    study: Option<String>,
    #[command(flatten)]
    options: run::Options,
}

pub(crate) fn run(Args { study, options }: Args) -> Result<ExitCode, CommandError> {
    if study.as_deref() == Some("await-cost") {
        print(AWAIT_COST);
        return Ok(ExitCode::SUCCESS);
    }
    let folder = bundle::unpack().or_exit(FAILED)?.join("studies");
    match study.as_deref() {
        None => list(&folder),
        Some("all") => all(&folder, options),
        Some(name) => run::run_with(&file(&folder, name), None, &options, |saved| {
            format!("reproduce {name} --resume {}", saved.display())
        }),
    }
}

fn file(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.toml"))
}

fn all(folder: &Path, options: run::Options) -> Result<ExitCode, CommandError> {
    let runtime = photofinish_runner::runtime().or_exit(FAILED)?;
    let interruption = {
        let _inside = runtime.enter();
        race::interruption().or_exit(FAILED)?
    };
    let mut interruption = std::pin::pin!(interruption);

    let cpus = photofinish_load::allowed_cpus();
    let cpus = cpus.map_err(Into::into).or_exit(FAILED)?;
    let mut status = ExitCode::SUCCESS;
    let runs = runs(folder, options)?;
    print(AWAIT_COST);
    for (name, options) in runs {
        let own = options.out.as_ref().or(options.resume.as_ref());
        let parent = own.and_then(|own| own.parent()).unwrap_or(folder).display();
        let resume = format!("reproduce all --resume {parent}");
        // A signal that came while the last study's reports were written.
        let signal =
            async { tokio::time::timeout(Duration::from_millis(1), &mut interruption).await };
        if let Ok(stop) = runtime.block_on(signal) {
            return Err(stop);
        }
        say(&format!("\n== {name} =="));
        // A race steps aside to a few CPUs, which the next would take for the whole machine.
        move_to(&cpus);
        let ending = match run::run_with(&file(folder, name), None, &options, |_| resume) {
            Err(stop) if stop.status >= exit::HUNG_UP => {
                return Err(stop);
            }
            ending => ending.unwrap_or_else(CommandError::report),
        };
        if status == ExitCode::SUCCESS {
            status = ending;
        }
    }
    Ok(status)
}

/// Gives each study a folder inside the run's, and finds a mistake in the last before the first starts.
fn runs(
    folder: &Path,
    mut options: run::Options,
) -> Result<Vec<(&'static str, run::Options)>, CommandError> {
    if let Some(resume) = &options.resume {
        let begun = STUDIES.into_iter().find(|name| resume.join(name).exists());
        let first = store::read(&resume.join(begun.unwrap_or(STUDIES[0]))).or_exit(BAD_CALL)?;
        if options.overrides() == Overrides::default() {
            options.take_overrides(first.header.matrix.overrides);
        }
    }
    let names = fitting(folder, &options.overrides())?.into_iter();
    let parent = match options.resume.as_ref().or(options.out.as_ref()) {
        Some(parent) => parent.clone(),
        None if options.dry_run => return Ok(names.map(|name| (name, options.clone())).collect()),
        None => {
            let now = humantime::format_rfc3339_seconds(SystemTime::now());
            Store::new_folder("studies", &now.to_string()).or_exit(FAILED)?
        }
    };
    if options.resume.is_none() {
        Store::check_free(&parent).or_exit(BAD_CALL)?;
    }
    let run = |name| {
        let (mut options, own) = (options.clone(), parent.join(name));
        options.resume = Some(own.clone()).filter(|own| own.exists());
        options.out = Some(own).filter(|own| !own.exists());
        (name, options)
    };
    Ok(names.map(run).collect())
}

/// The studies have different servers, so flags that name one cannot fit them all.
fn fitting(folder: &Path, overrides: &Overrides) -> Result<Vec<&'static str>, CommandError> {
    let (mut names, mut misfits) = (Vec::new(), Vec::new());
    for name in STUDIES {
        match load(folder, name, overrides) {
            Ok(_) => names.push(name),
            Err(mistake) => misfits.push((name, mistake)),
        }
    }
    if names.is_empty() {
        return Err(misfits.remove(0).1);
    }
    for (name, mistake) in misfits {
        let why = mistake.message.lines().next().unwrap_or_default();
        let why = why.trim_start_matches("error: ");
        say(&format!(
            "warning: {name} is left out, since the flags do not fit it: {why}"
        ));
    }
    Ok(names)
}

fn load(
    folder: &Path,
    name: &str,
    overrides: &Overrides,
) -> Result<photofinish_matrix::Matrix, CommandError> {
    photofinish_matrix::load(&file(folder, name), overrides).map_err(|message| CommandError {
        status: BAD_CALL,
        message,
    })
}

fn list(folder: &Path) -> Result<ExitCode, CommandError> {
    let line = |name: &str, full: &str, quick: &str, title: &str| {
        format!("{name:11} {full:>8} {quick:>8}  {title}\n")
    };
    let mut out = line("study", "in full", "--quick", "");
    for name in STUDIES {
        let plan = |quick| {
            let overrides = Overrides {
                quick,
                ..Overrides::default()
            };
            load(folder, name, &overrides).map(|matrix| matrix.plan)
        };
        let (full, quick) = (plan(false)?, plan(true)?);
        let time = |plan| rough_time(schedule::expected(plan, &[]).time);
        out += &line(name, &time(&full), &time(&quick), &full.title);
    }
    out += &line(
        "await-cost",
        "-",
        "-",
        "The cost of one async call (a microbenchmark)",
    );
    print(&format!(
        "{out}\nRun one with `photofinish reproduce STUDY`, or each in turn with `all`. \
         The times are estimates.\nTheir matrix files are in {}",
        folder.display()
    ));
    Ok(ExitCode::SUCCESS)
}
