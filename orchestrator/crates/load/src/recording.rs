//! Requests that were recorded: a list of paths or URLs, an access log or a HAR file.

pub mod har;
mod lines;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::script::write_target;
use crate::{Class, Error, Request};

#[derive(Debug, Default, PartialEq)]
pub struct Recording {
    /// At least one. A log's are in the order of their times.
    entries: Vec<Entry>,
    /// The paths, one after another, so that a million of them need one allocation.
    paths: Vec<u8>,
    methods: Vec<String>,
    /// Only a HAR file has these, one for each entry.
    details: Vec<Details>,
    /// Only a log has these: seconds from its start, one for each entry.
    times: Vec<f64>,
    /// The commonest first.
    pub groups: Vec<Group>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    start: u32,
    end: u32,
    status: u16,
    method: u8,
    group: u8,
}

#[derive(Debug, PartialEq)]
struct Details {
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// Requests with one method and one shape of path, like `/orders/{id}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// `None` for the rest, which is too varied to list.
    pub shape: Option<(String, String)>,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    pub reason: Reason,
    pub count: u64,
    /// The first such line, or entry of a HAR file, counted from 1.
    pub first: u64,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Neither a path, a URL nor a line of a log.
    Unreadable,
    /// What was logged is no request that can be sent: a tunnel, or bytes that were not HTTP.
    NoRequest,
    /// A write, whose body the file does not have.
    Write,
    /// A URL of another scheme, or a WebSocket.
    NotHttp,
}

pub(crate) struct Recorded<'r> {
    pub method: &'r str,
    pub path: &'r [u8],
    pub body: &'r [u8],
    /// 0 if it is not known, or was a fault of the server.
    pub status: u16,
    pub group: usize,
}

impl Group {
    pub fn name(&self) -> String {
        let name = |(method, path): &(String, String)| format!("{method} {path}");
        self.shape.as_ref().map_or("all others".into(), name)
    }
}

impl Recording {
    /// Writes without a body are left out unless `with_writes`.
    pub fn read(text: &str, with_writes: bool) -> Result<Self, Error> {
        let mut reader = Reader::default();
        match text.trim_start().starts_with(['{', '[']) && !lines::is_log(text) {
            true => har::read(text, &mut reader)?,
            false => lines::read(text, with_writes, &mut reader),
        }
        let mut recording = reader.recording;
        recording.left_out = reader.left_out.into_values().collect();
        if recording.entries.is_empty() {
            let why = recording.left_out.iter().map(|it| format!(": {it}"));
            let why = why.collect::<String>();
            return Err(Error::Invalid(format!("it has no request to send{why}")));
        }
        shapes::group(&mut recording);
        Ok(recording)
    }

    #[expect(clippy::len_without_is_empty, reason = "it never is")]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The seconds that a log covers. Other files have no times.
    pub fn length_s(&self) -> Option<f64> {
        self.times.last().map(|last| last.floor() + 1.0)
    }

    /// A class for each group, like `model` but for its method and path.
    pub fn classes(&self, model: &Class) -> Vec<Class> {
        let class = |group: &Group| Class {
            weight: group.count as f64,
            request: Request {
                headers: model.request.headers.clone(),
                ..Request::get("/")
            },
            ..model.clone()
        };
        self.groups.iter().map(class).collect()
    }

    pub(crate) fn first_of(&self, group: usize) -> Option<Request> {
        let at = (self.entries.iter()).position(|it| usize::from(it.group) == group)?;
        let recorded = self.get(at);
        Some(Request {
            method: recorded.method.into(),
            path: String::from_utf8_lossy(recorded.path).into(),
            headers: self.headers().nth(at).unwrap_or_default().into(),
            body: recorded.body.into(),
        })
    }

    /// The status that was recorded for [`Self::first_of`].
    pub(crate) fn first_status(&self, group: usize) -> Option<u16> {
        let first = self
            .entries
            .iter()
            .find(|it| usize::from(it.group) == group);
        Some(first?.status).filter(|&status| status > 0)
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> Recorded<'_> {
        let entry = self.entries[at];
        Recorded {
            method: &self.methods[usize::from(entry.method)],
            path: &self.paths[entry.start as usize..entry.end as usize],
            body: self.details.get(at).map_or(&[], |it| &it.body),
            status: entry.status,
            group: entry.group.into(),
        }
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = &[(String, String)]> {
        self.details.iter().map(|it| &it.headers[..])
    }

    pub(crate) fn times(&self) -> &[f64] {
        &self.times
    }
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    left_out: BTreeMap<Reason, LeftOut>,
}

impl Reader {
    fn leave_out(&mut self, reason: Reason, line: usize) {
        let first = LeftOut {
            reason,
            count: 0,
            first: line as u64,
        };
        self.left_out.entry(reason).or_insert(first).count += 1;
    }

    /// `target` is a path or a URL.
    fn add(&mut self, method: &str, target: &[u8], status: u16) -> Result<(), Reason> {
        let Recording {
            entries,
            paths,
            methods,
            ..
        } = &mut self.recording;
        let known = methods.iter().position(|it| it == method);
        let is_method = || !method.is_empty() && method.bytes().all(|it| it.is_ascii_uppercase());
        if known.is_none() && (!is_method() || matches!(method, "CONNECT" | "PRI")) {
            return Err(Reason::NoRequest);
        }
        let place = u8::try_from(known.unwrap_or(methods.len())).or(Err(Reason::NoRequest))?;
        methods.extend(known.is_none().then(|| method.into()));
        let start = paths.len() as u32;
        write_target(target, paths);
        entries.push(Entry {
            start,
            end: paths.len() as u32,
            // nginx logs 499 when the client left first.
            status: if (200..499).contains(&status) {
                status
            } else {
                0
            },
            method: place,
            group: 0,
        });
        Ok(())
    }
}

impl LeftOut {
    /// A sentence, unless nothing was.
    pub fn describe(all: &[Self], sent: u64) -> Option<String> {
        let count: u64 = all.iter().map(|it| it.count).sum();
        let why = Vec::from_iter(all.iter().map(Self::to_string)).join("; ");
        (count > 0).then(|| format!("the replay leaves out {count} of {}: {why}", count + sent))
    }
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let why = match self.reason {
            Reason::Unreadable => "neither a path that starts with /, a URL nor a line of a log",
            Reason::NoRequest => "no request that can be sent",
            Reason::Write => "a write, whose body the file lacks",
            Reason::NotHttp => "not HTTP",
        };
        let Self { count, first, .. } = self;
        write!(formatter, "{count} x {why} (the first is number {first})")
    }
}
