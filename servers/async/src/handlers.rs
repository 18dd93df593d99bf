//! The endpoints.

use photofinish_contract::memcached::QUOTE_POINTER;
use photofinish_contract::{Reply, Route, Settings, Status, Unavailable};

use crate::memcached::Memcached;
use crate::pool::Pool;
use crate::postgres::Postgres;
use crate::waiting::{sleep, to_the_end};

pub(crate) struct App {
    status: Status,
    pub(crate) postgres: Pool<Postgres>,
    pub(crate) memcached: Pool<Memcached>,
}

impl App {
    pub(crate) async fn new(settings: &Settings) -> App {
        App {
            status: Status::of(settings),
            postgres: Pool::fill(settings.postgres.clone()).await,
            memcached: Pool::fill(settings.memcached.clone()).await,
        }
    }

    pub(crate) async fn handle(&'static self, route: Route) -> Result<Reply, Unavailable> {
        match route {
            Route::Get => Ok(Reply::OK),
            Route::Primes { num } => Ok(Reply::primes(num)),
            Route::Query(query) => {
                to_the_end(async move { query.reply(&self.postgres.call(&query.bind()).await?) })
                    .await
            }
            Route::Quote => {
                to_the_end(async {
                    let key = self.memcached.call(QUOTE_POINTER.as_bytes()).await?;
                    Ok(Reply::text(self.memcached.call(&key).await?))
                })
                .await
            }
            Route::Wait(duration) => {
                sleep(duration).await;
                Ok(Reply::OK)
            }
            Route::Status => Ok(self
                .status
                .reply(self.postgres.usage(), self.memcached.usage())),
        }
    }
}
