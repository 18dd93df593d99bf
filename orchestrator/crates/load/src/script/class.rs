//! One kind of request.

#[cfg(test)]
mod tests;

use super::text::Text;
use super::values::Picker;
use super::{Capture, Key, Templates, Values};
use crate::error::require;
use crate::share::Share;
use crate::{Error, Expect, Request};

#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    /// In a mix, its share of the requests is its share of the weights.
    pub weight: f64,
    pub request: Request,
    pub expect: Expect,
    /// What each `{name}` in the path, the headers and the body is drawn from.
    pub values: Vec<(String, Values)>,
    /// In a journey: what its reply gives to later requests, and whether a redirect is followed.
    pub captures: Vec<Capture>,
    pub follows_redirects: bool,
}

impl Class {
    /// The same request every time.
    pub fn new(request: Request, expect: Expect) -> Self {
        Self {
            weight: 1.0,
            request,
            expect,
            values: Vec::new(),
            captures: Vec::new(),
            follows_redirects: false,
        }
    }

    /// One request with its values drawn, as for the first user. The same seed gives the same one.
    pub fn sample(&self, seed: u64) -> Request {
        let templates = Templates::alone(self, "", true);
        let (template, sources) = (&templates.classes[0], &templates.sources);
        let (mut picks, all) = (vec![0; sources.len()], Vec::from_iter(0..sources.len()));
        Picker::new(sources, Share::ALONE).pick(sources, &all, Key::new(seed), 0, &mut picks);
        let captured = vec![Vec::new(); templates.captured.len()];
        let fill = templates.fill(&picks, &captured);
        let filled = |text: &Text| String::from_utf8_lossy(&text.to_vec(&fill)).into_owned();
        let header = |(name, value): &(String, String)| {
            let value = Text::header(value, &|word| templates.value_of(word));
            (name.clone(), filled(&value))
        };
        Request {
            method: self.request.method.clone(),
            path: filled(&template.path),
            headers: self.request.headers.iter().map(header).collect(),
            body: template.body.to_vec(&fill),
        }
    }

    /// Refuses a class of which any request could be malformed. The load has so many `users`, and
    /// captures the names in `captured`.
    pub(crate) fn validate(&self, users: u32, captured: &[&str]) -> Result<(), Error> {
        require(
            self.weight > 0.0 && self.weight.is_finite(),
            format!("a weight must be a number above 0, not {}", self.weight),
        )?;
        self.captures.iter().try_for_each(Capture::validate)?;
        if self.values.is_empty() && captured.is_empty() {
            return self.request.validate();
        }
        for (index, (name, values)) in self.values.iter().enumerate() {
            require(
                !name.is_empty() && !name.contains(['{', '}']),
                format!("{name:?} cannot name a value: use one word, without braces"),
            )?;
            require(
                self.values[..index].iter().all(|other| other.0 != *name),
                format!("the value {name} is given more than once"),
            )?;
            values.validate(name, users)?;
        }
        let templates = Templates::alone(self, "", true);
        require(
            templates.classes[0].body.is_fixed() || self.request.header("Content-Length").is_none(),
            "the length of a body with drawn values varies: \
             leave out the header Content-Length and it is filled in",
        )?;
        // Values are escaped for their places, so what holds for one draw holds for all.
        let mut sample = self.sample(0);
        if (captured.iter()).any(|name| sample.path == format!("{{{name}}}")) {
            sample.path = "/".into();
        }
        sample.validate()
    }
}
