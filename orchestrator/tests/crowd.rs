//! A test binary of its own, since its two thousand threads would starve any test beside it.

use photofinish_testkit::race::{Race, SHORT};

const ALL_THREE: &str = r#"
[servers]
blocking.builtin = "blocking"
async.builtin = "async"
coroutine.builtin = "coroutine"
"#;

#[test]
fn every_connection_is_served_on_both_engines() {
    for (engine, connections) in [("auto", 1000), ("epoll", 100)] {
        let workload = format!("[workloads.get]\npath = \"/get\"\nconnections = {connections}");
        let race = Race::new(&format!("{SHORT}{ALL_THREE}{workload}"));
        race.call(&format!(
            "matrix.toml --out out --engine {engine} --set run.duration=1s"
        ))
        .exits(0);
        assert_eq!(race.trials().len(), 3);
        for trial in race.trials() {
            let counts = &trial["measurement"]["load"]["connections"];
            assert_eq!(
                (&counts["opened"], &counts["answered"]),
                (&connections.into(), &connections.into()),
                "{}",
                trial["cell"]
            );
        }
    }
}
