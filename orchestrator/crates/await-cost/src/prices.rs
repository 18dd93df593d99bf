//! The work, a search for the last of 101 cached prices, and each way of calling it.

use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use tokio::runtime::Runtime;

use crate::helper::Helper;

pub(crate) const LAST_NAME: &str = "LAST";
pub const LAST_PRICE: u64 = 42;

type Price = Option<u64>;
type Boxed<'a> = Pin<Box<dyn Future<Output = Price> + Send + 'a>>;

#[derive(Default)]
pub(crate) struct Prices(OnceLock<Vec<(String, u64)>>);

// Nothing is inlined: every variant pays for a call, and all run one copy of the search.
impl Prices {
    #[inline(never)]
    fn search(&self, name: &str) -> Price {
        let found = self.0.get()?.iter().find(|(known, _)| known == name);
        found.map(|&(_, price)| price)
    }

    #[inline(never)]
    pub(crate) fn initialise(&self) {
        self.0.get_or_init(|| {
            let others = (1..=100).map(|n| (n.to_string(), n));
            others.chain([(LAST_NAME.into(), LAST_PRICE)]).collect()
        });
    }

    /// Suspends only while the cache is empty, as a fetch of the prices would.
    #[inline(never)]
    async fn initialise_async(&self) {
        if self.0.get().is_none() {
            tokio::task::yield_now().await;
            self.initialise();
        }
    }

    #[inline(never)]
    pub(crate) fn plain(&self, name: &str) -> Price {
        self.initialise();
        self.search(name)
    }

    #[inline(never)]
    pub(crate) fn block_on(&self, runtime: &Runtime, name: &str) -> Price {
        runtime.block_on(self.initialise_async());
        self.search(name)
    }

    #[inline(never)]
    pub(crate) async fn async_fn(&self, name: &str) -> Price {
        self.initialise_async().await;
        self.search(name)
    }

    #[inline(never)]
    pub(crate) fn boxed<'a>(&'a self, name: &'a str) -> Boxed<'a> {
        Box::pin(self.async_fn(name))
    }

    #[inline(never)]
    pub(crate) fn fast_path<'a>(&'a self, name: &'a str) -> Lookup<'a> {
        match self.0.get() {
            Some(_) => Lookup::Ready(self.search(name)),
            None => Lookup::Waiting(self.boxed(name)),
        }
    }

    #[inline(never)]
    pub(crate) async fn tokio_yield(&self, name: &str) -> Price {
        tokio::task::yield_now().await;
        self.async_fn(name).await
    }

    #[inline(never)]
    pub(crate) async fn spawned(&'static self, name: &str) -> Price {
        let task = tokio::spawn(self.initialise_async());
        task.await.expect("the initialiser does not panic");
        self.search(name)
    }

    #[inline(never)]
    pub(crate) fn may_switch(&self, name: &str) -> Price {
        may::coroutine::yield_now();
        self.plain(name)
    }

    /// The job of `initialiser` is to initialise these prices.
    #[inline(never)]
    pub(crate) fn handed_over(&self, initialiser: &Helper, name: &str) -> Price {
        initialiser.run();
        self.search(name)
    }
}

/// A future that has no state machine when the answer is at hand.
pub(crate) enum Lookup<'a> {
    Ready(Price),
    Waiting(Boxed<'a>),
}

impl Future for Lookup<'_> {
    type Output = Price;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Price> {
        match self.get_mut() {
            Lookup::Ready(price) => Poll::Ready(*price),
            Lookup::Waiting(future) => future.as_mut().poll(context),
        }
    }
}
