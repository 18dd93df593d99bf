//! The buffers that the kernel picks from when bytes arrive. All connections share them, so
//! memory does not grow with their number.

#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicU16, Ordering};

use io_uring::Submitter;
use io_uring::types::BufRingEntry;
use rustix::mm::{self, MapFlags, ProtFlags};

pub(super) const GROUP: u16 = 0;
const COUNT: u16 = 256;
/// Not a power of two, or the starts of all buffers would compete for the same cache sets.
const BYTES: usize = 16 * 1024 + 192;
const RING_BYTES: usize = COUNT as usize * size_of::<BufRingEntry>();
const MAPPED_BYTES: usize = RING_BYTES + COUNT as usize * BYTES;

/// One mapping: the ring of free buffers, which must start a page, then the buffers.
pub(super) struct Buffers {
    memory: *mut u8,
    tail: u16,
}

impl Buffers {
    /// # Safety
    /// No receive may run on the ring once the result is dropped.
    pub(crate) unsafe fn register(submitter: &Submitter) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let memory = unsafe {
            mm::mmap_anonymous(
                std::ptr::null_mut(),
                MAPPED_BYTES,
                access,
                MapFlags::PRIVATE,
            )?
        };
        let mut buffers = Self {
            memory: memory.cast(),
            tail: 0,
        };
        // SAFETY: the ring is page-aligned, holds COUNT entries, and the caller keeps it alive.
        unsafe { submitter.register_buf_ring_with_flags(memory as u64, COUNT, GROUP, 0)? };
        (0..COUNT).for_each(|id| buffers.give_back(id));
        Ok(buffers)
    }

    /// # Safety
    /// A completion must have named buffer `id` with `length` bytes, and it was not given back.
    #[inline]
    pub(crate) unsafe fn filled(&self, id: u16, length: usize) -> &[u8] {
        // SAFETY: the kernel wrote these bytes and leaves them alone until `give_back`.
        unsafe { std::slice::from_raw_parts(self.start_of(id), length) }
    }

    #[inline]
    pub(crate) fn give_back(&mut self, id: u16) {
        let ring = self.memory.cast::<BufRingEntry>();
        // SAFETY: the index is within the ring, and the kernel reads no entry beyond the tail.
        let entry = unsafe { &mut *ring.add(usize::from(self.tail % COUNT)) };
        entry.set_addr(self.start_of(id) as u64);
        entry.set_len(BYTES as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: the tail is an aligned u16 inside the mapping, which only this thread writes.
        let tail = unsafe { AtomicU16::from_ptr(BufRingEntry::tail(ring).cast_mut()) };
        tail.store(self.tail, Ordering::Release);
    }

    fn start_of(&self, id: u16) -> *mut u8 {
        self.memory
            .wrapping_add(RING_BYTES + usize::from(id) * BYTES)
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `register`, whose caller has ended all receives.
        let _ = unsafe { mm::munmap(self.memory.cast(), MAPPED_BYTES) };
    }
}
