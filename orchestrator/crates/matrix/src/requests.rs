//! The requests of a workload or a stream: one, or a `mix`, and the names that they fill in.

use std::collections::{BTreeMap, BTreeSet};

use photofinish_contract::steps::OwnRoute;
use photofinish_load::Request;
use photofinish_model::plan::{Body, Class, Expect};
use photofinish_model::text;

use super::axes::{Setting, braced};
use super::file::Files;
use super::keys::{self, Tag, expect, mix, workload};
use super::mistake::{Result, Span, closest};
use super::tree::Entry;
use super::values::{self, Declared};
use super::{limits, routes};

/// What a request inherits from its stream and its workload.
#[derive(Clone, Default)]
pub(crate) struct Inherited<'a> {
    headers: Vec<(String, String)>,
    values: BTreeMap<&'a str, Declared>,
    /// Set in a journey: the names that its earlier requests capture.
    captured: Option<Vec<&'a str>>,
}

impl<'a> Inherited<'a> {
    pub(crate) fn in_journey(&self) -> Self {
        Self {
            captured: Some(Vec::new()),
            ..self.clone()
        }
    }

    /// `own` is what the capturing request has inherited.
    pub(crate) fn add_captured(&mut self, entry: &'a Entry, own: &Self) -> Result<()> {
        if own.values.contains_key(&*entry.key) {
            return Err(entry.mistake(format!("`{}` is one of `values` already", entry.key)));
        }
        self.captured.get_or_insert_default().push(&entry.key);
        Ok(())
    }

    /// All that can stand in braces and is filled in under load.
    fn words(&self) -> Vec<&str> {
        let declared = self.values.values().flat_map(|it| &it.words);
        let captured = self.captured.iter().flatten().copied();
        declared.map(String::as_str).chain(captured).collect()
    }

    /// Refuses a word that can only have been meant as a name. Outside a journey, braces may well
    /// be a part of the text.
    fn check_words(&self, text: &str, span: &Span) -> Result<()> {
        let words = self.words();
        let is_name = |word: &str| {
            word.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        for word in braced(text).filter(|it| !words.contains(it) && !["port", "host"].contains(it))
        {
            let name = word.split('.').next().unwrap_or_default();
            if let Some(declared) = self.values.get(name).filter(|it| it.words != [name]) {
                let mistake = span.mistake(format!("`{{{word}}}` names no column of the CSV file"));
                let known = declared.words.iter().map(|it| format!("{{{it}}}"));
                let known = Vec::from_iter(known.take(10)).join(", ");
                return Err(mistake.help(format!(
                    "its first row has to name the columns, and gives {known}"
                )));
            }
            if self.captured.is_some() && is_name(word) {
                let message = format!(
                    "`{{{word}}}` is not in `values` or `params`, and no earlier request captures it"
                );
                return Err(match closest(word, &words) {
                    Some(_) => span.mistake(message).suggest(word, &words),
                    None => span
                        .mistake(message)
                        .help(format!("to send it as it is, write `{{ {word} }}`")),
                });
            }
        }
        Ok(())
    }
}

pub(crate) struct Reader<'a> {
    pub files: Files<'a>,
    routes: &'a [OwnRoute],
    /// The `values` that no request has drawn yet.
    undrawn: BTreeMap<String, Span>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(files: Files<'a>, routes: &'a [OwnRoute]) -> Self {
        Self {
            files,
            routes,
            undrawn: BTreeMap::new(),
        }
    }

