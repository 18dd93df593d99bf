//! The schemas in `schemas/` say what the program reads and writes.

use expect_test::expect_file;
use photofinish_testkit::race::Race;

#[test]
fn the_schema_of_the_results_is_that_of_their_types() {
    let printed = Race::new("").call("schema results").exits(0).stdout;
    expect_file!["../../schemas/results.json"].assert_eq(&printed);
}

#[test]
fn the_schema_of_a_matrix_is_printed_as_it_is_kept() {
    let printed = Race::new("").call("schema matrix").exits(0).stdout;
    assert_eq!(printed, include_str!("../../schemas/matrix.json"));
}
