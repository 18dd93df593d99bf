//! What the charts show, read back from their SVG.

use photofinish_judge::analyse;
use photofinish_testkit::lab::{CLOSED, Tweak, duel, flat_out, unwrapped};
use photofinish_testkit::race::assert_mentions;
use roxmltree::{Document, Node};
use serde_json::json;

use crate::runs::{Files, large, varied};

/// The words of a chart, tooltips included.
pub(crate) fn words(svg: &str) -> String {
    let document = Document::parse(svg).unwrap();
    let is_words = |node: &Node| node.is_text() && !node.parent().unwrap().has_tag_name("style");
    let texts = document
        .descendants()
        .filter(is_words)
        .filter_map(|node| node.text());
    unwrapped(&Vec::from_iter(texts).join(" "))
}

fn chart<'a>(files: &'a Files, table: &str, name: &str) -> &'a str {
    files.get(&format!(
        "charts/{}.{name}.svg",
        photofinish_model::files::file_name(table)
    ))
}

#[test]
fn each_chart_says_what_its_figures_are_worth() {
    let files = Files::of(&varied("mine"));
    for (table, name, parts) in [
        (
            "get",
            "throughput",
            &[
                "req/s, higher is better",
                "round 5: ",
                "(95%: ",
                "baseline",
                "better, 1.",
                "coroutine ≥1",
                "lower bound",
                "12% errors",
            ][..],
        ),
        (
            "get",
            "percentiles",
            &["p99", "mine (12% errors)", "The harness limited coroutine"],
        ),
        ("get", "cpu", &["µs", "not like for like"]),
        ("get", "memory", &["12.00 MB"]),
        (
            "get",
            "throughput-by-threads",
            &["threads = 100", "A level line", "A cross"],
        ),
        (
            "get",
            "throughput-over-time",
            &["9 s to 10 s", "coroutine: ≥", "lower bound"],
        ),
        (
            "get",
            "p50-over-time",
            &["9 s to 10 s", "Good replies only"],
        ),
        (
            "get",
            "threads-over-time",
            &["10 s blocking[threads=8]: 18 blocking[threads=100]: 110"],
        ),
        (
            "primes",
            "throughput-by-num",
            &["num = 100", "steps not to scale", "95% intervals"],
        ),
        ("primes[num=10]", "throughput", &["inconclusive, "]),
        (
            "paced",
            "p99-by-rate",
            &[
                "offered rate (req/s)",
                "blocking[threads=8]: ≥30.00 s",
                "mine: failed",
                "A missing point",
            ],
        ),
        (
            "paced[rate=4000]",
            "p50",
            &["mine failed", "exited with status 101"],
        ),
        (
            "paced[rate=4000]",
            "percentiles",
            &[
                "p90 blocking[threads=8]: 900.0 µs",
                "p95 blocking[threads=8]: ≥30.00 s",
                "mine (failed)",
            ],
        ),
        ("search", "capacity", &["req/s"]),
        ("search", "p99-by-rate", &["within 10ms", "kept the target"]),
    ] {
        assert_mentions(words(chart(&files, table, name)), parts);
    }
    // 1,000 requests say nothing of one in 10,000.
    let percentiles = words(chart(&files, "get", "percentiles"));
    assert!(percentiles.contains("p99.9 ") && !percentiles.contains("p99.95"));
}

#[test]
fn a_bar_is_as_long_as_its_figure() {
    let files = Files::of(&duel(CLOSED, flat_out(100.0), flat_out(400.0)));
    let document = Document::parse(chart(&files, "w", "throughput")).unwrap();
    let bars = document
        .descendants()
        .filter(|node| node.attribute("class") == Some("solid"));
    let length = |bar: Node| {
        let mut numbers = bar
            .attribute("d")
            .unwrap()
            .split(['M', ' ', 'H', 'v'])
            .flat_map(str::parse::<f64>);
        let start = numbers.next().unwrap();
        numbers.nth(1).unwrap() - start
    };
    let lengths: Vec<_> = bars.map(length).collect();
    assert!((lengths[1] / lengths[0] - 4.0).abs() < 0.01, "{lengths:?}");
}

#[test]
fn a_server_keeps_its_colour() {
    let files = Files::of(&varied("mine"));
    for file in files.charts() {
        let document = Document::parse(&file.text).unwrap();
        // Its name comes after its sample in a legend, and before its bar.
        let name = document
            .descendants()
            .find(|node| node.has_tag_name("text") && node.text() == Some("async"));
        let name = name.unwrap();
        let mark = match name.parent().unwrap().has_tag_name("g") {
            true => name.next_siblings().find(|node| node.has_tag_name("g")),
            false => name.prev_sibling(),
        };
        assert_eq!(
            mark.unwrap().attribute("class"),
            Some("s1"),
            "{}",
            file.path
        );
    }
}

#[test]
fn a_run_can_be_drawn_however_far_it_got() {
    let mut run = varied("mine");
    for trials in [0, 1, 2, 7, 30, 90, 150] {
        let mut part = run.clone();
        part.trials.truncate(trials);
        let files = Files::of(&part);
        for path in ["report.html", "report.md"] {
            assert_mentions(files.get(path), &["The run was interrupted"]);
        }
        for file in files.charts() {
            assert!(
                !file.text.contains("NaN") && !words(&file.text).contains("inf"),
                "{}",
                file.path
            );
        }
    }
    run.trials.retain(|trial| trial.round == 1);
    let one_round = words(chart(&Files::of(&run), "get", "throughput"));
    assert!(
        one_round.contains("No intervals") && !one_round.contains("better, "),
        "{one_round}"
    );
}

#[test]
fn the_rate_over_a_long_window_is_that_of_its_replies() {
    // 43 steps of 21 s and a last one of 7 s, which must not read as a third of the rate.
    let points = vec![json!({ "ok": 30, "errors": 0, "latency": [-99, 30] }); 910];
    let series = serde_json::from_value(json!({ "step_s": 1, "points": points })).unwrap();
    let long = flat_out(30.0)
        .with(|trial| trial.load.elapsed_s = 910.0)
        .stats(|stats| stats.series = series);
    let files = Files::of(&duel(CLOSED, long.clone(), long));
    let words = words(chart(&files, "w", "throughput-over-time"));
    assert_mentions(&words, &["15 min", "to 15.17 min a: 30.00 req/s"]);
    assert_eq!(
        words.matches(" a: ").count(),
        words.matches(" a: 30.00 req/s").count()
    );
}

#[test]
fn bars_of_the_best_settings_have_their_ratios_to_each_other() {
    let mut run = large(1, 40);
    // The baseline's first setting is then its slowest.
    run.header.plan.cells.reverse();
    let results = analyse(&run);
    let best = &results.tables[0].best_comparisons[0];
    let [ours, theirs] =
        [best.places.0, best.places.1].map(|at| results.tables[0].cells[at].label());
    let words = words(chart(&Files::of(&run), "primes[num=0]", "throughput"));
    let ratio = format!(
        "{ours} has {:.2}× the throughput of {theirs}",
        best.ratio.value
    );
    assert_mentions(&words, &["2 of 40 cells", "· baseline", &ratio]);
    assert_ne!(best.against, results.tables[0].baseline);
}
