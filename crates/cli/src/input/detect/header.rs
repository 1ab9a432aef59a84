//! Finds the line that names a file's columns, and knows what the names mean.

use ngram_store::ValueKind;

use crate::input::args::ReadArgs;
use crate::input::fields::{any_cells, cells, separator_in};
use crate::input::number::{counts_up, is_number};

/// More lines than this above the rows, comments aside, are no heading.
pub const MAX_LINES: usize = 20;

pub const GRAMS: &str = "gram grams ngram ngrams n_gram word words token tokens term terms phrase \
    unigram bigram trigram key text char character 字 汉字 漢字 词 词语 词汇 单词 詞 詞語 単語 wort mot palabra";
pub const COUNTS: &str = "count counts cnt n occurrences match_count matches freqcount 次数 词频 \
    字频 频数 频次 出现次数 次數 詞頻 字頻 頻數 出現回数 anzahl";
/// These may stand beside a count and be derived from it, so a count's name comes first.
pub const WEIGHTS: &str =
    "freq frequency value weight score 频率 頻度 häufigkeit fréquence frecuencia";
/// Names that will do for the only column of numbers, though they choose none among several.
pub const MEASURES: &str = "total sum hits freqs frequencies tf idf tfidf prob probability logprob";
/// Numbers that give a row's place.
pub const RANKS: &str = "rank ranking index id no position 序号 排名 順位 rang";
pub const TAGS: &str = "pos tag nature 词性 詞性";
pub const YEARS: &str = "year years yr date 年 年份 jahr année año";

/// A name without regard to case, quotes, or what stands between its words.
pub fn normal(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name.trim_ascii()).to_lowercase();
    name.trim_matches('"').replace([' ', '-'], "_")
}

pub fn is(names: &str, name: &[u8]) -> bool {
    let name = normal(name);
    names.split_ascii_whitespace().any(|known| known == name)
}

pub fn is_value(name: &[u8]) -> bool {
    is(COUNTS, name) || is(WEIGHTS, name)
}

/// Whether a line names both a gram and a value, and holds no number.
pub fn names_both(line: &[u8]) -> bool {
    let has = |test: fn(&[u8]) -> bool| any_cells(line).any(test);
    !has(is_number) && has(|name| is(GRAMS, name)) && has(is_value)
}

/// `#` and `## birds` are comments, and `#otter` is not.
pub fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") && matches!(line.iter().find(|&&byte| byte != b'#'), None | Some(b' '))
}

pub fn filled<'a>(lines: &[&'a [u8]], from: usize) -> impl Iterator<Item = (usize, &'a [u8])> {
    let lines = lines.iter().copied().enumerate().skip(from);
    lines.filter(|(_, line)| !line.trim_ascii().is_empty() && !is_comment(line))
}

/// The header's line, if there is one.
pub fn find(lines: &[&[u8]], kind: ValueKind, args: &ReadArgs) -> Option<usize> {
    let may_guess = args.skip_lines.is_none();
    let needs_counts = args.default_count.is_none();
    let is_far = may_guess && needs_counts;
    let wanted = args.columns.iter().map(|name| normal(name.as_bytes()));
    let wanted: Vec<_> = wanted.filter(|name| !is_number(name.as_bytes())).collect();
    // Only a table's first line can be a header although it reads as a row.
    let may_be_row = args.shape().is_none();
    for (number, line) in filled(lines, 0).take(if is_far { MAX_LINES } else { 1 }) {
        let separator = separator_in(line);
        let has_columns = separator != b' ';
        let is_first =
            may_be_row && filled(&lines[..number], 0).all(|(_, above)| !above.contains(&separator));
        let names_gram = cells(line).any(|name| is(GRAMS, name));
        let is_header = match kind {
            _ if cells(line).any(|name| wanted.contains(&normal(name))) => true,
            ValueKind::Bytes => is_first && has_columns && names_gram && cells(line).any(is_value),
            _ if may_guess && is_first && is_from_pandas(&lines[number..]) => true,
            _ if needs_counts || !has_columns => names_both(line),
            _ => names_gram && !cells(line).any(is_number),
        };
        if is_header {
            return Some(number);
        }
    }
    None
}

/// pandas calls unnamed columns 0, 1 and so on, after the name of the index if it has one.
fn is_from_pandas<'a>(lines: &[&'a [u8]]) -> bool {
    let unquoted = |name: &'a [u8]| match name {
        [b'"', inner @ .., b'"'] => inner,
        name => name,
    };
    let names: Vec<_> = cells(lines[0]).map(unquoted).collect();
    let is_csv = matches!(separator_in(lines[0]), b',' | b';');
    let below = lines.get(1).and_then(|line| cells(line).next());
    match names[..] {
        _ if lines.len() == 1 => false,
        [b"", b"0", ..] => (is_csv || lines[0][0] == b'\t') && counts_up(&names[1..]),
        [name, b"0", ..] => is_csv && is(GRAMS, name) && counts_up(&names[1..]),
        [b"0", _, ..] => {
            is_csv && counts_up(&names) && below.is_some_and(|cell| !any_cells(cell).all(is_number))
        }
        _ => false,
    }
}
