//! A service's connections: r2d2 behind a first-come-first-served gate.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use photofinish_contract::{
    Caller, Failure, Ledger, PoolSettings, PoolUse, Role, Service, Slot, Unavailable,
};

use crate::backlog::take_waited;
use crate::waiting::{Gate, Pass};

/// A connection whose calls return when they are done. A coroutine's is one too.
pub trait Connection: Sized + Send + 'static {
    const SERVICE: Service;
    type Target: Send + Sync;
    type Call: ?Sized;
    type Output;

    fn open(target: &Self::Target) -> Result<Self, Failure>;
    fn call(&mut self, call: &Self::Call) -> Result<Self::Output, Failure>;
}

/// Empty when the service is not configured.
pub struct Pool<C: Connection>(Option<Filled<C>>);

struct Filled<C: Connection> {
    gate: Gate,
    slots: r2d2::Pool<Manager<C>>,
    shared: Arc<(C::Target, Ledger)>,
}

impl<C: Connection> Pool<C> {
    pub fn fill(settings: Option<PoolSettings<C::Target>>) -> io::Result<Self> {
        let Some(PoolSettings {
            target,
            size,
            limits,
        }) = settings
        else {
            return Ok(Pool(None));
        };
        let shared = Arc::new((target, Ledger::new(C::SERVICE, size, limits)));
        let manager = Manager {
            shared: shared.clone(),
            down: AtomicBool::new(false),
        };
        let slots = r2d2::Pool::builder()
            .max_size(size as u32)
            .test_on_check_out(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .build(manager)
            .map_err(|error| io::Error::other(format!("{}: {error}", C::SERVICE)))?;
        let gate = Gate::new(size);
        Ok(Pool(Some(Filled {
            gate,
            slots,
            shared,
        })))
    }

    pub fn call(&self, call: &C::Call) -> Result<C::Output, Unavailable> {
        let mut turn = self.turn()?;
        let outcome = turn.call(call, Role::Harmless);
        outcome.map_err(|failure| turn.caller.ledger().report(&failure))
    }

    pub fn turn(&self) -> Result<Turn<'_, C>, Unavailable> {
        let pool = self.0.as_ref().ok_or(Unavailable::Absent(C::SERVICE))?;
        let (target, ledger) = &*pool.shared;
        let caller = ledger.enter()?.having_waited(take_waited());
        Ok(Turn {
            _pass: caller.end_wait(pool.gate.enter(caller.patience()))?,
            slot: pool.slots.get().expect("each turn has a slot"),
            caller,
            target,
        })
    }

    pub fn ledger(&self) -> Option<&Ledger> {
        self.0.as_ref().map(|pool| &pool.shared.1)
    }

    pub fn usage(&self) -> Option<PoolUse> {
        self.ledger().map(Ledger::usage)
    }
}

/// The use of one connection. The slot goes back first, and then the next waiter is let in.
pub struct Turn<'a, C: Connection> {
    slot: r2d2::PooledConnection<Manager<C>>,
    _pass: Pass<'a>,
    caller: Caller<'a>,
    target: &'a C::Target,
}

impl<C: Connection> Turn<'_, C> {
    pub fn call(&mut self, call: &C::Call, role: Role) -> Result<C::Output, Failure> {
        let (ledger, open) = (self.caller.ledger(), || C::open(self.target));
        self.slot.call((ledger, role), open, |it| it.call(call))
    }
}

struct Manager<C: Connection> {
    shared: Arc<(C::Target, Ledger)>,
    /// r2d2 opens three at a time, so a service that times out would hold up the start for long.
    down: AtomicBool,
}

impl<C: Connection> r2d2::ManageConnection for Manager<C> {
    type Connection = Slot<C>;
    type Error = Infallible;

    fn connect(&self) -> Result<Slot<C>, Infallible> {
        if self.down.load(Relaxed) {
            return Ok(Slot::default());
        }
        let (target, ledger) = &*self.shared;
        let slot = ledger.slot(C::open(target));
        self.down.fetch_or(slot.is_empty(), Relaxed);
        Ok(slot)
    }

    fn is_valid(&self, _: &mut Slot<C>) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut Slot<C>) -> bool {
        false
    }
}
