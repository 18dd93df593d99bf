use photofinish_judge::Verdict::{Better, Inconclusive, Tie, Worse};
use photofinish_judge::{Doubt, Metric, Verdict, analyse};
use photofinish_load::Latency;
use photofinish_model::plan::Rounds;
use photofinish_model::record::{Listener, Measurement, Run, Status};
use photofinish_report::wording;
use photofinish_testkit::lab::{
    CLOSED, Tweak, bare, comparison, duel, flat_out, open, paced, plan, run,
};

fn verdict(run: &Run, metric: Metric) -> (Verdict, Option<Doubt>) {
    let results = analyse(run);
    let comparison = comparison(&results, metric).unwrap();
    (comparison.verdict, comparison.doubt)
}

fn by_throughput(a: Measurement, b: Measurement) -> (Verdict, Option<Doubt>) {
    verdict(&duel(CLOSED, a, b), Metric::Throughput)
}

fn held_back(throughput: f64) -> Measurement {
    flat_out(throughput).cpus(0.6, 1.0)
}

#[test]
fn a_difference_inside_the_margin_is_a_tie_however_sure() {
    for (speed, expected) in [(1_030.0, Tie), (1_100.0, Better), (900.0, Worse)] {
        assert_eq!(
            by_throughput(flat_out(1_000.0), flat_out(speed)),
            (expected, None)
        );
    }
}

#[test]
fn one_round_gives_figures_and_no_winner() {
    let results = analyse(&run(plan(&["a", "b"], CLOSED, Rounds::Fixed(1)), |next| {
        flat_out([100.0, 9_000.0][next.cell])
    }));
    let json =
        serde_json::from_str::<serde_json::Value>(&photofinish_report::json(&results)).unwrap();
    assert!(json["cells"][1]["metrics"]["throughput"]["low"].is_null());
    assert_eq!(
        json["comparisons"][0]["ratio"]["value"]
            .as_f64()
            .unwrap()
            .round(),
        90.0
    );
    assert!(
        results
            .comparisons()
            .iter()
            .all(|c| c.verdict == Inconclusive)
    );
}

#[test]
fn the_rounds_said_to_be_needed_are_enough() {
    let race = |rounds| {
        let wobble = |round: u32| [0.9, 1.1][round as usize % 2];
        let measure = |next: &photofinish_model::plan::NextTrial| {
            bare([1_000.0, 1_080.0 * wobble(next.round)][next.cell])
        };
        analyse(&run(
            plan(&["a", "b"], CLOSED, Rounds::Fixed(rounds)),
            measure,
        ))
        .comparisons()
        .remove(0)
    };
    let early = race(4);
    assert_eq!(early.doubt, Some(Doubt::Noise));
    let needed = early.rounds_needed.unwrap();
    assert!(needed < 20);
    assert_eq!(race(needed).verdict, Better);
}

#[test]
fn at_a_fixed_rate_lower_latency_and_cost_are_better() {
    let run = duel(
        open(500.0),
        paced(500.0, 900.0),
        paced(500.0, 600.0).cpus(0.5, 0.1),
    );
    assert_eq!(analyse(&run).tables[0].comparisons[0].metric, Metric::P50Us);
    assert_eq!(verdict(&run, Metric::P50Us).0, Better);
    assert_eq!(verdict(&run, Metric::CpuUsPerRequest).0, Worse);
    assert_eq!(verdict(&run, Metric::Throughput).0, Tie);
}

#[test]
fn cost_is_not_compared_at_different_rates() {
    let results = analyse(&duel(CLOSED, flat_out(1_000.0), flat_out(2_000.0)));
    assert_eq!(
        results.tables[0].cells[1].metrics[&Metric::CpuUsPerRequest]
            .value
            .round(),
        500.0
    );
    assert_eq!(comparison(&results, Metric::CpuUsPerRequest), None);
}

#[test]
fn errors_can_lose_but_never_win_or_tie() {
    let (sound, faulty) = (flat_out, |speed| flat_out(speed).errors(0.02));
    let withheld = (Inconclusive, Some(Doubt::Errors));
    assert_eq!(by_throughput(sound(100.0), faulty(200.0)), withheld);
    assert_eq!(by_throughput(faulty(200.0), sound(100.0)), withheld);
    assert_eq!(by_throughput(sound(100.0), faulty(100.0)), withheld);
    assert_eq!(by_throughput(sound(200.0), faulty(100.0)).0, Worse);
    assert_eq!(by_throughput(faulty(100.0), sound(200.0)).0, Better);
    assert_eq!(
        by_throughput(sound(100.0), sound(200.0).errors(0.005)).0,
        Better
    );
}

