//! What each further load host costs: set-up, time and bytes a trial, and the error of the common
//! start. The figures are in docs/measurements.md. As root: `cargo bench -p orchestrator --bench coordination`

use std::time::{Duration, Instant};

use photofinish_testkit::network::Network;
use photofinish_testkit::race::Race;
use serde_json::Value;

const ROUNDS: usize = 21;
const WINDOW_S: f64 = 0.2;

struct Timed {
    /// Until the first trial begins.
    set_up_s: f64,
    trials: Vec<Value>,
    /// Both ways over the first load host's ssh connection, as ssh counts them.
    bytes: f64,
}

fn main() {
    println!(
        "load hosts | first set-up | cached set-up | a trial, less its window | bytes a trial and host | start error: median (most)"
    );
    for count in [1, 2, 4, 8, 16] {
        let names = Vec::from_iter((1..=count).map(|number| format!("load{number}")));
        let hosts = Vec::from_iter(["app"].into_iter().chain(names.iter().map(String::as_str)));
        let race = Race::new("");
        let Some(network) = Network::new(&hosts) else {
            return;
        };
        let network = network.with_sshd(&race);
        let logged = format!(
            "'-o', 'LogLevel=VERBOSE', '-E', {:?}, 'load1']",
            network.path("ssh.log")
        );
        let loads = String::from_iter(names.iter().map(|name| network.over_ssh(name, "load")));
        race.write(
            "matrix.toml",
            &format!(
                "run = {{ warmup = '0s', duration = '{WINDOW_S}s' }}\nservers.async.builtin = 'async'\n\
                workloads.get = {{ path = '/get', rate = {}, connections = {} }}\n{}{}",
                200 * count,
                8 * count,
                network.over_ssh("app", "server"),
                loads.replace("'load1']", &logged),
            ),
        );
        let [first, short, long] = [1, 1, ROUNDS].map(|rounds| time(&network, &race, rounds));
        let number = |value: &Value| value.as_f64().expect("a number");
        let overheads = long
            .trials
            .iter()
            .map(|trial| number(&trial["took_s"]) - WINDOW_S);
        let errors = long.trials.iter().map(|trial| {
            let hosts = trial["measurement"]["hosts"]
                .as_object()
                .expect("hosts")
                .values();
            hosts
                .map(|host| number(&host["start_error_s"]))
                .fold(0.0, f64::max)
        });
        let (overhead, error) = (median_and_most(overheads), median_and_most(errors));
        println!(
            "{count:10} | {:.2} s | {:.2} s | {:.0} ms | {:.0} | {:.2} ms ({:.2})",
            first.set_up_s,
            short.set_up_s.min(long.set_up_s),
            1e3 * overhead.0,
            (long.bytes - short.bytes) / (ROUNDS - 1) as f64,
            1e3 * error.0,
            1e3 * error.1,
        );
    }
}

fn time(network: &Network, race: &Race, rounds: usize) -> Timed {
    let _ = std::fs::remove_dir_all(race.path("out"));
    let started = Instant::now();
    let running = network.start(
        race,
        &format!("matrix.toml --out out --set run.rounds={rounds}"),
    );
    while !race.path("out/trials.jsonl").exists() && !running.has_ended() {
        std::thread::sleep(Duration::from_millis(5));
    }
    let set_up_s = started.elapsed().as_secs_f64();
    running.wait().exits(0);
    // "Transferred: sent 3200, received 2900 bytes, in 0.4 seconds"
    let log = network.read("ssh.log");
    let (_, totals) = log.rsplit_once("Transferred:").expect("ssh's totals");
    let counts = totals.split([' ', ',']).flat_map(str::parse::<f64>);
    Timed {
        set_up_s,
        trials: race.trials(),
        bytes: counts.take(2).sum(),
    }
}

fn median_and_most(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2], values[values.len() - 1])
}
