//! `[postgres]` and `[memcached]`

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use photofinish_contract::memcached::Get;
use photofinish_contract::sslmode::{Encryption, Mode};
use photofinish_contract::{QUOTE_SEED, Service};
use photofinish_model::plan::{Body, Database, Source, Transport};

use super::axes;
use super::file::Files;
use super::keys::{Key, Plain, memcached, postgres, root};
use super::mistake::Result;
use super::section::Section;
use super::tree::{Entry, Node, Value};

/// The name of memcached's `pool` as an axis, where PostgreSQL has one too.
pub(crate) const MEMCACHED_POOL: &str = "memcached_pool";

/// The keys of each script: as text, and as a file.
const SETUP: [&Key; 2] = [postgres::SETUP, postgres::SETUP_FILE];
const RESET: [&Key; 2] = [postgres::RESET, postgres::RESET_FILE];

pub(crate) struct ServiceSettings {
    pub service: Service,
    pub source: Source,
    pub pool: Axis<u32>,
    pub delay: Option<Axis<Duration>>,
}

/// A key of a service. As a list, it is an axis of each workload that uses the service.
pub(crate) struct Axis<T> {
    /// Each as it was written, and as it was read.
    pub values: Vec<(serde_json::Value, T)>,
    /// False for a single value, which is left out of the cells' names.
    pub is_list: bool,
}

impl<T> Axis<T> {
    fn read(node: &Node, takes: &impl Plain<Value = T>) -> Result<Self> {
        let values = axes::values(node)?.iter();
        Ok(Self {
            values: values
                .map(|node| Ok((node.scalar()?, takes.read(node)?)))
                .collect::<Result<_>>()?,
            is_list: matches!(node.value, Value::List(_)),
        })
    }
}

/// Files are named from `folder`.
pub(crate) fn read(root: &Section, service: Service, folder: &Path) -> Result<ServiceSettings> {
    let (key, from, url, pool) = match service {
        Service::Postgres => (
            root::POSTGRES,
            postgres::FROM,
            postgres::URL,
            postgres::POOL,
        ),
        Service::Memcached => (
            root::MEMCACHED,
            memcached::FROM,
            memcached::URL,
            memcached::POOL,
        ),
    };
    let section = root.nested(key)?;
    let source = match section.node(url) {
        Some(node) => {
            section.forbid(&[from], "cannot be combined with `url`")?;
            let url = self::url(node, service)?;
            if Encryption::of(&url).1.mode == Mode::VerifyFull {
                let why = "leads through a relay, whose name no certificate bears: use `sslmode=verify-ca`";
                section.forbid(&[postgres::DELAY], why)?;
            }
            Source::Url(with_roots_in(folder, url, node)?)
        }
        None => section.get_or_default(from)?,
    };
    let delay = |node| Axis::read(node, &postgres::DELAY.takes);
    Ok(ServiceSettings {
        service,
        source,
        pool: Axis::read(
            section.node(pool).unwrap_or(&pool.default_node()),
            &pool.takes,
        )?,
        delay: section.get_with(postgres::DELAY, delay)?,
    })
}

pub(crate) fn transport(root: &Section) -> Result<Transport> {
    root.nested(root::POSTGRES)?
        .get_or_default(postgres::TRANSPORT)
}

pub(crate) fn database(root: &Section, files: &mut Files) -> Result<Database> {
    let section = root.nested(root::POSTGRES)?;
    let allow_writes = section.get_or_default(postgres::ALLOW_WRITES)?;
    if section.has(postgres::URL) {
        section.forbid(
            &[postgres::SETTINGS, postgres::LOCALE],
            "applies only to a PostgreSQL that photofinish starts, not to a `url`",
        )?;
        if !allow_writes {
            let help = "add `allow_writes = true` to [postgres] if that database may be written to";
            section
                .forbid(
                    &[SETUP, RESET].concat(),
                    "would change the database given by `url`",
                )
                .map_err(|mistake| mistake.help(help))?;
        }
    }
    let mut settings = BTreeMap::new();
    add_settings(&mut settings, "", section.named(postgres::SETTINGS)?)?;
    Ok(Database {
        setup: script(&section, SETUP, files)?,
        reset: script(&section, RESET, files)?,
        settings,
        locale: section.get_with(postgres::LOCALE, locale)?,
        allow_writes,
    })
}

fn locale(node: &Node) -> Result<String> {
    let name = node.text()?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
    match !name.is_empty() && name.chars().all(is_plain) {
        true => Ok(name.into()),
        false => Err(node
            .mistake("this is not a locale")
            .help("`locale -a` lists them")),
    }
}

