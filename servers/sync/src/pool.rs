//! A service's connections: r2d2 behind a semaphore that serves waiters in order.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use photofinish_contract::{
    CallResult, Caller, Effect, Ledger, PoolEntry, PoolSettings, PoolUse, Service, Unavailable,
};

use crate::backlog::take_waited;
use crate::waiting::{FairSemaphore, Permit};

/// A connection whose calls wait for their answer, by blocking a thread or parking a coroutine.
pub trait Connection: Sized + Send + 'static {
    const SERVICE: Service;
    type Config: Send + Sync;
    type Call: ?Sized;
    type Output;

    fn open(config: &Self::Config) -> CallResult<Self>;
    fn call(&mut self, call: &Self::Call) -> CallResult<Self::Output>;
}

/// Empty when the service is not configured.
pub(crate) struct Pool<C: Connection>(Option<Configured<C>>);

struct Configured<C: Connection> {
    free: FairSemaphore,
    entries: r2d2::Pool<Manager<C>>,
    shared: Arc<(C::Config, Ledger)>,
}

impl<C: Connection> Pool<C> {
    pub(crate) fn fill(settings: Option<PoolSettings<C::Config>>) -> io::Result<Self> {
        let Some(PoolSettings {
            config,
            size,
            limits,
        }) = settings
        else {
            return Ok(Pool(None));
        };
        let shared = Arc::new((config, Ledger::new(C::SERVICE, size, limits)));
        let manager = Manager {
            shared: shared.clone(),
            down: AtomicBool::new(false),
        };
        let entries = r2d2::Pool::builder()
            .max_size(size as u32)
            .test_on_check_out(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .build(manager)
            .map_err(|error| io::Error::other(format!("{}: {error}", C::SERVICE)))?;
        let free = FairSemaphore::new(size);
        Ok(Pool(Some(Configured {
            free,
            entries,
            shared,
        })))
    }

    pub(crate) fn call(&self, call: &C::Call) -> Result<C::Output, Unavailable> {
        let mut lease = self.lease()?;
        let outcome = lease.call(call, Effect::Harmless);
        outcome.map_err(|error| lease.caller.ledger().report(&error))
    }

    pub(crate) fn lease(&self) -> Result<Lease<'_, C>, Unavailable> {
        let pool = self.0.as_ref().ok_or(Unavailable::Absent(C::SERVICE))?;
        let (config, ledger) = &*pool.shared;
        let caller = ledger.enter()?.having_waited(take_waited());
        Ok(Lease {
            _permit: caller.end_wait(pool.free.acquire(caller.time_left()))?,
            entry: pool.entries.get().expect("each lease has an entry"),
            caller,
            config,
        })
    }

    pub(crate) fn ledger(&self) -> Option<&Ledger> {
        self.0.as_ref().map(|pool| &pool.shared.1)
    }

    pub(crate) fn usage(&self) -> Option<PoolUse> {
        self.ledger().map(Ledger::usage)
    }
}

/// The use of one connection. The entry goes back first, and then the next waiter is let in.
pub(crate) struct Lease<'a, C: Connection> {
    entry: r2d2::PooledConnection<Manager<C>>,
    _permit: Permit<'a>,
    caller: Caller<'a>,
    config: &'a C::Config,
}

impl<C: Connection> Lease<'_, C> {
    pub(crate) fn call(&mut self, call: &C::Call, effect: Effect) -> CallResult<C::Output> {
        let (ledger, open) = (self.caller.ledger(), || C::open(self.config));
        self.entry.call((ledger, effect), open, |it| it.call(call))
    }
}

struct Manager<C: Connection> {
    shared: Arc<(C::Config, Ledger)>,
    /// r2d2 opens three at a time, so a service that times out would hold up the start for long.
    down: AtomicBool,
}

impl<C: Connection> r2d2::ManageConnection for Manager<C> {
    type Connection = PoolEntry<C>;
    type Error = Infallible;

    fn connect(&self) -> Result<PoolEntry<C>, Infallible> {
        if self.down.load(Relaxed) {
            return Ok(PoolEntry::default());
        }
        let (config, ledger) = &*self.shared;
        let entry = ledger.entry(C::open(config));
        self.down.fetch_or(entry.is_empty(), Relaxed);
        Ok(entry)
    }

    fn is_valid(&self, _: &mut PoolEntry<C>) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut PoolEntry<C>) -> bool {
        false
    }
}
