//! Typed values out of the tree, each failure pointing at its text.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::mistake::{Mistake, Result};
use super::tree::{Entry, Node, Value};

impl Entry {
    pub(crate) fn mistake(&self, message: impl Into<String>) -> Mistake {
        self.span.mistake(message)
    }

    /// Its key, where that is the user's name for something.
    pub(crate) fn name(&self) -> Result<&str> {
        if self.key.trim().is_empty() || self.key.contains(char::is_control) {
            let message = "a name cannot be empty or hold control characters";
            return Err(self.mistake(message));
        }
        Ok(&self.key)
    }
}

impl Node {
    pub(crate) fn mistake(&self, message: impl Into<String>) -> Mistake {
        self.span.mistake(message)
    }

    pub(crate) fn expected(&self, what: &str) -> Mistake {
        let found = match &self.value {
            Value::Text(_) => "text",
            Value::Integer(_) => "a whole number",
            Value::Float(_) => "a decimal number",
            Value::Switch(_) => "a switch",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.mistake(format!("expected {what}, found {found}"))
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

    pub(crate) fn list(&self, what: &str) -> Result<&[Node]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.expected(what)),
        }
    }

    /// A list that has something in it.
    pub(crate) fn items(&self, what: &str) -> Result<&[Node]> {
        match self.list(what)? {
            [] => Err(self.mistake(format!("expected {what}, found an empty one"))),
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

    /// A scalar as it fills `{name}`.
    pub(crate) fn scalar_text(&self) -> Result<String> {
        Ok(photofinish_model::plan::param_text(&self.scalar()?))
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
        self.mistake(format!(
            "{value} is out of range: the least is {least} and the limit is {most}"
        ))
    }

    /// A value with a unit. A bare number goes to `parse` too, which then asks for the unit.
    pub(crate) fn quantity<T>(
        &self,
        parse: fn(&str) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let text = self.scalar_text()?;
        parse(&text).map_err(|message| self.mistake(message))
    }

    pub(crate) fn choice<T: Clone>(&self, choices: &[(impl AsRef<str>, T)]) -> Result<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| name.as_ref() == text);
        found.map(|(_, choice)| choice.clone()).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| name.as_ref()).collect();
            self.mistake(format!("unknown value `{text}`"))
                .suggest(text, &names)
        })
    }
}
