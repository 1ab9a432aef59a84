//! Feeds damaged images to the restorer. It must refuse them, or give a sound table.
#![no_main]

mod sample;

use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::{self, Arbitrary};

use sample::{SAMPLE, contents, parts_of, restore};

/// Each names a part by its number, and the damage to it.
#[derive(Debug, Arbitrary)]
enum Damage {
    Overwrite(u8, u16, Vec<u8>),
    Cut(u8, u16),
    Repeat(u8),
    Remove(u8),
}

/// Chunks have a checksum, and a fuzz target of their own.
static WHOLE: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut parts = parts_of(&SAMPLE);
    parts.retain(|part| part.starts_with(b"NG\x03"));
    parts
});

libfuzzer_sys::fuzz_target!(|damages: Vec<Damage>| {
    let mut parts = WHOLE.clone();
    for damage in damages.into_iter().take(16) {
        let (Damage::Overwrite(part, ..)
        | Damage::Cut(part, _)
        | Damage::Repeat(part)
        | Damage::Remove(part)) = damage;
        let Some(part) = usize::from(part).checked_rem(parts.len()) else {
            return;
        };
        let len = parts[part].len();
        match damage {
            Damage::Overwrite(_, at, bytes) => {
                let at = usize::from(at) % (len + 1);
                parts[part].splice(at..len.min(at + bytes.len()), bytes);
            }
            Damage::Cut(_, at) => parts[part].truncate(usize::from(at) % (len + 1)),
            Damage::Repeat(_) => parts.push(parts[part].clone()),
            Damage::Remove(_) => drop(parts.remove(part)),
        }
    }
    if let Ok(table) = restore(&parts) {
        let again = restore(&parts_of(&table)).expect("a table's own image is sound");
        assert_eq!(contents(&again), contents(&table));
    }
});
