use super::network::{Reading, path_of, reply};
use super::*;

fn replaying(text: &str, pace: Option<f64>, mut spec: Spec) -> Spec {
    let recording = Recording::read(text, false).unwrap();
    spec.classes = recording.classes(&spec.classes[0]);
    spec.traffic = Traffic::Replay(Replay {
        recording: recording.into(),
        pace,
        prefix: "/v2".into(),
    });
    spec.validate().unwrap();
    spec
}

/// The time in milliseconds and the path of each request that some threads send within `window`.
fn sent(spec: &Spec, threads: u32, window: std::ops::Range<Nanos>) -> Vec<String> {
    let mut sent = Vec::new();
    for thread in 0..threads {
        let server = |request: &str, now| {
            sent.extend(
                window
                    .contains(&now)
                    .then(|| (now / MS, path_of(request).to_owned())),
            );
            reply(200, "", "")
        };
        simulate_part(spec, &mut Reading(server), (thread, threads), NEVER);
    }
    sent.sort();
    sent.iter()
        .map(|(ms, path)| format!("{ms} {path}"))
        .collect()
}

fn log(lines: &[(u32, &str, u16)]) -> String {
    let line = |(second, path, status): &(_, _, _)| {
        format!(
            "::1 - - [01/Jan/2026:00:00:{second:02} +0000] \"GET {path} HTTP/1.1\" {status} 1\n"
        )
    };
    lines.iter().map(line).collect()
}

#[test]
fn the_window_starts_with_the_first_request_and_threads_share_the_order() {
    let spec = replaying(
        "/a/1.txt?x=1\n/b\n/c",
        None,
        spec(open(4.0, Arrivals::Even, 2), 1, 1),
    );
    let expected = [
        "1000 /v2/a/1.txt?x=1",
        "1250 /v2/b",
        "1500 /v2/c",
        "1750 /v2/a/1.txt?x=1",
    ];
    for threads in [1, 2] {
        assert_eq!(sent(&spec, threads, SECOND..2 * SECOND), expected);
    }
}

#[test]
fn a_log_is_sent_at_a_multiple_of_its_pace() {
    let log = log(&[(0, "/a", 200), (0, "/b", 200), (3, "/c", 200)]);
    let spec = replaying(&log, Some(2.0), spec(open(1.5, Arrivals::Even, 2), 1, 3));
    let expected = [
        "1125 /v2/a",
        "1375 /v2/b",
        "2750 /v2/c",
        "3125 /v2/a",
        "3375 /v2/b",
    ];
    for threads in [1, 2] {
        assert_eq!(sent(&spec, threads, SECOND..4 * SECOND), expected);
    }
}

#[test]
fn a_status_is_good_where_the_log_has_it_too() {
    let log = log(&[(0, "/gone", 404), (0, "/gone", 404), (0, "/here", 200)]);
    let spec = replaying(&log, None, spec(open(30.0, Arrivals::Even, 2), 0, 1));
    let outcome = simulate(&spec, &mut Reading(|_: &str, _| reply(404, "", "")));
    let counts = outcome
        .classes
        .iter()
        .map(|it| (it.requests.ok, it.requests.bad_status));
    assert_eq!(Vec::from_iter(counts), [(20, 0), (0, 10)]);
}
