//! Fills in a command that was left out, and our own flags for those of other tools.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use clap::CommandFactory;

use super::Cli;
use super::load::pasted;

pub(super) fn spelt_out(mut args: Vec<OsString>) -> Result<Vec<OsString>> {
    let words = Vec::from_iter(
        args.iter()
            .skip(1)
            .map(|it| it.to_string_lossy().into_owned()),
    );
    let is_misled = |word: &String| ["run", "compare", "load"].contains(&&**word);
    if let [one, other, ..] = &words[usize::from(words.first().is_some_and(is_misled))..]
        && is_url(one)
        && is_url(other)
    {
        bail!("to race two URLs, write `photofinish versus {one} {other}`");
    }
    if let [run, url, ..] = &words[..]
        && run == "run"
        && is_url(url)
    {
        bail!("`run` takes a matrix file. To load one URL, write `photofinish load {url}`");
    }
    if let Some(command) = implied(&words) {
        args.insert(1, command.into());
    }
    if args.get(1).is_some_and(|command| command == "load") {
        let theirs = args.split_off(2);
        args.extend(pasted::translate(&theirs)?);
    }
    Ok(args)
}

fn implied(words: &[String]) -> Option<&'static str> {
    let is_matrix = |word: &String| word.ends_with(".toml") || word.contains('/');
    let is_command = |word: &String| Cli::command().find_subcommand(word).is_some();
    let (first, rest) = words.split_first()?;
    let is_open = first.starts_with('-') && !rest.iter().any(is_command);
    let has_url = rest.iter().any(|it| is_url(it)) && !rest.iter().any(|it| it.ends_with(".toml"));
    if is_url(first) || ((is_open || pasted::is_tool(first)) && has_url) {
        Some("load")
    } else {
        (is_matrix(first) || (is_open && rest.iter().any(is_matrix))).then_some("run")
    }
}

/// With a scheme, or like `localhost:8080/get`.
pub(super) fn is_url(word: &str) -> bool {
    let start = word.split('/').next().unwrap_or_default().to_lowercase();
    let is_address = start.rsplit_once(':').is_some_and(|(host, port)| {
        !host.contains('=') && !host.starts_with('-') && port.parse::<u16>().is_ok()
    });
    matches!(&*start, "http:" | "https:")
        || (is_address && !word.ends_with(".toml") && !Path::new(word).exists())
}
