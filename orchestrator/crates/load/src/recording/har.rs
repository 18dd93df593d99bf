//! The HAR files that browsers save.

use serde::Deserialize;

use super::lines::is_target;
use super::{Details, Reader, Reason};
use crate::script::write_target;
use crate::{Error, Request};

/// These describe the browser's own connection, or follow from the body and the server.
const DROPPED: [&str; 9] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub fn is_dropped(header: &str) -> bool {
    header.starts_with(':') || DROPPED.iter().any(|it| header.eq_ignore_ascii_case(it))
}

/// A request that can be sent again.
pub struct Entry {
    pub url: String,
    pub request: Request,
    /// Of its reply, or 0 and empty.
    pub status: u16,
    pub content_type: String,
}

#[derive(Deserialize)]
struct File {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Saved>,
}

#[derive(Deserialize)]
struct Saved {
    request: SavedRequest,
    #[serde(default)]
    response: Option<SavedResponse>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedRequest {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Content>,
    body_size: Option<f64>,
}

#[derive(Default, Deserialize)]
struct SavedResponse {
    status: Option<i32>,
    content: Option<ContentType>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContentType {
    mime_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    mime_type: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    #[serde(default)]
    value: String,
}

/// Each entry in the file's order, or why it cannot be sent.
pub fn entries(text: &str) -> Result<Vec<Result<Entry, Reason>>, Error> {
    let file: File = serde_json::from_str(text).map_err(|error| {
        // The error's own words may quote the file, with its credentials.
        let what = match error.classify() {
            serde_json::error::Category::Eof => "it ends too early",
            serde_json::error::Category::Data => "it lacks `log.entries`, or a part of a request",
            _ => "it is not well-formed",
        };
        Error::Invalid(format!(
            "it begins like JSON, and is no HAR file: {what} (line {}, column {})",
            error.line(),
            error.column()
        ))
    })?;
    Ok(file.log.entries.into_iter().map(entry).collect())
}

fn entry(Saved { request, response }: Saved) -> Result<Entry, Reason> {
    let response = response.unwrap_or_default();
    if !is_target(&request.url) || response.status == Some(101) {
        return Err(Reason::NotHttp);
    }
    let content = request.post_data.unwrap_or_default();
    let body = content.text.unwrap_or_default();
    if body.is_empty() && request.body_size.is_some_and(|size| size > 0.0) {
        return Err(Reason::Write);
    }
    let headers = request
        .headers
        .into_iter()
        .filter(|it| !is_dropped(&it.name));
    let mut path = Vec::new();
    write_target(request.url.as_bytes(), &mut path);
    let mut sent = Request {
        method: request.method,
        path: String::from_utf8_lossy(&path).into(),
        headers: headers.map(|it| (it.name, it.value)).collect(),
        body: body.into(),
    };
    if sent.header("Content-Type").is_none() && !sent.body.is_empty() {
        let kind = content.mime_type.filter(|it| !it.is_empty());
        sent.headers
            .extend(kind.map(|it| ("Content-Type".into(), it)));
    }
    sent.validate().or(Err(Reason::NoRequest))?;
    Ok(Entry {
        url: request.url,
        request: sent,
        status: response
            .status
            .and_then(|it| it.try_into().ok())
            .unwrap_or(0),
        content_type: (response.content.and_then(|it| it.mime_type)).unwrap_or_default(),
    })
}

pub(super) fn read(text: &str, reader: &mut Reader) -> Result<(), Error> {
    for (at, entry) in entries(text)?.into_iter().enumerate() {
        let added = entry.and_then(
            |Entry {
                 request, status, ..
             }| {
                reader.add(&request.method, request.path.as_bytes(), status)?;
                let (headers, body) = (request.headers, request.body);
                reader.recording.details.push(Details { headers, body });
                Ok(())
            },
        );
        added.unwrap_or_else(|reason| reader.leave_out(reason, at + 1));
    }
    Ok(())
}
