//! One line of an ARPA file's grams.

use ngram_store::Tokens;
use ngram_store::frozen::Weights;
use ngram_store::limits::check_gram;

use super::{special_tokens, special_words};
use crate::error::{quote, several};

/// IRSTLM rounds some probabilities of 1 to just above it.
const ROUNDING: f64 = 0.001;

/// Puts the gram of a line of this order in `gram`, as the model spells it, and returns its weights.
/// Toolkits part the fields with tabs, spaces or both.
#[inline]
pub fn parse(
    line: &str,
    tokens: Tokens,
    order: usize,
    gram: &mut Vec<u8>,
) -> Result<Weights, String> {
    let mut fields = line.split_ascii_whitespace();
    let wrong_shape = || {
        let (words, line) = (several(order as u64, "word"), quote(line.as_bytes()));
        format!("expected a log10 probability, {words} and perhaps a backoff, and found {line}")
    };
    let number = |field: &str| field.parse().ok().filter(|&log10| log10 < f64::INFINITY);
    let probability = fields.next().and_then(number).ok_or_else(wrong_shape)?;
    gram.clear();
    for index in 0..order {
        if index > 0 {
            gram.extend_from_slice(tokens.joiner());
        }
        gram.extend_from_slice(token_of(fields.next().ok_or_else(wrong_shape)?, tokens)?);
    }
    let backoff = fields.next().map_or(Some(0.0), number);
    let backoff = backoff
        .filter(|_| fields.next().is_none())
        .ok_or_else(wrong_shape)?;
    check_gram(gram).map_err(|cause| cause.to_string())?;
    if probability > ROUNDING {
        return Err(format!(
            "{probability} is no log10 of a probability, since it is above 0"
        ));
    } else if gram.contains(&b'\x0b') {
        return Err("a word holds a vertical tab, which parts the words of every text".to_owned());
    }
    Ok(Weights::nearest(probability, backoff))
}

#[inline(always)]
fn token_of(word: &str, tokens: Tokens) -> Result<&[u8], String> {
    let bytes = word.as_bytes();
    if bytes[0] == b'<' {
        let word = if word == "<UNK>" {
            Tokens::Words.unknown()
        } else {
            bytes
        };
        if let Some(index) = special_words().iter().position(|&special| special == word) {
            return Ok(special_tokens(tokens)[index]);
        }
    }
    if tokens == Tokens::Chars
        && (tokens.first(bytes).len() < bytes.len() || tokens.check_not_marker(bytes).is_err())
    {
        return Err(format!(
            "the word {} is not one character of a text; load a model of words with --tokens words",
            quote(bytes)
        ));
    }
    Ok(bytes)
}
