//! Pins the allocations of each call, on every thread: divan sees only its own.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use await_cost::{Call, Rig, in_coroutine};

const CALLS: u64 = 320;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, SeqCst);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The least of several batches, since the first fills the cache and starting threads allocate too.
fn allocations(call: Call, times: u64) -> u64 {
    let rig = Rig::start();
    let batches = (0..20).map(|_| {
        let before = ALLOCATIONS.load(SeqCst);
        rig.repeat(call, times);
        ALLOCATIONS.load(SeqCst) - before
    });
    batches.min().unwrap()
}

#[test]
fn each_call_allocates_as_documented() {
    for call in Call::IMMEDIATE.into_iter().chain(Call::SUSPENDING) {
        let expected = match call {
            Call::BoxedFuture | Call::SpawnedTask => CALLS,
            // may's run queue is a chain of blocks of 32.
            Call::MaySwitch => CALLS / 32,
            _ => 0,
        };
        // A difference, which leaves out what entering the runtime allocates.
        let counted = in_coroutine(move || allocations(call, 2 * CALLS) - allocations(call, CALLS));
        assert_eq!(counted, expected, "{call:?}");
    }
}
