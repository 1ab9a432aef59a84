//! Finds the words and phrases in a table of counts, in bounded memory.
//!
//! A gram is probably a word if its parts stick together, which its pointwise mutual information
//! (PMI) measures, and if it is used freely, which the entropy of its neighbours measures.
//!
//! In byte order a gram comes after its leading parts, and just before the grams that add a token
//! on its right. One pass therefore gives half of what the tests need. With every gram's tokens
//! reversed and sorted again, the same pass gives the other half: the trailing parts, and the
//! neighbours on the left.

mod lineage;
mod search;
mod spelling;
mod words;

use ngram_store::{Tokens, Value};

pub use self::search::{Search, Shortlist};
pub use self::words::{Word, Words};

/// What a gram must reach to be reported.
#[derive(Debug, Clone, clap::Args)]
pub struct Criteria {
    /// Only grams seen at least N times
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(i64).range(0..))]
    pub min_count: i64,
    /// The least pointwise mutual information of a gram's weakest split, in bits
    #[arg(long, value_name = "X", default_value_t = 4.0)]
    #[arg(allow_negative_numbers = true, value_parser = finite)]
    pub min_pmi: f64,
    /// The least entropy of the tokens on each side of a gram, in bits
    #[arg(long, value_name = "X", default_value_t = 1.5, value_parser = finite)]
    pub min_entropy: f64,
    /// Also report grams with punctuation or symbols
    #[arg(long)]
    pub punctuation: bool,
    /// Also report grams with numbers
    #[arg(long)]
    pub numbers: bool,
}

/// Reads a flag's value as a number that is neither infinite nor NaN.
pub fn finite(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or("it must be a finite number, such as 0.5")
}

/// What the tests need to know of the table as a whole.
#[derive(Debug, Clone, Copy)]
pub struct Background {
    pub tokens: Tokens,
    /// Grams of this order only serve as the neighbours of shorter ones.
    pub highest_order: usize,
    /// The sum of the unigrams' counts. The first pass takes out those of sentence markers.
    pub total: f64,
}

/// Rounding keeps a figure that is exactly on its threshold from falling below it by the error of
/// a logarithm. Adding 0 turns -0 into 0.
fn rounded(bits: f64) -> f64 {
    (bits * 1e6).round() / 1e6 + 0.0
}

fn pack(figures: &[f64]) -> Vec<u8> {
    figures.iter().flat_map(|f| f.to_le_bytes()).collect()
}

fn unpack(value: Value) -> Vec<f64> {
    let Value::Bytes(bytes) = value else {
        unreachable!("figures are sorted as bytes")
    };
    let (figures, _) = bytes.as_chunks();
    figures.iter().copied().map(f64::from_le_bytes).collect()
}
