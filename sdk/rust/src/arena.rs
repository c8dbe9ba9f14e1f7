//! An allocator for an instance that lives for one call. A small policy fits in a block that is there from the start,
//! so it never grows its memory, which costs the host two system calls. Anything more goes to the standard allocator.

#![allow(unsafe_code, reason = "an allocator has no safe interface")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::UnsafeCell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

const BYTES: usize = 64 << 10;

#[global_allocator]
static ARENA: Arena = Arena::new();

/// Hands out its block from front to back, and never reuses any of it.
struct Arena {
    block: UnsafeCell<[u8; BYTES]>,
    used: AtomicUsize,
}

// SAFETY: each part of the block is handed out once, by an atomic update of `used`.
unsafe impl Sync for Arena {}

impl Arena {
    const fn new() -> Self {
        Self {
            block: UnsafeCell::new([0; BYTES]),
            used: AtomicUsize::new(0),
        }
    }

    fn start(&self) -> *mut u8 {
        self.block.get().cast()
    }

    fn owns(&self, pointer: *mut u8) -> bool {
        pointer.addr().wrapping_sub(self.start().addr()) < BYTES
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let start = self.start().addr();
        let aligned = |used: usize| used + ((start + used).wrapping_neg() & (layout.align() - 1));
        let end = |used| {
            aligned(used)
                .checked_add(layout.size())
                .filter(|&end| end <= BYTES)
        };
        let used = self.used.fetch_update(Relaxed, Relaxed, end).ok()?;
        Some(self.start().wrapping_add(aligned(used)))
    }
}

// SAFETY: `take` gives aligned parts of the block that do not overlap. `System` is handed back only its own pointers.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.take(layout)
            .unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if !self.owns(pointer) {
            unsafe { System.dealloc(pointer, layout) }
        }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.owns(pointer) {
            return unsafe { System.realloc(pointer, layout, size) };
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            unsafe { moved.copy_from_nonoverlapping(pointer, size.min(layout.size())) }
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_aligned_and_apart_until_the_block_is_full() {
        let (arena, mut free_from) = (Arena::new(), 0);
        for (size, align) in [(1, 1), (24, 8), (3, 1), (100, 4096), (BYTES / 2, 16)] {
            let part = arena
                .take(Layout::from_size_align(size, align).unwrap())
                .unwrap();
            assert!(
                part.addr().is_multiple_of(align) && part.addr() >= free_from && arena.owns(part)
            );
            free_from = part.addr() + size;
        }
        assert_eq!(arena.take(Layout::new::<[u8; BYTES / 2]>()), None);
        assert!(arena.take(Layout::new::<u64>()).is_some());
    }

    #[test]
    fn a_value_keeps_its_content_as_it_grows_out_of_the_block() {
        let (arena, small) = (Arena::new(), Layout::new::<u64>());
        unsafe {
            let part = arena.alloc(small);
            part.cast::<u64>().write(7);
            let grown = arena.realloc(part, small, 2 * BYTES);
            assert_eq!(
                (
                    arena.owns(part),
                    arena.owns(grown),
                    grown.cast::<u64>().read()
                ),
                (true, false, 7)
            );
            arena.dealloc(
                grown,
                Layout::from_size_align(2 * BYTES, small.align()).unwrap(),
            );
        }
    }
}
