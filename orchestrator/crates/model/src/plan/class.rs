//! One kind of request, and what is known of its endpoint.

use std::collections::BTreeMap;
use std::time::Duration;

use photofinish_contract::steps::OwnRoute;
use photofinish_contract::{Route, Service};
use photofinish_load::{Capture, Order};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Body, File, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Class {
    /// Its name in a mix, a journey or a replay, and otherwise empty.
    #[serde(default, rename = "request", skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its share of its stream's requests is its share of the weights.
    #[serde(default = "one")]
    pub weight: f64,
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Body>,
    pub expect: Expect,
    /// What each `{name}` in the path, the headers and the body is drawn from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, Values>,
    /// The route of the matrix that it asks for.
    #[serde(default, rename = "route", skip_serializing_if = "Option::is_none")]
    pub own_route: Option<OwnRoute>,
    /// In a journey: where its reply has values for later requests. The values are never saved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub captures: Vec<Capture>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow_redirects: bool,
}

fn one() -> f64 {
    1.0
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Values {
    /// Whole numbers, both ends included.
    Range(i64, i64),
    /// The lines of a file that are not blank.
    Lines(File),
    /// The rows of a CSV file. Those before `first` belong to the users of other streams.
    Rows {
        file: File,
        order: Order,
        first: usize,
    },
    /// The value of an environment variable, which is saved as `***`.
    Env { name: String, secret: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expect {
    pub status: Option<u16>,
    pub body: Option<String>,
    pub body_contains: Option<String>,
}

impl Class {
    pub fn get(path: &str) -> Self {
        Self {
            name: String::new(),
            weight: one(),
            method: "GET".into(),
            path: path.into(),
            headers: Vec::new(),
            body: None,
            expect: Expect::default(),
            values: BTreeMap::new(),
            own_route: None,
            captures: Vec::new(),
            follow_redirects: false,
        }
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut File> {
        let of_values = self.values.values_mut().filter_map(|values| match values {
            Values::Lines(file) | Values::Rows { file, .. } => Some(file),
            Values::Range(..) | Values::Env { .. } => None,
        });
        self.body.iter_mut().filter_map(Body::file).chain(of_values)
    }

    /// The fixed endpoint that it asks for, if it is one. A drawn value is taken at its least.
    pub fn route(&self) -> Option<Route> {
        let path = self
            .values
            .iter()
            .fold(self.path.clone(), |path, (name, values)| {
                let least = match values {
                    Values::Range(least, _) => *least,
                    Values::Lines(_) | Values::Rows { .. } | Values::Env { .. } => 0,
                };
                path.replace(&format!("{{{name}}}"), &least.to_string())
            });
        Route::parse(&self.method, &path).ok()
    }

    /// The transactions or gets that one request must cause in a built-in server.
    pub fn service_calls(&self, service: Service) -> u32 {
        match (&self.own_route, self.route()) {
            (Some(route), _) => route.service_calls(service),
            (None, Some(route)) if route.service() == Some(service) => route.service_calls(),
            _ => 0,
        }
    }

    /// The least time for which its endpoint is known to wait.
    pub fn wait(&self) -> Duration {
        let own = self.own_route.as_ref().map(OwnRoute::wait);
        own.or_else(|| Some(self.route()?.wait()))
            .unwrap_or_default()
    }
}
