//! What can be known to be wrong with routes before any request comes.

use std::time::Duration;

use super::column::unsupported_column;
use super::{OwnRoute, Statement, Step, pieces};
use crate::memcached::is_key;
use crate::route::MAX_MS;
use crate::{Refusal, Route};

/// The longest `cpu` or `wait`.
const MAX_STEP: Duration = Duration::from_millis(MAX_MS as u64);

/// Checks all that needs no database. The error names the route.
pub fn check(routes: &[OwnRoute]) -> Result<(), String> {
    for (index, route) in routes.iter().enumerate() {
        let twin = routes[..index].iter().find(|it| same_requests(it, route));
        let checked = match twin {
            Some(twin) => Err(format!("route {} takes the same requests", twin.name)),
            None => check_method(&route.method)
                .and_then(|()| check_path(&route.path))
                .and_then(|()| route.steps.iter().try_for_each(check_step)),
        };
        checked.map_err(|cause| format!("route {}: {cause}", route.name))?;
    }
    Ok(())
}

fn same_requests(a: &OwnRoute, b: &OwnRoute) -> bool {
    fn shape(route: &OwnRoute) -> impl Iterator<Item = Option<&str>> {
        let segments = route.path.split('/');
        segments.map(|it| (!it.starts_with('{')).then_some(it))
    }
    a.method == b.method && shape(a).eq(shape(b))
}

fn check_method(method: &str) -> Result<(), String> {
    let capitals = !method.is_empty() && method.bytes().all(|byte| byte.is_ascii_uppercase());
    match method {
        "HEAD" | "CONNECT" => Err(format!("the built-in servers do not serve {method}")),
        _ if capitals => Ok(()),
        _ => Err(format!("the method {method:?} is not a word in capitals")),
    }
}

pub fn check_path(path: &str) -> Result<(), String> {
    if !path.starts_with('/') || path.contains(['?', '#', ' ']) {
        return Err(format!(
            "the path {path:?} must start with / and have no query, fragment or space"
        ));
    }
    if Route::parse("GET", path) != Err(Refusal::UnknownPath) {
        return Err(format!("{path} is a fixed endpoint"));
    }
    let mut names = Vec::new();
    for segment in path.split('/').filter(|it| it.contains(['{', '}'])) {
        let name = segment
            .strip_prefix('{')
            .and_then(|it| it.strip_suffix('}'));
        let name = name
            .filter(|name| !name.is_empty() && !name.contains(['{', '}']))
            .ok_or_else(|| format!("in {path}, a {{name}} must be a whole segment"))?;
        if names.contains(&name) {
            return Err(format!("{path} has {segment} twice"));
        }
        names.push(name);
    }
    Ok(())
}

pub fn check_step(step: &Step) -> Result<(), String> {
    match step {
        Step::Transaction(statements) if statements.is_empty() => {
            Err("a transaction has no statement".into())
        }
        Step::Sql(_) | Step::Transaction(_) => step.statements().iter().try_for_each(check_sql),
        Step::Memcached(key) => {
            let shortest: String = pieces(key)
                .flat_map(|(text, name)| [text, name.map_or("", |_| "0")])
                .collect();
            let valid = is_key(shortest.as_bytes()).then_some(());
            valid.ok_or_else(|| format!("{key:?} cannot be a memcached key"))
        }
        Step::CpuUs(us) | Step::WaitUs(us) if Duration::from_micros(*us) > MAX_STEP => {
            Err(format!("a step may take at most {MAX_STEP:?}"))
        }
        Step::CpuUs(_) | Step::WaitUs(_) => Ok(()),
    }
}

/// Refuses what would leave a pooled connection in a state that its next user doesn't expect.
fn check_sql(statement: &Statement) -> Result<(), String> {
    let word = first_word(&statement.sql).to_ascii_uppercase();
    match word.as_str() {
        "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" => Err(format!(
            "{word} cannot be a statement: a `transaction` step begins and ends by itself"
        )),
        "COPY" | "PREPARE" | "DEALLOCATE" | "DISCARD" => {
            Err(format!("{word} cannot run on a pooled connection"))
        }
        _ => Ok(()),
    }
}

