//! Translates a cell into the load generator's terms.

use anyhow::Result;
use photofinish_load::{Class, Expect, Journey, Replay, Request, Spec, Stages, Traffic, Values};
use photofinish_model::plan::{self, Body, Cell, Stream};
use photofinish_model::text;
use photofinish_protocol::LoadAssignment;

use super::ServerLocation;
use crate::context::HostContext;

/// Odd, and with its bits well spread, so that the streams' seeds lie far apart.
const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// This host's part of each stream.
pub(crate) fn streams(
    context: &HostContext,
    cell: &Cell,
    location: &ServerLocation,
    assignment: LoadAssignment,
) -> Result<Vec<Spec>> {
    let (workload, cpus) = (&cell.workload, &context.cpus);
    let ready = match cell.server.builtin() {
        Some(_) => "/get",
        None => cell.server.ready.as_deref().unwrap_or("/"),
    };
    let (mut specs, mut threads) = (Vec::new(), 0);
    for (index, stream) in workload.streams.iter().enumerate() {
        let mut spec = Spec {
            shape: stream.settings.load.shape(assignment.rate)?,
            rate_changes: workload.rate_changes(index),
            stages: workload.stages.as_ref().map(|stages| Stages {
                start: stages.start,
                list: stages.list.iter().map(|it| (it.lasts, it.to)).collect(),
            }),
            part: assignment.part,
            trace: !workload.events.is_empty(),
            awaits_steady: workload.awaits_steady,
            warmup: cell.warmup(),
            duration: assignment.window,
            ready: Some(ready.into()),
            cpus: cpus.load.clone(),
            engine: context.engine,
            seed: assignment.seed ^ SEED_STEP.wrapping_mul(index as u64),
            ..requests(cell, stream, location)?
        };
        // Each stream's threads start on the CPU after the last stream's.
        spec.cpus.rotate_left(threads % cpus.load.len());
        threads += spec.threads() as usize;
        specs.push(spec);
    }
    let shares = |others: &[usize]| others.iter().any(|cpu| cpus.load.contains(cpu));
    let own_cpus = threads <= cpus.load.len()
        && !assignment.crowded
        && !shares(&context.server_cpus(cell))
        && (cell.pools.is_empty() || !shares(&cpus.services));
    specs.iter_mut().for_each(|spec| spec.own_cpus = own_cpus);
    Ok(specs)
}

/// A stream's requests and how they are sent, without its schedule.
pub(crate) fn requests(cell: &Cell, stream: &Stream, location: &ServerLocation) -> Result<Spec> {
    let classes = |all: &[plan::Class]| -> Result<Vec<_>> {
        all.iter()
            .map(|it| class(cell, stream, it, location))
            .collect()
    };
    let (mut own, settings) = (classes(&stream.classes)?, &stream.settings);
    let traffic = match &stream.traffic {
        plan::Traffic::Mix => Traffic::Mix,
        plan::Traffic::Journey(journey) => Traffic::Journey(Journey {
            login: classes(&journey.login)?,
            think: (journey.think_min, journey.think_max),
        }),
        plan::Traffic::Replay(replay) => {
            let recording = replay.file.recording(replay.with_writes)?;
            own = recording.classes(&own[0]);
            Traffic::Replay(Replay {
                recording,
                pace: replay.pace,
                prefix: location.prefix().into(),
            })
        }
    };
    let shape = settings.load.shape(Some(1.0))?;
    let plain = Spec::new(location.address.clone(), own[0].clone(), shape);
    Ok(Spec {
        classes: own,
        traffic,
        keep_alive: settings.keep_alive,
        pipeline: settings.pipeline,
        multiplex: settings.multiplex.unwrap_or(1),
        timeout: settings.timeout,
        ..plain
    })
}

fn class(
    cell: &Cell,
    stream: &Stream,
    class: &plan::Class,
    location: &ServerLocation,
) -> Result<Class> {
    let body = match &class.body {
        None => Vec::new(),
        Some(Body::Text(text)) => location.fill(text).into(),
        Some(Body::File(file)) => text::body(&file.read()?, &class.headers).into(),
    };
    let headers = class.headers.iter();
    let headers = headers.map(|(name, value)| (name.clone(), location.fill(value)));
    let request = Request {
        method: class.method.clone(),
        path: location.path(&class.path),
        headers: headers.collect(),
        body,
    };
    let drawn = class.values.iter();
    let drawn = drawn.map(|(name, given)| Ok((name.clone(), values(given)?)));
    Ok(Class {
        weight: class.weight,
        expect: expect(cell, stream, class, &request, location),
        request,
        values: drawn.collect::<Result<_>>()?,
        captures: class.captures.clone(),
        follows_redirects: class.follow_redirects,
    })
}

fn values(values: &plan::Values) -> Result<Values> {
    Ok(match values {
        &plan::Values::Range(least, most) => Values::Range(least, most),
        plan::Values::Lines(file) => {
            Values::Lines(text::values(&file.text()?).map(Into::into).collect())
        }
        &plan::Values::Rows {
            ref file,
            order,
            first,
        } => Values::Rows {
            table: file.table()?,
            order,
            first,
        },
        plan::Values::Env { secret, .. } => Values::Lines(vec![secret.clone()]),
    })
}

/// Wherever the user has given no body, a built-in server's is held to the right one, if there is
/// just one.
fn expect(
    cell: &Cell,
    stream: &Stream,
    class: &plan::Class,
    request: &Request,
    location: &ServerLocation,
) -> Expect {
    let given = &class.expect;
    let bytes = |text: &Option<String>| text.as_ref().map(|text| location.fill(text).into_bytes());
    let mut expect = Expect {
        status: given.status,
        body: bytes(&given.body),
        body_contains: bytes(&given.body_contains),
    };
    let may_draw = !class.values.is_empty() || stream.journey().is_some();
    let varies = stream.replay().is_some() || may_draw && request.path.contains('{');
    let is_fixed = class.own_route.is_none() && !varies;
    if cell.server.builtin().is_some()
        && is_fixed
        && expect.body.is_none()
        && class.method != "HEAD"
    {
        let right = photofinish_contract::right_answer(&request.method, &request.path);
        expect.body = right
            .body
            .filter(|_| right.status == given.status.unwrap_or(200));
    }
    expect
}
