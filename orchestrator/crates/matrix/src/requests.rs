//! The requests of a workload or a stream: one, or a `mix`, and the `values` that they draw.

use std::collections::{BTreeMap, BTreeSet};

use photofinish_contract::steps::OwnRoute;
use photofinish_load::Request;
use photofinish_model::plan::{Body, Class, Expect, Values};

use super::axes::{Setting, braced};
use super::file::Files;
use super::mistake::{Result, Site};
use super::tree::{Entry, Node, Value};
use super::{limits, routes};

/// What describes one request, and cannot be shared by several.
pub(crate) const OWN_KEYS: &[&str] = &["path", "method", "body", "body_file", "expect"];
/// What a workload or a stream may also give for all of its requests.
pub(crate) const SHARED_KEYS: &[&str] = &["headers", "values"];

/// What the tables around a request give it.
#[derive(Clone, Default)]
pub(crate) struct Shared<'a> {
    headers: Vec<(String, String)>,
    values: BTreeMap<&'a str, Values>,
}

pub(crate) struct Reader<'a> {
    files: Files<'a>,
    routes: &'a [OwnRoute],
    /// The `values` that no request has drawn yet.
    undrawn: BTreeMap<String, Site>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(files: Files<'a>, routes: &'a [OwnRoute]) -> Self {
        Self {
            files,
            routes,
            undrawn: BTreeMap::new(),
        }
    }

    /// `around`, with this table's own headers and values laid over it.
    pub(crate) fn shared<'s>(
        &mut self,
        setting: &Setting<'s>,
        around: &Shared<'s>,
    ) -> Result<Shared<'s>> {
        let mut shared = around.clone();
        add_headers(setting, &mut shared.headers)?;
        for entry in setting.table.named("values")? {
            shared
                .values
                .insert(&entry.key, self.values(setting, entry)?);
            self.undrawn.insert(entry.key.clone(), entry.site.clone());
        }
        Ok(shared)
    }

    /// `what` names the table, which `shared` has been read from.
    pub(crate) fn classes<'s>(
        &mut self,
        what: &str,
        setting: &Setting<'s>,
        shared: &Shared<'s>,
    ) -> Result<Vec<Class>> {
        let Some(mix) = setting.table.node("mix") else {
            return Ok(vec![self.class(what, setting, shared)?]);
        };
        setting.table.forbid(
            OWN_KEYS,
            "cannot be combined with `mix`: give it in each request",
        )?;
        let read = |entry: &'s Entry| {
            let table = entry.table(&[OWN_KEYS, SHARED_KEYS, &["weight"]].concat())?;
            let (name, setting) = (entry.name()?, setting.inner(table, &["weight"])?);
            let shared = self.shared(&setting, shared)?;
            let weight = setting
                .table
                .get("weight", |node| node.number(0.000_001..=1e6))?;
            Ok(Class {
                name: name.into(),
                weight: weight.unwrap_or(1.0),
                ..self.class(&format!("request `{name}`"), &setting, &shared)?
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
            Some((name, site)) => Err(site
                .mistake(format!("no request draws `{name}`"))
                .help(format!("write `{{{name}}}` in a path or a body"))),
        }
    }

    fn class(&mut self, what: &str, setting: &Setting, shared: &Shared) -> Result<Class> {
        let table = &setting.table;
        let names = Vec::from_iter(shared.values.keys().copied());
        let Request { method, path, .. } = request(what, setting, &names)?;
        let mut drawn: BTreeSet<_> = named_in(&names, &path).collect();
        let body = match (table.node("body_file"), table.node("body")) {
            (Some(node), _) => {
                table.forbid(&["body"], "cannot be combined with `body_file`")?;
                let (file, bytes) = self.files.open(&setting.fill(node)?, &node.site)?;
                if !names.is_empty() {
                    drawn.extend(named_in(&names, &String::from_utf8_lossy(bytes)));
                }
                Some(Body::File(file.clone()))
            }
            (None, Some(node)) => {
                let text = setting.fill(node)?;
                drawn.extend(named_in(&names, &text));
                Some(Body::Text(text))
            }
            (None, None) => None,
        };
        let expect = expect(setting)?;
        let headers = shared.headers.iter().map(|(_, value)| value);
        for text in headers.chain(&expect.body).chain(&expect.body_contains) {
            if let Some(name) = named_in(&names, text).next() {
                let message = format!(
                    "`{{{name}}}` is drawn only in a path or a body, not in a header or in `expect`"
                );
                return Err(table.site.mistake(message));
            }
        }
        self.undrawn
            .retain(|name, _| !drawn.contains(name.as_str()));

        let site = &table.node("path").expect("the request has one").site;
        let own_route =
            routes::find(self.routes, &method, &path).map_err(|why| site.mistake(why))?;
        let is_unknown = |word: &&str| *word != "port" && !names.contains(word);
        if let Some(word) = braced(&path)
            .find(is_unknown)
            .filter(|_| own_route.is_some())
        {
            let mistake = site.mistake(format!("`{{{word}}}` has no value"));
            return Err(mistake.help(format!("add `values = {{ {word} = \"1..1000\" }}`")));
        }
        let mut headers = shared.headers.clone();
        let is_typed = headers
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        // A route reads it as a form, and the load generator escapes its values only if told so.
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
            values: drawn
                .into_iter()
                .map(|name| (name.into(), shared.values[name].clone()))
                .collect(),
            own_route: own_route.cloned(),
            ..Class::get(&path)
        })
    }

    fn values(&mut self, setting: &Setting, entry: &Entry) -> Result<Values> {
        let (name, node) = (routes::value_name(&entry.key, &entry.site)?, &entry.node);
        if ["port", "host"].contains(&name) || setting.declared(name).is_some() {
            return Err(entry
                .site
                .mistake(format!("`{{{name}}}` already stands for something else")));
        }
        if let Value::Table(_) = node.value {
            let named = node
                .table(&["file"])?
                .need("file", "this", "\"words.txt\"")?;
            let (file, text) = self.files.text(&setting.fill(named)?, &named.site)?;
            if text.lines().all(str::is_empty) {
                return Err(named
                    .site
                    .mistake(format!("{} has no lines", file.path.display())));
            }
            return Ok(Values::Lines(file));
        }
        range(setting, node).ok_or_else(|| {
            let help = "write whole numbers from the least to the greatest, like \"1..1000\", \
                or { file = \"words.txt\" } for its lines";
            node.site
                .mistake("this is not a range or a file")
                .help(help)
        })
    }
}

