use std::collections::BTreeSet;
use std::sync::Arc;

use super::network::{Reading, path_of, reply};
use super::*;

fn capturing(path: &str, name: &str, from: Place) -> Class {
    let name = name.into();
    Class {
        captures: vec![Capture { name, from }],
        ..get(path)
    }
}

/// Users log in as `/login/NAME`, make an order, and fetch it with their token.
fn shop(shape: Shape, warmup_s: u64, duration_s: u64) -> Spec {
    let rows = (0..shape.connections()).map(|row| vec![format!("user{row}")]);
    let accounts = Values::Rows {
        table: Arc::new(Table {
            columns: vec!["name".into()],
            rows: rows.collect(),
        }),
        order: Order::Unique,
        first: 0,
    };
    let mut login = capturing(
        "/login/{account.name}",
        "token",
        Place::Json("/token".into()),
    );
    login.values = vec![("account".into(), accounts)];
    let mut fetch = get("/orders/{id}");
    fetch.request.headers = vec![("Token".into(), "{token}".into())];
    let spec = Spec {
        classes: vec![capturing("/orders", "id", Place::Json("/id".into())), fetch],
        traffic: Traffic::Journey(Journey {
            login: vec![login],
            ..Journey::default()
        }),
        ..spec(shape, warmup_s, duration_s)
    };
    spec.validate().unwrap();
    spec
}

/// Gives each order an id, and a fetch must name one that has not been fetched.
#[derive(Default)]
struct Shop {
    logins: Vec<String>,
    orders: u64,
    unfetched: BTreeSet<String>,
}

