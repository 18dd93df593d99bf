//! A load's classes of request, prepared once for all threads.

use std::borrow::Cow;

use super::draw::Weights;
use super::text::{Fill, Names, Text, Value};
use super::values::Source;
use crate::http::{BodyFraming, Buffers, Message};
use crate::{Class, Expect, Request, Spec, Traffic};

pub(crate) struct Templates<'a> {
    /// In the order of [`Spec::all_classes`].
    pub(super) classes: Vec<Template<'a>>,
    pub(super) sources: Vec<Source<'a>>,
    /// The names that a journey captures.
    pub(super) captured: Vec<&'a str>,
    pub(super) weights: Weights,
    is_mix: bool,
}

pub(super) struct Template<'a> {
    pub class: &'a Class,
    pub path: Text<'a>,
    /// From the end of the path to the end of the headers that are given.
    headers: Text<'a>,
    /// The same for a GET that follows a redirect.
    headers_of_get: Text<'a>,
    /// A journey's `Cookie` header, which its jar adds to.
    pub cookie: Text<'a>,
    framing: BodyFraming,
    pub body: Text<'a>,
    /// The wire form of each part that never changes.
    fixed_head: Option<Vec<u8>>,
    fixed_body: Option<Cow<'a, [u8]>>,
    /// Those that it draws from.
    pub sources: Vec<usize>,
}

/// Where one request departs from its template.
#[derive(Default)]
pub(super) struct Changes<'c, 'a> {
    pub method: Option<&'c str>,
    /// Its two parts are joined.
    pub path: Option<[&'c [u8]; 2]>,
    /// Whole lines.
    pub more_headers: &'c [u8],
    pub body: Option<&'a [u8]>,
    pub drops_content_type: bool,
    pub recorded_status: u16,
}

/// What every class of a load is sent with.
#[derive(Clone, Copy)]
struct Common<'c> {
    host: &'c str,
    keep_alive: bool,
    has_jar: bool,
}

impl<'a> Templates<'a> {
    pub(crate) fn new(spec: &'a Spec) -> Self {
        let common = Common {
            host: &spec.address.host,
            keep_alive: spec.keep_alive,
            has_jar: spec.journey().is_some(),
        };
        let mut templates = Self::of(spec.all_classes().collect(), common);
        templates.is_mix = spec.traffic == Traffic::Mix;
        if common.has_jar {
            // Only the first step ever falls due by a schedule.
            templates.weights = Weights::new(&spec.classes[..1]);
        }
        templates
    }

    pub(super) fn alone(class: &'a Class, host: &str, keep_alive: bool) -> Self {
        let common = Common {
            host,
            keep_alive,
            has_jar: false,
        };
        Self::of(vec![class], common)
    }

    fn of(classes: Vec<&'a Class>, common: Common) -> Self {
        let (mut sources, mut captured) = (Vec::new(), Vec::new());
        for class in &classes {
            for (name, values) in &class.values {
                add_once(&mut sources, Source { name, values });
            }
            for capture in &class.captures {
                add_once(&mut captured, &*capture.name);
            }
        }
        let template = |&class: &&'a Class| {
            let names = |word: &str| value_of(word, class, &sources, &captured);
            Template::new(class, &names, common)
        };
        Self {
            classes: classes.iter().map(template).collect(),
            weights: Weights::new(classes),
            sources,
            captured,
            is_mix: true,
        }
    }

    /// The request of a load that has only one.
    #[inline]
    pub(super) fn only_message(&'a self) -> Option<Message<'a>> {
        match &self.classes[..] {
            [only] if self.is_mix => Some(Message {
                head: only.fixed_head.as_deref()?.into(),
                body: only.fixed_body.as_deref()?.into(),
                recorded_status: 0,
            }),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn fill<'f>(&'f self, picks: &'f [u64], captured: &'f [Vec<u8>]) -> Fill<'f> {
        Fill {
            sources: &self.sources,
            picks,
            captured,
        }
    }

    /// What `word` stands for in the first class.
    pub(super) fn value_of(&self, word: &str) -> Option<Value> {
        value_of(word, self.classes[0].class, &self.sources, &self.captured)
    }
}

fn add_once<T: PartialEq>(all: &mut Vec<T>, one: T) {
    if !all.contains(&one) {
        all.push(one);
    }
}

fn value_of(word: &str, class: &Class, sources: &[Source], captured: &[&str]) -> Option<Value> {
    let drawn = class.values.iter().find_map(|(name, values)| {
        let column = values.column(word.strip_prefix(&**name)?)?;
        let source = (sources.iter()).position(|it| *it == Source { name, values })?;
        Some(Value::Drawn { source, column })
    });
    drawn.or_else(|| Some(Value::Captured(captured.iter().position(|&it| it == word)?)))
}

