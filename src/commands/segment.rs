//! `SEGMENT`: cutting texts into a table's grams.

use ngram_store::Segments;

use super::args::Args;
use super::syntax::{KEY, THIRD_RELEASE, bytes};
use super::texts::size_of_all;
use crate::error::Result;
use crate::host::{Access, Call, Command};
use crate::table::{never_in_shards, read_whole};
use crate::workers::{self, Allowance, Attempt};

/// How many bytes of text one call cuts on the main thread: under a millisecond's work.
const SHORT_BYTES: usize = 2048;

pub const SEGMENT: Command = Command {
    name: c"ngram.segment",
    summary: c"Cuts texts into the likeliest sequence of a table's grams.",
    complexity: c"O(C * log N) for C characters",
    since: THIRD_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[KEY, bytes(c"text").repeated()],
    run: segment,
};

fn segment(call: &Call) -> Result<()> {
    let texts = Args::after(call, 1).rest();
    Segments::check_size(&texts)?;
    read_whole(call, |view| {
        workers::answer(call, view, &texts, |view, texts, allowance, reply| {
            if allowance == Allowance::Short && size_of_all(texts) > SHORT_BYTES {
                return Ok(Attempt::TooLong);
            }
            let segments = Segments::new(view.outlook(), texts, view.now)?;
            reply.array(texts.len());
            for pieces in segments.texts() {
                reply.array(pieces.len());
                pieces.iter().for_each(|piece| reply.bytes(piece));
            }
            Ok(Attempt::Replied)
        })
    })
    .map_err(never_in_shards(
        "SEGMENT needs every entry that a text starts with, and those lie in any shard",
    ))
}
