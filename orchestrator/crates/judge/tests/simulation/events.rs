use photofinish_judge::Aftermath::{NotRecovered, Recovered, Unaffected, Unknown};
use photofinish_judge::{Recovery, Results, analyse};
use photofinish_load::Point;
use photofinish_model::plan::Plan;
use photofinish_report::wording;
use photofinish_testkit::lab::{codes, normal, run};
use photofinish_testkit::scenes::{everything, planned, point, together, traced};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const OPEN: &str = "path = '/db-fast'\nrate = 500";
const PAUSE: &str = "{ at = '3s', pause = 'postgres', for = '2s' }";

fn plan(load: &str, events: &str) -> Plan {
    planned(&format!(
        "servers.a.builtin = 'async'\n[workloads.w]\n{load}\nevents = [{events}]"
    ))
}

fn results(load: &str, events: &str, step: impl Fn(f64) -> Point) -> Results {
    analyse(&run(plan(load, events), |_| traced(&step)))
}

fn recovery(load: &str, events: &str, step: impl Fn(f64) -> Point) -> Recovery {
    results(load, events, step).tables[0].cells[0].events[0].streams[0].clone()
}

fn well() -> Point {
    point(&[1.0; 50], 0)
}

#[track_caller]
fn assert_recovered(recovery: &Recovery, after_s: f64) {
    assert_eq!(recovery.outcome, Recovered);
    let found_s = recovery.recovery_s.unwrap().median;
    assert!((found_s - after_s).abs() < 0.01, "{found_s}");
}

#[test]
fn recovery_runs_from_the_events_end_to_the_last_trouble() {
    let backlog = recovery(OPEN, PAUSE, |at_s| match at_s {
        3.0..6.5 => point(&[400.0; 50], 0),
        _ => well(),
    });
    assert_recovered(&backlog, 1.5);
    let relapse = recovery(OPEN, PAUSE, |at_s| match at_s {
        3.0..5.0 | 5.5..6.0 => point(&[400.0; 50], 0),
        7.4..7.5 => point(&[1.0; 49], 1),
        _ => well(),
    });
    assert_recovered(&relapse, 2.5);
    let never = recovery(OPEN, PAUSE, |at_s| {
        if at_s > 3.0 { point(&[], 50) } else { well() }
    });
    assert_eq!(
        (never.outcome, wording::recovery::time(&never).as_str()),
        (NotRecovered, "≥5.0 s")
    );
}

#[test]
fn a_slow_class_does_not_take_its_stalled_requests_for_usual() {
    let mix = "rate = 500\nmix.quick.path = '/get'\nmix.slow.path = '/db-slow?ms=1000'";
    let slow = traced(&|at_s| match at_s {
        2.0..5.0 => point(&[f64::min(6.0 - at_s, 3.0) * 1e3 + 500.0; 5], 0),
        _ => point(&[1e3; 5], 0),
    });
    let both = together(&[traced(&|_| well()), slow], false);
    let results = analyse(&run(plan(mix, PAUSE), |_| both.clone()));
    assert_recovered(&results.tables[0].cells[0].events[0].streams[0], 0.0);
}

#[test]
fn hiccups_are_not_the_events_doing() {
    let hiccups = |at_s| matches!(at_s, 1.0..1.1 | 4.0..4.2 | 5.3..5.4 | 8.0..8.6);
    let noisy = |at_s| {
        if hiccups(at_s) {
            point(&[90.0; 50], 0)
        } else {
            well()
        }
    };
    assert_eq!(recovery(OPEN, PAUSE, noisy).outcome, Unaffected);
    let refused = recovery(OPEN, PAUSE, |at_s| match at_s {
        3.0..5.0 => point(&[], 50),
        _ => noisy(at_s),
    });
    assert_recovered(&refused, 0.0);
}

#[test]
fn a_few_stuck_requests_or_a_short_pause_are_seen() {
    let few = recovery(OPEN, PAUSE, |at_s| match at_s {
        3.0..4.0 => point(&[&[1.0; 49][..], &[1_500.0]].concat(), 0),
        _ => well(),
    });
    assert_recovered(&few, 0.0);
    let short = recovery(OPEN, &PAUSE.replace("2s", "200ms"), |at_s| match at_s {
        3.0..3.2 => point(&[(3.25 - at_s) * 1e3; 50], 0),
        _ => well(),
    });
    assert_recovered(&short, 0.0);
}

#[test]
fn a_closed_loop_that_sends_nothing_is_affected() {
    let silent = |at_s| {
        if (3.0..5.5).contains(&at_s) {
            Point::default()
        } else {
            well()
        }
    };
    assert_recovered(
        &recovery("path = '/db-fast'\nconnections = 4", PAUSE, silent),
        0.5,
    );
}

#[test]
fn a_thin_stream_claims_no_more_than_its_requests_show() {
    let thin = |gap_s: f64, stalled: bool| {
        recovery(OPEN, PAUSE, move |at_s| match at_s % gap_s {
            0.1.. => Point::default(),
            _ if stalled && (3.0..5.0).contains(&at_s) => point(&[900.0], 0),
            _ => point(&[1.0], 0),
        })
    };
    assert_eq!(thin(0.7, false).outcome, Unaffected);
    let stalled = thin(0.7, true);
    assert_eq!(
        (stalled.outcome, wording::recovery::time(&stalled).as_str()),
        (Recovered, "≤0.7 s")
    );
    assert_eq!(thin(2.0, true).outcome, Unknown);
}

