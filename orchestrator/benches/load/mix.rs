//! Clients for a mix and for a journey, which only a matrix can ask of `photofinish` itself.
//! Each is this program started again, so that it is measured as the other clients are.

use std::process::Command;
use std::time::Duration;

use photofinish_load::{
    Capture, Class, Control, Expect, Journey, Order, Place, Request, ServerAddress, Shape, Spec,
    Table, Traffic, Values, run,
};

use crate::clients::Job;

/// Holds the client's settings.
const VARIABLE: &str = "PHOTOFINISH_BENCH_CLIENT";

/// `kind` is `mix` or `journey`.
pub(crate) fn command(kind: &str, engine: &str, job: &Job) -> anyhow::Result<Command> {
    let settings = (
        kind,
        engine,
        job.addr,
        job.load.connections,
        job.load.depth,
        job.load.seconds,
    );
    let mut command = Command::new(std::env::current_exe()?);
    command.env(VARIABLE, serde_json::to_string(&settings)?);
    Ok(command)
}

/// Makes the load if this process was started by [`command`], and says whether it was.
pub(crate) fn act_as_client() -> anyhow::Result<bool> {
    let Ok(settings) = std::env::var(VARIABLE) else {
        return Ok(false);
    };
    let (kind, engine, addr, connections, pipeline, seconds): (&str, &str, _, _, _, _) =
        serde_json::from_str(&settings)?;
    let (classes, traffic) = match kind {
        "mix" => (mix(), Traffic::Mix),
        _ => journey(connections),
    };
    let address = ServerAddress::new(vec![addr], format!("{addr}"));
    let plain = Spec::new(address, classes[0].clone(), Shape::Closed { connections });
    let spec = Spec {
        classes,
        traffic,
        pipeline,
        duration: Duration::from_secs(seconds),
        engine: engine.parse()?,
        ..plain
    };
    let outcome = run(&spec, &Control::default())?;
    if let Some(errors) = outcome.stats().describe_errors() {
        anyhow::bail!(errors);
    }
    let (throughput, elapsed_s) = (outcome.throughput(), outcome.elapsed_s);
    println!(r#"{{"throughput": {throughput}, "elapsed_s": {elapsed_s}}}"#);
    Ok(true)
}

fn get(path: &str) -> Class {
    let expect = Expect {
        status: Some(200),
        body: Some(b"ok".into()),
        body_contains: None,
    };
    Class::new(Request::get(path), expect)
}

/// Three requests for `/get`, which ignores its query: with a number, with a number and a line
/// that needs escaping, and as it is.
fn mix() -> Vec<Class> {
    let lines = (0..1000).map(|nth| format!("photo finish {nth}")).collect();
    let values = vec![
        ("id".into(), Values::Range(1, 100_000)),
        ("word".into(), Values::Lines(lines)),
    ];
    let class = |(weight, path)| Class {
        weight,
        values: values.clone(),
        ..get(path)
    };
    [
        (6.0, "/get?id={id}"),
        (3.0, "/get?id={id}&word={word}"),
        (1.0, "/get"),
    ]
    .map(class)
    .into()
}

/// [`K6_JOURNEY`] is the same. nginx answers `/login` and `/orders` with JSON.
fn journey(users: u32) -> (Vec<Class>, Traffic) {
    let table = Table {
        columns: vec!["name".into(), "password".into()],
        rows: Vec::from_iter(
            (0..users).map(|nth| vec![format!("user{nth}"), format!("secret{nth}")]),
        ),
    };
    let post = |path, body: &str, name: &str| {
        let request = Request {
            method: "POST".into(),
            body: body.into(),
            ..Request::get(path)
        };
        let from = Place::Json(format!("/{name}"));
        Class {
            captures: vec![Capture {
                name: name.into(),
                from,
            }],
            ..Class::new(request, Expect::default())
        }
    };
    let mut login = post(
        "/login",
        r#"{"name": "{a.name}", "password": "{a.password}"}"#,
        "token",
    );
    let (table, order) = (table.into(), Order::Unique);
    login.values = vec![(
        "a".into(),
        Values::Rows {
            table,
            order,
            first: 0,
        },
    )];
    let mut steps = vec![post("/orders", r#"{"item": 7}"#, "id"), get("/get?id={id}")];
    for step in &mut steps {
        step.request.headers = vec![("Authorization".into(), "Bearer {token}".into())];
    }
    let journey = Journey {
        login: vec![login],
        ..Journey::default()
    };
    (steps, Traffic::Journey(journey))
}

pub(crate) const K6_JOURNEY: &str = r#"
import http from "k6/http";
let headers;
export default function () {
  if (!headers) {
    const account = JSON.stringify({ name: `user${__VU}`, password: `secret${__VU}` });
    headers = { Authorization: `Bearer ${http.post(`${__ENV.ORIGIN}/login`, account).json("token")}` };
  }
  const id = http.post(`${__ENV.ORIGIN}/orders`, '{"item": 7}', { headers }).json("id");
  if (http.get(`${__ENV.ORIGIN}/get?id=${id}`, { headers }).body !== "ok") throw "a wrong body";
}
export const handleSummary = (data) => ({ stdout: JSON.stringify(data) });
"#;
