//! A client for a mix with drawn values, which only a matrix can ask of `photofinish` itself.
//! It is this program started again, so that it is measured as the other clients are.

use std::process::Command;
use std::time::Duration;

use photofinish_load::{Class, Control, Expect, Request, ServerAddress, Shape, Spec, Values, run};

use crate::clients::Job;

/// Holds the client's [`Spec`].
const VARIABLE: &str = "PHOTOFINISH_BENCH_SPEC";

/// Three requests for `/get`, which ignores its query: with a number, with a number and a line
/// that needs escaping, and as it is.
pub(crate) fn command(engine: &str, job: &Job) -> anyhow::Result<Command> {
    let lines = (0..1000).map(|nth| format!("photo finish {nth}")).collect();
    let values = vec![
        ("id".into(), Values::Range(1, 100_000)),
        ("word".into(), Values::Lines(lines)),
    ];
    let class = |(weight, path)| Class {
        weight,
        request: Request::get(path),
        expect: Expect {
            status: Some(200),
            body: Some(b"ok".into()),
            body_contains: None,
        },
        values: values.clone(),
    };
    let classes = [
        (6.0, "/get?id={id}"),
        (3.0, "/get?id={id}&word={word}"),
        (1.0, "/get"),
    ]
    .map(class);
    let address = ServerAddress {
        addrs: vec![job.addr],
        host: job.addr.to_string(),
    };
    let shape = Shape::Closed {
        connections: job.connections,
    };
    let spec = Spec {
        classes: classes.to_vec(),
        pipeline: job.pipeline,
        duration: Duration::from_secs(job.seconds.into()),
        engine: engine.parse()?,
        ..Spec::new(address, classes[0].clone(), shape)
    };
    let mut command = Command::new(std::env::current_exe()?);
    command.env(VARIABLE, serde_json::to_string(&spec)?);
    Ok(command)
}

/// Makes the load if this process was started by [`command`], and says whether it was.
pub(crate) fn act_as_client() -> anyhow::Result<bool> {
    let Ok(spec) = std::env::var(VARIABLE) else {
        return Ok(false);
    };
    let outcome = run(&serde_json::from_str(&spec)?, &Control::default())?;
    if let Some(errors) = outcome.stats().describe_errors() {
        anyhow::bail!(errors);
    }
    let (throughput, elapsed_s) = (outcome.throughput(), outcome.elapsed_s);
    println!(r#"{{"throughput": {throughput}, "elapsed_s": {elapsed_s}}}"#);
    Ok(true)
}
