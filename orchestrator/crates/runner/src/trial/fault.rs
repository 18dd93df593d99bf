//! What is wrong with the outcome of a single request, and its likely cause.

use std::time::Duration;

use photofinish_load::{Error, Expect, Failure, Place, Reply, Spec, Walked};
use photofinish_model::advice;
use photofinish_model::plan::{Server, Stream};
use photofinish_model::secrets::mask_foreign;
use photofinish_model::units::show_duration;

use super::excerpt;

/// `None` if the reply meets `expect`. Here and below, `request` is the method and the path.
pub(super) fn fault(request: &str, reply: &Reply, expect: &Expect) -> Option<String> {
    let wrongly = |fault| format!("the server answered {request} wrongly: {fault}");
    let status = wrong_status(reply, expect).map(wrongly);
    let undecoded = || undecoded(request, reply, expect);
    status
        .or_else(undecoded)
        .or_else(|| wrong_body(reply, expect).map(wrongly))
}

fn wrong_status(reply: &Reply, expect: &Expect) -> Option<String> {
    let status = reply.status;
    let wanted = match expect.status {
        Some(wanted) if wanted != status => wanted.to_string(),
        None if !(200..300).contains(&status) => "2xx".into(),
        _ => return None,
    };
    let detail = match reply.location.as_ref().filter(|_| status / 100 == 3) {
        Some(location) => format!("leading to {}", mask_foreign(location)),
        None => format!("with the body {}", excerpt::of_reply(reply)),
    };
    let seen = format!("status {status} where {wanted} was expected, {detail}");
    Some(advice::join(seen, advice::of_status(status)))
}

fn undecoded(request: &str, reply: &Reply, expect: &Expect) -> Option<String> {
    let has_part = expect
        .body_contains
        .as_ref()
        .is_some_and(|it| !it.is_empty());
    let is_needed = expect.body.is_some() || has_part;
    let compression = reply
        .compression
        .filter(|_| reply.is_undecoded && is_needed)?;
    let why = match compression.is_decodable() {
        true => "it does not decode as that",
        false => "only gzip and deflate are decoded",
    };
    Some(format!(
        "the reply to {request} is compressed with {}, and its body cannot be checked: {why}. Send \
         `Accept-Encoding: identity`, or expect only a status",
        compression.name()
    ))
}

fn wrong_body(reply: &Reply, expect: &Expect) -> Option<String> {
    let body = &reply.body;
    // Under load every body is checked whole, however long.
    if reply.truncated {
        return None;
    }
    if let Some(wanted) = expect.body.as_ref().filter(|wanted| *wanted != body) {
        let [body, wanted] = excerpt::contrast(body, wanted);
        return Some(format!("the body {body} where {wanted} was expected"));
    }
    let part = expect
        .body_contains
        .as_deref()
        .filter(|it| !it.is_empty())?;
    let is_there = body.windows(part.len()).any(|window| window == part);
    (!is_there).then(|| {
        format!(
            "the body {} lacks {}",
            excerpt::start(body),
            excerpt::start(part)
        )
    })
}

pub(super) fn unanswered(request: &str, error: &Error, timeout: Duration) -> String {
    let seen = format!("the server did not answer {request}: {error}");
    match error {
        Error::Unended { .. } => format!(
            "for {request}, {error} within {}. An event stream does that, and so does a body with \
             no Content-Length or a wrong one. Only whole replies can be timed: use a path whose \
             reply ends, or a longer `timeout` for a slow one",
            show_duration(timeout)
        ),
        Error::TimedOut(_) => {
            seen + ". It answered `ready`, so this request hangs or needs a longer `timeout`"
        }
        Error::Failed(Failure::Refused) => {
            seen + ". It has stopped listening since it answered `ready`"
        }
        // It has spoken HTTP on this port, which rules out TLS.
        Error::Failed(Failure::Closed | Failure::Reset | Failure::NotHttp) => {
            seen + ". It answered `ready`, so the handler of this request probably crashes"
        }
        Error::Failed(failure) => advice::join(seen, advice::of_failure(*failure)),
        _ => seen,
    }
}

/// Why a journey ended at this request. Its path is shown without the values.
pub(super) fn of_walk(stream: &Stream, spec: &Spec, last: &Walked) -> String {
    let classes = stream.all_classes().zip(spec.all_classes()).nth(last.class);
    let (planned, class) = classes.expect("a walk has the stream's classes");
    let request = format!("{} {}", planned.method, planned.path);
    let what = match (&last.reply, last.uncaptured) {
        (Err(error), _) => unanswered(&request, error, spec.timeout),
        (Ok(reply), Some(capture)) => {
            let capture = &class.captures[capture];
            let sought = match &capture.from {
                Place::Json(pointer) => format!("no JSON value at {pointer}"),
                Place::Header(name) => format!("no header {name}"),
                Place::Cookie(name) => format!("no cookie {name}"),
                Place::Regex(pattern) => format!("no match for {pattern}"),
            };
            format!(
                "the reply to {request} has {sought} to capture as `{}`. Its status was {}, with \
                 the body {}",
                capture.name,
                reply.status,
                excerpt::of_reply(reply)
            )
        }
        (Ok(reply), None) => fault(&request, reply, &class.expect)
            .unwrap_or_else(|| format!("the reply to {request} does not meet `expect`")),
    };
    match last.class < stream.classes.len() {
        true => format!("the journey ended at step {}: {what}", last.class + 1),
        false => format!("the login failed: {what}"),
    }
}

pub(super) fn still_loading(server: &Server, request: &str, reply: &Reply) -> String {
    let remedy = match &server.ready {
        Some(path) => format!("its `ready` path, {path}, should not answer before it is done"),
        None => "set `ready` to a path that answers below 400 once it is done".into(),
    };
    format!(
        "the server still answered {request} with status {} after {}, with the body {}. If it is \
         loading, {remedy}, and give it a longer `ready_timeout`. If not, {}",
        reply.status,
        show_duration(server.ready_timeout),
        excerpt::of_reply(reply),
        match reply.status {
            429 => "it limits its rate, and that limit has to be lifted",
            _ => "something that it calls may be down",
        }
    )
}