fn script(section: &Section, [text, file]: [&Key; 2], files: &mut Files) -> Result<Option<Body>> {
    let Some(node) = section.node(file) else {
        return section.get_with(text, |node| Ok(Body::Text(node.text()?.into())));
    };
    section.forbid(&[text], &format!("cannot be combined with `{}`", file.name))?;
    Ok(Some(Body::File(files.text(node.text()?, &node.span)?.0)))
}

/// TOML reads `auto_explain.log_analyze` as a table, where PostgreSQL has one name.
fn add_settings(
    settings: &mut BTreeMap<String, String>,
    prefix: &str,
    entries: &[Entry],
) -> Result<()> {
    for Entry { key, span, node } in entries {
        if key.is_empty()
            || !key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        {
            return Err(span.mistake("this is not the name of a setting of PostgreSQL"));
        }
        let name = format!("{prefix}{}", key.to_ascii_lowercase());
        match &node.value {
            Value::Table(inner) => add_settings(settings, &format!("{name}."), inner)?,
            _ => _ = settings.insert(name, node.scalar_text()?),
        }
    }
    Ok(())
}

pub(crate) fn items(root: &Section) -> Result<BTreeMap<String, String>> {
    let item = |Entry { key, span, node }: &Entry| {
        if Get::new(key.as_bytes()).is_err() {
            return Err(span
                .mistake("a memcached key is 1 to 250 bytes, with no space or control character"));
        }
        if QUOTE_SEED.iter().any(|(seeded, _)| seeded == key) {
            return Err(span.mistake("this key belongs to /quote"));
        }
        Ok((key.clone(), node.scalar_text()?))
    };
    root.nested(root::MEMCACHED)?
        .named(memcached::ITEMS)?
        .iter()
        .map(item)
        .collect()
}

fn url(node: &Node, service: Service) -> Result<String> {
    let url = node.text()?.trim();
    let (valid, form) = match service {
        Service::Postgres => {
            let config = Encryption::of(url).0.parse::<tokio_postgres::Config>();
            if let Some((why, help)) = obstacle(url, &config) {
                return Err(node.mistake(why).help(help));
            }
            let has_host = config.is_ok_and(|config| !config.get_hosts().is_empty());
            (
                has_host
                    && url.starts_with("postgres")
                    && url.contains("://")
                    && !url.contains(char::is_whitespace),
                "postgres://user:password@host:5432/database, with special characters percent-encoded",
            )
        }
        Service::Memcached => {
            let address = url
                .strip_prefix("memcached://")
                .unwrap_or(url)
                .rsplit_once(':');
            let valid = address.is_some_and(|(host, port)| {
                !host.is_empty() && !host.contains(['/', '@']) && port.parse::<u16>().is_ok()
            });
            (valid, "memcached://host:11211")
        }
    };
    if valid {
        Ok(url.into())
    } else {
        Err(node
            .mistake("this URL cannot be read")
            .help(format!("write it like {form}")))
    }
}

/// With the whole path of its `sslrootcert`, since servers run in folders of their own.
fn with_roots_in(folder: &Path, url: String, node: &Node) -> Result<String> {
    let Some(file) = Encryption::of(&url)
        .1
        .roots
        .filter(|it| !it.starts_with('/'))
    else {
        return Ok(url);
    };
    let missing = |error| node.mistake(format!("cannot read {file}, the `sslrootcert`: {error}"));
    folder.join(&file).metadata().map_err(missing)?;
    let folder = percent_encode(folder.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    Ok(url.replace("sslrootcert=", &format!("sslrootcert={folder}%2F")))
}

/// Why a URL that libpq would take cannot be used, and what to do.
fn obstacle(
    url: &str,
    config: &std::result::Result<tokio_postgres::Config, tokio_postgres::Error>,
) -> Option<(String, &'static str)> {
    // A password may hold a question mark.
    let place = url.split_once('@').map_or(url, |(_, place)| place);
    let query = place.split_once('?').map_or("", |(_, query)| query);
    let is_lacking = |pair: &&str| match pair.split_once('=').unwrap_or_default() {
        ("gssencmode", mode) => mode == "require",
        (name, _) => ["sslcert", "sslkey", "sslcrl"].contains(&name),
    };
    if let Some(pair) = query.split('&').find(is_lacking) {
        let why = format!(
            "`{pair}` needs client certificates, revocation lists or GSSAPI, which are not supported"
        );
        let help =
            "leave it out if the database does without, or give the URL of a local tunnel or proxy";
        return Some((why, help));
    }
    match config {
        Ok(config) if config.get_ports().len() > config.get_hosts().len().max(1) => Some((
            "a port cannot be a parameter beside a host".into(),
            "write it after the host, like postgres://host:5433/database",
        )),
        Ok(_) => None,
        Err(error) => {
            let cause = std::error::Error::source(error)?.to_string();
            let why = format!("this URL has a parameter that cannot be used: {cause}");
            cause.contains(" option ").then_some((why, "leave it out"))
        }
    }
}
