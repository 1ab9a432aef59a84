//! What an allocation really takes, in the size classes of jemalloc, the servers' allocator.

/// The size class that a request for `bytes` is served from.
#[inline]
pub fn class_above(bytes: usize) -> usize {
    let spacing = spacing(bytes);
    (bytes + spacing - 1) & !(spacing - 1)
}

/// The largest size class of at most `bytes`.
pub fn class_below(bytes: usize) -> usize {
    bytes & !(spacing(bytes) - 1)
}

/// What a vector's buffer takes.
pub fn heap_bytes<T>(vector: &Vec<T>) -> usize {
    class_above(vector.capacity() * size_of::<T>())
}

/// Grows a vector's buffer to the next size class that takes `more` items, not to twice its size.
pub fn reserve_tightly<T>(vector: &mut Vec<T>, more: usize) {
    let wanted = class_above((vector.len() + more) * size_of::<T>()) / size_of::<T>();
    vector.reserve_exact(wanted - vector.len());
}

/// Moves a vector's buffer to a smaller size class, if its items fit one.
pub fn release_spare<T>(vector: &mut Vec<T>) {
    vector.shrink_to(class_above(size_of_val(&vector[..])) / size_of::<T>());
}

/// Classes come four to each doubling, and at least 16 bytes apart.
#[inline]
fn spacing(bytes: usize) -> usize {
    1 << (bytes.max(64).ilog2() - 2)
}
