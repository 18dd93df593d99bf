//! Typed values out of the tree, each failure pointing at its text.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use photofinish_model::units;

use super::mistake::{Mistake, Result, Site};
use super::tree::{Entry, Node, Value};

/// A table whose keys have been checked against the known ones.
#[derive(Clone, Default)]
pub(crate) struct Table<'a> {
    /// Where to point when something is missing from it.
    pub site: Site,
    entries: &'a [Entry],
    /// The value that each axis has in one setting. These stand in for the lists.
    chosen: Vec<(&'a str, &'a Node)>,
}

impl<'a> Table<'a> {
    pub(crate) fn new(site: &Site, entries: &'a [Entry], known: &[&str]) -> Result<Self> {
        if let Some(entry) = entries.iter().find(|e| !known.contains(&e.key.as_str())) {
            let mistake = entry.site.mistake(format!("unknown key `{}`", entry.key));
            return Err(mistake.suggest(&entry.key, known));
        }
        Ok(Self {
            site: site.clone(),
            entries,
            chosen: Vec::new(),
        })
    }

    pub(crate) fn choose(&mut self, key: &'a str, node: &'a Node) {
        self.chosen.push((key, node));
    }

    pub(crate) fn node(&self, key: &str) -> Option<&'a Node> {
        let chosen = self.chosen.iter().rfind(|(axis, _)| *axis == key);
        chosen
            .map(|(_, node)| *node)
            .or_else(|| Some(&self.entry(key)?.node))
    }

    fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub(crate) fn get<T>(
        &self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<Option<T>> {
        self.node(key).map(read).transpose()
    }

    /// Like [`Self::node`], for a key without which `what` is incomplete.
    pub(crate) fn need(&self, key: &str, what: &str, example: &str) -> Result<&'a Node> {
        self.node(key).ok_or_else(|| {
            let mistake = self.site.mistake(format!("{what} needs `{key}`"));
            mistake.help(format!("write it like `{key} = {example}`"))
        })
    }

    /// The one of `keys` that the table has.
    pub(crate) fn one_of<'k>(&self, keys: &[&'k str], what: &str) -> Result<(&'k str, &'a Node)> {
        let Some(at) = keys.iter().position(|key| self.entry(key).is_some()) else {
            let keys = keys.join("`, `");
            return Err(self.site.mistake(format!("{what} needs one of `{keys}`")));
        };
        let key = keys[at];
        self.forbid(&keys[at + 1..], &format!("cannot be combined with `{key}`"))?;
        Ok((key, self.node(key).expect("found above")))
    }

    /// The table under `key`, which is empty if the key is absent.
    pub(crate) fn table(&self, key: &str, known: &[&str]) -> Result<Self> {
        Ok(self.get(key, |node| node.table(known))?.unwrap_or_default())
    }

    /// The entries under `key`, whose names are the user's.
    pub(crate) fn named(&self, key: &str) -> Result<&'a [Entry]> {
        Ok(self.get(key, Node::entries)?.unwrap_or_default())
    }

    /// Refuses any of `keys`, which would have no effect here.
    pub(crate) fn forbid(&self, keys: &[&str], why: &str) -> Result<()> {
        match keys.iter().find_map(|key| self.entry(key)) {
            Some(entry) => Err(entry.site.mistake(format!("`{}` {why}", entry.key))),
            None => Ok(()),
        }
    }
}

impl Entry {
    /// Its key, where that is the user's name for something.
    pub(crate) fn name(&self) -> Result<&str> {
        if self.key.trim().is_empty() || self.key.contains(char::is_control) {
            let message = "a name cannot be empty or hold control characters";
            return Err(self.site.mistake(message));
        }
        Ok(&self.key)
    }

    /// Its value, as a table that points at the key when something is missing from it.
    pub(crate) fn table(&self, known: &[&str]) -> Result<Table<'_>> {
        Table::new(&self.site, self.node.entries()?, known)
    }
}

