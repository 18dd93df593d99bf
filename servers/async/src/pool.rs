//! A service's connections: bb8 behind a semaphore that serves waiters in order.

use std::convert::Infallible;
use std::sync::Arc;

use photofinish_contract::{
    CallResult, Caller, Effect, Ledger, PoolEntry, PoolSettings, PoolUse, Service, Unavailable,
};
use tokio::sync::{Semaphore, SemaphorePermit};

/// As in `photofinish-sync`, but its calls are futures.
pub(crate) trait Connection: Sized + Send + 'static {
    const SERVICE: Service;
    type Config: Send + Sync;
    type Call: ?Sized;
    type Output;

    fn open(config: &Self::Config) -> impl Future<Output = CallResult<Self>> + Send;
    async fn call(&mut self, call: &Self::Call) -> CallResult<Self::Output>;
}

/// Empty when the service is not configured.
pub(crate) struct Pool<C: Connection>(Option<Configured<C>>);

struct Configured<C: Connection> {
    free: Semaphore,
    entries: bb8::Pool<Manager<C>>,
    shared: Arc<(C::Config, Ledger)>,
}

impl<C: Connection> Pool<C> {
    pub(crate) async fn fill(settings: Option<PoolSettings<C::Config>>) -> Self {
        let Some(PoolSettings {
            config,
            size,
            limits,
        }) = settings
        else {
            return Pool(None);
        };
        let shared = Arc::new((config, Ledger::new(C::SERVICE, size, limits)));
        let Ok(entries) = bb8::Pool::builder()
            .max_size(size as u32)
            .min_idle(size as u32)
            .queue_strategy(bb8::QueueStrategy::Lifo)
            .test_on_check_out(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .build(Manager(shared.clone()))
            .await;
        let free = Semaphore::new(size);
        Pool(Some(Configured {
            free,
            entries,
            shared,
        }))
    }

    pub(crate) async fn call(&self, call: &C::Call) -> Result<C::Output, Unavailable> {
        let mut lease = self.lease().await?;
        let outcome = lease.call(call, Effect::Harmless).await;
        outcome.map_err(|error| lease.caller.ledger().report(&error))
    }

    pub(crate) async fn lease(&self) -> Result<Lease<'_, C>, Unavailable> {
        let pool = self.0.as_ref().ok_or(Unavailable::Absent(C::SERVICE))?;
        let (config, ledger) = &*pool.shared;
        let caller = ledger.enter()?;
        let permit = match caller.time_left() {
            Some(most) => tokio::time::timeout(most, pool.free.acquire()).await.ok(),
            None => Some(pool.free.acquire().await),
        };
        Ok(Lease {
            _permit: caller.end_wait(permit)?.expect("it is never closed"),
            entry: pool.entries.get().await.expect("each lease has an entry"),
            caller,
            config,
        })
    }

    pub(crate) fn usage(&self) -> Option<PoolUse> {
        self.0.as_ref().map(|pool| pool.shared.1.usage())
    }
}

/// The use of one connection. The entry goes back first, and then the next waiter is let in.
pub(crate) struct Lease<'a, C: Connection> {
    entry: bb8::PooledConnection<'a, Manager<C>>,
    _permit: SemaphorePermit<'a>,
    caller: Caller<'a>,
    config: &'a C::Config,
}

impl<C: Connection> Lease<'_, C> {
    /// [`PoolEntry::call`] with awaits. It must not be cancelled, or the entry would go back to the
    /// pool with the answer still on its way.
    pub(crate) async fn call(&mut self, call: &C::Call, effect: Effect) -> CallResult<C::Output> {
        let (ledger, entry) = (self.caller.ledger(), &mut self.entry);
        if let Some(connection) = entry.trusted(ledger, effect) {
            let outcome = connection.call(call).await;
            if !entry.tries_again(ledger, effect, &outcome) {
                return outcome;
            }
        }
        // Boxed, or every request's future would carry room for a whole handshake.
        let opened = Box::pin(C::open(self.config)).await;
        let outcome = entry.fill(ledger, opened)?.call(call).await;
        entry.settle(ledger, effect, &outcome);
        outcome
    }
}

struct Manager<C: Connection>(Arc<(C::Config, Ledger)>);

impl<C: Connection> bb8::ManageConnection for Manager<C> {
    type Connection = PoolEntry<C>;
    type Error = Infallible;

    async fn connect(&self) -> Result<PoolEntry<C>, Infallible> {
        let (config, ledger) = &*self.0;
        Ok(ledger.entry(C::open(config).await))
    }

    async fn is_valid(&self, _: &mut PoolEntry<C>) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut PoolEntry<C>) -> bool {
        false
    }
}
