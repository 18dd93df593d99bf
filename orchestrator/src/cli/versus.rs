//! `photofinish versus A B`: a race with no file. The arguments become the text of a matrix.

mod names;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use photofinish_load::Arrivals;
use photofinish_model::plan::Warmup;
use photofinish_model::units::show_duration;
use photofinish_model::url::Url;
use toml::{Table, Value};

use super::exit::{BAD_CALL, CommandError, OrExit, say};
use super::implied::is_url;
use super::load::LoadFlags;
use super::{init, run};

/// With the shortest warm-up, two servers take about 20 s.
const ROUNDS: i64 = 5;
const DURATION: Duration = Duration::from_millis(800);

const EXAMPLES: &str = "Examples:
  photofinish versus 'node old.js' 'node new.js' --path /items
  photofinish versus 'gunicorn -b :$PORT app:app' 'uvicorn --port $PORT app:app' --rate 500
  photofinish versus http://localhost:8080/v1/items http://localhost:8080/v2/items
  photofinish versus ./old ./new --fail-if-slower 5% --set run.rounds=10";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Shell commands that serve on $PORT, or the URLs of running servers. The first is the baseline
    #[arg(value_name = "SERVER", required = true, num_args = 2..)]
    contestants: Vec<String>,
    /// What to ask for. It follows the path of a URL
    #[arg(long, default_value = "/", conflicts_with = "replay")]
    path: String,
    /// The port of commands that take no $PORT. They then cannot be up together
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// A path that answers once a server is up [default: any reply to /]
    #[arg(long, value_name = "PATH")]
    ready: Option<String>,
    /// Also write the matrix of this race to FILE
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    options: run::Options,
    #[command(flatten)]
    flags: LoadFlags,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, CommandError> {
    let text = args.matrix().or_exit(BAD_CALL)?;
    if let Some(file) = &args.save {
        let written = init::create(file, &text);
        written
            .with_context(|| format!("cannot write {}", file.display()))
            .or_exit(BAD_CALL)?;
        say(&format!(
            "Wrote {0}. To run it again: photofinish {0}",
            file.display()
        ));
    }
    let file = args.save.as_deref().unwrap_or(Path::new("versus.toml"));
    run::run_with(file, Some(&text), &args.options, |saved| match &args.save {
        Some(file) => format!("run {} --resume {}", file.display(), saved.display()),
        None => format!(
            "versus, with the same arguments and --resume {}",
            saved.display()
        ),
    })
}

/// Those of `entries` that have a value.
fn table<const N: usize>(entries: [(&str, Option<Value>); N]) -> Table {
    let given = entries
        .into_iter()
        .filter_map(|(key, value)| Some((key.into(), value?)));
    given.collect()
}

fn given(value: Option<impl Into<Value>>) -> Option<Value> {
    value.map(Into::into)
}

fn if_any(table: Table) -> Option<Value> {
    (!table.is_empty()).then(|| table.into())
}

impl Args {
    fn matrix(&self) -> Result<String> {
        let flags = &self.flags;
        flags.shape()?;
        let names = names::of(&self.contestants);
        let servers = names.iter().zip(&self.contestants);
        let servers = servers.map(|(name, given)| Ok((name.clone(), self.server(given)?.into())));
        let warmup = match flags.warmup {
            Some(Warmup::Length(length)) => show_duration(length),
            // No end can be found under a load that changes.
            None if flags.pace.or(flags.spawn_rate).is_some() => "1s".into(),
            Some(Warmup::Auto) | None => "auto".into(),
        };
        let run = table([
            ("rounds", Some(ROUNDS.into())),
            ("warmup", Some(warmup.into())),
            (
                "duration",
                Some(show_duration(flags.duration.unwrap_or(DURATION)).into()),
            ),
        ]);
        let name = match flags.replay {
            Some(_) => "replay".into(),
            None => flags.method().to_lowercase(),
        };
        let root = table([
            ("title", Some(names.join(" versus ").into())),
            ("run", if_any(run)),
            ("servers", if_any(servers.collect::<Result<_>>()?)),
            (
                "workloads",
                if_any(table([(&name, if_any(self.workload()?))])),
            ),
        ]);
        Ok(toml::to_string(&root)?)
    }

