//! The load generator against scripted servers on real sockets. Every test runs on both engines.
//!
//! These tests assert counts, and times only from the side that a busy machine cannot spoil;
//! exact times are tested in virtual time beside the driver.

use photofinish_load::{Control, Engine, Outcome, Shape, Spec, Stats, allowed_cpus, run};

/// Makes a test for each engine out of each function of an engine.
macro_rules! on_both_engines {
    ($($(#[$mark:meta])? fn $name:ident($engine:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn test($engine: photofinish_load::Engine) $body

            #[test]
            $(#[$mark])?
            fn uring() {
                if photofinish_testkit::wire_server::has_uring() {
                    test(photofinish_load::Engine::Uring);
                }
            }

            #[test]
            $(#[$mark])?
            fn epoll() {
                test(photofinish_load::Engine::Epoll);
            }
        }
    )*};
}

mod causes;
mod connections;
mod faults;
mod framing;
mod mixes;
mod probe;
mod real_servers;
mod shapes;
mod together;
mod turns;

/// Runs the load and checks what must hold of every outcome.
fn load(spec: &Spec) -> (Outcome, Stats) {
    let control = Control::default();
    let outcome = run(spec, &control).unwrap();
    let stats = outcome.stats();
    let counts = stats.requests;
    assert_eq!(counts.total, counts.ok + counts.errors(), "{counts:?}");
    assert_eq!(
        stats.latency.len(),
        counts.ok + counts.timed_out + counts.unsent
    );
    assert_eq!(stats.failures.values().sum::<u64>(), counts.failed);
    assert_eq!(control.replies(), stats.ok_ever);
    assert_eq!(
        outcome.connections.asked,
        u64::from(spec.shape.connections())
    );
    assert_eq!(
        outcome.offered_rate.is_some(),
        matches!(spec.shape, Shape::Open { .. })
    );
    assert!(spec.engine == Engine::Auto || spec.engine == outcome.engine);
    (outcome, stats)
}

fn warns(outcome: &Outcome, code: &str) -> bool {
    outcome
        .warnings()
        .iter()
        .any(|warning| warning.code() == code)
}

/// CPUs for so many threads, however few the machine has.
fn threads(count: usize) -> Vec<usize> {
    allowed_cpus()
        .unwrap()
        .into_iter()
        .cycle()
        .take(count)
        .collect()
}
