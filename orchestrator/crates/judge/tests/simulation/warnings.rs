use photofinish_contract::Service;
use photofinish_judge::{Doubt, analyse};
use photofinish_model::plan::Rounds;
use photofinish_model::record::{Audit, LOCAL, Listener, Measurement};
use photofinish_report::wording;
use photofinish_testkit::lab::{
    CLOSED, Tweak, alone, codes, duel, flat_out, normal, plan, run, unwrapped,
};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::limits::asking;

fn audited(throughput: f64, calls: u64, active_s: f64) -> Measurement {
    let audit = Audit {
        service: Service::Postgres,
        calls,
        sessions: Some(50),
        active_s: Some(active_s),
    };
    flat_out(throughput).with(|m| m.audit = Some(audit))
}

#[test]
fn a_sound_run_has_no_warnings() {
    let results = analyse(&duel(CLOSED, flat_out(1e4), flat_out(2e4)));
    assert_eq!(photofinish_report::warnings(&results), "");
}

#[test]
fn each_fault_raises_its_own_warning() {
    let sound = || flat_out(1e4);
    let rising = (10..20).map(|tenth| f64::from(tenth) * 690.0).collect();
    for (code, measurement) in [
        ("errors", sound().errors(0.001)),
        (
            "unverified-listener",
            sound().with(|m| m.listener = Listener::Unverified),
        ),
        ("trending", sound().stats(|stats| stats.tenths = rising)),
        ("short-warmup", flat_out(31.0)),
        ("littles-law", sound().latency_us(4_000.0)),
        ("noisy-neighbour", sound().sampled(|r| r.other_cpu_s = 4.0)),
        ("steal", sound().sampled(|r| r.cpus[0].steal_s = 1.0)),
        ("swapping", sound().sampled(|r| r.swapped_pages = 9_000)),
        (
            "governor-changed",
            sound().with(|m| m.governor_held = false),
        ),
        ("starved-connections", sound().with(|m| m.load.starved = 30)),
    ] {
        assert_eq!(codes(&alone(asking("/get"), measurement)), [code]);
    }
}

#[test]
fn the_audit_tells_skipped_work_from_honest_and_wasteful_work() {
    for (path, trial, expected) in [
        ("/db-fast", audited(1e3, 10_250, 1.0), &[][..]),
        ("/db-fast", audited(1e3, 9_000, 1.0), &["audit"]),
        ("/db-fast", audited(1e3, 20_250, 1.0), &["extra-calls"]),
        ("/db-slow?ms=50", audited(1e3, 10_250, 510.0), &[]),
        ("/db-slow?ms=50", audited(1e3, 10_250, 2.0), &["audit"]),
    ] {
        assert_eq!(codes(&alone(asking(path), trial)), expected, "{path}");
    }
}

#[test]
fn a_server_that_skips_the_query_does_not_win() {
    let mut plan = plan(&["a", "b"], CLOSED, Rounds::Fixed(5));
    for cell in &mut plan.cells {
        cell.workload.streams[0].classes[0].path = "/db-fast".into();
    }
    let results = analyse(&run(plan, |next| {
        audited([1e3, 5e3][next.cell], 10_250, 1.0)
    }));
    assert_eq!(results.tables[0].comparisons[0].doubt, Some(Doubt::Audit));
    assert!(wording::findings(&results, &results.tables[0])[0].contains("b failed the audit"));
}

#[test]
fn a_wandering_machine_is_seldom_taken_for_a_trend() {
    let mut random = StdRng::seed_from_u64(5);
    for rounds in [1, 3, 5] {
        // Each tenth scatters by 10 %, and keeps most of the last one's luck.
        let mut wandering = |_: &_| {
            let mut luck = normal(&mut random);
            let tenths = (0..10).map(|_| {
                luck = 0.6 * luck + 0.8 * normal(&mut random);
                1e4 * (1.0 + 0.1 * luck)
            });
            photofinish_testkit::lab::bare(1e4).stats(|stats| stats.tenths = tenths.collect())
        };
        let flagged = (0..2_000)
            .map(|_| {
                analyse(&run(
                    plan(&["a"], CLOSED, Rounds::Fixed(rounds)),
                    &mut wandering,
                ))
            })
            .filter(|results| codes(&results.tables[0].cells[0]).contains(&"trending"))
            .count();
        println!(
            "{rounds} rounds: {:.1} % of cells flagged",
            flagged as f64 / 20.0
        );
        assert!(flagged <= 60);
    }
}

#[test]
fn each_warning_is_printed_once_with_its_cells() {
    let faulty = || flat_out(1e4).sampled(|r| r.swapped_pages = 9_000);
    let mut run = duel(CLOSED, faulty(), faulty());
    run.header.build.debug_assertions = true;
    run.header.hosts.get_mut(LOCAL).unwrap().governor.pinned = false;
    let text = unwrapped(&photofinish_report::warnings(&analyse(&run)));
    for part in [
        "[swapping]",
        "w/a and w/b",
        "[unoptimised-build]",
        "[governor-not-pinned]",
    ] {
        assert_eq!(text.matches(part).count(), 1, "{part} in {text}");
    }
}
