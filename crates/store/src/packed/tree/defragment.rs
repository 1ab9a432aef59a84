//! Letting the allocator move the tree's allocations out of sparsely used pages.
//!
//! Whatever a snapshot shares stays where it is, since another thread may be reading it.
#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, take};
use std::ops::ControlFlow;
use std::ptr;

use triomphe::Arc;

use super::Tree;
use super::node::{Child, Link};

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
        relocate: impl FnMut(*mut u8) -> *mut u8,
        should_stop: impl FnMut() -> bool,
    ) -> bool {
        let mut nowhere = Vec::new();
        let from = match self.ledger.as_mut().map(Arc::get_mut) {
            Some(Some(ledger)) => &mut ledger.defragment_from,
            // A snapshot shares the ledger only as long as it shares the root too.
            Some(None) => return true,
            None => &mut nowhere,
        };
        let mut mover = Mover {
            relocate,
            should_stop,
        };
        // SAFETY: the caller's promise about `relocate`.
        let outcome = unsafe { mover.visit(&mut self.root, &take(from)) };
        *from = outcome.break_value().unwrap_or_default();
        from.is_empty()
    }
}

struct Mover<R, S> {
    relocate: R,
    should_stop: S,
}

impl<R: FnMut(*mut u8) -> *mut u8, S: FnMut() -> bool> Mover<R, S> {
    /// Offers what is under `child`, starting at the descendant that the slots `from` lead to, if
    /// writes have left one there. Breaks with the slots to go on from.
    ///
    /// # Safety
    ///
    /// `relocate` must be as [`Tree::defragment`] requires.
    unsafe fn visit(&mut self, child: &mut Child, from: &[u8]) -> ControlFlow<Vec<u8>> {
        let node = match &mut child.link {
            Link::Node(node) => node,
            Link::Bucket(bucket) => {
                // SAFETY: the caller's promise.
                unsafe { self.move_shared(&mut bucket.0.0) };
                return ControlFlow::Continue(());
            }
        };
        if from.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { self.move_shared(node) };
        }
        let Some(node) = Arc::get_mut(node) else {
            return ControlFlow::Continue(());
        };
        if from.is_empty() {
            // SAFETY: the caller's promise.
            unsafe {
                self.move_vector(&mut node.separators.heads);
                self.move_vector(&mut node.separators.bytes);
                self.move_vector(&mut node.children);
            }
        }
        let (first, below) = from
            .split_first()
            .map_or((0, from), |(&slot, below)| (slot.into(), below));
        for (slot, child) in node.children.iter_mut().enumerate().skip(first) {
            if slot > first && matches!(child.link, Link::Node(_)) && (self.should_stop)() {
                return ControlFlow::Break(vec![slot as u8]);
            }
            // SAFETY: the caller's promise.
            let flow = unsafe { self.visit(child, if slot == first { below } else { &[] }) };
            flow.map_break(|below| [&[slot as u8], &below[..]].concat())?;
        }
        ControlFlow::Continue(())
    }

    /// # Safety
    ///
    /// `relocate` must be as [`Tree::defragment`] requires.
    unsafe fn move_shared<T: ?Sized + Rebase>(&mut self, shared: &mut Arc<T>) {
        if !shared.is_unique() {
            return;
        }
        let (start, contents) = (shared.heap_ptr().cast::<u8>().cast_mut(), shared.as_ptr());
        let moved = (self.relocate)(start);
        if !moved.is_null() {
            // SAFETY: nothing else referred to the allocation, and `moved` is an exact copy with
            // the contents at the same offset. The old handle is overwritten without a drop.
            unsafe {
                let address = moved.add(contents.addr() - start.addr());
                ptr::write(shared, Arc::from_raw(T::rebase(contents, address)));
            }
        }
    }

    /// # Safety
    ///
    /// `relocate` must be as [`Tree::defragment`] requires.
    unsafe fn move_vector<T>(&mut self, vector: &mut Vec<T>) {
        if vector.capacity() == 0 {
            return;
        }
        let mut old = ManuallyDrop::new(take(vector));
        let (start, len, capacity) = (old.as_mut_ptr(), old.len(), old.capacity());
        let moved = (self.relocate)(start.cast()).cast::<T>();
        let start = if moved.is_null() { start } else { moved };
        // SAFETY: `start` is the vector's own buffer or an exact copy from the same allocator, and
        // the old vector is never dropped.
        *vector = unsafe { Vec::from_raw_parts(start, len, capacity) };
    }
}

/// Makes a pointer like `old`, of the same length if it has one, at another address.
trait Rebase {
    fn rebase(old: *const Self, address: *mut u8) -> *const Self;
}

impl Rebase for super::node::Node {
    fn rebase(_: *const Self, address: *mut u8) -> *const Self {
        address.cast()
    }
}

impl Rebase for [u8] {
    fn rebase(old: *const Self, address: *mut u8) -> *const Self {
        ptr::slice_from_raw_parts(address, old.len())
    }
}
