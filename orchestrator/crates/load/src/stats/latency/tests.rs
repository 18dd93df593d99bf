use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::stats::buckets::start_of;

/// Times from 100 ns to an hour, in microseconds.
fn scattered(count: usize) -> Vec<f64> {
    let mut rng = SmallRng::seed_from_u64(count as u64);
    let mut draw = || 10f64.powf(rng.random_range(2.0..12.5)).round() / 1e3;
    (0..count).map(|_| draw()).collect()
}

#[test]
fn the_buckets_are_those_of_hdrhistogram() {
    let reference = hdrhistogram::Histogram::<u64>::new_with_bounds(64, 1 << 47, 3).unwrap();
    for bucket in 0..BUCKETS {
        let (first, last) = (start_of(bucket), start_of(bucket + 1) - 1);
        assert_eq!((bucket_of(first), bucket_of(last)), (bucket, bucket));
        assert_eq!(reference.lowest_equivalent(last), first);
        assert_eq!(reference.highest_equivalent(first), last);
    }
    assert_eq!(bucket_of(NEVER), BUCKETS - 1);
}

#[test]
fn figures_match_those_of_the_samples() {
    let mut times = scattered(10_000);
    let latency = Latency::from_micros(&times, &[]);
    times.sort_by(f64::total_cmp);
    for rank in (1..=10_000).step_by(37) {
        let (found, truth) = (
            latency.quantile_us(rank as f64 / 1e4).unwrap(),
            times[rank - 1],
        );
        assert!(
            (found - truth).abs() <= (truth / 2000.0).max(0.0321),
            "{found} {truth}"
        );
    }
    let summary = latency.summary().unwrap();
    let mean = times.iter().sum::<f64>() / 1e4;
    let stdev = (times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / 1e4).sqrt();
    assert_eq!((summary.min, summary.max), (times[0], times[9_999]));
    assert!((summary.mean / mean - 1.0).abs() < 1e-12);
    assert!((summary.stdev / stdev - 1.0).abs() < 1e-3);
}

#[test]
fn merging_equals_recording_together() {
    let (first, second, bounds) = (scattered(300), scattered(500), scattered(7));
    let mut merged = Latency::default();
    merged.merge(&Latency::from_micros(&first, &[]));
    merged.merge(&Latency::default());
    merged.merge(&Latency::from_micros(&second, &bounds));
    assert_eq!(
        merged,
        Latency::from_micros(&[first, second].concat(), &bounds)
    );
}

#[test]
fn a_figure_is_a_lower_bound_only_if_waiting_longer_could_have_raised_it() {
    let bounds =
        |exact: &[f64], at_least: &[f64]| Latency::from_micros(exact, at_least).lower_bounds();
    assert!(bounds(&[5.0], &[]).is_empty());
    assert_eq!(bounds(&[], &[5.0]).len(), 8);
    assert_eq!(bounds(&[5.0; 99], &[9.0]), ["mean", "stdev", "p999", "max"]);
    assert_eq!(
        bounds(&[5.0; 98], &[9.0; 2]),
        ["mean", "stdev", "p99", "p999", "max"]
    );
    // One early lower bound shifts every rank above it.
    assert!(bounds(&[2.0, 3.0, 4.0], &[1.0]).contains(&"p50"));
}

#[test]
fn the_saved_form_is_fixed_and_loses_nothing() {
    let saved = r#"{"exact":{"min_ns":640,"max_ns":1000,"sum_ns":2990.0,"counts":[-10,2,1,-3,1]},"at_least":{"min_ns":1000000000,"max_ns":1000000000,"sum_ns":1000000000.0,"counts":[-15219,1]}}"#;
    let latency = Latency::from_micros(&[0.64, 0.645, 0.705, 1.0], &[1e6]);
    assert_eq!(serde_json::to_string(&latency).unwrap(), saved);
    for latency in [
        latency,
        Latency::default(),
        Latency::from_micros(&scattered(5_000), &[]),
    ] {
        let text = serde_json::to_string(&latency).unwrap();
        assert_eq!(serde_json::from_str::<Latency>(&text).unwrap(), latency);
    }
    assert!(serde_json::from_str::<Latency>(&saved.replace("15219", "99999")).is_err());
}
