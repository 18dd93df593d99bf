use photofinish_testkit::race::scripted;

use crate::results;

#[test]
fn a_scripted_capacity_is_found_within_a_tenth() {
    // Long sleeps and a loose target keep a busy machine's delays out of it.
    let results = results(&[
        "[run]\nrounds = 1\nwarmup = '300ms'\nduration = '1s'",
        &scripted("s", "workers=12 delay_ms=100"),
        "[workloads.w]\npath = '/work'\ncapacity = { p99 = '250ms' }",
    ]);
    let found = results["cells"][0]["metrics"]["capacity"]["value"]
        .as_f64()
        .unwrap();
    assert!(
        (108.0..=132.0).contains(&found),
        "{found}, where the truth is 120"
    );
}
