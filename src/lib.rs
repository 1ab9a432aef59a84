//! The ngram Redis module.
//!
//! `commands` parses and replies, `table` opens a key and commits a change, `hashes` is the layout
//! in ordinary hashes, `background` is the work that no client waits in line for, and `host` is the
//! only place that touches the server's C API.

mod background;
mod commands;
mod error;
mod hashes;
#[allow(unsafe_code)]
mod host;
mod settings;
mod stats;
mod table;

use error::Result;
use host::{Context, Str};

/// Registers everything with the server. `args` are those of `loadmodule` or `MODULE LOAD`.
fn load(ctx: &Context, args: &[Str]) -> Result<()> {
    settings::register(ctx, args)?;
    ctx.register_table_type()?;
    ctx.register_commands()?;
    ctx.register_info_section();
    // Last, since a timer must not outlive a load that failed.
    background::start(ctx);
    Ok(())
}
