//! A script of the matrix. It is sent a statement at a time, as psql would: sent whole, it would
//! be one transaction, in which VACUUM cannot run.

use std::io::Cursor;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::SinkExt;
use photofinish_model::plan::Body;
use tokio_postgres::error::ErrorPosition;
use tokio_postgres::{CancelToken, Client, Error};

use super::sql::{Tokens, words};
use super::{Postgres, complaint, dump, first_value};
use crate::services::client::bounded;

pub(crate) struct Script {
    /// As errors name it.
    name: String,
    text: String,
    statements: Vec<Statement>,
}

struct Statement {
    sql: Range<usize>,
    /// The rows that follow `COPY … FROM stdin`.
    rows: Option<Range<usize>>,
}

impl Script {
    /// `key` is its key in `[postgres]`.
    pub(crate) fn read(key: &str, body: &Body) -> Result<Self> {
        match body {
            Body::Text(text) => Self::parse(format!("`postgres.{key}`"), text),
            Body::File(file) => {
                let name = format!("`postgres.{key}_file`");
                let text = file.text().with_context(|| format!("cannot read {name}"))?;
                Self::parse(name, &text)
            }
        }
    }

    fn parse(name: String, text: &str) -> Result<Self> {
        let line_end = |at: usize| text[at..].find('\n').map_or(text.len(), |end| at + end + 1);
        let (mut statements, mut tokens) = (Vec::new(), Tokens::new(text));
        let (mut start, mut last) = (None, "");
        // A semicolon ends nothing in brackets, or in a function's `BEGIN ATOMIC … END`.
        let (mut brackets, mut blocks) = (0_u32, 0_u32);
        while let Some(place) = tokens.next() {
            let token = &text[place.clone()];
            let is = |word: &str| token.eq_ignore_ascii_case(word);
            if is("\\") {
                tokens.at = line_end(place.end);
                let command = text[place.start..tokens.at].split_whitespace().next();
                let command = command.unwrap_or(token);
                let advice = match command {
                    // pg_dump writes these two, which only guard psql against the dump.
                    "\\restrict" | "\\unrestrict" => continue,
                    "\\connect" | "\\c" => {
                        ". Dump one database, with pg_dump and without `--create`"
                    }
                    _ => "",
                };
                bail!(
                    "{name}, line {}: `{command}` is a command of psql, and a script holds only SQL{advice}",
                    line_at(text, place.start)
                );
            } else if is(";") && brackets == 0 && blocks == 0 {
                let Some(start) = start.take() else { continue };
                let mut rows = None;
                if takes_rows(&text[start..place.start]) {
                    let first = line_end(place.end);
                    let mut end = first;
                    while end < text.len() && text[end..line_end(end)].trim_end() != "\\." {
                        end = line_end(end);
                    }
                    ensure!(
                        !text[end..line_end(end)].contains([' ', '\t']),
                        "{name}, line {}: spaces were added to the line's end, and in the rows \
                        above they would be data: take them off",
                        line_at(text, end)
                    );
                    (rows, tokens.at) = (Some(first..end), line_end(end));
                }
                let sql = start..place.start;
                statements.push(Statement { sql, rows });
            } else {
                start.get_or_insert(place.start);
                if is("(") {
                    brackets += 1;
                } else if is(")") {
                    brackets = brackets.saturating_sub(1);
                } else if is("atomic") && last.eq_ignore_ascii_case("begin")
                    || is("case") && blocks > 0
                {
                    blocks += 1;
                } else if is("end") {
                    blocks = blocks.saturating_sub(1);
                }
            }
            last = token;
        }
        if let Some(start) = start {
            let sql = start..text.len();
            if takes_rows(&text[start..]) {
                let line = line_at(text, start);
                bail!("{name}, line {line}: a semicolon and the rows have to follow this COPY");
            }
            statements.push(Statement { sql, rows: None });
        }
        Ok(Self {
            name,
            text: text.into(),
            statements,
        })
    }

    /// What suggests that writing the script went wrong, although it may run.
    pub(crate) fn doubt(&self) -> Option<String> {
        if self.statements.is_empty() {
            return Some(format!("{} holds no statement", self.name));
        }
        dump::is_cut_short(&self.text).then(|| {
            format!(
                "{} is a dump without its last lines. If it was cut short, it lacks rows and \
                indexes: dump it again",
                self.name
            )
        })
    }

    /// It may take any time. It has its own session, so that what it `SET`s goes no further.
    /// Returns the roles that it named and that were created for it.
    pub(crate) async fn run(&self, postgres: &mut Postgres) -> Result<Vec<String>> {
        let version = dump::major(&bounded(postgres.version()).await?).unwrap_or(u32::MAX);
        let (session, mut roles) = (postgres.session().await?, Vec::new());
        let mut running = CancelOnDrop(Some(session.cancel_token()));
        let result = async {
            for statement in &self.statements {
                if dump::is_needless(&session, &self.text[statement.sql.clone()]).await? {
                    continue;
                }
                while let Err(error) = self.send(&session, statement).await {
                    // Roles belong to the whole server, so only one of our own is given any.
                    let role = dump::missing_role(&error).filter(|_| postgres.private);
                    let create = async |role| session.batch_execute(&dump::create_role(role)).await;
                    match role {
                        Some(role) if create(role).await.is_ok() => roles.push(role.to_owned()),
                        _ => return Err(self.blame(statement, &error, version)),
                    }
                }
            }
            Ok(())
        };
        let result = result.await;
        running.0 = None;
        result?;
        let in_transaction = "SELECT pg_catalog.now() <> pg_catalog.statement_timestamp()";
        ensure!(
            first_value(&session, in_transaction).await?.as_deref() != Some("t"),
            "{} leaves a transaction open, so its work would be lost: end it with COMMIT",
            self.name
        );
        Ok(roles)
    }

