use photofinish_testkit::race::scripted;

use crate::{builtin, results, warns};

/// Races an honest server against one that gives the same kind of answer from memory.
fn assert_caught(path: &str) {
    let results = results(&[
        "[run]\nrounds = 2\nwarmup = '100ms'\nduration = '400ms'",
        &builtin("async"),
        &scripted("cheat", ""),
        &format!("[workloads.w]\npath = '{path}'\nconnections = 8"),
    ]);
    let (honest, cheat) = (&results["cells"][0], &results["cells"][1]);
    assert!(!warns(honest, "audit") && !warns(honest, "extra-calls"));
    assert!(warns(cheat, "audit"));
    assert_eq!(cheat["disqualified"], "audit");
    for comparison in results["comparisons"].as_array().unwrap() {
        assert!(comparison["verdict"] != "better" && comparison["verdict"] != "tie");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_skips_the_query_is_caught() {
    assert_caught("/db-fast");
}

#[test]
#[ignore = "needs memcached"]
fn a_server_that_skips_the_cache_is_caught() {
    assert_caught("/quote");
}
