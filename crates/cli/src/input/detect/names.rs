//! What headers call their columns.

const GRAMS: &str = "gram grams ngram ngrams n_gram word words token tokens term terms phrase \
    unigram bigram trigram key text 词 词语 词汇 单词 詞 詞語 単語 wort mot palabra";
/// Names of counts, then of what may stand beside a count and be derived from it.
const VALUES: [&str; 2] = [
    "count counts cnt n occurrences match_count matches 次数 词频 频数 詞頻 anzahl",
    "freq frequency value weight score 频率 頻度 häufigkeit fréquence frecuencia",
];
const INDEXES: &str = "index id rank no # unnamed:_0 序号";

/// A name without regard to case, or to what stands between its words.
pub fn normal(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name.trim_ascii());
    name.to_lowercase().replace([' ', '-'], "_")
}

fn is_among(names: &str, name: &[u8]) -> bool {
    let name = normal(name);
    names.split_ascii_whitespace().any(|known| known == name)
}

pub fn is_gram(name: &[u8]) -> bool {
    is_among(GRAMS, name)
}

/// How sure the name is to be the value's, lowest first.
pub fn value_rank(name: &[u8]) -> Option<usize> {
    VALUES.iter().position(|names| is_among(names, name))
}

pub fn is_index(name: &[u8]) -> bool {
    name.trim_ascii().is_empty() || is_among(INDEXES, name)
}

/// Whether a line names both a gram and a value, whatever separates them.
pub fn is_header(line: &[u8]) -> bool {
    let mut names = line.split(|byte| b" \t,;\"".contains(byte));
    names.clone().any(is_gram) && names.any(|name| value_rank(name).is_some())
}
