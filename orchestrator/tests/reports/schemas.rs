//! The schemas in `schemas/` say what the program reads and writes.

use photofinish_testkit::race::Race;

#[test]
fn the_schema_of_the_results_is_that_of_their_types() {
    let race = Race::new("");
    assert!(
        race.call("schema results").exits(0).stdout == include_str!("../../schemas/results.json"),
        "cargo run -p orchestrator -- schema results > orchestrator/schemas/results.json"
    );
}

#[test]
fn the_schema_of_a_matrix_is_printed_as_it_is_kept() {
    let printed = Race::new("").call("schema matrix").exits(0).stdout;
    assert_eq!(printed, include_str!("../../schemas/matrix.json"));
}