    fn server(&self, contestant: &str) -> Result<Table> {
        let (flags, ready) = (&self.flags, given(self.ready.as_deref()));
        ensure!(
            !contestant.trim().is_empty(),
            "a server needs a command or a URL"
        );
        if contestant.contains(char::is_whitespace) || !is_url(contestant) {
            return Ok(table([
                ("command", Some(vec!["sh", "-c", contestant].into())),
                (
                    "cwd",
                    self.is_saved_elsewhere()
                        .then(|| self.file(Path::new(".")))
                        .transpose()?,
                ),
                ("port", given(self.port.map(i64::from))),
                ("ready", ready),
            ]));
        }
        let is_https = Url::parse(contestant)?.is_https;
        let ca = flags.ca.as_deref().filter(|_| is_https);
        Ok(table([
            ("url", Some(contestant.into())),
            ("ready", ready),
            ("ca", ca.map(|ca| self.file(ca)).transpose()?),
            (
                "insecure",
                given((flags.insecure && is_https).then_some(true)),
            ),
            ("sni", given(flags.sni.as_deref().filter(|_| is_https))),
        ]))
    }

    fn workload(&self) -> Result<Table> {
        let flags = &self.flags;
        let file = |path: &Option<PathBuf>| path.as_deref().map(|it| self.file(it)).transpose();
        let (on, depth) = (
            |flag: bool| given(flag.then_some(true)),
            |n: u32| given((n != 1).then_some(n)),
        );
        let think = |(least, most)| format!("{}..{}", show_duration(least), show_duration(most));
        let headers = flags
            .headers
            .iter()
            .map(|(name, value)| (name.clone(), value.as_str().into()));
        let headers = Table::from_iter(headers);
        ensure!(
            headers.len() == flags.headers.len(),
            "give each header once, with its values joined"
        );
        let expect = table([
            ("status", given(flags.expect_status.map(i64::from))),
            ("body", given(flags.expect_body.as_deref())),
            (
                "body_contains",
                given(flags.expect_body_contains.as_deref()),
            ),
        ]);
        Ok(table([
            ("path", given(flags.replay.is_none().then_some(&*self.path))),
            (
                "method",
                given(Some(flags.method()).filter(|&it| it != "GET")),
            ),
            ("body", given(flags.body.as_deref())),
            ("body_file", file(&flags.body_file)?),
            ("replay", file(&flags.replay)?),
            ("pace", given(flags.pace)),
            ("replay_writes", on(flags.replay_writes)),
            ("connections", given(flags.connections)),
            (
                "requests",
                given(flags.requests.map(i64::try_from).transpose()?),
            ),
            ("rate", given(flags.rate)),
            (
                "arrivals",
                given((flags.arrivals == Some(Arrivals::Poisson)).then_some("poisson")),
            ),
            ("users", given(flags.users)),
            ("think", given(flags.think.map(think))),
            ("spawn_rate", given(flags.spawn_rate)),
            ("pipeline", depth(flags.pipeline)),
            ("protocol", given(flags.http2.then_some("http2"))),
            ("multiplex", depth(flags.multiplex)),
            ("resume_tls", on(flags.resume_tls)),
            ("keep_alive", given(flags.no_keep_alive.then_some(false))),
            ("timeout", Some(show_duration(flags.timeout).into())),
            ("headers", if_any(headers)),
            ("expect", if_any(expect)),
        ]))
    }

    fn is_saved_elsewhere(&self) -> bool {
        let folder = self.save.as_deref().and_then(Path::parent);
        folder.is_some_and(|folder| folder != Path::new("") && folder != Path::new("."))
    }

    /// A matrix names its files from its own folder.
    fn file(&self, path: &Path) -> Result<Value> {
        let path = match self.is_saved_elsewhere() {
            true => std::path::absolute(path)?,
            false => path.into(),
        };
        Ok(path
            .to_str()
            .context("a matrix can name only files whose path is UTF-8")?
            .into())
    }
}
