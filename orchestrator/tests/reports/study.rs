//! A study's claims and published figures, in the page and in Markdown.

use photofinish_model::plan::Load;
use photofinish_model::record::{Overrides, Run};
use photofinish_testkit::lab::{self, paced};
use photofinish_testkit::race::assert_mentions;

use crate::runs::{Files, in_detail};

/// The `users` study in its quick form, in which every server does equally well.
pub(crate) fn users() -> Run {
    quick("users")
}

fn quick(study: &str) -> Run {
    let file = format!("studies/{study}.toml");
    let path = format!("{}/harness-config/{file}", env!("CARGO_MANIFEST_DIR"));
    let overrides = Overrides {
        quick: true,
        ..Overrides::default()
    };
    let matrix = photofinish_matrix::load(path.as_ref(), &overrides).unwrap();
    let loads: Vec<Load> = matrix
        .plan
        .cells
        .iter()
        .map(|cell| cell.workload.load())
        .collect();
    let mut run = lab::run(matrix.plan, |next| {
        in_detail(
            paced(20.0 * f64::from(loads[next.cell].connections()), 4e4),
            9,
        )
    });
    run.header.matrix = matrix.file;
    run.header.matrix.path = format!("/home/me/.cache/photofinish/harness-config-0123/{file}");
    run
}

#[test]
fn each_version_has_a_column_with_its_published_figures() {
    let files = Files::of(&quick("aspnet"));
    let report = files.get("report.md").replace("&nbsp;", " ");
    let words = report.split(['|', '*', ' ', '\n', '\u{a0}']);
    assert_mentions(
        Vec::from_iter(words.filter(|word| !word.is_empty())).join(" "),
        &[
            "version 5 8",
            "pub. sync 212,607 324,177 pub. async 205,878 317,931 async/sync 1.00×",
            "pub. async/sync 0.97× 0.98×",
            // The published table of primes has no `min_threads`, and that of get no latencies.
            "num=10 sync 2,000 async 2,000 pub. sync 245,636",
            "primes: mean latency",
        ],
    );
    assert!(!report.contains("get: mean latency"));
}

#[test]
fn the_models_study_ends_in_which_to_pick() {
    let files = Files::of(&quick("models"));
    assert_mentions(
        files.get("report.md"),
        &[
            "Which to pick",
            "idle, by throughput: none is surely faster",
        ],
    );
}

#[test]
fn a_study_shows_its_claims_its_credit_and_what_was_scaled() {
    let files = Files::of(&users());
    for report in ["report.html", "report.md"] {
        assert_mentions(
            files.get(report),
            &[
                "Every time is 1/125",
                "does not hold",
                "At 75 users, sync has far more threads",
                "Published figures: Artem Mikulich",
                "up to minute",
                // The baseline does not enter that table.
                "1st=",
                "photofinish reproduce users --quick --set run.seed=",
            ],
        );
        assert!(!files.get(report).contains("/home/me"));
    }
    // 20 a second for each of 75 users, at 125 times the pace.
    let rates = files
        .charts()
        .find(|file| file.path.ends_with("throughput-over-time.svg"));
    assert_mentions(
        &rates.unwrap().text,
        &[
            "async: 720.0 a minute",
            "125 times faster, and converted back",
        ],
    );
    assert_eq!(
        files.get("report.html").matches("<svg").count(),
        files.charts().count()
    );
    // This server enters only one of the tables.
    assert_mentions(files.get("charts/query.p50-by-users.svg"), &["sync-large"]);
}

#[test]
fn the_workers_layout_puts_a_published_row_under_its_own_setting_and_workload() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/harness-config/studies/python.toml"
    );
    let matrix = photofinish_matrix::load(path.as_ref(), &Overrides::default()).unwrap();
    let files = Files::of(&lab::run(matrix.plan, |_| paced(2000.0, 5e4)));
    let report = files.get("report.md");
    let rows = Vec::from_iter(report.lines());
    let published = "published: Falcon on uWSGI, 16 workers";
    let at = rows.iter().position(|row| row.contains(published)).unwrap();
    assert_mentions(rows[at - 1], &["falcon", "workers=16", "2,000", "50"]);
    assert_mentions(rows[at], &["5,415", "18 ms", "37 ms"]);
    assert_eq!(report.matches(published).count(), 1);
    assert_mentions(report, &["not measured", "Starlette on Daphne, 5 workers"]);
}
