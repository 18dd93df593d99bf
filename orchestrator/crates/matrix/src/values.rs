//! The `values` that requests draw, and the words in braces that stand for them.

use std::collections::BTreeMap;

use photofinish_load::Order;
use photofinish_model::plan::{Stream, Traffic, Values};
use photofinish_model::show::counted;
use photofinish_model::text;

use super::axes::Setting;
use super::file::Files;
use super::keys::value;
use super::mistake::{Result, Span};
use super::routes;
use super::tree::{Entry, Node, Value};

#[derive(Clone)]
pub(crate) struct Declared {
    pub values: Values,
    /// Its name, or `name.column` for each column of a CSV file.
    pub words: Vec<String>,
}

/// A name that a request can put in braces, unless that means something else there.
pub(crate) fn name<'a>(setting: &Setting, entry: &'a Entry) -> Result<&'a str> {
    let name = routes::value_name(&entry.key, &entry.span)?;
    if ["port", "host"].contains(&name) || setting.declared(name).is_some() {
        return Err(entry.mistake(format!("`{{{name}}}` already stands for something else")));
    }
    Ok(name)
}

pub(crate) fn read(files: &mut Files, setting: &Setting, entry: &Entry) -> Result<Declared> {
    let (name, node) = (name(setting, entry)?, &entry.node);
    let mut words = vec![name.to_owned()];
    let Value::Table(_) = node.value else {
        let values = range(setting, node).ok_or_else(|| {
            let help = "write whole numbers from the least to the greatest, like \"1..1000\", \
                { file = \"words.txt\" } for its lines, or { csv = \"users.csv\" } for its rows";
            node.mistake("this is not a range or a file").help(help)
        })?;
        return Ok(Declared { values, words });
    };
    let section = node.section(&value::keys())?;
    let order = section.get_or_default(value::ORDER)?;
    let named = section.action(&value::keys(), "a value")?;
    let given = setting.fill(named)?;
    let values = if section.has(value::CSV) {
        let file = files.open(&given, &named.span)?.0.clone();
        let unreadable = |why| named.mistake(format!("cannot read {}: {why}", file.path.display()));
        let table = file.table().map_err(unreadable)?;
        let columns = table.columns.iter().filter(|column| !column.is_empty());
        words = columns.map(|column| format!("{name}.{column}")).collect();
        Values::Rows {
            file,
            order,
            first: 0,
        }
    } else if section.has(value::FILE) {
        let (file, text) = files.text(&given, &named.span)?;
        if text::values(&text).next().is_none() {
            return Err(named.mistake(format!("{} has no lines", file.path.display())));
        }
        Values::Lines(file)
    } else {
        let secret = std::env::var(&given).ok().filter(|it| !it.is_empty());
        let unset = || named.mistake(format!("the environment variable {given} is not set"));
        Values::Env {
            secret: secret.ok_or_else(unset)?,
            name: given,
        }
    };
    if !section.has(value::CSV) {
        section.forbid(&[value::ORDER], "applies only with `csv`")?;
    }
    Ok(Declared { values, words })
}

fn range(setting: &Setting, node: &Node) -> Option<Values> {
    let text = setting.fill(node).ok()?;
    let (least, most) = text.split_once("..")?;
    let (least, most) = (least.trim().parse().ok()?, most.trim().parse().ok()?);
    (least <= most).then_some(Values::Range(least, most))
}

/// Gives the users of each stream their own part of every `unique` file. `span` is the workload's.
pub(crate) fn deal_rows(streams: &mut [Stream], span: &Span) -> Result<()> {
    let mut dealt = BTreeMap::<String, usize>::new();
    for stream in streams {
        let (before, users) = (dealt.clone(), stream.settings.load.connections() as usize);
        let login = match &mut stream.traffic {
            Traffic::Journey(journey) => &mut journey.login[..],
            Traffic::Mix | Traffic::Replay(_) => &mut [],
        };
        let classes = stream.classes.iter_mut().chain(login);
        for values in classes.flat_map(|class| class.values.values_mut()) {
            let Values::Rows {
                file,
                order: Order::Unique,
                first,
            } = values
            else {
                continue;
            };
            *first = before.get(&file.sha256).copied().unwrap_or(0);
            let (needed, rows) = (*first + users, file.table().map_or(0, |it| it.rows.len()));
            dealt.insert(file.sha256.clone(), needed);
            if rows < needed {
                let (path, rows) = (file.path.display(), counted(rows, "row"));
                let mistake = span.mistake(format!(
                    "{path} has {rows}, and `order = \"unique\"` needs {needed}: one for each user \
                     or connection"
                ));
                return Err(
                    mistake.help("add rows, lower `users` or `connections`, or use \"cycle\"")
                );
            }
        }
    }
    Ok(())
}
