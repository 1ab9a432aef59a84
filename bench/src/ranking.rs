//! NEXT and TOP as questions, each with the answer that a pass over the entries gives.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use redis::cmd;

use crate::corpus::{Corpus, Entry, ranked};
use crate::requests::{Reply, Requests};
use crate::server::Server;
use crate::store::TABLE;

/// The entries that an autocomplete shows, and NEXT's default.
pub const SHOWN: usize = 10;

pub struct Question<'a> {
    words: Vec<String>,
    pub answer: Vec<Entry<'a>>,
}

impl<'a> Question<'a> {
    /// `NGRAM.VERB` on the table.
    pub fn new(verb: &str, arguments: &[&str], answer: Vec<Entry<'a>>) -> Self {
        let name = format!("NGRAM.{verb}");
        let words = [&[&name, TABLE], arguments].concat();
        Self::of_words(&words, answer)
    }

    /// Any command that replies with pairs of a gram and a count.
    pub fn of_words(words: &[&str], answer: Vec<Entry<'a>>) -> Self {
        let words = words.iter().map(|&word| word.to_owned()).collect();
        Self { words, answer }
    }

    /// Checks the server's answer, and returns its microseconds by the server's clock.
    pub fn ask(&self, server: &Server) -> Result<f64> {
        let (found, microseconds): (Vec<redis::Value>, _) =
            server.clocked(cmd(&self.words[0]).arg(&self.words[1..]))?;
        let found = found.into_iter().map(redis::from_redis_value);
        let found: Vec<(String, i64)> = found.collect::<Result<_, _>>()?;
        let pairs = found.iter().map(|(gram, count)| (gram.as_bytes(), *count));
        ensure!(
            pairs.eq(self.answer.iter().map(|entry| (entry.gram, entry.count))),
            "{:?} gave the wrong answer {found:?}",
            self.words
        );
        Ok(microseconds)
    }

    /// The same, encoded ahead of time, for an answer so long that parsing it would take a core.
    pub fn encode(&self) -> Requests {
        let mut requests = Requests::default();
        requests.command(
            &self.words.iter().map(String::as_str).collect::<Vec<_>>(),
            0,
        );
        requests.expect(Reply::Array(self.answer.len()));
        for entry in &self.answer {
            requests.expect(Reply::Array(2));
            requests.expect(Reply::Bytes(entry.gram));
            requests.expect(Reply::Integer(entry.count));
        }
        requests
    }
}

/// NEXT of each context, for the `top` tokens, or for all of them if that is 0.
pub fn next_of(corpus: &Corpus, contexts: &[String], top: usize) -> Result<Vec<Question<'static>>> {
    let mut answers: HashMap<&str, Vec<Entry>> =
        contexts.iter().map(|of| (&**of, Vec::new())).collect();
    for entry in &corpus.entries {
        let (context, token) = corpus.language.split_last(str::from_utf8(entry.gram)?);
        if let Some(answer) = answers.get_mut(context) {
            answer.push(Entry {
                gram: token.as_bytes(),
                ..*entry
            });
        }
    }
    for answer in answers.values_mut() {
        *answer = ranked(
            std::mem::take(answer),
            if top == 0 { usize::MAX } else { top },
        );
    }
    let question = |context: &String| {
        Question::new(
            "NEXT",
            &[context, "TOP", &top.to_string()],
            answers[&**context].clone(),
        )
    };
    Ok(contexts.iter().map(question).collect())
}

/// TOP of each prefix. `sorted` holds a table's entries in byte order.
pub fn completions_of<'a>(sorted: &[Entry<'a>], prefixes: &[String]) -> Vec<Question<'a>> {
    let mut answers = HashMap::new();
    let question = |prefix: &String| {
        let answer = answers.entry(prefix.clone()).or_insert_with(|| {
            let rest = &sorted[sorted.partition_point(|entry| entry.gram < prefix.as_bytes())..];
            let len = rest.partition_point(|entry| entry.gram.starts_with(prefix.as_bytes()));
            ranked(rest[..len].to_vec(), SHOWN)
        });
        Question::new(
            "TOP",
            &[&SHOWN.to_string(), "PREFIX", prefix],
            answer.clone(),
        )
    };
    prefixes.iter().map(question).collect()
}

/// TOP of the grams that match a pattern, in which `*` is any one token.
pub fn like(corpus: &Corpus, pattern: &str) -> Question<'static> {
    let language = corpus.language;
    let wanted = language.split(pattern);
    let matches = |gram: &[u8]| {
        language.tokens.order(gram) == wanted.len()
            && str::from_utf8(gram).is_ok_and(|gram| {
                let tokens = language.split(gram).into_iter();
                tokens
                    .zip(&wanted)
                    .all(|(token, &wanted)| wanted == "*" || token == wanted)
            })
    };
    Question::new(
        "TOP",
        &[&SHOWN.to_string(), "LIKE", pattern],
        corpus.top(SHOWN, matches),
    )
}

/// Those that the manual takes as its examples, for zh and for en.
pub struct Examples {
    pub commonest_token: &'static str,
    pub prefix: &'static str,
    pub patterns: [&'static str; 2],
}

pub const EXAMPLES: [Examples; 2] = [
    Examples {
        commonest_token: "的",
        prefix: "北京",
        patterns: ["*大学", "北*大学"],
    },
    Examples {
        commonest_token: "the",
        prefix: "th",
        patterns: ["* of the", "the * of"],
    },
];

/// A table of nothing but distinct words, where NEXT of the empty context has the most to rank.
pub fn unigram_lines(count: usize) -> Vec<u8> {
    let mut lines = Vec::new();
    for rank in 1..=count as u64 {
        // Multiplying by an odd number permutes the ranks, so the high counts lie anywhere.
        let word = rank.wrapping_mul(0x9e37_79b9) as u32;
        lines.extend(format!("w{word:x}\t{}\n", count as u64 / rank).bytes());
    }
    lines
}