fn first_word(mut sql: &str) -> &str {
    let mut open_comments = 0;
    loop {
        sql = sql.trim_start_matches(|it: char| it.is_whitespace() || it == ';');
        let skip = match (sql.get(..2), sql.chars().next()) {
            (Some("/*"), _) => {
                open_comments += 1;
                2
            }
            (Some("*/"), _) if open_comments > 0 => {
                open_comments -= 1;
                2
            }
            (_, Some(inside)) if open_comments > 0 => inside.len_utf8(),
            (Some("--"), _) => sql.find('\n').unwrap_or(sql.len()),
            _ => {
                return sql
                    .split(|it: char| !it.is_alphabetic())
                    .next()
                    .unwrap_or("");
            }
        };
        sql = &sql[skip..];
    }
}

impl Statement {
    /// Checks it against what PostgreSQL made of it: its parameters and its columns.
    pub fn check_prepared(&self, prepared: &tokio_postgres::Statement) -> Result<(), String> {
        let (wanted, given) = (prepared.params().len(), self.bind.len());
        if wanted != given {
            return Err(format!(
                "the statement takes {wanted} values, but `bind` names {given}"
            ));
        }
        let columns = prepared.columns();
        let absent = |name: &&String| columns.iter().all(|it| it.name() != *name);
        if let Some(name) = self.keep.iter().find(absent) {
            return Err(format!("the statement has no column {name} to keep"));
        }
        match columns.iter().find(|it| unsupported_column(it.type_())) {
            Some(column) => Err(format!(
                "the column {} has the type {}, which has no JSON form here: cast it, as with ::text",
                column.name(),
                column.type_()
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(method: &str, path: &str, steps: &[Step]) -> OwnRoute {
        OwnRoute {
            name: "mine".into(),
            method: method.into(),
            path: path.into(),
            steps: steps.into(),
        }
    }

    fn sql(sql: &str) -> Step {
        Step::Sql(Statement {
            sql: sql.into(),
            bind: Vec::new(),
            keep: Vec::new(),
        })
    }

    #[test]
    fn each_mistake_is_named() {
        let step = |step| route("GET", "/a", &[step]);
        for (route, cause) in [
            (route("get", "/a", &[]), "capitals"),
            (route("HEAD", "/a", &[]), "do not serve HEAD"),
            (route("GET", "a", &[]), "must start with /"),
            (route("POST", "/quote", &[]), "fixed endpoint"),
            (route("GET", "/a{id}", &[]), "whole segment"),
            (route("GET", "/{id}/{id}", &[]), "{id} twice"),
            (step(Step::Transaction(Vec::new())), "no statement"),
            (step(Step::Memcached("a {id}".into())), "memcached key"),
            (step(Step::CpuUs(60_000_001)), "at most 60s"),
            (step(sql("-- a\n/* é /* c */ */ begin;")), "BEGIN cannot"),
            (step(sql("COPY t FROM STDIN")), "COPY cannot"),
        ] {
            let error = check(&[route]).unwrap_err();
            assert!(error.starts_with("route mine: "), "{error}");
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn two_routes_may_overlap_but_not_coincide() {
        let steps = [sql("/* begin */ SELECT 1"), Step::Memcached("{id}".into())];
        let beside =
            |method, path| check(&[route("GET", "/a/{id}", &steps), route(method, path, &[])]);
        assert_eq!(beside("PUT", "/a/{id}"), Ok(()));
        assert_eq!(beside("GET", "/a/new"), Ok(()));
        assert!(
            beside("GET", "/a/{key}")
                .unwrap_err()
                .contains("same requests")
        );
    }
}
