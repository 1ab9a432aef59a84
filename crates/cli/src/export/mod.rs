//! A table as a file: all of it in a `.ngram` file, or its entries as lines or CSV.

mod archive;
mod compression;
mod csv;
pub(crate) mod marks;
mod name;
mod tabs;

pub use self::archive::{ArchiveHeader, ArchiveLayout, ArchiveReader, ArchiveWriter};
pub use self::compression::{Compression, Compressor};
pub use self::csv::CsvWriter;
pub use self::name::Format;
pub use self::tabs::TabWriter;
