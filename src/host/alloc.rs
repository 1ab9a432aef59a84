//! Rust's allocations go through the server, so that `used_memory` and `maxmemory` see them.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use redis_module::raw;

/// Whether the server aligns a block this far by itself, when its size is a multiple of `align`.
#[inline]
fn is_natural(align: usize) -> bool {
    align <= 8 || (align == 16 && server_aligns_to_16())
}

/// jemalloc and the C libraries do. But where Redis cannot ask its allocator for a block's size, as
/// with musl's malloc, it keeps the size in 8 bytes before every block.
fn server_aligns_to_16() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    // SAFETY: the block comes from the server, and goes back to it unused.
    *ANSWER.get_or_init(|| unsafe {
        let block = api!(RedisModule_Alloc(16));
        let aligned = block.addr().is_multiple_of(16);
        api!(RedisModule_Free(block));
        aligned
    })
}

/// One part of the count of the module's memory, in a cache line of its own.
#[repr(align(128))]
struct Tally(AtomicI64);

static HELD: [Tally; 16] = [const { Tally(AtomicI64::new(0)) }; 16];

/// The bytes that the module has allocated and not freed. A block that tables share counts once.
pub fn held_by_module() -> i64 {
    HELD.iter().map(|tally| tally.0.load(Relaxed)).sum()
}

/// Threads that counted in one place would slow each other down. Their stacks lie 2 MB or more
/// apart, so the address of a local variable gives each a place that it seldom shares.
#[inline]
fn count(bytes: i64) {
    let place = ((&raw const bytes).addr() >> 21) % HELD.len();
    HELD[place].0.fetch_add(bytes, Relaxed);
}

struct ServerAllocator;

#[global_allocator]
static ALLOCATOR: ServerAllocator = ServerAllocator;

// SAFETY: the server's allocator is thread-safe and ends the process rather than return null. A
// block that needs more than natural alignment sits inside a larger one, after that one's address.
unsafe impl GlobalAlloc for ServerAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as i64);
        let align = layout.align();
        // SAFETY: the outer block is aligned for a pointer, so the offset leaves room for one, and
        // it is at most `align`, so the inner block fits.
        unsafe {
            if is_natural(align) {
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
        count(-(layout.size() as i64));
        // SAFETY: `alloc` made the block with this same layout.
        unsafe {
            if !is_natural(layout.align()) {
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
            if is_natural(layout.align()) {
                count(size as i64 - layout.size() as i64);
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
