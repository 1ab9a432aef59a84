//! Letting the allocator move the tree's allocations out of sparsely used pages.
#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, take};

use super::Tree;
use super::node::Node;

impl Tree {
    /// Offers every node's and bucket's allocation to `relocate`, going on from where the last
    /// call stopped. True once the end is reached.
    ///
    /// # Safety
    ///
    /// `relocate` is given a pointer from the global allocator. It must return null and leave the
    /// allocation alone, or free it and return an equally large and aligned copy from the same
    /// allocator. It must not unwind.
    pub unsafe fn defragment(
        &mut self,
        mut relocate: impl FnMut(*mut u8) -> *mut u8,
        mut should_stop: impl FnMut() -> bool,
    ) -> bool {
        let (mut path, bottom) = (take(&mut self.defragment_from), self.height - 1);
        loop {
            let mut node = Some(&mut self.root);
            for level in 0..=bottom {
                // Writes since the last call may have left the path pointing nowhere.
                let Some(current) = node else { break };
                if path[level..bottom].iter().all(|&slot| slot == 0) {
                    // SAFETY: the caller's promise about `relocate`.
                    unsafe { relocate_node(current, &mut relocate) };
                }
                node = current.nodes.get_mut(usize::from(path[level]));
            }
            if !self.advance(&mut path, bottom) {
                return true;
            }
            if should_stop() {
                self.defragment_from = path;
                return false;
            }
        }
    }
}

/// # Safety
///
/// `relocate` must be as [`Tree::defragment`] requires.
unsafe fn relocate_node(node: &mut Node, relocate: &mut impl FnMut(*mut u8) -> *mut u8) {
    // SAFETY: the caller's promise about `relocate`.
    unsafe {
        relocate_vec(&mut node.separators.heads, relocate);
        relocate_vec(&mut node.separators.bytes, relocate);
        relocate_vec(&mut node.separators.ends, relocate);
        relocate_vec(&mut node.nodes, relocate);
        relocate_vec(&mut node.buckets, relocate);
        for bucket in &mut node.buckets {
            let mut bytes = take(&mut bucket.0).into_vec();
            relocate_vec(&mut bytes, relocate);
            bucket.0 = bytes.into_boxed_slice();
        }
    }
}

/// # Safety
///
/// `relocate` must be as [`Tree::defragment`] requires.
unsafe fn relocate_vec<T>(vector: &mut Vec<T>, relocate: &mut impl FnMut(*mut u8) -> *mut u8) {
    if vector.capacity() == 0 {
        return;
    }
    let mut old = ManuallyDrop::new(take(vector));
    let (start, len, capacity) = (old.as_mut_ptr(), old.len(), old.capacity());
    let moved = relocate(start.cast()).cast::<T>();
    let start = if moved.is_null() { start } else { moved };
    // SAFETY: `start` is the vector's own buffer or an exact copy from the same allocator, and the
    // old vector is never dropped.
    *vector = unsafe { Vec::from_raw_parts(start, len, capacity) };
}
