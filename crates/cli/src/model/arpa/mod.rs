//! ARPA files, which KenLM, SRILM, IRSTLM, Sphinx and Kaldi exchange models in.
//!
//! ```text
//! any text
//! \data\
//! ngram 1=3                       how many lines each order has
//! ngram 2=1
//!
//! \1-grams:
//! -0.5    otter    -0.3           log10 probability, the gram's words, perhaps a log10 backoff
//! ...
//! \end\
//! ```

mod audit;
mod header;
mod lines;
mod read;
mod write;

pub(super) use audit::Audit;
pub use read::ArpaReader;
pub use write::ArpaWriter;

use ngram_store::Tokens;

/// The start marker, the end marker and the unknown token.
fn special_tokens(tokens: Tokens) -> [&'static [u8]; 3] {
    [tokens.start_marker(), tokens.end_marker(), tokens.unknown()]
}

/// What a file calls those, whatever the model's tokens.
fn special_words() -> [&'static [u8]; 3] {
    special_tokens(Tokens::Words)
}
