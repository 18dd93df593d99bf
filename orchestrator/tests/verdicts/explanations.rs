//! Real counters, from servers with a fault that is too large to miss. The `planted` benchmark
//! checks the sizes.

use photofinish_testkit::race::{Race, assert_mentions, querying, scripted};
use serde_json::Value;

use crate::results;

const RUN: &str = "[run]\nrounds = 4\nwarmup = '100ms'\nduration = '400ms'\n";
const WORK: &str = "[workloads.w]\npath = '/work'\nconnections = 4\n";

fn first_parts(results: &Value) -> Vec<&str> {
    let explanations = results["explanations"].as_array().unwrap().iter();
    Vec::from_iter(explanations.map(|it| it["parts"][0]["name"].as_str().unwrap()))
}

#[test]
fn work_in_the_kernel_is_told_from_work_outside_it_under_slices() {
    let results = results(&[
        // A parallel test's busy server can spoil a round, and four are too few to outweigh that.
        &RUN.replace("rounds = 4", "rounds = 12"),
        &scripted("base", "spin_us=100"),
        &scripted("computes", "spin_us=600"),
        &scripted("reads", "spin_us=100 random_bytes=200000"),
        WORK,
    ]);
    assert_eq!(first_parts(&results), ["user_cpu", "kernel_cpu"]);
    let sentence = &results["explanations"][1]["sentence"];
    assert_mentions(sentence, &["reads spends", "of it in the kernel"]);
    let counts = &results["cells"][0]["breakdown"];
    assert!(counts["voluntary_switches"].is_f64() && counts["page_faults"].is_f64());
    assert_eq!(counts["connects"], 0.0);
}

#[test]
#[ignore = "starts PostgreSQL"]
fn a_query_that_waits_is_charged_to_its_own_server() {
    let files = Race::new("");
    let results = results(&[
        RUN,
        &querying(&files, "base", &["SELECT 1"]),
        &querying(
            &files,
            "head",
            &["SELECT 1", "SELECT 1 FROM pg_sleep(0.02)"],
        ),
        "[postgres]\npool = 4",
        WORK,
    ]);
    assert_eq!(first_parts(&results), ["database"]);
    let more_us = results["explanations"][0]["parts"][0]["difference_us"]["value"].as_f64();
    assert!(more_us > Some(10_000.0), "{more_us:?}");
}

#[test]
fn a_thread_for_each_connection_is_counted_in_a_whole_trial() {
    let results = results(&[crate::ONE_SECOND, &scripted("threads", "spin_us=100"), WORK]);
    let breakdown = &results["cells"][0]["breakdown"];
    assert_mentions(&breakdown["parts"], &["waiting_for_cpu"]);
    assert!(breakdown["voluntary_switches"].is_f64());
}
