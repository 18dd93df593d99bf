//! The loops that are timed.

use std::hint::black_box;
use std::pin::pin;

use tokio::runtime::{Builder, Runtime};

use crate::helper::Helper;
use crate::prices::{LAST_NAME, Prices};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Plain,
    BlockOn,
    AsyncFn,
    BoxedFuture,
    FastPath,
    TokioYield,
    SpawnedTask,
    MaySwitch,
    ThreadHandOver,
}

impl Call {
    pub const IMMEDIATE: [Call; 5] = [
        Call::Plain,
        Call::BlockOn,
        Call::AsyncFn,
        Call::BoxedFuture,
        Call::FastPath,
    ];
    pub const SUSPENDING: [Call; 4] = [
        Call::TokioYield,
        Call::SpawnedTask,
        Call::MaySwitch,
        Call::ThreadHandOver,
    ];
}

/// All that the calls need, made before anything is timed. The first call fills the cache.
pub struct Rig {
    prices: &'static Prices,
    runtime: Runtime,
    helper: Helper,
}

impl Rig {
    pub fn start() -> Rig {
        // Leaked, so that a spawned task can borrow it and no reference count is timed.
        let prices: &Prices = Box::leak(Box::default());
        // Outside a coroutine, may's yield would quietly be the operating system's.
        assert!(may::coroutine::is_coroutine(), "use `in_coroutine`");
        Rig {
            prices,
            runtime: Builder::new_current_thread().build().expect("a runtime"),
            helper: Helper::start(|| prices.initialise()),
        }
    }

    /// Makes the call `times` times, and returns the sum of the prices found.
    pub fn repeat(&self, call: Call, times: u64) -> u64 {
        match call {
            Call::Plain => self.calling(times, Prices::plain),
            Call::BlockOn => self.calling(times, |it, name| it.block_on(&self.runtime, name)),
            Call::AsyncFn => self.awaiting(times, Prices::async_fn),
            Call::BoxedFuture => self.awaiting(times, Prices::boxed),
            Call::FastPath => self.awaiting(times, Prices::fast_path),
            Call::TokioYield => self.awaiting(times, Prices::tokio_yield),
            Call::SpawnedTask => self.awaiting(times, Prices::spawned),
            Call::MaySwitch => self.calling(times, Prices::may_switch),
            Call::ThreadHandOver => {
                self.calling(times, |it, name| it.handed_over(&self.helper, name))
            }
        }
    }

    fn calling(&self, times: u64, call: impl Fn(&Prices, &str) -> Option<u64>) -> u64 {
        (0..times)
            .map(|_| call(black_box(self.prices), black_box(LAST_NAME)).unwrap_or(0))
            .sum()
    }

    /// The runtime is entered once for the whole loop.
    fn awaiting<F>(&self, times: u64, call: impl Fn(&'static Prices, &'static str) -> F) -> u64
    where
        F: Future<Output = Option<u64>>,
    {
        self.runtime.block_on(async {
            let mut sum = 0;
            for _ in 0..times {
                let future = pin!(call(black_box(self.prices), black_box(LAST_NAME)));
                // Hidden from the optimiser, which could otherwise dissolve the state machine.
                sum += black_box(future).await.unwrap_or(0);
            }
            sum
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;
    use crate::{LAST_PRICE, in_coroutine};

    #[test]
    fn every_call_fills_an_empty_cache_and_finds_the_price() {
        for call in Call::IMMEDIATE.into_iter().chain(Call::SUSPENDING) {
            let sum = in_coroutine(move || Rig::start().repeat(call, 3));
            assert_eq!(sum, 3 * LAST_PRICE, "{call:?}");
        }
    }

    #[test]
    fn another_task_runs_only_during_the_calls_that_suspend_on_tokio() {
        for call in Call::IMMEDIATE.into_iter().chain(Call::SUSPENDING) {
            let ran = in_coroutine(move || {
                let rig = Rig::start();
                rig.repeat(call, 1);
                let other = rig.runtime.spawn(async {});
                rig.repeat(call, 1);
                other.is_finished()
            });
            let suspends = matches!(call, Call::TokioYield | Call::SpawnedTask);
            assert_eq!(ran, suspends, "{call:?}");
        }
    }

    #[test]
    #[allow(unsafe_code, reason = "may has no safe way to spawn")]
    fn another_coroutine_runs_only_during_the_may_switch() {
        for call in Call::IMMEDIATE.into_iter().chain(Call::SUSPENDING) {
            let ran = in_coroutine(move || {
                let rig = Rig::start();
                let ran = Arc::new(AtomicBool::new(false));
                let flag = Arc::clone(&ran);
                let (ready, is_ready) = may::sync::mpsc::channel();
                let (wake, woken) = may::sync::mpsc::channel();
                let other = move || {
                    ready.send(()).unwrap();
                    woken.recv().unwrap();
                    flag.store(true, SeqCst);
                };
                // SAFETY: it uses no thread-local and next to no stack.
                let other = unsafe { may::coroutine::spawn(other) };
                // Once woken, it stands in the one worker's queue.
                is_ready.recv().unwrap();
                wake.send(()).unwrap();
                rig.repeat(call, 1);
                let ran = ran.load(SeqCst);
                other.join().unwrap();
                ran
            });
            assert_eq!(ran, call == Call::MaySwitch, "{call:?}");
        }
    }
}
