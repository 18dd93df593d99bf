//! Claims against made-up trials.

use photofinish_judge::ClaimOutcome::{DoesNotHold, Holds, Inconclusive, NotApplicable};
use photofinish_judge::{ClaimOutcome, ClaimResult, analyse};
use photofinish_model::plan::{Cell, Plan};
use photofinish_model::record::{Measurement, Overrides};
use photofinish_report::wording;
use photofinish_testkit::lab::{self, Tweak, flat_out, normal};
use rand::SeedableRng;
use rand::rngs::StdRng;

const MATRIX: &str = r#"
    run.rounds = 5
    servers.a.command = ["a"]
    servers.b.command = ["b"]
    workloads.w = { path = "/get", params.num = [1, 2, 8] }
"#;
const B_OVER_A: &str = "metric = 'throughput'\nof.server = 'b'\nagainst.server = 'a'";

fn plan(claim: &str, overrides: &Overrides) -> Plan {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{MATRIX}[claims.c]\n{claim}")).unwrap();
    let matrix = photofinish_matrix::load(file.path(), overrides);
    matrix.unwrap_or_else(|mistake| panic!("{mistake}")).plan
}

/// `measure` is given whether the server is `b`, and `num`.
fn judge_plan<M: Into<Option<Measurement>>>(
    plan: &Plan,
    mut measure: impl FnMut(bool, f64) -> M,
) -> ClaimResult {
    let num = |cell: &Cell| cell.param("num").unwrap().as_f64().unwrap();
    let run = lab::run(plan.clone(), |next| {
        let cell = &plan.cells[next.cell];
        measure(cell.server.name == "b", num(cell))
    });
    analyse(&run).claims.remove(0)
}

fn outcome<M: Into<Option<Measurement>>>(
    claim: &str,
    measure: impl FnMut(bool, f64) -> M,
) -> ClaimOutcome {
    judge_plan(&plan(claim, &Overrides::default()), measure).outcome
}

fn b_leads(b: bool, _: f64) -> Measurement {
    flat_out(if b { 1200.0 } else { 1000.0 })
}

#[test]
fn a_claim_holds_only_if_the_whole_interval_is_inside_it() {
    for (bounds, expected) in [
        ("above = 1.1", Holds),
        ("above = 1.1\nbelow = 1.3", Holds),
        ("above = 1.3", DoesNotHold),
        ("below = 1.1", DoesNotHold),
        ("above = 1.2", Inconclusive),
    ] {
        assert_eq!(
            outcome(&format!("{B_OVER_A}\n{bounds}"), b_leads),
            expected,
            "{bounds}"
        );
    }
}

#[test]
fn one_counterexample_refutes_it_and_is_named() {
    let plan = plan(&format!("{B_OVER_A}\nabove = 1.1"), &Overrides::default());
    let claim = judge_plan(&plan, |b, num| b_leads(b && num != 2.0, num));
    assert_eq!((claim.outcome, claim.checks.len()), (DoesNotHold, 3));
    assert!(
        wording::claims::evidence(&claim).contains("1 of 3 cases, as in w[num=2]/b over a: 1.00×"),
        "{}",
        wording::claims::evidence(&claim)
    );
}

#[test]
fn a_bound_or_errors_can_settle_it_in_one_direction_only() {
    let held_back =
        |b, num| b_leads(b, num).cpus(if b { 0.5 } else { 1.0 }, if b { 1.0 } else { 0.4 });
    let erring = |b, num| b_leads(b, num).errors(if b { 0.2 } else { 0.0 });
    let claim = |bound: &str| format!("{B_OVER_A}\n{bound}");
    assert_eq!(outcome(&claim("above = 1.1"), held_back), Holds);
    assert_eq!(outcome(&claim("below = 1.3"), held_back), Inconclusive);
    assert_eq!(outcome(&claim("above = 1.3"), held_back), Inconclusive);
    assert_eq!(outcome(&claim("above = 1.1"), erring), Inconclusive);
    assert_eq!(outcome(&claim("above = 1.3"), erring), DoesNotHold);
}

#[test]
fn what_was_not_measured_never_makes_it_hold() {
    let claim = format!("{B_OVER_A}\nabove = 1.1");
    assert_eq!(
        outcome(&claim, |b, num| (num != 8.0).then(|| b_leads(b, num))),
        Inconclusive
    );
    assert_eq!(
        outcome(&format!("{claim}\nmin_cpus = 2"), b_leads),
        NotApplicable
    );
    assert_eq!(
        outcome(&format!("{claim}\nof.num = [1, 3]"), b_leads),
        Inconclusive
    );
    assert_eq!(outcome("not_measured = 'no peer'", b_leads), NotApplicable);

    let with = |overrides| judge_plan(&plan(&claim, &overrides), b_leads).outcome;
    let (servers, set) = (vec!["a".into()], vec!["run.rounds=1".into()]);
    assert_eq!(
        with(Overrides {
            servers,
            ..Overrides::default()
        }),
        NotApplicable
    );
    assert_eq!(
        with(Overrides {
            set,
            ..Overrides::default()
        }),
        Inconclusive
    );
}

#[test]
fn it_can_be_about_a_figure_a_slope_or_a_part_of_the_window() {
    let figure = "metric = 'throughput'\nof.server = 'b'\nabove = 1100\nbelow = 1300";
    assert_eq!(outcome(figure, b_leads), Holds);
    assert_eq!(
        outcome(
            &format!("{figure}\n[study]\nlayout = 'wrk'\ntime_scale = 2"),
            b_leads
        ),
        DoesNotHold
    );

    // From 2 to 8, `a` keeps a quarter of its rate and `b` a half.
    let slope = |b: bool, num: f64| flat_out(1000.0 / if b { num.sqrt() } else { num });
    let claim =
        format!("{B_OVER_A}\nof.num = 8\nrelative_to.num.per_cpu = 2.2\nabove = 1.9\nbelow = 2.1");
    assert_eq!(outcome(&claim, slope), Holds);

    let slow_start = |_, _| flat_out(1000.0).stats(|stats| stats.tenths[0] /= 4.0);
    let claim = "metric = 'throughput'\nof.during = '0%..10%'\nagainst.during = '50%..100%'\nabove = 0.24\nbelow = 0.26";
    assert_eq!(outcome(claim, slow_start), Holds);
}

#[test]
fn a_claim_on_the_very_edge_is_rarely_decided() {
    let plan = plan(&format!("{B_OVER_A}\nabove = 1"), &Overrides::default());
    let mut random = StdRng::seed_from_u64(5);
    let mut noisy = |_, _| flat_out(1000.0 * (0.1 * normal(&mut random)).exp());
    let decided = (0..1000).filter(|_| judge_plan(&plan, &mut noisy).outcome != Inconclusive);
    assert!((5..=50).contains(&decided.count()));
}
