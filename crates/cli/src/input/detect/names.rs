//! What headers call their columns.

const GRAMS: &str = "gram grams ngram ngrams n_gram word words token tokens term terms phrase \
    unigram bigram trigram key text 词 词语 词汇 单词 詞 詞語 単語 wort mot palabra";
/// Names of counts, then of what may stand beside a count and be derived from it.
const VALUES: [&str; 2] = [
    "count counts cnt n occurrences match_count matches 次数 词频 频数 詞頻 anzahl",
    "freq frequency value weight score 频率 頻度 häufigkeit fréquence frecuencia",
];
/// Names of numbers that are never counts.
const RANKS: &str = "rank ranking index id position 序号 排名 順位 rang";
/// Names of row numbers, which may also stand for "number of".
const NUMBERS: &str = "no # unnamed:_0";
const TAGS: &str = "pos tag nature 词性 詞性";
const YEARS: &str = "year years yr date 年 年份 jahr année año";

/// A name without regard to case, or to what stands between its words.
fn normal(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name.trim_ascii());
    name.trim_matches('"')
        .to_lowercase()
        .replace([' ', '-'], "_")
}

fn is_among(names: &str, name: &[u8]) -> bool {
    let name = normal(name);
    names.split_ascii_whitespace().any(|known| known == name)
}

pub fn are_same(name: &[u8], other: &[u8]) -> bool {
    normal(name) == normal(other)
}

pub fn is_gram(name: &[u8]) -> bool {
    is_among(GRAMS, name)
}

/// How sure the name is to be the value's, lowest first.
pub fn value_rank(name: &[u8]) -> Option<usize> {
    VALUES.iter().position(|names| is_among(names, name))
}

pub fn is_index(name: &[u8]) -> bool {
    name.trim_ascii().is_empty() || is_rank(name) || is_among(NUMBERS, name)
}

pub fn is_rank(name: &[u8]) -> bool {
    is_among(RANKS, name)
}

pub fn is_tag(name: &[u8]) -> bool {
    is_among(TAGS, name)
}

pub fn is_year(name: &[u8]) -> bool {
    is_among(YEARS, name)
}

/// Whether a line names both a gram and a value, whatever separates them.
pub fn is_header(line: &[u8]) -> bool {
    let mut names = line.split(|byte| b" \t,;\"".contains(byte));
    names.clone().any(is_gram) && names.any(|name| value_rank(name).is_some())
}
