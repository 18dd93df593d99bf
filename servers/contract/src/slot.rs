//! One place in a pool, and what may be done when its connection is lost.

use crate::{Failure, Ledger};

/// What a call is to its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It changes nothing, so it is repeated on a new connection if the old one was lost.
    Harmless,
    /// It may write, and nobody can tell whether a lost connection carried it out.
    MayWrite,
    /// It belongs to the transaction that is open on this very connection.
    InTransaction,
    /// It ends that transaction. If it fails, closing the connection does.
    Rollback,
}

/// It outlives its connections: the request that finds it empty opens the next one, so a pool
/// never exceeds its size and needs no pings or background retries.
pub struct Slot<C> {
    connection: Option<C>,
    /// [`Ledger::era`] when the connection was opened.
    era: u64,
}

impl<C> Default for Slot<C> {
    fn default() -> Self {
        Slot::new(None)
    }
}

impl<C> Slot<C> {
    pub(crate) fn new(connection: Option<C>) -> Self {
        Slot { connection, era: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.connection.is_none()
    }

    /// Makes a call on this slot's connection, or on a new one.
    pub fn call<T>(
        &mut self,
        (ledger, role): (&Ledger, Role),
        open: impl FnOnce() -> Result<C, Failure>,
        call: impl Fn(&mut C) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        if let Some(outcome) = self.trusted(ledger, role).map(&call)
            && !self.tries_again(ledger, role, &outcome)
        {
            return outcome;
        }
        let outcome = call(self.fill(ledger, open())?);
        self.settle(ledger, role, &outcome);
        outcome
    }

    /// The connection, if there is one to try. A restart ends all at once, so a call that has
    /// only one try doesn't spend it on a connection from before the pool's latest loss.
    pub fn trusted(&mut self, ledger: &Ledger, role: Role) -> Option<&mut C> {
        if role == Role::MayWrite && self.era != ledger.era() {
            self.connection = None;
        }
        self.connection.as_mut()
    }

    pub fn fill(&mut self, ledger: &Ledger, opened: Result<C, Failure>) -> Result<&mut C, Failure> {
        self.era = ledger.era();
        let opened = opened.inspect_err(|failure| _ = ledger.report(failure));
        Ok(self.connection.insert(opened?))
    }

    /// Like [`Slot::settle`], for a first try. It says whether to make a second.
    pub fn tries_again<T>(
        &mut self,
        ledger: &Ledger,
        role: Role,
        outcome: &Result<T, Failure>,
    ) -> bool {
        let again = role == Role::Harmless && matches!(outcome, Err(Failure::Lost(_)));
        if again {
            ledger.end_era(self.era);
            self.connection = None;
        } else {
            self.settle(ledger, role, outcome);
        }
        again
    }

    /// Closes the connection, and logs why, if `outcome` says that it is of no more use.
    pub fn settle<T>(&mut self, ledger: &Ledger, role: Role, outcome: &Result<T, Failure>) {
        let Err(failure) = outcome else { return };
        if let Failure::Lost(_) = failure {
            ledger.end_era(self.era);
        }
        if failure.ends_connection() || role == Role::Rollback {
            ledger.report(failure);
            self.connection = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::{PoolLimits, Service};

    fn ledger() -> Ledger {
        Ledger::new(Service::Postgres, 2, PoolLimits::default())
    }

    /// Calls on connection 1, which fails as given; any newly opened one is number 2 and works.
    fn after(ledger: &Ledger, role: Role, failure: fn(String) -> Failure) -> [Option<u8>; 2] {
        let mut slot = Slot::new(Some(1));
        let call = |connection: &mut u8| match *connection {
            1 => Err(failure(String::new())),
            number => Ok(number),
        };
        [
            slot.call((ledger, role), || Ok(2), call).ok(),
            slot.connection,
        ]
    }

    #[test]
    fn only_a_harmless_call_on_a_lost_connection_earns_a_second_try() {
        let after = |role, failure| after(&ledger(), role, failure);
        assert_eq!(after(Role::Harmless, Failure::Lost), [Some(2), Some(2)]);
        assert_eq!(after(Role::Harmless, Failure::Declined), [None, Some(1)]);
        assert_eq!(after(Role::Harmless, Failure::Broken), [None, None]);
        assert_eq!(after(Role::MayWrite, Failure::Lost), [None, None]);
        assert_eq!(after(Role::InTransaction, Failure::Lost), [None, None]);
        assert_eq!(after(Role::Rollback, Failure::Declined), [None, None]);
    }

    #[test]
    fn after_one_loss_a_write_avoids_the_older_connections_and_a_transaction_keeps_its_own() {
        let ledger = ledger();
        let after = |role, failure| after(&ledger, role, failure);
        assert_eq!(after(Role::MayWrite, Failure::Lost), [None, None]);
        assert_eq!(after(Role::MayWrite, Failure::Lost), [Some(2), Some(2)]);
        assert_eq!(
            after(Role::InTransaction, Failure::Declined),
            [None, Some(1)]
        );
        after(Role::Harmless, Failure::Lost);
        assert_eq!(ledger.era(), 1, "one restart is one loss");
    }

    #[test]
    fn there_is_no_third_try() {
        let (mut slot, tries) = (Slot::new(Some(())), Cell::new(0));
        let outcome: Result<(), _> = slot.call(
            (&ledger(), Role::Harmless),
            || Ok(()),
            |()| {
                tries.set(tries.get() + 1);
                Err(Failure::Lost(String::new()))
            },
        );
        assert!(outcome.is_err() && slot.is_empty());
        assert_eq!(tries.get(), 2);
    }
}
