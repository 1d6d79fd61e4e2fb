//! The allocator: lists of freed blocks by size, in front of Rust's own.
//!
//! A request makes a few dozen small allocations of the same sizes as the request before it. Between
//! two requests the proxy has pushed our code out of the CPU's caches, so what counts is how little code runs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

const ALIGN: usize = 8;
/// Blocks of 8 bytes to 32 KiB, in powers of two. A larger one goes straight to the system.
const CLASSES: usize = 13;
/// The most that each list holds, so that a burst does not pin its memory to one size.
const KEPT_BYTES: usize = 512 << 10;

#[global_allocator]
static HEAP: Heap = Heap([const { FreeList { first: Cell::new(std::ptr::null_mut()), bytes: Cell::new(0) } }; CLASSES]);

thread_local! {
    /// Counted only where a block comes from the system or goes back, so the lists' own paths do not pay for it.
    static TAKEN_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// This includes the few free blocks in the lists.
pub fn in_use() -> usize {
    TAKEN_BYTES.get()
}

struct Heap([FreeList; CLASSES]);

/// Each free block starts with the address of the next.
struct FreeList {
    first: Cell<*mut u8>,
    bytes: Cell<usize>,
}

// SAFETY: a module has one thread.
unsafe impl Sync for Heap {}

impl Heap {
    /// The list for a layout, and the size of its blocks.
    #[inline(always)]
    fn class(&self, layout: Layout) -> Option<(&FreeList, usize)> {
        let class = (usize::BITS - (layout.size().wrapping_sub(1) / ALIGN).leading_zeros()) as usize;
        self.0.get(class).filter(|_| layout.align() <= ALIGN).map(|list| (list, ALIGN << class))
    }
}

// SAFETY: every block of a class comes from the system with that class's layout, and goes back with it.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((list, size)) = self.class(layout) else { return unsafe { take(layout) } };
        let block = list.first.get();
        if block.is_null() {
            return unsafe { take(Layout::from_size_align_unchecked(size, ALIGN)) };
        }
        list.first.set(unsafe { block.cast::<*mut u8>().read() });
        list.bytes.set(list.bytes.get() - size);
        block
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.class(layout) {
            Some((list, size)) if list.bytes.get() < KEPT_BYTES => {
                unsafe { block.cast::<*mut u8>().write(list.first.replace(block)) };
                list.bytes.set(list.bytes.get() + size);
            }
            class => unsafe {
                release(block, class.map_or(layout, |(_, size)| Layout::from_size_align_unchecked(size, ALIGN)))
            },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let wanted = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        match (self.class(layout), self.class(wanted)) {
            (None, None) => {
                TAKEN_BYTES.set(in_use() - layout.size() + size);
                unsafe { System.realloc(block, layout, size) }
            }
            (Some((_, has)), Some((_, needs))) if has == needs => block,
            _ => unsafe {
                let moved = self.alloc(wanted);
                if !moved.is_null() {
                    block.copy_to_nonoverlapping(moved, size.min(layout.size()));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cold]
#[inline(never)]
unsafe fn take(layout: Layout) -> *mut u8 {
    TAKEN_BYTES.set(in_use() + layout.size());
    unsafe { System.alloc(layout) }
}

#[cold]
#[inline(never)]
unsafe fn release(block: *mut u8, layout: Layout) {
    TAKEN_BYTES.set(in_use() - layout.size());
    unsafe { System.dealloc(block, layout) }
}
