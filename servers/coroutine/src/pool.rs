//! A service's connections: a stack behind a first-come-first-served gate.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use photofinish_contract::{
    Caller, Failure, Ledger, PoolSettings, PoolUse, Role, Slot, Unavailable,
};
use photofinish_sync::{Connection, Gate, Pass};

use crate::waiting::{Parked, spawn};

/// Empty when the service is not configured.
pub struct Pool<C: Connection>(Option<Filled<C>>);

struct Filled<C: Connection> {
    gate: Gate<Parked>,
    /// A thread's mutex will do, since no coroutine parks while it holds it.
    slots: Mutex<Vec<Slot<C>>>,
    shared: Arc<(C::Target, Ledger)>,
}

impl<C: Connection> Pool<C> {
    pub fn fill(settings: Option<PoolSettings<C::Target>>) -> Self {
        let Some(PoolSettings {
            target,
            size,
            limits,
        }) = settings
        else {
            return Pool(None);
        };
        let shared = Arc::new((target, Ledger::new(C::SERVICE, size, limits)));
        let opening: Vec<_> = std::iter::repeat_n(shared.clone(), size)
            .map(|shared| spawn(move || shared.1.slot(C::open(&shared.0))))
            .collect();
        let opened = opening.into_iter().map(|slot| slot.join());
        let slots = Mutex::new(opened.map(|slot| slot.unwrap_or_default()).collect());
        let gate = Gate::new(size);
        Pool(Some(Filled {
            gate,
            slots,
            shared,
        }))
    }

    pub fn call(&self, call: &C::Call) -> Result<C::Output, Unavailable> {
        let mut turn = self.turn()?;
        let outcome = turn.call(call, Role::Harmless);
        outcome.map_err(|failure| turn.caller.ledger().report(&failure))
    }

    pub fn turn(&self) -> Result<Turn<'_, C>, Unavailable> {
        let pool = self.0.as_ref().ok_or(Unavailable::Absent(C::SERVICE))?;
        let (target, ledger) = &*pool.shared;
        let caller = ledger.enter()?;
        Ok(Turn {
            _pass: caller.end_wait(pool.gate.enter(caller.patience()))?,
            slot: pool.slots().pop().expect("each turn has a slot"),
            pool,
            caller,
            target,
        })
    }

    pub fn usage(&self) -> Option<PoolUse> {
        self.0.as_ref().map(|pool| pool.shared.1.usage())
    }
}

impl<C: Connection> Filled<C> {
    fn slots(&self) -> MutexGuard<'_, Vec<Slot<C>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The use of one connection. The slot goes back first, and then the next waiter is let in.
pub struct Turn<'a, C: Connection> {
    slot: Slot<C>,
    pool: &'a Filled<C>,
    _pass: Pass<'a, Parked>,
    caller: Caller<'a>,
    target: &'a C::Target,
}

impl<C: Connection> Turn<'_, C> {
    pub fn call(&mut self, call: &C::Call, role: Role) -> Result<C::Output, Failure> {
        let (ledger, open) = (self.caller.ledger(), || C::open(self.target));
        self.slot.call((ledger, role), open, |it| it.call(call))
    }
}

impl<C: Connection> Drop for Turn<'_, C> {
    fn drop(&mut self) {
        self.pool.slots().push(std::mem::take(&mut self.slot));
    }
}
