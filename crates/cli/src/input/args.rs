//! The flags that say how files are read.

use encoding_rs::Encoding;

use super::shape::{Format, Shape};

/// How any file is read, whatever its lines hold.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct DecodeArgs {
    /// The files' encoding, such as gbk [default: UTF-8, or what a byte order mark says]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Go on past lines that cannot be read, and report them at the end
    #[arg(long)]
    pub skip_bad_lines: bool,
}

fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    // Python's and Windows's spellings of the same encodings.
    let name = name.to_lowercase();
    let label = match &name[..] {
        "utf-8-sig" => "utf-8",
        "latin-1" => "latin1",
        "cp936" => "gbk",
        "cp950" => "big5",
        "cp932" => "shift_jis",
        "cp949" => "euc-kr",
        label => label,
    };
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(
        "unknown encoding; try utf-8, utf-16le, gbk, gb18030, big5, shift_jis, euc-kr or windows-1252",
    )
}

/// How count files are read.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ReadArgs {
    /// The shape of the rows [default: settled from each file's first lines]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
    /// A table's columns, by name or number: the gram's (several are joined), then the count's
    #[arg(long, value_name = "GRAM,COUNT", value_parser = parse_columns, default_value = "", hide_default_value = true)]
    pub columns: ::std::vec::Vec<String>,
    /// Pass over exactly the first N lines of each file, and after them only a header
    #[arg(long, value_name = "N")]
    pub skip_lines: Option<u64>,
    /// The count of a row that has none
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub default_count: Option<String>,
    /// Remove spaces at either end of grams that are not quoted
    #[arg(long)]
    pub trim: bool,
    /// Keep spaces at either end of grams
    #[arg(long, conflicts_with = "trim")]
    pub no_trim: bool,
    /// With --tokens chars, remove the spaces between a gram's characters
    #[arg(long)]
    pub ignore_spaces: bool,
    #[command(flatten)]
    pub decode: DecodeArgs,
}

impl ReadArgs {
    /// Whether a flag says what the rows are, so that the file can only be one of counts.
    pub fn describe_rows(&self) -> bool {
        self.format.is_some()
            || !self.columns.is_empty()
            || self.skip_lines.is_some()
            || self.default_count.is_some()
    }

    /// The shape of row, if the flags leave nothing of it to find out.
    pub(super) fn shape(&self) -> Option<Shape> {
        self.format.filter(|_| self.columns.is_empty())?.shape()
    }
}

fn parse_columns(list: &str) -> Result<Vec<String>, &'static str> {
    match list {
        "" => Ok(Vec::new()),
        _ if list.contains(',') => Ok(list.split(',').map(str::to_owned).collect()),
        _ => Err("give the gram's column and the count's, such as word,count or 2,3"),
    }
}
