//! A service's connections: a stack behind a semaphore that serves waiters in order.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use photofinish_contract::{
    CallResult, Caller, Effect, Ledger, PoolEntry, PoolSettings, PoolUse, Unavailable,
};
use photofinish_sync::{Connection, FairSemaphore, Permit};

use crate::waiting::{Parked, spawn};

/// Empty when the service is not configured.
pub(crate) struct Pool<C: Connection>(Option<Configured<C>>);

struct Configured<C: Connection> {
    free: FairSemaphore<Parked>,
    /// A thread's mutex will do, since no coroutine parks while it holds it.
    entries: Mutex<Vec<PoolEntry<C>>>,
    shared: Arc<(C::Config, Ledger)>,
}

impl<C: Connection> Pool<C> {
    pub(crate) fn fill(settings: Option<PoolSettings<C::Config>>) -> Self {
        let Some(PoolSettings {
            config,
            size,
            limits,
        }) = settings
        else {
            return Pool(None);
        };
        let shared = Arc::new((config, Ledger::new(C::SERVICE, size, limits)));
        let opening: Vec<_> = std::iter::repeat_n(shared.clone(), size)
            .map(|shared| spawn(move || shared.1.entry(C::open(&shared.0))))
            .collect();
        let opened = opening.into_iter().map(|entry| entry.join());
        let entries = Mutex::new(opened.map(|entry| entry.unwrap_or_default()).collect());
        let free = FairSemaphore::new(size);
        Pool(Some(Configured {
            free,
            entries,
            shared,
        }))
    }

    pub(crate) fn call(&self, call: &C::Call) -> Result<C::Output, Unavailable> {
        let mut lease = self.lease()?;
        let outcome = lease.call(call, Effect::Harmless);
        outcome.map_err(|error| lease.caller.ledger().report(&error))
    }

    pub(crate) fn lease(&self) -> Result<Lease<'_, C>, Unavailable> {
        let pool = self.0.as_ref().ok_or(Unavailable::Absent(C::SERVICE))?;
        let (config, ledger) = &*pool.shared;
        let caller = ledger.enter()?;
        Ok(Lease {
            _permit: caller.end_wait(pool.free.acquire(caller.time_left()))?,
            entry: pool.entries().pop().expect("each lease has an entry"),
            pool,
            caller,
            config,
        })
    }

    pub(crate) fn usage(&self) -> Option<PoolUse> {
        self.0.as_ref().map(|pool| pool.shared.1.usage())
    }
}

impl<C: Connection> Configured<C> {
    fn entries(&self) -> MutexGuard<'_, Vec<PoolEntry<C>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The use of one connection. The entry goes back first, and then the next waiter is let in.
pub(crate) struct Lease<'a, C: Connection> {
    entry: PoolEntry<C>,
    pool: &'a Configured<C>,
    _permit: Permit<'a, Parked>,
    caller: Caller<'a>,
    config: &'a C::Config,
}

impl<C: Connection> Lease<'_, C> {
    pub(crate) fn call(&mut self, call: &C::Call, effect: Effect) -> CallResult<C::Output> {
        let (ledger, open) = (self.caller.ledger(), || C::open(self.config));
        self.entry.call((ledger, effect), open, |it| it.call(call))
    }
}

impl<C: Connection> Drop for Lease<'_, C> {
    fn drop(&mut self) {
        self.pool.entries().push(std::mem::take(&mut self.entry));
    }
}