    async fn send(&self, session: &Client, statement: &Statement) -> Result<(), Error> {
        let sql = &self.text[statement.sql.clone()];
        let Some(rows) = statement.rows.clone() else {
            return session.batch_execute(sql).await;
        };
        let mut sink = std::pin::pin!(session.copy_in(sql).await?);
        for chunk in self.text.as_bytes()[rows].chunks(1 << 20) {
            sink.send(Cursor::new(chunk.to_vec())).await?;
        }
        sink.finish().await.map(drop)
    }

    fn blame(&self, statement: &Statement, error: &Error, version: u32) -> anyhow::Error {
        let sql = &self.text[statement.sql.clone()];
        let mut characters = sql.char_indices();
        let offset = match error.as_db_error().and_then(|error| error.position()) {
            Some(ErrorPosition::Original(nth)) => characters.by_ref().take(*nth as usize).last(),
            _ => None,
        };
        let at = statement.sql.start + offset.map_or(0, |(offset, _)| offset);
        let line = line_at(&self.text, at);
        let advice = dump::advice(&self.text, sql, error, version);
        let advice = advice.map_or(String::new(), |advice| format!("\n{advice}"));
        anyhow!("{}, line {line}: {}{advice}", self.name, complaint(error))
    }
}

fn takes_rows(sql: &str) -> bool {
    let first = Tokens::new(sql).next();
    first.is_some_and(|first| sql[first].eq_ignore_ascii_case("copy"))
        && words(sql).windows(2).any(|pair| pair == ["from", "stdin"])
}

fn line_at(text: &str, at: usize) -> usize {
    1 + text[..at].matches('\n').count()
}

/// PostgreSQL carries on with a statement whose client has gone, perhaps in the user's database.
struct CancelOnDrop(Option<CancelToken>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(token) = self.0.take() else { return };
        // The runner's own runtime is ending, and cannot be entered from here.
        let cancelling = std::thread::spawn(move || {
            let limit = Duration::from_secs(2);
            if let (Ok(runtime), Ok(tls)) = (crate::runtime(), super::tls::for_cancelling()) {
                let cancel =
                    async { _ = tokio::time::timeout(limit, token.cancel_query(tls)).await };
                runtime.block_on(cancel);
            }
        });
        let _ = cancelling.join();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<String> {
        let script = Script::parse("it".into(), text).unwrap();
        let parts = script.statements.into_iter();
        let parts = parts.flat_map(|statement| [Some(statement.sql), statement.rows]);
        parts.flatten().map(|at| script.text[at].into()).collect()
    }

    #[test]
    fn only_a_semicolon_between_statements_ends_one() {
        let statements = [
            "SELECT ';', E'\\';', \";\" -- ;\n/* ; */",
            "DO $do$ BEGIN PERFORM $$;$$; END $do$",
            "BEGIN",
            "CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b)",
            "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END",
            "END",
            "VACUUM",
        ];
        let text = format!("-- é\n;{}", statements.join(";\n"));
        assert_eq!(split(&text), statements);
        assert_eq!(split("SELECT 1; -- done"), ["SELECT 1"]);
    }

    #[test]
    fn what_an_editor_or_a_failed_dump_did_is_passed_over_or_named() {
        assert_eq!(
            split("SELECT 1;\r\n\u{feff}SELECT 2;\u{1a}"),
            ["SELECT 1", "SELECT 2"]
        );
        let padded = Script::parse("it".into(), "COPY t FROM stdin; \n\\N \n\\. \n");
        let error = padded.err().unwrap().to_string();
        assert!(error.starts_with("it, line 3: spaces"), "{error}");

        let doubt = |text: &str| Script::parse("it".into(), text).unwrap().doubt();
        let start = "--\n-- PostgreSQL database dump\n--\nSELECT 1;\n";
        assert!(doubt("-- nothing").unwrap().contains("no statement"));
        assert!(doubt(start).unwrap().contains("cut short"));
        assert_eq!(
            doubt(&format!("{start}-- PostgreSQL database dump complete\n")),
            None
        );
    }

    #[test]
    fn a_dump_has_rows_and_two_commands_of_psql() {
        let dump =
            "\\restrict k\nCOPY t (a) FROM stdin;\nit's;\n\\N\n\\.\nSELECT 1;\n\\unrestrict k\n";
        assert_eq!(
            split(dump),
            ["COPY t (a) FROM stdin", "it's;\n\\N\n", "SELECT 1"]
        );
        let error = Script::parse("it".into(), "SELECT 1;\n\\connect shop\n").err();
        let error = error.unwrap().to_string();
        assert!(error.starts_with("it, line 2: `\\connect`"), "{error}");
        assert!(error.ends_with("without `--create`"), "{error}");
    }
}