impl Node {
    pub(crate) fn expected(&self, what: &str) -> Mistake {
        let found = match &self.value {
            Value::Text(_) => "text",
            Value::Integer(_) => "a whole number",
            Value::Float(_) => "a decimal number",
            Value::Switch(_) => "a switch",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.site.mistake(format!("expected {what}, found {found}"))
    }

    /// For a number or a switch that came as text.
    fn expected_unquoted(&self, what: &str) -> Mistake {
        match &self.value {
            Value::Text(_) => self.expected(what).help("write it without quotes"),
            _ => self.expected(what),
        }
    }

    pub(crate) fn entries(&self) -> Result<&[Entry]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    pub(crate) fn table(&self, known: &[&str]) -> Result<Table<'_>> {
        Table::new(&self.site, self.entries()?, known)
    }

    pub(crate) fn list(&self, what: &str) -> Result<&[Node]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.expected(what)),
        }
    }

    /// A list that has something in it.
    pub(crate) fn items(&self, what: &str) -> Result<&[Node]> {
        match self.list(what)? {
            [] => Err(self
                .site
                .mistake(format!("expected {what}, found an empty one"))),
            items => Ok(items),
        }
    }

    /// The name in `"{name}"`.
    pub(crate) fn tied_to(&self) -> Option<&str> {
        self.text().ok()?.strip_prefix('{')?.strip_suffix('}')
    }

    pub(crate) fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("text in quotes")),
        }
    }

    pub(crate) fn scalar(&self) -> Result<serde_json::Value> {
        match &self.value {
            Value::Text(text) => Ok(text.as_str().into()),
            Value::Integer(integer) => Ok((*integer).into()),
            Value::Float(float) => Ok((*float).into()),
            Value::Switch(switch) => Ok((*switch).into()),
            _ => Err(self.expected("text, a number or a switch")),
        }
    }

    pub(crate) fn switch(&self) -> Result<bool> {
        match self.value {
            Value::Switch(switch) => Ok(switch),
            _ => Err(self.expected_unquoted("true or false")),
        }
    }

    pub(crate) fn integer<T>(&self, range: RangeInclusive<T>) -> Result<T>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        let Value::Integer(integer) = self.value else {
            return Err(self.expected_unquoted("a whole number"));
        };
        let within = T::try_from(integer).ok().filter(|n| range.contains(n));
        within.ok_or_else(|| self.out_of(integer, range))
    }

    pub(crate) fn number(&self, range: RangeInclusive<f64>) -> Result<f64> {
        let number = match self.value {
            Value::Integer(integer) => integer as f64,
            Value::Float(float) => float,
            _ => return Err(self.expected_unquoted("a number")),
        };
        if range.contains(&number) {
            Ok(number)
        } else {
            Err(self.out_of(number, range))
        }
    }

    fn out_of<T: Display>(&self, value: impl Display, range: RangeInclusive<T>) -> Mistake {
        let (least, most) = range.into_inner();
        self.site.mistake(format!(
            "{value} is out of range: the least is {least} and the limit is {most}"
        ))
    }

    /// A value with a unit. A bare number goes to `parse` too, which then asks for the unit.
    pub(crate) fn quantity<T>(
        &self,
        parse: fn(&str) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let text = photofinish_model::plan::param_text(&self.scalar()?);
        parse(&text).map_err(|message| self.site.mistake(message))
    }

    pub(crate) fn duration(&self) -> Result<Duration> {
        self.quantity(units::duration)
    }

    pub(crate) fn positive_duration(&self) -> Result<Duration> {
        self.quantity(units::positive_duration)
    }

    pub(crate) fn percent(&self) -> Result<f64> {
        self.quantity(units::percent)
    }

    pub(crate) fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| *name == text);
        found.map(|(_, choice)| choice.clone()).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.site
                .mistake(format!("unknown value `{text}`"))
                .suggest(text, &names)
        })
    }
}
