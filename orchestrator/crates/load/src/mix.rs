//! The kinds of request in a load, and what is drawn for each request.

mod draw;
#[cfg(test)]
mod tests;
mod text;

use serde::{Deserialize, Serialize};

pub(crate) use self::draw::{Key, KeySource, Weights};
pub(crate) use self::text::{Text, write_digits};
use crate::error::require;
use crate::{Error, Expect, Request};

/// One kind of request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    /// Its share of the requests is its share of the weights.
    pub weight: f64,
    pub request: Request,
    pub expect: Expect,
    /// What each `{name}` in the path and the body is drawn from, once for every request.
    pub values: Vec<(String, Values)>,
}

/// Each is as likely as any other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Values {
    /// Whole numbers, both ends included.
    Range(i64, i64),
    Lines(Vec<String>),
}

impl Class {
    /// The same request every time.
    pub fn new(request: Request, expect: Expect) -> Self {
        Self {
            weight: 1.0,
            request,
            expect,
            values: Vec::new(),
        }
    }

    /// One request with its values drawn. The same seed gives the same request.
    pub fn sample(&self, seed: u64) -> Request {
        let key = Key::new(seed);
        let path = Text::path(self).to_vec(key);
        Request {
            method: self.request.method.clone(),
            path: String::from_utf8_lossy(&path).into(),
            headers: self.request.headers.clone(),
            body: Text::body(self).to_vec(key),
        }
    }

    /// Refuses a class of which any request could be malformed.
    pub fn validate(&self) -> Result<(), Error> {
        require(
            self.weight > 0.0 && self.weight.is_finite(),
            format!("a weight must be a number above 0, not {}", self.weight),
        )?;
        if self.values.is_empty() {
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
            match values {
                Values::Range(least, most) => require(
                    least <= most,
                    format!("the range {least}..{most} of {name} is empty: put the least first"),
                ),
                Values::Lines(lines) => require(
                    !lines.is_empty(),
                    format!("the value {name} has no lines to draw from"),
                ),
            }?;
        }
        require(
            Text::body(self).is_fixed() || self.request.header("Content-Length").is_none(),
            "the length of a body with drawn values varies: \
             leave out the header Content-Length and it is filled in",
        )?;
        // Values in the path are escaped, so what holds for one draw holds for all.
        self.sample(0).validate()
    }
}
