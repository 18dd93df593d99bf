use photofinish_testkit::race::{Race, assert_mentions, scripted};

use crate::number;

#[test]
fn the_stage_in_which_a_server_is_overrun_is_the_first_that_misses() {
    // It can serve 100 a second. The last stage's queue takes three seconds to drain.
    let server = scripted("mine", "workers=1 delay_ms=10");
    let race = Race::new(&format!(
        r#"run = {{ rounds = 1, warmup = "0s" }}
        {server}
        [workloads.ramp]
        path = "/get"
        rate = 10
        stages = [{{ for = "1s", rate = 10 }}, {{ for = "0.5s", rate = 30 }}, {{ for = "1s", rate = 770 }}]
        target = {{ p99 = "1.5s" }}"#
    ));
    assert_mentions(race.run().exits(0).stdout, &["stage 3"]);
    let stages = &race.cell("ramp/mine")["stages"];
    assert_eq!(stages["first_missed"], 3);
    for (at, due) in [10, 10, 400].into_iter().enumerate() {
        let ok = number(&stages["list"][at]["ok"]);
        assert!(ok.abs_diff(due) <= 2, "stage {at}: {ok}");
    }
}

#[test]
fn stages_that_contradict_the_workload_are_refused() {
    for (keys, cause) in [
        (
            "{ for = '1s', rate = 1 }, { for = '1s', users = 1 }]",
            "all of",
        ),
        ("{ for = '1s', rate = 0 }]", "never rise"),
        ("{ rate = 1 }]", "`for`"),
        (
            "{ for = '1s', rate = 1 }]\nduration = '1s'",
            "fill the window",
        ),
        (
            "{ for = '1s', users = 1 }]\nwarmup = 'auto'",
            "does not change",
        ),
    ] {
        let server = scripted("mine", "");
        let race = Race::new(&format!(
            "{server}[workloads.w]\npath = '/'\nstages = [{keys}"
        ));
        assert_mentions(race.run().exits(2).stderr, &[cause]);
    }
}
