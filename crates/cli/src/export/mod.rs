//! A table as a file: all of it in a `.ngram` file, or its entries as lines or CSV.

mod archive;
mod compression;
pub(crate) mod csv;
pub(crate) mod marks;
mod name;
mod tabs;
pub(crate) mod unfinished;

pub use self::archive::{ArchiveHeader, ArchiveLayout, ArchiveReader, ArchiveWriter};
pub use self::compression::{Compression, Compressor};
pub use self::csv::CsvWriter;
pub use self::name::Format;
pub use self::tabs::TabWriter;
pub use self::unfinished::{ATOMIC_BYTES, OpenRows};
