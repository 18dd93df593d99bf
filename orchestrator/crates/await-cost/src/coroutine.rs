//! The way into may's scheduler.

/// In words. may's default is too small for divan or a panic.
const STACK_SIZE: usize = 1 << 20;

/// Runs `work` in a coroutine. There is one worker, so it stays on one thread.
#[allow(unsafe_code, reason = "may has no safe way to spawn")]
pub fn in_coroutine<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    may::config().set_workers(1).set_worker_pin(false);
    let builder = may::coroutine::Builder::new().stack_size(STACK_SIZE);
    // SAFETY: may asks that the stack suffices, and that no thread-local is relied on across a
    // switch to another thread. The stack is as large as a main thread's, and there is one worker.
    let coroutine = unsafe { builder.spawn(work) }.expect("room for the coroutine's stack");
    coroutine
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
