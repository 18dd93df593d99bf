//! The endpoints.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, thread};

use photofinish_contract::memcached::QUOTE_POINTER;
use photofinish_contract::{Reply, Route, Settings, Status, Unavailable};

use crate::memcached::Memcached;
use crate::pool::Pool;
use crate::postgres::{Postgres, SqlConnection};

pub struct App<D: SqlConnection = Postgres> {
    /// The threads that run the handlers. A growing pool keeps it up to date.
    pub workers: AtomicUsize,
    status: Status,
    pub(crate) postgres: Pool<D>,
    pub(crate) memcached: Pool<Memcached>,
}

impl<D: SqlConnection> App<D> {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        let status = Status::of(settings);
        Ok(App {
            workers: status.workers.into(),
            status,
            postgres: Pool::fill(settings.postgres.clone())?,
            memcached: Pool::fill(settings.memcached.clone())?,
        })
    }

    pub fn handle(&self, route: Route) -> Result<Reply, Unavailable> {
        match route {
            Route::Get => Ok(Reply::OK),
            Route::Primes { num } => Ok(Reply::primes(num)),
            Route::Query(query) => query.reply(&self.postgres.call(&query.bind())?),
            Route::Quote => {
                let key = self.memcached.call(QUOTE_POINTER.as_bytes())?;
                Ok(Reply::text(self.memcached.call(&key)?))
            }
            Route::Wait(duration) => {
                thread::sleep(duration);
                Ok(Reply::OK)
            }
            Route::Status => {
                let mut status = self.status.clone();
                status.workers = self.workers.load(Relaxed);
                Ok(status.reply(self.postgres.usage(), self.memcached.usage()))
            }
        }
    }
}
