//! Rust's allocations go through the server, so that `used_memory` and `maxmemory` see them.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

use redis_module::raw;

/// Both jemalloc and libc align a block this far when its size is a multiple of the alignment.
const NATURAL_ALIGNMENT: usize = 16;

struct ServerAllocator;

#[global_allocator]
static ALLOCATOR: ServerAllocator = ServerAllocator;

// SAFETY: the server's allocator is thread-safe and ends the process rather than return null. A
// block that needs more than natural alignment sits inside a larger one, after that one's address.
unsafe impl GlobalAlloc for ServerAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let align = layout.align();
        // SAFETY: the outer block is aligned for a pointer, so the offset leaves room for one, and
        // it is at most `align`, so the inner block fits.
        unsafe {
            if align <= NATURAL_ALIGNMENT {
                return api!(RedisModule_Alloc(layout.pad_to_align().size())).cast();
            }
            let outer = api!(RedisModule_Alloc(layout.size() + align)).cast::<u8>();
            let inner = outer.add(align - outer.addr() % align);
            inner.cast::<*mut u8>().sub(1).write(outer);
            inner
        }
    }

    #[inline]
    unsafe fn dealloc(&self, mut block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` made the block with this same layout.
        unsafe {
            if layout.align() > NATURAL_ALIGNMENT {
                block = block.cast::<*mut u8>().sub(1).read();
            }
            api!(RedisModule_Free(block.cast()));
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `alloc` made the block with `layout`, and the caller promises a valid new size.
        unsafe {
            let resized = Layout::from_size_align_unchecked(size, layout.align());
            if layout.align() <= NATURAL_ALIGNMENT {
                let size = resized.pad_to_align().size();
                return api!(RedisModule_Realloc(block.cast(), size)).cast();
            }
            let moved = self.alloc(resized);
            ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
            self.dealloc(block, layout);
            moved
        }
    }
}
