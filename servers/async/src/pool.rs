//! A service's connections: bb8 behind a first-come-first-served gate.

use std::convert::Infallible;
use std::sync::Arc;

use photofinish_contract::{
    Caller, Failure, Ledger, PoolSettings, PoolUse, Role, Service, Slot, Unavailable,
};
use tokio::sync::{Semaphore, SemaphorePermit};

/// As in `photofinish-sync`, but its calls are futures.
pub trait Connection: Sized + Send + 'static {
    const SERVICE: Service;
    type Target: Send + Sync;
    type Call: ?Sized;
    type Output;

    fn open(target: &Self::Target) -> impl Future<Output = Result<Self, Failure>> + Send;
    async fn call(&mut self, call: &Self::Call) -> Result<Self::Output, Failure>;
}

/// Empty when the service is not configured.
pub struct Pool<C: Connection>(Option<Filled<C>>);

struct Filled<C: Connection> {
    gate: Semaphore,
    slots: bb8::Pool<Manager<C>>,
    shared: Arc<(C::Target, Ledger)>,
}

impl<C: Connection> Pool<C> {
    pub async fn fill(settings: Option<PoolSettings<C::Target>>) -> Self {
        let Some(PoolSettings {
            target,
            size,
            limits,
        }) = settings
        else {
            return Pool(None);
        };
        let shared = Arc::new((target, Ledger::new(C::SERVICE, size, limits)));
        let Ok(slots) = bb8::Pool::builder()
            .max_size(size as u32)
            .min_idle(size as u32)
            .queue_strategy(bb8::QueueStrategy::Lifo)
            .test_on_check_out(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .build(Manager(shared.clone()))
            .await;
        let gate = Semaphore::new(size);
        Pool(Some(Filled {
            gate,
            slots,
            shared,
        }))
    }

    pub async fn call(&self, call: &C::Call) -> Result<C::Output, Unavailable> {
        let mut turn = self.turn().await?;
        let outcome = turn.call(call, Role::Harmless).await;
        outcome.map_err(|failure| turn.caller.ledger().report(&failure))
    }

    pub async fn turn(&self) -> Result<Turn<'_, C>, Unavailable> {
        let pool = self.0.as_ref().ok_or(Unavailable::Absent(C::SERVICE))?;
        let (target, ledger) = &*pool.shared;
        let caller = ledger.enter()?;
        let pass = match caller.patience() {
            Some(most) => tokio::time::timeout(most, pool.gate.acquire()).await.ok(),
            None => Some(pool.gate.acquire().await),
        };
        Ok(Turn {
            _pass: caller.end_wait(pass)?.expect("the gate never closes"),
            slot: pool.slots.get().await.expect("each turn has a slot"),
            caller,
            target,
        })
    }

    pub fn usage(&self) -> Option<PoolUse> {
        self.0.as_ref().map(|pool| pool.shared.1.usage())
    }
}

/// The use of one connection. The slot goes back first, and then the next waiter is let in.
pub struct Turn<'a, C: Connection> {
    slot: bb8::PooledConnection<'a, Manager<C>>,
    _pass: SemaphorePermit<'a>,
    caller: Caller<'a>,
    target: &'a C::Target,
}

impl<C: Connection> Turn<'_, C> {
    /// [`Slot::call`], which the other two servers use, with awaits. Not to be cancelled: the slot
    /// would go back with the answer still on its way.
    pub async fn call(&mut self, call: &C::Call, role: Role) -> Result<C::Output, Failure> {
        let (ledger, slot) = (self.caller.ledger(), &mut self.slot);
        if let Some(connection) = slot.trusted(ledger, role) {
            let outcome = connection.call(call).await;
            if !slot.tries_again(ledger, role, &outcome) {
                return outcome;
            }
        }
        // Boxed, or every request's future would carry room for a whole handshake.
        let opened = Box::pin(C::open(self.target)).await;
        let outcome = slot.fill(ledger, opened)?.call(call).await;
        slot.settle(ledger, role, &outcome);
        outcome
    }
}

struct Manager<C: Connection>(Arc<(C::Target, Ledger)>);

impl<C: Connection> bb8::ManageConnection for Manager<C> {
    type Connection = Slot<C>;
    type Error = Infallible;

    async fn connect(&self) -> Result<Slot<C>, Infallible> {
        let (target, ledger) = &*self.0;
        Ok(ledger.slot(C::open(target).await))
    }

    async fn is_valid(&self, _: &mut Slot<C>) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut Slot<C>) -> bool {
        false
    }
}
