//! What is allowed in a file, but worth a note.

use std::collections::BTreeMap;

use crate::error::several;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Oddity {
    /// The row took the default count.
    Defaulted,
    Trimmed,
    /// The gram has spaces at either end, and has been set aside.
    Undecided,
    Padded,
    Empty,
    LineBreak,
    Control,
    Quoted,
    /// The gram has spaces between its characters, in a table of characters.
    Spaced,
    /// These two look like the space between two words, but separate none.
    NoBreakSpace,
    IdeographicSpace,
}

/// For each oddity, the first line that has it and how many rows do.
pub type Oddities = BTreeMap<Oddity, (u64, u64)>;

impl Oddity {
    pub fn note(self, (line, rows): (u64, u64)) -> String {
        let grams = several(rows, "gram");
        let of_grams = |verb, what| format!("{verb} {grams} {what}, first on line {line}");
        let of_spaces = |name| format!("{name}, first on line {line}, do not separate words");
        let kept = |what| of_grams("kept", what);
        match self {
            Self::Defaulted => format!("gave the default count to {}", several(rows, "row")),
            Self::Trimmed => of_grams(
                "trimmed",
                "with spaces at either end (--no-trim keeps them)",
            ),
            Self::Padded | Self::Undecided => {
                kept("with spaces at either end (--trim removes them)")
            }
            Self::Empty => kept("of no bytes at all"),
            Self::LineBreak => kept("with a line break in quotes"),
            Self::Control => kept("with a control character at either end"),
            Self::Quoted => kept("with quotes as written (if they are CSV's, pass --format csv)"),
            Self::Spaced => kept(
                "with spaces inside, where each space is a token (--ignore-spaces removes them)",
            ),
            Self::NoBreakSpace => of_spaces("no-break spaces"),
            Self::IdeographicSpace => of_spaces("ideographic spaces (U+3000)"),
        }
    }
}
