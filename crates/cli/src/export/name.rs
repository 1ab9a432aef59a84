//! What a file's name asks an export to be.

use std::path::Path;

use super::compression::Compression;
use crate::{Error, Result};

/// Endings that promise a format or a compression which is not written.
const UNWRITTEN: &str = "parquet pq feather arrow orc avro json jsonl ndjson xml xlsx xls ods \
    pkl pickle npy npz h5 hdf5 sqlite klm xz lzma bz2 lz4 br zip 7z rar tar tgz";

/// The names that `ngram export --format` takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// gram<TAB>value lines, which `ngram load` reads back exactly
    #[value(alias = "tsv")]
    Tab,
    /// CSV with a header, for pandas, R and spreadsheets
    Csv,
    /// A model's probabilities, for KenLM and speech decoders
    Arpa,
    /// The whole table, with its settings, TTLs and a model's statistics, for `ngram load`
    Ngram,
}

impl Format {
    /// The format and the compression of a name such as `counts.csv.gz`. A format that is `given`
    /// overrules the name's.
    pub fn of_file(path: &Path, given: Option<Self>) -> Result<(Self, Compression)> {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let mut endings: Vec<&str> = name.split('.').skip(1).collect();
        let compression =
            match endings.pop_if(|last| matches!(*last, "gz" | "gzip" | "zst" | "zstd")) {
                Some("gz" | "gzip") => Compression::Gzip,
                Some(_) => Compression::Zstd,
                None => Compression::None,
            };
        let format = match (given, endings.pop()) {
            (Some(format), _) => format,
            (_, Some("csv")) => Self::Csv,
            (_, Some("arpa")) => Self::Arpa,
            (_, Some("ngram")) => Self::Ngram,
            (_, Some(ending))
                if UNWRITTEN
                    .split_ascii_whitespace()
                    .any(|known| known == ending) =>
            {
                let cause = format!(
                    "ngram does not write .{ending} files; end the name with .tsv, .csv, .arpa or \
                     .ngram, and with .gz or .zst to compress it"
                );
                return Err(Error::file(&name.replace(char::is_control, "?"), cause));
            }
            _ => Self::Tab,
        };
        Ok((format, compression))
    }
}
