//! Checks the statements of the matrix's routes before the race, and executes none.

use anyhow::{Context, Result, anyhow, bail};
use photofinish_contract::steps::{OwnRoute, Statement};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::complaint;
use super::sql::words;
use crate::services::client::bounded;

/// Returns the first statement that writes or may write, if one does.
pub(crate) async fn check<'a>(
    session: &Client,
    route: &'a OwnRoute,
) -> Result<Option<&'a Statement>> {
    let mut writer = None;
    for statement in route.statements() {
        let checking = bounded(async {
            // Planning can call functions. And a pooler keeps a transaction on one connection.
            session.batch_execute("BEGIN READ ONLY").await?;
            let writes = check_one(session, statement).await?;
            session.batch_execute("ROLLBACK").await?;
            Ok(writes)
        });
        let writes = checking.await;
        if writes.map_err(|error| anyhow!("{}\n{error:#}", name(route, statement)))? {
            writer.get_or_insert(statement);
        }
    }
    Ok(writer)
}

pub(crate) fn name(route: &OwnRoute, statement: &Statement) -> String {
    format!("route `{}`, in `{}`:", route.name, statement.sql.trim())
}

async fn check_one(session: &Client, statement: &Statement) -> Result<bool> {
    let words = words(&statement.sql);
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    // The matrix reader has refused the likes of BEGIN and COMMIT.
    match words[..] {
        [] => bail!("it holds no statement"),
        ["savepoint" | "release", ..] => {
            bail!(
                "a step cannot control transactions: a `transaction` step begins and ends by itself"
            )
        }
        _ => {}
    }
    let prepared = session.prepare(&statement.sql).await;
    let prepared = prepared.map_err(|error| anyhow!(complaint(&error)))?;
    statement
        .check_prepared(&prepared)
        .map_err(|cause| anyhow!(cause))?;
    let plan_writes = match words[0] {
        "select" | "with" | "values" | "table" | "insert" | "update" | "delete" | "merge" => {
            plan_writes(session, &statement.sql, statement.bind.len()).await?
        }
        _ => false,
    };
    Ok(plan_writes || says_it_writes(&statement.sql, &words))
}

/// What its words show. All but a query, or a setting for one transaction, is taken to write.
fn says_it_writes(sql: &str, words: &[&str]) -> bool {
    let has = |signs: &[&str]| words.iter().any(|word| signs.contains(word));
    // A session may take its own guard off.
    let unguards = || sql.to_ascii_lowercase().contains("transaction_read_only");
    match words {
        ["select" | "with" | "values" | "table", ..] => {
            has(&["into", "nextval", "setval"]) || has(&["set_config"]) && unguards()
        }
        ["set", "local" | "transaction", ..] => has(&["write"]) || unguards(),
        ["show", ..] => false,
        _ => true,
    }
}

/// Whether its plan changes or locks rows. Planning also checks the role's rights.
async fn plan_writes(session: &Client, sql: &str, parameters: usize) -> Result<bool> {
    let nulls = match parameters {
        0 => String::new(),
        _ => format!("({})", vec!["NULL"; parameters].join(", ")),
    };
    let name = format!("photofinish_{:x}", rand::random::<u64>());
    let prepare = format!("PREPARE {name} AS {sql}\n; SAVEPOINT planning");
    // `SELECT … INTO` is the one query that this refuses, and its words give it away.
    if session.batch_execute(&prepare).await.is_err() {
        return Ok(false);
    }
    // A plan for any values, since one for NULL may leave out the part that writes.
    let explain = format!(
        "SELECT set_config(name, 'force_generic_plan', true) FROM pg_settings WHERE name = 'plan_cache_mode';
        EXPLAIN (FORMAT JSON) EXECUTE {name}{nulls}"
    );
    let plan = session.simple_query(&explain).await;
    let forget = format!("ROLLBACK TO planning; DEALLOCATE {name}");
    session
        .batch_execute(&forget)
        .await
        .context("cannot plan it")?;
    match plan {
        Ok(messages) => Ok(super::values(&messages).any(|plan| {
            let has = |node| plan.contains(&format!("\"Node Type\": \"{node}\""));
            has("ModifyTable") || has("LockRows")
        })),
        Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            bail!(complaint(&error))
        }
        // A parameter's type may forbid NULL. The read-only session still stops a write.
        Err(_) => Ok(false),
    }
}
