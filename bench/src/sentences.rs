//! A corpus's text as sentences, and random draws from them.

use fastrand::Rng;

use crate::corpus::Language;

pub struct Sentences<'t> {
    language: &'static Language,
    /// Every token of the text.
    tokens: Vec<&'t str>,
    /// Where each sentence ends in `tokens`.
    ends: Vec<usize>,
}

impl<'t> Sentences<'t> {
    /// zh's lines are paragraphs, so they are cut at full stops. en has no punctuation left.
    pub fn of(text: &'t str, language: &'static Language) -> Self {
        let (mut tokens, mut ends) = (Vec::new(), Vec::new());
        for line in text.lines() {
            for sentence in line.split_inclusive(['。', '！', '？']) {
                tokens.extend(language.split(sentence));
                ends.push(tokens.len());
            }
        }
        Self {
            language,
            tokens,
            ends,
        }
    }

    /// Random sentences, and how many tokens they have. In every other one a fifth of the tokens
    /// are swapped, so that it has grams that the corpus lacks.
    pub fn draw(&self, count: usize, rng: &mut Rng) -> (Vec<String>, usize) {
        let mut token_count = 0;
        let mut draw = || {
            let sentence = rng.usize(..self.ends.len());
            let start = sentence
                .checked_sub(1)
                .map_or(0, |before| self.ends[before]);
            let mut tokens = self.tokens[start..self.ends[sentence]].to_vec();
            let len = tokens.len();
            let swaps = if rng.bool() { len.div_ceil(10) } else { 0 };
            for _ in 0..swaps {
                tokens.swap(rng.usize(..len), rng.usize(..len));
            }
            token_count += len;
            tokens.join(self.language.joiner())
        };
        ((0..count).map(|_| draw()).collect(), token_count)
    }

    /// One to four tokens from a random place in the text.
    pub fn draw_context(&self, rng: &mut Rng) -> String {
        let start = rng.usize(..self.tokens.len());
        let sentence_end = self.ends[self.ends.partition_point(|&end| end <= start)];
        self.tokens[start..sentence_end.min(start + rng.usize(1..=4))].join(self.language.joiner())
    }

    /// One text of `len` tokens in random order.
    pub fn draw_jumble(&self, len: usize, rng: &mut Rng) -> Vec<&'t str> {
        let mut tokens: Vec<_> = self.tokens.iter().copied().cycle().take(len).collect();
        rng.shuffle(&mut tokens);
        tokens
    }
}