#[test]
fn an_at_least_supports_only_what_a_bound_can() {
    let withheld = (Inconclusive, Some(Doubt::Bound));
    assert_eq!(by_throughput(flat_out(100.0), held_back(200.0)).0, Better);
    assert_eq!(by_throughput(held_back(200.0), flat_out(100.0)).0, Worse);
    assert_eq!(by_throughput(flat_out(200.0), held_back(100.0)), withheld);
    assert_eq!(by_throughput(flat_out(200.0), held_back(199.0)), withheld);
    for speed in [100.0, 200.0, 400.0] {
        let run = duel(CLOSED, held_back(200.0), held_back(speed));
        assert_eq!(verdict(&run, Metric::Throughput), withheld);
        assert_eq!(verdict(&run, Metric::P50Us), withheld);
        let results = analyse(&run);
        let findings = wording::findings(&results, &results.tables[0]);
        assert!(findings.iter().any(|text| text.contains("`rate = ")));
    }
}

#[test]
fn a_latency_cut_short_by_timeouts_can_only_lose() {
    let timing_out =
        paced(500.0, 1.0).stats(|stats| stats.latency = Latency::from_micros(&[], &[1_000.0]));
    let against = |us| {
        verdict(
            &duel(open(500.0), paced(500.0, us), timing_out.clone()),
            Metric::P99Us,
        )
    };
    assert_eq!(against(500.0).0, Worse);
    assert_eq!(against(2_000.0), (Inconclusive, Some(Doubt::Bound)));
}

#[test]
fn an_unverified_listener_has_no_resource_figures() {
    let launcher = flat_out(100.0).with(|m| m.listener = Listener::Unverified);
    let results = analyse(&duel(CLOSED, flat_out(100.0), launcher));
    let metrics: Vec<_> = results.tables[0].cells[1].metrics.keys().copied().collect();
    assert_eq!(metrics, [Metric::Throughput, Metric::P50Us, Metric::P99Us]);
    assert_eq!(results.tables[0].cells[1].resources, None);
}

#[test]
fn zeros_give_no_verdict_and_no_broken_numbers() {
    let results = analyse(&duel(
        CLOSED,
        bare(0.0).cpus(0.0, 0.0),
        flat_out(100.0).cpus(0.0, f64::NAN),
    ));
    assert_eq!(comparison(&results, Metric::Throughput), None);
    let json = photofinish_report::json(&results);
    assert!(!json.contains("\"value\":null"), "{json}");
    assert!(!photofinish_report::terminal(&results).contains("NaN"));
}

#[test]
fn settings_meet_their_counterparts_and_the_best_meets_the_best() {
    let cells = ["a:1", "a:8", "b:8", "b:9", "c"];
    let speeds = [100.0, 1_000.0, 500.0, 700.0, 1_010.0];
    let results = analyse(&run(plan(&cells, CLOSED, Rounds::Fixed(5)), |next| {
        bare(speeds[next.cell])
    }));
    let summary = |all: &[photofinish_judge::Comparison]| -> Vec<_> {
        all.iter()
            .map(|c| (cells[c.places.0], cells[c.places.1], c.verdict))
            .collect()
    };
    assert_eq!(
        summary(&results.tables[0].comparisons),
        [
            ("a:8", "a:1", Better),
            ("b:8", "a:8", Worse),
            ("b:9", "a:1", Better),
            ("c", "a:1", Better)
        ]
    );
    assert_eq!(
        summary(&results.tables[0].best_comparisons),
        [("b:9", "a:8", Worse), ("c", "a:8", Tie)]
    );
}

#[test]
fn the_best_latency_is_the_lowest_without_errors() {
    let plan = plan(&["a", "b:1", "b:2", "b:3"], open(500.0), Rounds::Fixed(5));
    let results = analyse(&run(plan, |next| {
        paced(500.0, [400.0, 100.0, 200.0, 800.0][next.cell]).errors(if next.cell == 1 {
            0.5
        } else {
            0.0
        })
    }));
    let best = &results.tables[0].best_comparisons[0];
    let (low, high) = best.ratio.bounds().unwrap();
    assert_eq!((best.cell.as_str(), best.verdict), ("w/b:2", Better));
    assert!(low < 0.5 && 0.5 < high);
}

#[test]
fn an_interrupted_run_has_results() {
    let mut run = duel(CLOSED, flat_out(100.0), flat_out(200.0));
    assert!(analyse(&run).complete);
    run.trials.truncate(1);
    let results = analyse(&run);
    let unrun = results
        .cells()
        .find(|cell| cell.id != run.trials[0].cell)
        .unwrap();
    assert!(!results.complete && results.tables[0].comparisons.is_empty());
    assert_eq!(unrun.status, Status::Skipped);
    assert!(wording::reason(unrun).unwrap().contains("interrupted"));
}
