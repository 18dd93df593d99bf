//! A starter matrix for requests that were recorded. Their credentials stay out of it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use photofinish_load::{Request, har};
use photofinish_model::secrets;
use photofinish_model::show::{counted, list};
use photofinish_model::url::Url;
use toml::{Table, Value};

use super::curl;
use crate::cli::load::read_text;

/// More would not be a starter. `replay` takes a file of any length.
const MOST_STEPS: usize = 50;
const ASSETS: [&str; 6] = ["image/", "font", "css", "javascript", "video/", "audio/"];
/// How the headers begin that say only what the browser is, has cached or can decode.
const BROWSERS_OWN: [&str; 7] = [
    "sec-",
    "if-",
    "accept-encoding",
    "priority",
    "dnt",
    "upgrade-",
    "pragma",
];

/// The text of the matrix, and what to do next.
pub(super) fn starter(file: &Path) -> Result<(String, String)> {
    let text = read_text(file)?;
    let unusable = || format!("cannot take a workload from {}", file.display());
    let (entries, all) = entries(&text).with_context(unusable)?;
    let mut credentials = Credentials::default();
    let requests = Vec::from_iter(entries.iter().map(|it| request(it, &mut credentials)));

    let url = Url::parse(&entries[0].url)?;
    let scheme = if url.is_https { "https" } else { "http" };
    let server = match ["localhost", "127.0.0.1"].contains(&&*url.host) {
        true => format!("url = \"{scheme}://{}:{}\"", url.host, url.port),
        // That may well be a site with real users.
        false => format!(
            "url = \"http://localhost:8080\"    # recorded at {}",
            Value::from(url.host)
        ),
    };
    let mut matrix = format!(
        "title = \"Recorded requests\"\n\n[run]\nrounds = 5\nwarmup = \"auto\"\nduration = \"3s\"\n\n\
         [servers.mine]\n{server}\n# command = [\"node\", \"app.js\"]    # in place of url; it listens on $PORT\n\n\
         [workloads.recorded]\nconnections = 16\n"
    );
    let variables = Vec::from_iter(credentials.names.keys().map(|name| name.to_uppercase()));
    for (name, variable) in credentials.names.keys().zip(&variables) {
        matrix += &format!("values.{name} = {{ env = \"{variable}\" }}\n");
    }
    match &requests[..] {
        [only] => matrix += only,
        steps => {
            matrix += "# A step can take a value from its reply, for later ones to use as {id}:\n\
                # capture = { id = { json = \"/id\" } }\n";
            matrix.extend(
                steps
                    .iter()
                    .map(|step| format!("\n[[workloads.recorded.steps]]\n{step}")),
            );
        }
    }
    let mut next = format!("It has {}", counted(requests.len(), "request"));
    if all > requests.len() {
        next += &format!(
            " of {all}, without assets, failures, other hosts and any beyond {MOST_STEPS}"
        );
    }
    next += ".\nCheck its `url`";
    if !variables.is_empty() {
        next += &format!(", set {} in the environment", list(&variables));
    }
    Ok((matrix, next + ", then: photofinish run"))
}

/// Those that make the workload, and the number of all.
fn entries(text: &str) -> Result<(Vec<har::Entry>, usize)> {
    if !text.trim_start().starts_with('{') {
        return Ok((vec![curl::read(text)?], 1));
    }
    let all = har::entries(text)?;
    let count = all.len();
    let is_work = |it: &har::Entry| {
        it.status < 400
            && it.request.method != "OPTIONS"
            && !ASSETS.iter().any(|asset| it.content_type.contains(asset))
    };
    let mut kept = Vec::from_iter(all.into_iter().flatten().filter(is_work));
    let origin = |entry: &har::Entry| Url::parse(&entry.url).ok().map(|url| (url.host, url.port));
    let origins = Vec::from_iter(kept.iter().filter_map(origin));
    let uses = |one: &&(String, u16)| origins.iter().filter(|other| other == one).count();
    let commonest = origins.iter().rev().max_by_key(uses).cloned();
    kept.retain(|entry| commonest.is_some() && origin(entry) == commonest);
    kept.truncate(MOST_STEPS);
    ensure!(
        !kept.is_empty(),
        "it has no request that went well, other than for assets"
    );
    Ok((kept, count))
}

/// Its keys, a line each.
fn request(entry: &har::Entry, credentials: &mut Credentials) -> String {
    let Request {
        method,
        path,
        headers,
        body,
    } = &entry.request;
    let mut kept = Table::new();
    for (name, value) in headers {
        if !BROWSERS_OWN
            .iter()
            .any(|start| name.to_lowercase().starts_with(start))
        {
            let value = match secrets::is_secret_entry(name, value) {
                true => credentials.word(name, value),
                false => credentials.within(value),
            };
            kept.insert(name.clone(), value.into());
        }
    }
    let body = credentials.within(&String::from_utf8_lossy(body));
    let is_redirect = (300..400).contains(&entry.status) && entry.status != 304;
    let expect = Table::from_iter([("status".into(), i64::from(entry.status).into())]);
    let keys = [
        ("method", (method != "GET").then(|| Value::from(&**method))),
        ("path", Some(credentials.within(path).into())),
        ("headers", (!kept.is_empty()).then(|| kept.into())),
        ("body", (!body.is_empty()).then(|| body.into())),
        ("expect", is_redirect.then(|| expect.into())),
    ];
    let lines = keys
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    lines.collect()
}

/// The values that are to come from the environment.
#[derive(Default)]
struct Credentials {
    names: BTreeMap<String, String>,
}

impl Credentials {
    /// What stands for `secret`, which was given as `name`.
    fn word(&mut self, name: &str, secret: &str) -> String {
        let plain = name
            .to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        // A shell has its own `PWD`, and another secret of this name needs another variable.
        let plain = format!("load_{plain}");
        let mut candidates = [plain.clone()]
            .into_iter()
            .chain((2..).map(|n| format!("{plain}_{n}")));
        let is_free = |it: &String| {
            self.names
                .get(it)
                .is_none_or(|known| known == secret || it.ends_with("cookie"))
        };
        let name = candidates.find(is_free).expect("the numbers never end");
        self.names.insert(name.clone(), secret.into());
        format!("{{{name}}}")
    }

    fn within(&mut self, text: &str) -> String {
        secrets::replace_named(text, |name, secret| self.word(name, secret))
    }
}
