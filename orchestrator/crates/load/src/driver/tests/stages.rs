use super::*;

/// Each stage lasts for 10 s.
fn staged(shape: Shape, values: &[f64]) -> Spec {
    let list = values.iter().map(|&value| (Duration::from_secs(10), value));
    let spec = Spec {
        stages: Some(Stages {
            start: None,
            list: list.collect(),
        }),
        ..spec(shape, 1, 10 * values.len() as u64)
    };
    spec.validate().unwrap();
    spec
}

#[test]
fn a_rate_ramps_holds_and_falls_on_any_number_of_threads() {
    let spec = staged(
        open(100.0, Arrivals::Even, 8),
        &[100.0, 100.0, 300.0, 0.0, 0.0],
    );
    for threads in [1, 3] {
        let mut outcome = Outcome::default();
        for thread in 0..threads {
            let server = &mut |now| now + MS;
            outcome.merge(&simulate_part(&spec, server, (thread, threads), NEVER));
        }
        for (stage, truth) in outcome.stages.iter().zip([500, 1000, 2000, 1500, 0]) {
            assert!(stage.ok.abs_diff(truth) <= 1, "{} is not {truth}", stage.ok);
        }
        assert!(outcome.stages.len() == 5 && codes(&outcome).is_empty());
    }
}

#[test]
fn a_stage_has_the_latency_of_the_requests_that_fell_due_in_it() {
    let spec = staged(open(100.0, Arrivals::Even, 256), &[50.0, 150.0]);
    let outcome = simulate(&spec, &mut pool(1, 10 * MS));
    let slowest = |stage: usize| outcome.stages[stage].latency.summary().unwrap().max;
    assert_near(slowest(0), 10e3, 0.001);
    // For 5 s the rate is above 100, by 25 on average, which leaves 125 requests waiting.
    assert_near(slowest(1), 1.26e6, 0.02);
}

#[test]
fn users_join_and_leave_with_the_stages() {
    let users = Shape::Users {
        users: 100,
        think: (Duration::ZERO, Duration::ZERO),
        spawn_rate: None,
    };
    let spec = staged(users, &[100.0, 100.0, 20.0, 20.0]);
    let outcome = simulate(&spec, &mut |now| now + 10 * MS);
    for (stage, users) in [50.0, 100.0, 60.0, 20.0].into_iter().enumerate() {
        assert_near(outcome.stages[stage].ok as f64, users * 1000.0, 0.02);
    }
    assert!(codes(&outcome).is_empty());
}
