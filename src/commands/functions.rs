//! The recipe's two functions, which need no table.

use ngram_store::ids::{Bits, Digits};
use ngram_store::limits::check_gram;

use super::args::Args;
use super::syntax::{FIRST_RELEASE, GRAM, integer};
use crate::error::Result;
use crate::host::{Access, Call, Command};

pub const BUCKET: Command = Command {
    name: c"ngram.bucket",
    summary: c"Returns the md5 bucket id of a gram.",
    complexity: c"O(1)",
    since: FIRST_RELEASE,
    access: Access::NoKey,
    fast: true,
    arguments: &[GRAM, integer(c"bits")],
    run: bucket,
};

fn bucket(call: &Call) -> Result<()> {
    let bits = Bits::new(Args::after(call, 1).integer("bits")?)?;
    call.reply.bytes(bits.bucket(gram(call)?));
    Ok(())
}

pub const ID: Command = Command {
    name: c"ngram.id",
    summary: c"Returns the SHA-1 integer id of a gram.",
    complexity: c"O(1)",
    since: FIRST_RELEASE,
    access: Access::NoKey,
    fast: true,
    arguments: &[GRAM, integer(c"digits")],
    run: id,
};

fn id(call: &Call) -> Result<()> {
    let digits = Digits::new(Args::after(call, 1).integer("digits")?)?;
    call.reply.count(digits.id(gram(call)?));
    Ok(())
}

fn gram<'a>(call: &Call<'a>) -> Result<&'a [u8]> {
    let gram = call.args[0].bytes();
    check_gram(gram)?;
    Ok(gram)
}
