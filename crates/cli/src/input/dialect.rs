//! All that is settled about a count file before its rows are read.

use ngram_store::{Schema, parse_integer};

use super::number::DecimalMark;
use super::shape::Shape;

/// What becomes of spaces at either end of a gram that is not quoted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EdgeSpaces {
    Keep,
    Trim,
    /// Decided once every row has been seen. See [`super::padding`].
    Undecided,
}

/// How a file's rows are read.
#[derive(Debug)]
pub struct Dialect {
    pub shape: Shape,
    pub decimal_mark: DecimalMark,
    pub edge_spaces: EdgeSpaces,
    /// The settings in an export's first line.
    pub declared: Option<Schema>,
    /// Whether the file or the user has said what the shape is, so that every row is meant.
    pub certain: bool,
    /// Whether the first counts go 1, 2, 3, as ranks would.
    pub counts_up: bool,
    /// The lines above the rows that are not blank, each with its number from 0.
    pub heading: Vec<(usize, Vec<u8>)>,
    /// Where the rows start in the first block.
    pub start: usize,
}

impl Dialect {
    /// The row count that tongrams puts above the rows.
    pub fn announced_rows(&self) -> Option<u64> {
        match &self.heading[..] {
            [(_, line)] => parse_integer(line.trim_ascii())?.try_into().ok(),
            _ => None,
        }
    }
}
