//! The module's settings. Redis 6.2 has no `CONFIG` for modules, so each is a load argument too.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use crate::error::{Error, Result, quoted};
use crate::host::{Context, Str};

/// Where a table keeps its entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Packed = 0,
    Hashes = 1,
}

impl Layout {
    /// The layout of that name, in either case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            b"packed" => Some(Self::Packed),
            b"hashes" => Some(Self::Hashes),
            _ => None,
        }
    }
}

static DEFAULT_LAYOUT: AtomicI32 = AtomicI32::new(Layout::Packed as i32);

/// The layout of a table whose creator names none. Local settings never shape what a primary or
/// the AOF sends.
pub fn default_layout(ctx: &Context) -> Layout {
    if DEFAULT_LAYOUT.load(Relaxed) == Layout::Hashes as i32 && !ctx.is_replaying() {
        Layout::Hashes
    } else {
        Layout::Packed
    }
}

/// Takes the load arguments as defaults, which the configuration file and `CONFIG SET` override.
pub fn register(ctx: &Context, args: &[Str]) -> Result<()> {
    for pair in args.chunks(2) {
        let name = pair[0].bytes();
        let layout = (pair.get(1))
            .filter(|_| name.eq_ignore_ascii_case(b"default-layout"))
            .and_then(|value| Layout::from_name(value.bytes()))
            .ok_or_else(|| {
                Error::new(format_args!(
                    "bad load argument {}; the only one is default-layout packed|hashes",
                    quoted(name)
                ))
            })?;
        DEFAULT_LAYOUT.store(layout as i32, Relaxed);
    }
    ctx.register_choice(c"default-layout", &[c"packed", c"hashes"], &DEFAULT_LAYOUT);
    ctx.load_settings()
}
