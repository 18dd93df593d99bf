//! `[host] turbo`, on a fake `/sys`.

use photofinish_testkit::race::{Race, SHORT, assert_mentions, eventually, shell};
use rustix::process::Signal;

use crate::{ASYNC, ENDLESS, GET, governor};

const OFF: &str = "[host]\nturbo = \"off\"\n";
const NO_TURBO: &str = "sys/devices/system/cpu/intel_pstate/no_turbo";
const GOVERNOR: &str = "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor";

#[test]
fn it_is_off_for_the_trials_only_when_asked_with_any_driver() {
    for (file, on, off) in [
        (NO_TURBO, "0\n", "1\n"),
        ("sys/devices/system/cpu/cpufreq/boost", "1\n", "0\n"),
        ("sys/devices/system/cpu/cpu0/cpufreq/boost", "1\n", "0\n"),
    ] {
        let server = shell("mine", &format!("cat {file} > seen; exec $SCRIPTED"));
        let race = Race::new(&format!("{SHORT}{server}{GET}"));
        race.write(file, on);
        race.call("matrix.toml").exits(0);
        assert_eq!(race.read("seen"), on);
        let ended = race.call("matrix.toml --out out --set host.turbo=off");
        assert_mentions(ended.exits(0).stdout, &["turbo off"]);
        assert_eq!([race.read("seen"), race.read(file)], [off, on]);
        assert_eq!(race.results()["hosts"]["local"]["turbo"]["pinned"], true);
    }
}

#[test]
fn it_is_restored_with_the_governor_after_an_interruption_or_a_kill() {
    for killed in [false, true] {
        let race = Race::new(&format!("{ENDLESS}{OFF}{ASYNC}"));
        race.write(NO_TURBO, "0\n");
        race.write(GOVERNOR, "powersave\n");
        let settings = || [NO_TURBO, GOVERNOR].map(|file| race.read(file));
        let running = race.start("matrix.toml --out out");
        eventually("the run to begin", || {
            race.path("out/trials.jsonl").exists()
        });
        assert_eq!(settings(), ["1\n", "performance\n"]);
        if killed {
            governor::kill_both(running);
            assert_mentions(race.call("restore").exits(0).stdout, &["restored 2"]);
        } else {
            running.signal(Signal::INT);
            running.wait().exits(130);
        }
        assert_eq!(settings(), ["0\n", "powersave\n"]);
    }
}

#[test]
fn the_run_says_when_it_cannot_be_switched_off_or_comes_back_on() {
    let server = shell("mine", &format!("echo 0 > {NO_TURBO}; exec $SCRIPTED"));
    let race = Race::new(&format!("{SHORT}{OFF}{server}{GET}"));
    assert_mentions(race.run().exits(0).stderr, &["[turbo-not-off]"]);
    assert_eq!(race.results()["hosts"]["local"]["turbo"]["pinned"], false);
    race.write(NO_TURBO, "0\n");
    assert_mentions(
        race.call("matrix.toml").exits(0).stderr,
        &["[turbo-changed]"],
    );
}
