//! `cargo bench -p await-cost`. Each figure is for a thousand calls, so µs read as ns a call.

use await_cost::{Call, LAST_PRICE, Rig, in_coroutine};
use divan::{AllocProfiler, Bencher};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

/// divan times a closure, and a future can suspend only inside its runtime's own loop.
const CALLS: u64 = 1_000;

fn main() {
    // divan counts the allocations of the thread that it runs on, so that has to be may's worker.
    in_coroutine(divan::main);
}

#[divan::bench(args = Call::IMMEDIATE, sample_size = 1, sample_count = 1_000)]
fn thousand_immediate_calls(bencher: Bencher, call: Call) {
    measure(bencher, call);
}

#[divan::bench(args = Call::SUSPENDING, sample_size = 1, sample_count = 1_000, max_time = 0.5)]
fn thousand_suspending_calls(bencher: Bencher, call: Call) {
    measure(bencher, call);
}

fn measure(bencher: Bencher, call: Call) {
    let rig = Rig::start();
    // Fills the cache, and lets the schedulers' queues grow.
    assert_eq!(rig.repeat(call, CALLS), CALLS * LAST_PRICE);
    bencher.bench_local(|| rig.repeat(call, CALLS));
}