    /// `around`, with this section's own headers and values laid over it.
    pub(crate) fn inherit<'s>(
        &mut self,
        setting: &Setting<'s>,
        around: &Inherited<'s>,
    ) -> Result<Inherited<'s>> {
        let mut inherited = around.clone();
        add_headers(setting, &mut inherited.headers)?;
        let values = setting.section.named(workload::VALUES)?;
        for entry in limits::entries(values, limits::ENTRIES, "`values`")? {
            let declared = values::read(&mut self.files, setting, entry)?;
            inherited.values.insert(&entry.key, declared);
            self.undrawn.insert(entry.key.clone(), entry.span.clone());
        }
        Ok(inherited)
    }

    /// `what` names the section, which `inherited` has been read from.
    pub(crate) fn classes<'s>(
        &mut self,
        what: &str,
        setting: &Setting<'s>,
        inherited: &Inherited<'s>,
    ) -> Result<Vec<Class>> {
        let Some(mix) = setting.section.node(workload::MIX) else {
            return Ok(vec![self.class(what, setting, inherited)?]);
        };
        setting.section.forbid(
            &keys::tagged(&workload::keys(), &[Tag::Request]),
            "cannot be combined with `mix`: give it in each request",
        )?;
        let tied = keys::tagged(&keys::mix_keys(), &[Tag::Tie]);
        let read = |entry: &'s Entry| {
            let section = entry.section(&keys::mix_keys())?;
            let (name, setting) = (entry.name()?, setting.inner(section, &tied)?);
            let inherited = self.inherit(&setting, inherited)?;
            Ok(Class {
                name: name.into(),
                weight: setting.section.get_or_default(mix::WEIGHT)?,
                ..self.class(&format!("request `{name}`"), &setting, &inherited)?
            })
        };
        limits::parts(mix, mix.entries()?, "requests")?
            .iter()
            .map(read)
            .collect()
    }

    /// Refuses a value that was declared since the last call and has no effect.
    pub(crate) fn check_drawn(&mut self) -> Result<()> {
        match self.undrawn.pop_first() {
            None => Ok(()),
            Some((name, span)) => Err(span
                .mistake(format!("no request draws `{name}`"))
                .help(format!("write `{{{name}}}` in a path, a header or a body"))),
        }
    }

    pub(crate) fn class(
        &mut self,
        what: &str,
        setting: &Setting,
        inherited: &Inherited,
    ) -> Result<Class> {
        let Request { method, path, .. } = request(what, setting, &inherited.words())?;
        self.class_for(method, path, setting, inherited)
    }

    /// With the rest of the request from the section.
    pub(crate) fn class_for(
        &mut self,
        method: String,
        path: String,
        setting: &Setting,
        inherited: &Inherited,
    ) -> Result<Class> {
        let (section, names) = (&setting.section, inherited.words());
        let span_of = |key| section.node(key).map_or(&section.span, |node| &node.span);
        let mut drawn = BTreeSet::new();
        let mut scan = |text: &str, span| {
            let name = |word: &'_ str| word.split('.').next().unwrap_or_default().to_owned();
            drawn.extend(named_in(&names, text).map(name));
            inherited.check_words(text, span)
        };
        let span = span_of(workload::PATH);
        scan(&path, span)?;
        for (_, value) in &inherited.headers {
            scan(value, span_of(workload::HEADERS))?;
        }
        let body = match (
            section.node(workload::BODY_FILE),
            section.node(workload::BODY),
        ) {
            (Some(node), _) => {
                section.forbid(&[workload::BODY], "cannot be combined with `body_file`")?;
                let (file, bytes) = self.files.open(&setting.fill(node)?, &node.span)?;
                if !names.is_empty() {
                    let sent = text::body(bytes, &inherited.headers);
                    let sent = String::from_utf8_lossy(&sent);
                    // Braces in a binary file are chance.
                    let is_binary = sent.contains(['\0', '\u{fffd}']);
                    scan(&sent, &node.span).or_else(|it| is_binary.then_some(()).ok_or(it))?;
                }
                Some(Body::File(file.clone()))
            }
            (None, Some(node)) => {
                let text = setting.fill(node)?;
                scan(&text, &node.span)?;
                Some(Body::Text(text))
            }
            (None, None) => None,
        };
        let expect = expect(setting)?;
        for text in expect.body.iter().chain(&expect.body_contains) {
            if let Some(name) = named_in(&names, text).next() {
                let message =
                    format!("`{{{name}}}` is filled in only in a request, not in `expect`");
                return Err(span_of(workload::EXPECT).mistake(message));
            }
        }
        self.undrawn.retain(|name, _| !drawn.contains(name));

        let own_route =
            routes::find(self.routes, &method, &path).map_err(|why| span.mistake(why))?;
        let is_unknown = |word: &&str| *word != "port" && !names.contains(word);
        if let Some(word) = braced(&path)
            .find(is_unknown)
            .filter(|_| own_route.is_some())
        {
            let mistake = span.mistake(format!("`{{{word}}}` has no value"));
            return Err(mistake.help(format!("add `values = {{ {word} = \"1..1000\" }}`")));
        }
        let mut headers = inherited.headers.clone();
        let is_typed = headers
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        // A route reads this body as a form. The header makes the load generator escape its values.
        if own_route.is_some()
            && !is_typed
            && matches!(&body, Some(Body::Text(text)) if is_form(text))
        {
            headers.push((
                "Content-Type".into(),
                "application/x-www-form-urlencoded".into(),
            ));
        }
        Ok(Class {
            method,
            headers,
            body,
            expect,
            values: (inherited.values.iter())
                .filter(|(name, _)| drawn.contains(**name))
                .map(|(&name, declared)| (name.into(), declared.values.clone()))
                .collect(),
            own_route: own_route.cloned(),
            ..Class::get(&path)
        })
    }
}

