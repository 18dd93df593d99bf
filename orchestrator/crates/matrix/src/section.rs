//! A table of the file, from which keys are read.

use super::keys::{self, Count, Key, Nested, Plain, Tag};
use super::mistake::{Result, Span};
use super::tree::{Entry, Node};

/// A table of the file whose keys have been checked against the known ones.
#[derive(Clone, Default)]
pub(crate) struct Section<'a> {
    /// Where to point when something is missing from it.
    pub span: Span,
    entries: &'a [Entry],
    /// The value that each axis has in one setting. These stand in for the lists.
    chosen: Vec<(&'a str, &'a Node)>,
}

/// Refuses the first of `entries` that has none of the `known` names.
pub(crate) fn check_keys(entries: &[Entry], known: &[&str]) -> Result<()> {
    let Some(entry) = entries.iter().find(|e| !known.contains(&e.key.as_str())) else {
        return Ok(());
    };
    let mistake = entry.mistake(format!("unknown key `{}`", entry.key));
    Err(mistake.suggest(&entry.key, known))
}

impl<'a> Section<'a> {
    pub(crate) fn new(span: &Span, entries: &'a [Entry], known: &[&Key]) -> Result<Self> {
        check_keys(entries, &keys::names(known))?;
        Ok(Self {
            span: span.clone(),
            entries,
            chosen: Vec::new(),
        })
    }

    pub(crate) fn choose(&mut self, key: &Key, node: &'a Node) {
        self.chosen.push((key.name, node));
    }

    fn entry(&self, key: &Key) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.key == key.name)
    }

    pub(crate) fn has(&self, key: &Key) -> bool {
        self.entry(key).is_some()
    }

    pub(crate) fn node(&self, key: &Key) -> Option<&'a Node> {
        let chosen = self.chosen.iter().rfind(|(axis, _)| *axis == key.name);
        chosen
            .map(|(_, node)| *node)
            .or_else(|| Some(&self.entry(key)?.node))
    }

    pub(crate) fn get<T: Plain + 'static>(&self, key: &Key<T>) -> Result<Option<T::Value>> {
        self.get_with(key, |node| key.takes.read(node))
    }

    pub(crate) fn get_or_default<T: Plain + 'static>(&self, key: &Key<T>) -> Result<T::Value> {
        Ok(self.get(key)?.unwrap_or_else(|| key.default_value()))
    }

    /// Every value that the key has on its axis, whichever is chosen here.
    pub(crate) fn all_values<T: Plain + 'static>(&self, key: &Key<T>) -> Result<Vec<T::Value>> {
        let nodes = match self.entry(key) {
            Some(entry) if entry.node.tied_to().is_none() => crate::axes::values(&entry.node)?,
            _ => self.node(key).map_or(&[][..], std::slice::from_ref),
        };
        nodes.iter().map(|node| key.takes.read(node)).collect()
    }

    /// For a count that cannot be below that of another key, if that is given.
    pub(crate) fn get_at_least(
        &self,
        key: &Key<Count<u32>>,
        least: Option<u32>,
    ) -> Result<Option<u32>> {
        let Count(own_least, limit) = key.takes;
        self.get_with(key, |node| node.integer(least.unwrap_or(own_least)..=limit))
    }

    /// For a key whose type is not [`Plain`], or whose value depends on other keys.
    pub(crate) fn get_with<T>(
        &self,
        key: &Key,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<Option<T>> {
        self.node(key).map(read).transpose()
    }

    /// Like [`Self::node`], for a key without which `what` is incomplete.
    pub(crate) fn need_node(&self, key: &Key, what: &str, example: &str) -> Result<&'a Node> {
        self.node(key).ok_or_else(|| {
            let mistake = self.span.mistake(format!("{what} needs `{}`", key.name));
            mistake.help(format!("write it like `{} = {example}`", key.name))
        })
    }

    /// Like [`Self::get`], for a key without which `what` is incomplete.
    pub(crate) fn need<T: Plain + 'static>(
        &self,
        key: &Key<T>,
        what: &str,
        example: &str,
    ) -> Result<T::Value> {
        key.takes.read(self.need_node(key, what, example)?)
    }

    /// Checks that it has just one action among `keys`, and gives its value.
    pub(crate) fn action(&self, keys: &[&'static Key], what: &str) -> Result<&'a Node> {
        let keys = keys::tagged(keys, &[Tag::Action]);
        let Some(at) = keys.iter().position(|key| self.has(key)) else {
            let keys = keys::names(&keys).join("`, `");
            return Err(self.span.mistake(format!("{what} needs one of `{keys}`")));
        };
        let why = format!("cannot be combined with `{}`", keys[at].name);
        self.forbid(&keys[at + 1..], &why)?;
        Ok(self.node(keys[at]).expect("found above"))
    }

    /// The section under `key`, which is empty if the key is absent.
    pub(crate) fn nested(&self, key: &Key<Nested>) -> Result<Self> {
        let nested = self.get_with(key, |node| node.section(&key.takes.0()))?;
        Ok(nested.unwrap_or_default())
    }

    /// The entries under `key`, whose names are the user's.
    pub(crate) fn named(&self, key: &Key) -> Result<&'a [Entry]> {
        Ok(self.get_with(key, Node::entries)?.unwrap_or_default())
    }

    /// Each item of the list under `key`, which is empty if the key is absent.
    pub(crate) fn list<T>(
        &self,
        key: &Key,
        what: &str,
        read: impl Fn(&'a Node) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = self.get_with(key, |node| node.list(what))?;
        items.unwrap_or_default().iter().map(read).collect()
    }

    /// Refuses any of `keys`, which would have no effect here.
    pub(crate) fn forbid(&self, keys: &[&Key], why: &str) -> Result<()> {
        match keys.iter().find_map(|key| self.entry(key)) {
            Some(entry) => Err(entry.mistake(format!("`{}` {why}", entry.key))),
            None => Ok(()),
        }
    }
}

impl Entry {
    /// Its value, as a section that points at the key when something is missing from it.
    pub(crate) fn section(&self, known: &[&Key]) -> Result<Section<'_>> {
        Section::new(&self.span, self.node.entries()?, known)
    }
}

impl Node {
    pub(crate) fn section(&self, known: &[&Key]) -> Result<Section<'_>> {
        Section::new(&self.span, self.entries()?, known)
    }
}
