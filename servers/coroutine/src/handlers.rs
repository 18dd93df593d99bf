//! The endpoints.

use photofinish_contract::memcached::QUOTE_POINTER;
use photofinish_contract::{Reply, Route, Settings, Status, Unavailable};

use crate::memcached::Memcached;
use crate::pool::Pool;
use crate::postgres::Postgres;
use crate::waiting::sleep;

pub(crate) struct App {
    status: Status,
    pub(crate) postgres: Pool<Postgres>,
    pub(crate) memcached: Pool<Memcached>,
}

impl App {
    pub(crate) fn new(settings: &Settings) -> App {
        App {
            status: Status::of(settings),
            postgres: Pool::fill(settings.postgres.clone()),
            memcached: Pool::fill(settings.memcached.clone()),
        }
    }

    pub(crate) fn handle(&self, route: Route) -> Result<Reply, Unavailable> {
        match route {
            Route::Get => Ok(Reply::OK),
            Route::Primes { num } => Ok(Reply::primes(num)),
            Route::Query(query) => query.reply(&self.postgres.call(&query.bind())?),
            Route::Quote => {
                let key = self.memcached.call(QUOTE_POINTER.as_bytes())?;
                Ok(Reply::text(self.memcached.call(&key)?))
            }
            Route::Wait(duration) => {
                sleep(duration);
                Ok(Reply::OK)
            }
            Route::Status => Ok(self
                .status
                .reply(self.postgres.usage(), self.memcached.usage())),
        }
    }
}
