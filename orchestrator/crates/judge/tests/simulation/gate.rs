use photofinish_judge::{analyse, gate};
use photofinish_model::plan::Rounds;
use photofinish_model::record::Run;
use photofinish_report::wording;
use photofinish_testkit::lab::{CLOSED, Tweak, duel, flat_out, open, paced, plan, run};

#[track_caller]
fn assert_gate(run: Run, tripped: bool, opening: &str) {
    let results = analyse(&run);
    let gate = gate(&results, 0.05);
    let text = wording::gate(&gate);
    assert!(
        gate.is_tripped() == tripped && text.starts_with(opening),
        "{text}"
    );
}

#[test]
fn only_a_shown_loss_beyond_the_limit_trips_it() {
    assert_gate(
        duel(CLOSED, flat_out(100.0), flat_out(90.0)),
        true,
        "Slower",
    );
    assert_gate(
        duel(CLOSED, flat_out(100.0), flat_out(97.0)),
        false,
        "No loss",
    );
    assert_gate(
        duel(CLOSED, flat_out(100.0), flat_out(150.0)),
        false,
        "No loss",
    );
}

#[test]
fn at_a_fixed_rate_slower_means_more_latency() {
    let against = |us| duel(open(500.0), paced(500.0, 1_000.0), paced(500.0, us));
    assert_gate(against(1_200.0), true, "Slower");
    assert_gate(against(800.0), false, "No loss");
}

#[test]
fn noise_is_not_passed_off_as_success() {
    for rounds in [1, 4] {
        let wobbling = run(plan(&["a", "b"], CLOSED, Rounds::Fixed(rounds)), |next| {
            flat_out([100.0, [110.0, 70.0][next.round as usize % 2]][next.cell])
        });
        assert_gate(wobbling, false, "Too noisy to tell");
    }
}

#[test]
fn nor_are_errors_bounds_failures_or_a_lone_server() {
    let race = |servers| plan(servers, CLOSED, Rounds::Fixed(3));
    let held_back = || flat_out(100.0).cpus(0.5, 1.0);
    for run in [
        duel(CLOSED, flat_out(100.0), flat_out(100.0).errors(0.3)),
        duel(CLOSED, held_back(), held_back()),
        run(race(&["a", "b"]), |next| {
            (next.cell == 0).then(|| flat_out(100.0))
        }),
        run(race(&["a"]), |_| flat_out(100.0)),
    ] {
        assert_gate(run, false, "Cannot tell");
    }
}

#[test]
fn a_table_without_the_baseline_is_not_passed_over() {
    let mut plan = plan(&["a", "b"], CLOSED, Rounds::Fixed(3));
    plan.cells
        .push(photofinish_testkit::lab::cell("b", "alone", &CLOSED));
    let run = run(plan, |_| flat_out(1000.0));
    let text = wording::gate(&gate(&analyse(&run), 0.05));
    assert!(
        text.contains("alone: the baseline does not run it"),
        "{text}"
    );
}
