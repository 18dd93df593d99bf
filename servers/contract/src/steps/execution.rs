//! One request on its way through a route. It says what to wait for, and a server does the waiting.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tokio_postgres::Row;
use tokio_postgres::error::DbError;

use super::compile::{CompiledRoute, RoundTrip};
use super::value::Value;
use super::{Statement, Step, column, pieces, request};
use crate::memcached::is_key;
use crate::sql::{Bound, Rows};
use crate::{CallError, CallResult, ContentType, Effect, Reply, Service, Unavailable};

pub enum Instruction {
    /// Hold one connection for as long as [`Execution::statement`] gives statements.
    Sql,
    /// Get this key, for [`Execution::got`].
    Get(Vec<u8>),
    /// Call [`compute`].
    Compute(Duration),
    Wait(Duration),
}

pub struct Execution {
    compiled: &'static CompiledRoute,
    steps_begun: usize,
    values: BTreeMap<&'static str, Value>,
    /// The round trip that is due, and those after it in the same step.
    trip: Option<RoundTrip>,
    later: std::slice::Iter<'static, RoundTrip>,
    rows: Option<Vec<Row>>,
    cached: Option<Vec<u8>>,
    failed: Option<Reply>,
}

impl Execution {
    pub(crate) fn new(
        compiled: &'static CompiledRoute,
        target: &str,
        body: &[u8],
    ) -> Result<Execution, Reply> {
        let values = request::values(&compiled.needs, &compiled.route.path, target, body);
        Ok(Execution {
            compiled,
            steps_begun: 0,
            values: values.map_err(|reason| Reply::error(400, reason))?,
            trip: None,
            later: [].iter(),
            rows: None,
            cached: None,
            failed: None,
        })
    }

    /// What to do next. The error is the reply to a request that has failed.
    pub fn instruction(&mut self) -> Result<Option<Instruction>, Reply> {
        if let Some(reply) = self.failed.take() {
            return Err(reply);
        }
        let Some(step) = self.compiled.route.steps.get(self.steps_begun) else {
            return Ok(None);
        };
        self.later = self.compiled.trips[self.steps_begun].iter();
        self.trip = self.later.next().copied();
        self.steps_begun += 1;
        Ok(Some(match step {
            Step::Sql(_) | Step::Transaction(_) => Instruction::Sql,
            Step::Memcached(key) => Instruction::Get(self.fill_in(key)?),
            Step::CpuUs(us) => Instruction::Compute(Duration::from_micros(*us)),
            Step::WaitUs(us) => Instruction::Wait(Duration::from_micros(*us)),
        }))
    }

    /// What to send to PostgreSQL next, for [`Execution::executed`]. After the last, no transaction is open.
    pub fn statement(&self) -> Option<(Bound, Effect)> {
        let trip = self.trip?;
        let names = trip.statement.map_or(&[][..], |it| &it.bind);
        let values = names.iter().map(|name| self.values[name.as_str()].clone());
        Some((Bound::own(trip.index, values.collect()), trip.effect))
    }

    pub fn executed(&mut self, outcome: CallResult<Rows>) {
        let Some(trip) = self
            .trip
            .take()
            .filter(|trip| trip.effect != Effect::Rollback)
        else {
            return;
        };
        let connected = !outcome.as_ref().is_err_and(CallError::ends_connection);
        let taken = match (outcome, trip.statement) {
            (Ok(rows), Some(statement)) => self.take(rows, statement),
            (Ok(_), None) => Ok(()),
            (Err(CallError::Refused(error)), _) => Err(refusal(&error)),
            (Err(_), _) => Err(Unavailable::Failed(Service::Postgres).into()),
        };
        self.failed = taken.err();
        self.trip = match self.failed {
            None => self.later.next().copied(),
            Some(_) => trip.rollback.filter(|_| connected).map(|index| RoundTrip {
                index,
                effect: Effect::Rollback,
                statement: None,
                rollback: None,
            }),
        };
    }

    pub fn got(&mut self, outcome: CallResult<Vec<u8>>) {
        match outcome {
            Ok(value) => self.cached = Some(value),
            Err(CallError::KeyMissing(_)) => self.cached = None,
            Err(_) => self.failed = Some(Unavailable::Failed(Service::Memcached).into()),
        }
    }

    /// The reply once there is no instruction left.
    pub fn reply(self) -> Result<Reply, Reply> {
        let Some(rows) = self.rows else {
            return Ok(self.cached.map_or(Reply::OK, Reply::text));
        };
        Ok(Reply {
            content_type: ContentType::Json,
            ..Reply::text(column::rows(&rows).ok_or_else(unreadable)?.into())
        })
    }

    fn take(&mut self, rows: Rows, statement: &'static Statement) -> Result<(), Reply> {
        let Rows(Some(rows)) = rows else {
            return Ok(());
        };
        for name in &statement.keep {
            let row = rows.first();
            let row =
                row.ok_or_else(|| Reply::error(404, format!("no row to keep {name} from")))?;
            let value = Value::of_column(row, name).ok_or_else(unreadable)?;
            self.values.insert(name, value);
        }
        self.rows = Some(rows);
        Ok(())
    }

    fn fill_in(&self, pattern: &str) -> Result<Vec<u8>, Reply> {
        let refuse = |reason: &str| Reply::error(400, format!("the key {pattern} {reason}"));
        let mut key = String::new();
        for (text, name) in pieces(pattern) {
            key.push_str(text);
            if let Some(name) = name {
                let value = self.values[name].text();
                key.push_str(&value.ok_or_else(|| refuse("cannot be filled in with null"))?);
            }
        }
        match is_key(key.as_bytes()) {
            true => Ok(key.into()),
            false => Err(refuse(
                "must come to between 1 and 250 bytes, with no space or control character",
            )),
        }
    }
}

fn unreadable() -> Reply {
    Reply::error(500, "PostgreSQL sent a value that cannot be read".into())
}

/// Whose fault it is, by the class of the error's code.
fn refusal(error: &DbError) -> Reply {
    let status = match error.code().code().split_at_checked(2) {
        // A value that doesn't fit, or the user's own RAISE EXCEPTION.
        Some(("22", _) | ("P0", "001")) => 400,
        // A constraint, a deadlock or a failure to serialise.
        Some(("23" | "40", _)) => 409,
        // No resources, a timeout or a cancellation, or a lock that was not to be had.
        Some(("53" | "57", _) | ("55", "P03")) => 503,
        _ => 500,
    };
    Reply::error(status, error.message().into())
}

/// Does arithmetic until this thread has used `work` of CPU time.
pub fn compute(work: Duration) {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let (enough, mut state) = (used() + work, 1_u64);
    let mut left = work;
    while !left.is_zero() {
        // The wall clock needs no system call, and a thread's own clock never runs ahead of it.
        let start = Instant::now();
        while start.elapsed() < left {
            for _ in 0..100 {
                state = black_box(state.wrapping_mul(state) ^ 0x5555_5555);
            }
        }
        left = enough.saturating_sub(used());
    }
}