fn is_form(body: &str) -> bool {
    body.contains('=') && !body.trim_start().starts_with(['{', '[', '"'])
}

fn named_in<'n>(names: &[&'n str], text: &str) -> impl Iterator<Item = &'n str> {
    names
        .iter()
        .copied()
        .filter(move |name| text.contains(&format!("{{{name}}}")))
}

pub(crate) fn check(request: &Request, span: &Span) -> Result<()> {
    request
        .validate()
        .map_err(|error| span.mistake(error.to_string()))
}

fn add_headers(setting: &Setting, headers: &mut Vec<(String, String)>) -> Result<()> {
    let given = setting.section.named(workload::HEADERS)?;
    for header in limits::entries(given, limits::ENTRIES, "headers")? {
        if ["content-length", "transfer-encoding"]
            .contains(&header.key.to_ascii_lowercase().as_str())
        {
            return Err(
                header.mistake("this header is set from the body, and cannot be given here")
            );
        }
        let pair = (header.key.clone(), setting.fill(&header.node)?);
        check(
            &Request {
                headers: vec![pair.clone()],
                ..Request::get("/")
            },
            &header.span,
        )?;
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case(&pair.0));
        headers.push(pair);
    }
    Ok(())
}

/// Builds the request a part at a time, so that a fault points at the part that has it.
fn request(what: &str, setting: &Setting, drawn: &[&str]) -> Result<Request> {
    let section = &setting.section;
    let Some(path) = section.node(workload::PATH) else {
        let mistake = section.span.mistake(format!("{what} needs a `path`"));
        return Err(mistake.help("add one like `path = \"/get\"`"));
    };
    // A captured `Location` or a column of URLs is a whole path.
    let whole = path
        .text()?
        .strip_prefix('{')
        .and_then(|it| it.strip_suffix('}'));
    let filled = match whole.filter(|word| drawn.contains(word)) {
        Some(_) => path.text()?.into(),
        None => setting.fill_path(path, drawn)?,
    };
    // A column's name may have a space, which its value is escaped of.
    let example = (drawn.iter()).fold(filled.clone(), |it, word| {
        it.replace(&format!("{{{word}}}"), "/")
    });
    let mut request = Request::get(&example);
    check(&request, &path.span)?;
    request.method = section
        .get_or_default(workload::METHOD)?
        .to_ascii_uppercase();
    if let Some(method) = section.node(workload::METHOD) {
        check(&request, &method.span)?;
    }
    Ok(Request {
        path: filled,
        ..request
    })
}

fn expect(setting: &Setting) -> Result<Expect> {
    let section = setting.section.nested(workload::EXPECT)?;
    Ok(Expect {
        status: section.get(expect::STATUS)?,
        body: section.get_with(expect::BODY, |node| setting.fill(node))?,
        body_contains: section.get_with(expect::BODY_CONTAINS, |node| setting.fill(node))?,
    })
}
