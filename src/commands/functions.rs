//! The recipe's two functions, which need no table.

use ngram_store::ids::{Bits, Digits};
use ngram_store::limits::check_gram;

use super::args::Args;
use crate::error::Result;
use crate::host::Call;

pub fn bucket(call: &Call) -> Result<()> {
    let bits = Bits::new(Args::after(call, 1).integer("bits")?)?;
    call.ctx.reply_bytes(bits.bucket(gram(call)?));
    Ok(())
}

pub fn id(call: &Call) -> Result<()> {
    let digits = Digits::new(Args::after(call, 1).integer("digits")?)?;
    call.ctx.reply_count(digits.id(gram(call)?));
    Ok(())
}

fn gram<'a>(call: &Call<'a>) -> Result<&'a [u8]> {
    let gram = call.args[0].bytes();
    check_gram(gram)?;
    Ok(gram)
}
