//! A table's entries as files: lines that `ngram load` reads back exactly, or CSV.

mod compression;
mod csv;
pub(crate) mod marks;
mod name;
mod tabs;

pub use self::compression::{Compression, Compressor};
pub use self::csv::CsvWriter;
pub use self::name::Format;
pub use self::tabs::TabWriter;
