//! The secrets that this process has been given, which are masked wherever they turn up.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::RwLock;

use super::patterns::{self, Author, is_secret_entry, is_secret_flag, is_sure_name};
use crate::plan::{Body, Plan, Program, Source, Values};

/// A shorter secret is masked only where it was given. Elsewhere it would be ordinary text.
pub(super) const SHORTEST: usize = 6;
/// Default passwords. Masking these words would garble messages, and so give them away.
const NO_SECRETS: [&str; 4] = ["password", "photofinish", "postgres", "postgresql"];

static KNOWN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

pub fn learn(secret: &str) {
    if secret.len() >= SHORTEST && !NO_SECRETS.contains(&secret) && !patterns::is_braced(secret) {
        let mut known = KNOWN.write().expect("no holder panics");
        known.insert(secret.into());
    }
}

/// A header or a variable.
pub fn learn_entry(name: &str, value: &str) {
    if is_secret_entry(name, value) {
        learn(value);
        // The token of `Bearer TOKEN`, and each value of `a=1; b=2`.
        let parts = value.split(';').map(str::trim);
        let parts = parts.filter_map(|part| part.split_once([' ', '=']));
        parts.for_each(|(_, secret)| learn(secret));
    }
    learn_within(value);
}

/// Servers inherit our variables. Few of those are secrets, so their names have to be plainer.
pub fn learn_environment() {
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if patterns::is_secret_variable(&name) && !value.starts_with('/') {
            learn(&value);
        }
        learn_within(&value);
    }
}

pub fn learn_plan(plan: &Plan) {
    // Cells repeat most of their text.
    let (mut entries, mut texts) = (BTreeSet::new(), BTreeSet::new());
    for cell in &plan.cells {
        entries.extend(&cell.server.env);
        texts.extend(&cell.server.ready);
        for class in cell.workload.all_classes() {
            for values in class.values.values() {
                if let Values::Env { secret, .. } = values {
                    learn(secret);
                }
            }
            entries.extend(class.headers.iter().map(|(name, value)| (name, value)));
            texts.insert(&class.path);
            if let Some(Body::Text(body)) = &class.body {
                texts.insert(body);
            }
        }
        if let Program::Command {
            command,
            build,
            requires,
            ..
        } = &cell.server.program
        {
            let check = requires
                .iter()
                .flat_map(|it| it.fetch.iter().chain([&it.check]));
            for words in [command].into_iter().chain(build).chain(check) {
                let flagged = words.windows(2).filter(|pair| is_secret_flag(&pair[0]));
                flagged.for_each(|pair| learn(&pair[1]));
                texts.extend(words);
            }
        }
        for (_, value) in cell.params().filter(|(name, _)| is_sure_name(name)) {
            learn(value.as_str().unwrap_or_default());
        }
    }
    texts.extend(plan.services.values().filter_map(|source| match source {
        Source::Url(url) => Some(url),
        Source::Auto | Source::Installed | Source::Compose | Source::Download => None,
    }));
    texts.into_iter().for_each(|text| learn_within(text));
    for (name, value) in entries {
        learn_entry(name, value);
    }
}

/// A plain word after `?key=` is more likely a name, which stays readable elsewhere.
fn learn_within(text: &str) {
    for span in patterns::spans(text, Author::Us) {
        let is_key = text[..span.start].to_ascii_lowercase().ends_with("key=");
        if !(is_key && is_word(&text[span.clone()])) {
            learn(&text[span]);
        }
    }
}

pub(super) fn is_word(text: &str) -> bool {
    let mut bytes = text.bytes();
    bytes.all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte))
}

pub(super) fn spans(text: &str) -> Vec<Range<usize>> {
    let known = KNOWN.read().expect("no holder panics");
    let found = known.iter().flat_map(|it| text.match_indices(it.as_str()));
    found.map(|(at, secret)| at..at + secret.len()).collect()
}

/// Whether `part` has gone into a secret.
pub(super) fn holds(part: &str) -> bool {
    let known = KNOWN.read().expect("no holder panics");
    part.len() >= SHORTEST && known.iter().any(|secret| secret.contains(part))
}