fn is_form(body: &str) -> bool {
    body.contains('=') && !body.trim_start().starts_with(['{', '[', '"'])
}

fn range(setting: &Setting, node: &Node) -> Option<Values> {
    let text = setting.fill(node).ok()?;
    let (least, most) = text.split_once("..")?;
    let (least, most) = (least.trim().parse().ok()?, most.trim().parse().ok()?);
    (least <= most).then_some(Values::Range(least, most))
}

fn named_in<'n>(names: &[&'n str], text: &str) -> impl Iterator<Item = &'n str> {
    names
        .iter()
        .copied()
        .filter(move |name| text.contains(&format!("{{{name}}}")))
}

fn check(request: &Request, site: &Site) -> Result<()> {
    request
        .validate()
        .map_err(|error| site.mistake(error.to_string()))
}

fn add_headers(setting: &Setting, headers: &mut Vec<(String, String)>) -> Result<()> {
    for header in setting.table.named("headers")? {
        if ["content-length", "transfer-encoding"]
            .contains(&header.key.to_ascii_lowercase().as_str())
        {
            return Err(header
                .site
                .mistake("this header is set from the body, and cannot be given here"));
        }
        let pair = (header.key.clone(), setting.fill(&header.node)?);
        check(
            &Request {
                headers: vec![pair.clone()],
                ..Request::get("/")
            },
            &header.site,
        )?;
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case(&pair.0));
        headers.push(pair);
    }
    Ok(())
}

/// Builds the request a part at a time, so that a fault points at the part that has it.
fn request(what: &str, setting: &Setting, drawn: &[&str]) -> Result<Request> {
    let table = &setting.table;
    let Some(path) = table.node("path") else {
        let mistake = table.site.mistake(format!("{what} needs a `path`"));
        return Err(mistake.help("add one like `path = \"/get\"`"));
    };
    let mut request = Request::get(&setting.fill_path(path, drawn)?);
    check(&request, &path.site)?;
    if let Some(method) = table.node("method") {
        request.method = method.text()?.to_ascii_uppercase();
        check(&request, &method.site)?;
    }
    Ok(request)
}

fn expect(setting: &Setting) -> Result<Expect> {
    let table = setting
        .table
        .table("expect", &["status", "body", "body_contains"])?;
    Ok(Expect {
        status: table.get("status", |node| node.integer(200..=599))?,
        body: table.get("body", |node| setting.fill(node))?,
        body_contains: table.get("body_contains", |node| setting.fill(node))?,
    })
}
