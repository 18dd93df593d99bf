//! Progress on a terminal and off one, and the labels of its tables.

use std::fs::File;
use std::io::Read;
use std::time::Instant;

use photofinish_judge::analyse;
use photofinish_testkit::race::{Race, assert_mentions, scripted};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::runs::varied;

fn race(duration: &str) -> Race {
    let run = format!("[run]\nrounds = 1\nwarmup = \"0s\"\nduration = \"{duration}\"\n");
    Race::new(&format!(
        "{run}{}[workloads.get]\npath = \"/get\"\nrate = 100",
        scripted("mine", "")
    ))
}

/// What a run writes to a terminal of 100 columns.
fn on_a_terminal(race: &Race, env: &[(&str, &str)]) -> String {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let size = Winsize {
        ws_row: 40,
        ws_col: 100,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(&screen, size).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap();
    let device = || {
        File::options()
            .write(true)
            .open(name.to_str().unwrap())
            .unwrap()
    };
    let mut command = race.command(env!("CARGO_BIN_EXE_photofinish"));
    command
        .arg("matrix.toml")
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .envs(env.iter().copied());
    let mut child = command.stdout(device()).stderr(device()).spawn().unwrap();
    drop(command);
    let mut written = Vec::new();
    // The read ends in an error when the last writer is gone.
    let _ = File::from(screen).read_to_end(&mut written);
    assert!(child.wait().unwrap().success());
    String::from_utf8(written).unwrap()
}

#[test]
fn a_terminal_gets_live_figures_at_most_once_a_second() {
    let (race, started) = (race("5s"), Instant::now());
    let screen = on_a_terminal(&race, &[]);
    let draws: Vec<_> = screen
        .split('\r')
        .filter(|line| line.contains(" left, "))
        .collect();
    assert!(
        draws.len() as u64 <= started.elapsed().as_secs() + 1,
        "{draws:#?}"
    );
    assert_mentions(
        draws.concat(),
        &["trial 1/1, round 1, ", " req/s, p99 ", ": get/mine"],
    );
}

#[test]
fn no_color_gets_no_colour_and_a_pipe_gets_plain_lines() {
    let race = race("300ms");
    let screen = on_a_terminal(&race, &[("NO_COLOR", "1")]);
    let mut commands = screen
        .split("\x1b[")
        .skip(1)
        .map(|rest| rest.chars().find(char::is_ascii_alphabetic));
    assert!(commands.all(|command| command != Some('m')), "{screen:?}");

    let piped = race.run().exits(0).stderr;
    assert!(
        piped.contains(" left, trial 1/1, round 1: get/mine\n") && !piped.contains(['\x1b', '\r']),
        "{piped:?}"
    );
}

#[test]
fn a_setting_is_never_split_between_lines() {
    let mut run = varied(&"long-name-".repeat(5));
    for params in run
        .header
        .plan
        .cells
        .iter_mut()
        .map(|cell| &mut cell.server.params)
    {
        *params = params
            .values()
            .map(|value| ("least_threads".into(), value.clone()))
            .collect();
    }
    let text = photofinish_report::terminal(&analyse(&run));
    assert_mentions(
        text,
        &[
            "\nblocking, least_threads =\n 8 ",
            "\n 100 ",
            &format!("\n{}\n   ", "long-name-".repeat(5)),
        ],
    );
}