impl Shop {
    fn answer(&mut self, request: &str) -> (u16, String, String) {
        let path = path_of(request);
        if let Some(name) = path.strip_prefix("/login/") {
            self.logins.push(name.into());
            return reply(
                200,
                "",
                &format!(r#"{{"token": "t{}"}}"#, self.logins.len()),
            );
        }
        if path == "/orders" {
            self.orders += 1;
            self.unfetched.insert(format!("/orders/{}", self.orders));
            return reply(201, "", &format!(r#"{{"id": {}}}"#, self.orders));
        }
        assert!(
            self.unfetched.remove(path) && request.contains("\r\nToken: t"),
            "{request}"
        );
        reply(200, "", "")
    }
}

fn oks(outcome: &Outcome) -> Vec<u64> {
    let all = outcome.classes.iter().chain(outcome.journey.as_deref());
    all.map(|stats| stats.requests.ok).collect()
}

const ONE: Shape = Shape::Closed { connections: 1 };

#[test]
fn each_user_logs_in_once_with_a_row_that_no_other_thread_has() {
    let (spec, mut shop) = (
        shop(Shape::Closed { connections: 7 }, 1, 2),
        Shop::default(),
    );
    let mut outcome = Outcome::default();
    for thread in 0..3 {
        let server = &mut Reading(|request: &str, _| shop.answer(request));
        outcome.merge(&simulate_part(&spec, server, (thread, 3), NEVER));
    }
    shop.logins.sort();
    assert_eq!(
        shop.logins,
        Vec::from_iter((0..7).map(|row| format!("user{row}")))
    );
    assert_eq!(
        (oks(&outcome), outcome.logins[0].requests.ok),
        (vec![700; 3], 7)
    );
    assert_near(outcome.throughput(), 700.0, 1e-9);
    assert!(codes(&outcome).is_empty());
}

#[test]
fn a_journeys_latency_leaves_out_its_think_time() {
    let think = Duration::from_millis(90);
    let users = Shape::Users {
        users: 1,
        think: (think, think),
        spawn_rate: None,
    };
    let mut server = Shop::default();
    let outcome = simulate(
        &shop(users, 1, 10),
        &mut Reading(|it: &str, _| server.answer(it)),
    );
    assert_eq!(oks(&outcome), [50; 3]);
    assert_near(
        outcome.journey.unwrap().latency.summary().unwrap().max,
        20e3,
        0.001,
    );
}

#[test]
fn at_a_rate_journeys_begin_on_schedule() {
    let (spec, mut server) = (shop(open(100.0, Arrivals::Even, 8), 1, 5), Shop::default());
    let outcome = simulate(&spec, &mut Reading(|it: &str, _| server.answer(it)));
    assert_eq!(
        (oks(&outcome), outcome.offered_rate),
        (vec![500; 3], Some(200.0))
    );
    assert!(codes(&outcome).is_empty());
}

#[test]
fn a_401_logs_in_again_once_on_the_clock_of_its_step() {
    let mut server = Shop::default();
    let expiring = |request: &str, now| match request.contains("Token: t1\r") && now > SECOND {
        true => reply(401, "", ""),
        false => server.answer(request),
    };
    let outcome = simulate(&shop(ONE, 0, 2), &mut Reading(expiring));
    let fetch = &outcome.classes[1];
    assert_eq!(
        (fetch.relogins, fetch.requests.errors(), server.logins.len()),
        (1, 0, 2)
    );
    assert_near(fetch.latency.summary().unwrap().max, 30e3, 0.001);

    let locked = |request: &str, _| match request.contains("Token:") {
        true => reply(401, "", ""),
        false => server.answer(request),
    };
    let outcome = simulate(&shop(ONE, 1, 4), &mut Reading(locked));
    let fetch = &outcome.classes[1];
    assert_eq!((fetch.relogins, fetch.requests.bad_status), (100, 100));
}

#[test]
fn a_capture_that_finds_nothing_ends_its_journey_by_name() {
    let mut server = Shop::default();
    let forgetful = |request: &str, _| match path_of(request) {
        "/orders" => reply(200, "", "{}"),
        _ => server.answer(request),
    };
    let outcome = simulate(&shop(ONE, 1, 1), &mut Reading(forgetful));
    let errors = outcome.classes[0].describe_errors().unwrap();
    assert!(
        errors.starts_with("100 x ") && errors.contains("id"),
        "{errors}"
    );
    assert_eq!(outcome.classes[1].requests.total, 0);
    assert_eq!(outcome.journey.unwrap().requests.failed, 100);
}

#[test]
fn a_user_who_cannot_log_in_makes_errors_and_not_just_less_load() {
    let outcome = simulate(
        &shop(ONE, 1, 1),
        &mut Reading(|_: &str, _| reply(403, "", "")),
    );
    let stats = outcome.stats();
    assert!(stats.requests.total > 10);
    assert_eq!(stats.failures["login failed"], stats.requests.total);
}

#[test]
fn each_user_has_a_jar_and_a_redirect_is_a_part_of_its_step() {
    let mut spec = spec(Shape::Closed { connections: 2 }, 0, 1);
    spec.traffic = Traffic::Journey(Journey::default());
    spec.classes[0].request.method = "POST".into();
    spec.classes[0].follows_redirects = true;
    let (mut jars, mut seen) = (0, BTreeSet::new());
    let server = |request: &str, _| match request.split_once("Cookie: ") {
        None => {
            jars += 1;
            reply(
                303,
                &format!("Set-Cookie: s={jars}\r\nLocation: home\r\n"),
                "",
            )
        }
        Some(_) if request.starts_with("POST / ") => reply(302, "Location: /home\r\n", ""),
        Some((_, cookie)) => {
            assert!(request.starts_with("GET /home "), "{request}");
            seen.insert(cookie[..3].to_owned());
            reply(200, "", "")
        }
    };
    let stats = simulate(&spec, &mut Reading(server)).stats();
    assert_eq!((stats.requests.ok, stats.redirects), (100, 100));
    assert_eq!(Vec::from_iter(seen), ["s=1", "s=2"]);

    let circular = &mut Reading(|_: &str, _| reply(307, "Location: /\r\n", ""));
    let errors = simulate(&spec, circular).stats().describe_errors().unwrap();
    assert_eq!(errors, "20 x too many redirects");
}