#[test]
fn an_event_with_no_time_before_or_after_it_is_not_judged() {
    for (at, from_s) in [("0s", 0.0), ("7.9s", 7.9)] {
        let stall = |at_s| {
            if (from_s..from_s + 2.1).contains(&at_s) {
                point(&[], 50)
            } else {
                well()
            }
        };
        let recovery = recovery(OPEN, &PAUSE.replace("3s", at), stall);
        assert_eq!((recovery.outcome, recovery.errors), (Unknown, 5 * 21 * 50));
    }
}

#[test]
fn a_rare_class_suffers_alone_and_overlapping_events_are_one() {
    let mix = "rate = 500\nmix.a = { weight = 9, path = '/get' }\nmix.b = { weight = 1, path = '/db-fast' }";
    let events = format!("{PAUSE}, {{ at = '4s', rate = 900, for = '2s' }}");
    let results = analyse(&run(plan(mix, &events), |_| {
        let rare = traced(|at_s| {
            point(
                &[if (3.0..7.0).contains(&at_s) {
                    60.0
                } else {
                    1.0
                }],
                0,
            )
        });
        together(&[traced(|_| well()), rare], false)
    }));
    let [event] = &results.tables[0].cells[0].events[..] else {
        panic!("{:?}", results.tables[0].cells[0].events)
    };
    assert_recovered(&event.streams[0], 1.0);
}

#[test]
fn an_events_errors_are_findings_and_others_are_warnings() {
    let timeouts = |elsewhere| {
        results(OPEN, PAUSE, move |at_s| match at_s {
            3.0..5.0 => point(&[], 50),
            1.0..1.1 => point(&[1.0; 49], elsewhere),
            _ => well(),
        })
    };
    let results = timeouts(0);
    assert!(codes(&results.tables[0].cells[0]).is_empty());
    let finding = &wording::findings(&results, &results.tables[0])[0];
    assert!(
        finding.contains("lost 100%") && finding.contains("within 0.1 s"),
        "{finding}"
    );
    let warning =
        wording::warning::of_cell(&timeouts(1).tables[0].cells[0].warnings[0]).to_string();
    assert!(
        warning.contains("5 of them away from any event"),
        "{warning}"
    );
}

#[test]
fn rounds_that_disagree_are_counted() {
    let results = analyse(&run(plan(OPEN, PAUSE), |next| {
        traced(|at_s| match next.round {
            2 if at_s > 3.0 => point(&[], 50),
            _ => well(),
        })
    }));
    let finding = &wording::findings(&results, &results.tables[0])[0];
    assert!(
        finding.contains("unaffected in 4 of 5 rounds (not recovered in 1)"),
        "{finding}"
    );
}

#[test]
fn each_stream_and_event_is_told_apart() {
    let results = analyse(&everything());
    let outcomes = |id: &str| {
        let cell = results.cells().find(|cell| cell.id == id).unwrap();
        let streams = cell.events.iter().flat_map(|event| &event.streams);
        (
            Vec::from_iter(streams.map(|s| s.outcome)),
            cell.events[0].peak_memory_bytes,
        )
    };
    assert_eq!(
        outcomes("stall/async"),
        (
            vec![Unaffected, Recovered, Unaffected, Recovered],
            Some(28e6)
        )
    );
    assert_eq!(outcomes("stall/mine").0[3], NotRecovered);
    assert_eq!(outcomes("stall/blocking[threads=8]").0[0], Recovered);
}

/// `docs/measurements.md` quotes what this prints.
#[test]
fn a_busy_machine_rarely_changes_the_outcome() {
    const RUNS: u64 = 100;
    let plan = plan(OPEN, PAUSE);
    for (requests, trouble) in [(1, 0.0..0.0), (1, 3.0..6.0), (5, 0.0..0.0), (5, 3.0..6.0)] {
        let is_right = |&seed: &u64| {
            let mut random = StdRng::seed_from_u64(seed);
            let mut step = |at_s: f64| {
                let hiccup = f64::from(random.random_bool(0.1)) * random.random_range(10.0..100.0);
                let held_ms = hiccup + 500.0 * f64::from(trouble.contains(&at_s));
                let each = (0..requests).map(|_| held_ms + normal(&mut random).exp());
                point(&each.collect::<Vec<_>>(), 0)
            };
            let results = analyse(&run(plan.clone(), |_| traced(&mut step)));
            let recovery = &results.tables[0].cells[0].events[0].streams[0];
            match recovery.recovery_s {
                Some(time) => !trouble.is_empty() && (time.median - 1.0).abs() < 0.11,
                None => trouble.is_empty() && recovery.outcome == Unaffected,
            }
        };
        let right = (0..RUNS).filter(is_right).count();
        println!("{requests} requests a step, trouble {trouble:?}: right in {right} of {RUNS}");
        assert!(right >= 95);
    }
}
