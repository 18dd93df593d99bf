use std::time::Duration;

use photofinish_judge::{LimitedBy, Metric, Verdict, analyse};
use photofinish_load::{Arrivals, Latency};
use photofinish_model::plan::{Load, Plan, Rounds};
use photofinish_model::record::{Measurement, Run};
use photofinish_report::wording;
use photofinish_testkit::lab::{self, Tweak, bare, codes, paced, run};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

fn plan(servers: &[&str], rounds: u32) -> Plan {
    let search = Load::Capacity {
        p99: Duration::from_millis(10),
        arrivals: Arrivals::Even,
        connections: 16,
    };
    lab::plan(servers, search, Rounds::Fixed(rounds))
}

/// A server that answers at once up to `capacity`, and builds a queue beyond it.
fn probe(rate: f64, capacity: f64) -> Measurement {
    if rate <= capacity {
        return paced(rate, 500.0);
    }
    bare(capacity).offered(rate).latency_us(2e6).cpus(1.0, 0.3)
}

fn found(run: &Run) -> f64 {
    analyse(run).tables[0].cells[0].metrics[&Metric::Capacity].value
}

#[test]
fn a_known_capacity_is_found_and_later_rounds_are_short() {
    for capacity in [3.0, 16.7, 99.0, 400.0, 7_777.0, 250_000.0] {
        let run = run(plan(&["a"], 5), |next| probe(next.rate.unwrap(), capacity));
        let share = found(&run) / capacity;
        let first = run.trials.iter().filter(|trial| trial.round == 1).count();
        println!(
            "{capacity}: found {share:.3} of it, in {first} probes and then {}",
            run.trials.len() - first
        );
        assert!((0.96..=1.0).contains(&share));
        assert!(first <= 13 && run.trials.len() - first <= 4 * 5);
        assert_eq!(
            analyse(&run).tables[0].cells[0].limited_by,
            LimitedBy::Server
        );
    }
}

#[test]
fn a_latency_that_climbs_with_the_load_is_bisected() {
    // A queue that reaches the target at 4,500 req/s, well before it is overloaded.
    let run = run(plan(&["a"], 3), |next| {
        let rate = next.rate.unwrap();
        if rate < 4_900.0 {
            paced(rate, 5e6 / (5_000.0 - rate))
        } else {
            probe(rate, 4_899.0)
        }
    });
    assert!((4_320.0..=4_500.0).contains(&found(&run)));
}

#[test]
fn a_queue_that_grows_within_the_target_is_not_sustained() {
    let run = run(plan(&["a"], 3), |next| {
        let rate = next.rate.unwrap();
        bare(rate.min(rate.midpoint(1_000.0)))
            .offered(rate)
            .latency_us(9_000.0)
    });
    assert!((960.0..=1_030.0).contains(&found(&run)));
}

#[test]
fn any_one_noisy_probe_is_survived() {
    for noisy in 1..=12 {
        let mut count = 0;
        let run = run(plan(&["a"], 1), |next| {
            count += 1;
            let measured = probe(next.rate.unwrap(), 7_777.0);
            if count == noisy {
                measured.latency_us(50_000.0)
            } else {
                measured
            }
        });
        assert!(
            found(&run) > 0.92 * 7_777.0,
            "probe {noisy}: {}",
            found(&run)
        );
    }
}

#[test]
fn a_search_ends_whatever_the_probes_say() {
    let mut random = StdRng::seed_from_u64(3);
    let coin = run(plan(&["a"], 20), |next| {
        paced(next.rate.unwrap(), if random.random() { 1e3 } else { 1e5 })
    });
    assert!(
        coin.trials
            .chunk_by(|a, b| a.round == b.round)
            .all(|round| round.len() <= 24)
    );

    let endless = analyse(&run(plan(&["a"], 2), |next| paced(next.rate.unwrap(), 1.0)));
    assert!(
        endless.tables[0].cells[0]
            .at_least
            .contains(&Metric::Capacity)
    );
    assert!(codes(&endless.tables[0].cells[0]).contains(&"search-unfinished"));
}

#[test]
fn errors_or_slowness_at_every_rate_leave_no_capacity() {
    let faults: [fn(f64) -> Measurement; 3] = [
        |rate| paced(rate, 20_000.0),
        |rate| paced(rate, 500.0).errors(0.5),
        |_| bare(0.0),
    ];
    for fault in faults {
        let results = analyse(&run(plan(&["a", "b"], 3), |next| match next.cell {
            0 => fault(next.rate.unwrap()),
            _ => probe(next.rate.unwrap(), 900.0),
        }));
        assert_eq!(
            results.tables[0].cells[0].metrics[&Metric::Capacity].value,
            0.0
        );
        assert_eq!(codes(&results.tables[0].cells[0]), ["no-capacity"]);
        assert!(
            wording::findings(&results, &results.tables[0])[0]
                .contains("has no capacity to compare with")
        );
    }
}

#[test]
fn capacities_are_compared_and_nothing_else_is() {
    let results = analyse(&run(plan(&["a", "b"], 4), |next| {
        probe(next.rate.unwrap(), [1_000.0, 1_500.0][next.cell])
    }));
    let [comparison] = &results.tables[0].comparisons[..] else {
        panic!("{:?}", results.tables[0].comparisons)
    };
    let (low, high) = comparison.ratio.bounds().unwrap();
    assert_eq!(comparison.verdict, Verdict::Better);
    assert!(low < 1.5 && 1.5 < high);
}

#[test]
fn running_out_of_connections_is_not_the_servers_limit() {
    let results = analyse(&run(plan(&["a"], 2), |next| {
        let served_in_5_ms = |stats: &mut photofinish_load::Stats| {
            stats.service_time = Latency::from_micros(&[5e3], &[])
        };
        probe(next.rate.unwrap(), 3_200.0)
            .cpus(0.2, 0.1)
            .stats(served_in_5_ms)
    }));
    let cell = &results.tables[0].cells[0];
    assert_eq!(cell.limited_by, LimitedBy::LoadGenerator);
    assert!(
        wording::limit(cell)
            .unwrap()
            .contains("raise `connections`")
    );
    assert!(photofinish_report::figure(cell, Metric::Capacity).starts_with('≥'));
}