/// A request that draws nothing.
pub(crate) fn message_of(request: &Request, host: &str, keep_alive: bool) -> Message<'static> {
    let class = Class::new(request.clone(), Expect::default());
    let templates = Templates::alone(&class, host, keep_alive);
    let message = templates.only_message().expect("it has no values");
    message.into_owned()
}

impl<'a> Template<'a> {
    fn new(class: &'a Class, names: Names, common: Common) -> Self {
        let request = &class.request;
        let cookie = request.header("Cookie").filter(|_| common.has_jar);
        let mut template = Self {
            class,
            path: Text::path(request, names),
            headers: headers(request, names, common, ""),
            headers_of_get: headers(request, names, common, "Content-Type"),
            cookie: Text::header(cookie.unwrap_or_default(), names),
            framing: request.framing(),
            body: Text::body(request, names),
            fixed_head: None,
            fixed_body: None,
            sources: Vec::new(),
        };
        let Self {
            path,
            headers,
            cookie,
            body,
            ..
        } = &template;
        let mut sources = Vec::new();
        for value in [path, headers, cookie, body]
            .into_iter()
            .flat_map(Text::values)
        {
            if let Value::Drawn { source, .. } = value {
                add_once(&mut sources, source);
            }
        }
        if body.is_fixed() {
            let mut wire = Cow::from(&request.body);
            if let BodyFraming::Chunked = template.framing {
                template.framing.wrap(wire.to_mut());
            }
            if path.is_fixed() && headers.is_fixed() {
                let (mut head, changes) = (Vec::new(), Changes::default());
                let fill = Fill {
                    sources: &[],
                    picks: &[],
                    captured: &[],
                };
                template.write_head(&fill, &changes, wire.len(), &mut head);
                template.fixed_head = Some(head);
            }
            template.fixed_body = Some(wire);
        }
        Self {
            sources,
            ..template
        }
    }

    #[inline]
    pub(super) fn message(
        &'a self,
        fill: &Fill,
        changes: &Changes<'_, 'a>,
        buffers: &mut Buffers,
    ) -> Message<'a> {
        let body = match changes.body.or(self.fixed_body.as_deref()) {
            Some(body) => Cow::Borrowed(body),
            None => {
                let mut body = buffers.take();
                self.body.write(fill, &mut body);
                self.framing.wrap(&mut body);
                Cow::Owned(body)
            }
        };
        let head = match &self.fixed_head {
            // Whatever changes anything gives the path too.
            Some(head) if changes.path.is_none() => Cow::Borrowed(&head[..]),
            _ => {
                let mut head = buffers.take();
                self.write_head(fill, changes, body.len(), &mut head);
                Cow::Owned(head)
            }
        };
        Message {
            head,
            body,
            recorded_status: changes.recorded_status,
        }
    }

    #[inline]
    fn write_head(&self, fill: &Fill, changes: &Changes, body_length: usize, out: &mut Vec<u8>) {
        let method = changes.method.unwrap_or(&self.class.request.method);
        out.extend_from_slice(method.as_bytes());
        out.push(b' ');
        match changes.path {
            Some(parts) => parts.iter().for_each(|part| out.extend_from_slice(part)),
            None => self.path.write(fill, out),
        }
        match changes.drops_content_type {
            true => self.headers_of_get.write(fill, out),
            false => self.headers.write(fill, out),
        }
        out.extend_from_slice(changes.more_headers);
        let framing = changes.body.map(|body| BodyFraming::usual(method, body));
        framing.unwrap_or(self.framing).end_head(body_length, out);
    }
}

fn headers<'a>(request: &'a Request, names: Names, common: Common, left_out: &str) -> Text<'a> {
    let mut text = Text::default();
    text.add(b" HTTP/1.1\r\n");
    if request.header("Host").is_none() {
        text.add(format!("Host: {}\r\n", common.host).into_bytes());
    }
    for (name, value) in &request.headers {
        let is = |other| name.eq_ignore_ascii_case(other);
        if !(is(left_out) || common.has_jar && is("Cookie")) {
            text.add(format!("{name}: ").into_bytes());
            text.append(Text::header(value, names));
            text.add(b"\r\n");
        }
    }
    if !common.keep_alive && request.header("Connection").is_none() {
        text.add(b"Connection: close\r\n");
    }
    text
}
