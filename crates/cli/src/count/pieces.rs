//! Lets a line of any length be counted a block at a time.
//!
//! Where a block ends inside a line, its last tokens cannot start their longest grams yet. They
//! are put again at the start of the next block, with the token that was cut in two.

use std::mem;

use ngram_store::Tokens;
use ngram_store::limits::MAX_GRAM_BYTES;

use crate::input::blocks::Block;
use crate::input::lines;

pub struct Piece {
    pub text: Vec<u8>,
    /// Whether the first line began in the piece before.
    pub continues: bool,
    /// How many tokens at the very end only finish grams that start before them.
    pub repeated_tokens: usize,
}

pub struct Pieces {
    tokens: Tokens,
    order: usize,
    /// What the next piece starts with, if this one ended inside a line.
    carried: Option<Vec<u8>>,
}

impl Pieces {
    pub fn new(tokens: Tokens, order: usize) -> Self {
        Self {
            tokens,
            order,
            carried: None,
        }
    }

    pub fn cut(&mut self, block: Block) -> Piece {
        let carried = mem::take(&mut self.carried);
        let continues = carried.is_some();
        let mut text = match carried {
            Some(carried) => [carried, block.text].concat(),
            None => block.text,
        };
        let mut repeated_tokens = 0;
        if block.unfinished {
            let line = &text[lines::last_start(&text)..];
            let (cut_token, repeated) = self.last_tokens(line);
            repeated_tokens = repeated.len();
            // A word past the limit is refused whatever the rest of it is.
            let tokens = repeated.into_iter().rev().chain([cut_token]);
            let tokens = tokens.map(|token| &token[..token.len().min(MAX_GRAM_BYTES + 1)]);
            self.carried = Some(tokens.collect::<Vec<_>>().join(self.tokens.joiner()));
            // Left in place, an endless word is refused now rather than when it ends.
            if cut_token.len() <= MAX_GRAM_BYTES {
                text.truncate(text.len() - cut_token.len());
            } else {
                repeated_tokens = 0;
            }
        }
        Piece {
            text,
            continues,
            repeated_tokens,
        }
    }

    /// The token that may go on in the next block, and up to `order - 1` before it, last first.
    fn last_tokens<'a>(&self, line: &'a [u8]) -> (&'a [u8], Vec<&'a [u8]>) {
        let wanted = self.order - 1;
        let mut words = line.rsplit(|&byte| Tokens::is_whitespace(byte));
        let last_word = words.next().unwrap_or_default();
        match self.tokens {
            Tokens::Words => {
                let whole = words.filter(|word| !word.is_empty());
                (last_word, whole.take(wanted).collect())
            }
            Tokens::Chars => {
                let mut chars = last_word.chunk_by(|_, &next| next & 0xc0 == 0x80).rev();
                (
                    chars.next().unwrap_or_default(),
                    chars.take(wanted).collect(),
                )
            }
        }
    }
}
