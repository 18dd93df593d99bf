//! `[postgres]` and `[memcached]`

use std::collections::BTreeMap;
use std::time::Duration;

use photofinish_contract::memcached::Get;
use photofinish_contract::{MAX_POOL, QUOTE_SEED, Service};
use photofinish_model::plan::{Body, Database, Source, Transport, param_text};

use super::axes;
use super::file::Files;
use super::mistake::Result;
use super::read::Table;
use super::tree::{Entry, Node, Value};

const POSTGRES_KEYS: &[&str] = &[
    "from",
    "url",
    "pool",
    "transport",
    "setup",
    "setup_file",
    "reset",
    "reset_file",
    "settings",
    "allow_writes",
    "delay",
];
const MEMCACHED_KEYS: &[&str] = &["from", "url", "pool", "items"];
/// A connection's handshake takes several round trips, within the servers' limit on connecting.
const LONGEST_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct ServiceSettings {
    pub service: Service,
    pub source: Source,
    pub pool: Axis<u32>,
    pub delay: Option<Axis<Duration>>,
}

/// A key of a service that the workloads which use it take over.
pub(crate) struct Axis<T> {
    /// Each as it was written, and as it was read.
    pub values: Vec<(serde_json::Value, T)>,
    /// False for a single value, which is left out of the cells' names.
    pub is_list: bool,
}

impl<T> Axis<T> {
    fn read(node: &Node, read: impl Fn(&Node) -> Result<T>) -> Result<Self> {
        let values = axes::values(node)?.iter();
        Ok(Self {
            values: values
                .map(|node| Ok((node.scalar()?, read(node)?)))
                .collect::<Result<_>>()?,
            is_list: matches!(node.value, Value::List(_)),
        })
    }
}

fn table<'a>(root: &Table<'a>, service: Service) -> Result<Table<'a>> {
    match service {
        Service::Postgres => root.table("postgres", POSTGRES_KEYS),
        Service::Memcached => root.table("memcached", MEMCACHED_KEYS),
    }
}

pub(crate) fn read(root: &Table, service: Service) -> Result<ServiceSettings> {
    let table = table(root, service)?;
    let mut sources = vec![
        ("auto", Source::Auto),
        ("installed", Source::Installed),
        ("compose", Source::Compose),
    ];
    if service == Service::Postgres {
        sources.push(("download", Source::Download));
    }
    let source = match table.node("url") {
        Some(node) => {
            table.forbid(&["from"], "cannot be combined with `url`")?;
            Source::Url(url(node, service)?)
        }
        None => table
            .get("from", |node| node.choice(&sources))?
            .unwrap_or(Source::Auto),
    };
    let pool = table.get("pool", |node| {
        Axis::read(node, |node| node.integer(1..=MAX_POOL as u32))
    })?;
    Ok(ServiceSettings {
        service,
        source,
        pool: pool.unwrap_or(Axis {
            values: vec![(50.into(), 50)],
            is_list: false,
        }),
        delay: table.get("delay", |node| Axis::read(node, delay))?,
    })
}

fn delay(node: &Node) -> Result<Duration> {
    let delay = Some(node.duration()?).filter(|delay| *delay <= LONGEST_DELAY);
    delay.ok_or_else(|| {
        node.site
            .mistake(format!("the limit for a delay is {LONGEST_DELAY:?}"))
    })
}

pub(crate) fn transport(root: &Table) -> Result<Transport> {
    let choices = [("tcp", Transport::Tcp), ("unix", Transport::Unix)];
    let transport =
        table(root, Service::Postgres)?.get("transport", |node| node.choice(&choices))?;
    Ok(transport.unwrap_or_default())
}

pub(crate) fn database(root: &Table, files: &mut Files) -> Result<Database> {
    let table = table(root, Service::Postgres)?;
    let allow_writes = table.get("allow_writes", Node::switch)?.unwrap_or(false);
    if table.node("url").is_some() {
        table.forbid(
            &["settings"],
            "applies only to a PostgreSQL that photofinish starts, not to a `url`",
        )?;
        if !allow_writes {
            let scripts = ["setup", "setup_file", "reset", "reset_file"];
            table.forbid(&scripts, "would change the database given by `url`").map_err(|mistake| {
                mistake.help("add `allow_writes = true` to [postgres] if that database may be written to")
            })?;
        }
    }
    let mut settings = BTreeMap::new();
    add_settings(&mut settings, "", table.named("settings")?)?;
    Ok(Database {
        setup: script(&table, "setup", files)?,
        reset: script(&table, "reset", files)?,
        settings,
        allow_writes,
    })
}

fn script(table: &Table, key: &str, files: &mut Files) -> Result<Option<Body>> {
    let Some(node) = table.node(&format!("{key}_file")) else {
        return table.get(key, |node| Ok(Body::Text(node.text()?.into())));
    };
    table.forbid(&[key], &format!("cannot be combined with `{key}_file`"))?;
    Ok(Some(Body::File(files.text(node.text()?, &node.site)?.0)))
}

/// TOML reads `auto_explain.log_analyze` as a table, where PostgreSQL has one name.
fn add_settings(
    settings: &mut BTreeMap<String, String>,
    prefix: &str,
    entries: &[Entry],
) -> Result<()> {
    for Entry { key, site, node } in entries {
        if key.is_empty()
            || !key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        {
            return Err(site.mistake("this is not the name of a setting of PostgreSQL"));
        }
        let name = format!("{prefix}{}", key.to_ascii_lowercase());
        match &node.value {
            Value::Table(inner) => add_settings(settings, &format!("{name}."), inner)?,
            _ => _ = settings.insert(name, param_text(&node.scalar()?)),
        }
    }
    Ok(())
}

pub(crate) fn items(root: &Table) -> Result<BTreeMap<String, String>> {
    let item = |Entry { key, site, node }: &Entry| {
        if Get::new(key.as_bytes()).is_err() {
            return Err(site
                .mistake("a memcached key is 1 to 250 bytes, with no space or control character"));
        }
        if QUOTE_SEED.iter().any(|(seeded, _)| seeded == key) {
            return Err(site.mistake("this key belongs to /quote"));
        }
        Ok((key.clone(), param_text(&node.scalar()?)))
    };
    table(root, Service::Memcached)?
        .named("items")?
        .iter()
        .map(item)
        .collect()
}

fn url(node: &Node, service: Service) -> Result<String> {
    let url = node.text()?.trim();
    let (valid, form) = match service {
        Service::Postgres => {
            let config = url.parse::<tokio_postgres::Config>();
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
            .site
            .mistake("this URL cannot be read")
            .help(format!("write it like {form}")))
    }
}
