//! The routes that a matrix defines, as data. Each server has an interpreter of their steps.
//!
//! They are saved with the plan, so their serialised form is part of the results format.

mod check;
mod column;
mod compile;
mod execution;
mod json;
mod request;
mod value;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::check::{check, check_path, check_step};
pub(crate) use self::compile::CompiledRoute;
pub use self::execution::{Execution, Instruction, compute};
pub(crate) use self::value::Value;
use crate::Service;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OwnRoute {
    pub name: String,
    pub method: String,
    /// A segment written `{name}` takes any text, and names it.
    pub path: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Sql(Statement),
    Transaction(Vec<Statement>),
    /// A get of this key, with each `{name}` filled in.
    Memcached(String),
    /// Computes until the thread has used this much CPU time.
    CpuUs(u64),
    WaitUs(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    pub sql: String,
    /// The values that are bound to `$1`, `$2` and so on, by name.
    pub bind: Vec<String>,
    /// Columns of its first row that become values for what follows.
    pub keep: Vec<String>,
}

impl Step {
    pub fn service(&self) -> Option<Service> {
        match self {
            Step::Sql(_) | Step::Transaction(_) => Some(Service::Postgres),
            Step::Memcached(_) => Some(Service::Memcached),
            Step::CpuUs(_) | Step::WaitUs(_) => None,
        }
    }

    pub fn statements(&self) -> &[Statement] {
        match self {
            Step::Sql(statement) => std::slice::from_ref(statement),
            Step::Transaction(statements) => statements,
            Step::Memcached(_) | Step::CpuUs(_) | Step::WaitUs(_) => &[],
        }
    }
}

/// The route that serves a request. Of several that fit, it is the one that is the first to have
/// a literal segment where the others have a `{name}`. A fixed endpoint wins over them all.
pub fn find<'a>(routes: &'a [OwnRoute], method: &str, target: &str) -> Option<&'a OwnRoute> {
    let fitting = routes.iter().filter(|route| route.method == method);
    fitting
        .filter(|route| route.has_path(target))
        .min_by(|a, b| a.named_segments().cmp(b.named_segments()))
}

/// A memcached key's pieces: text as it stands, each followed by a name or by the end.
fn pieces(key: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    key.split_inclusive('}').map(|piece| {
        let named = piece.strip_suffix('}').and_then(|it| it.rsplit_once('{'));
        named.map_or((piece, None), |(text, name)| (text, Some(name)))
    })
}

impl OwnRoute {
    fn named_segments(&self) -> impl Iterator<Item = bool> {
        self.path.split('/').map(|it| it.starts_with('{'))
    }

    /// Whether this is its path. The query is ignored.
    pub fn has_path(&self, target: &str) -> bool {
        let (path, _) = crate::route::split(target);
        let (mut ours, mut theirs) = (self.path.split('/'), path.split('/'));
        let fits = |ours: &str, theirs: &str| {
            ours == theirs || (ours.starts_with('{') && !theirs.is_empty())
        };
        ours.all(|ours| theirs.next().is_some_and(|theirs| fits(ours, theirs)))
            && theirs.next().is_none()
    }

    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.steps.iter().flat_map(Step::statements)
    }

    /// The transactions or gets that one request must cause.
    pub fn service_calls(&self, service: Service) -> u32 {
        let calls = self.steps.iter();
        calls.filter(|step| step.service() == Some(service)).count() as u32
    }

    /// The time that its `wait` steps take.
    pub fn wait(&self) -> Duration {
        let waits = self.steps.iter().map(|step| match step {
            Step::WaitUs(us) => Duration::from_micros(*us),
            _ => Duration::ZERO,
        });
        waits.sum()
    }
}
