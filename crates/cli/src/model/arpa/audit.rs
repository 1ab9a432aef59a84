//! What can be checked of an ARPA file only once its grams are sorted.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::RandomState;
use ngram_store::model::Model;

use crate::error::{quote, several};
use crate::model::families::Prefixes;
use crate::{Error, Result};

/// Finds the grams that come twice, and the *orphans*: those whose context or last word has no line
/// of its own. KenLM refuses a file with an orphan, and SRILM and Kaldi leave the orphan out.
pub struct Audit {
    file: String,
    model: Model,
    /// The hash of each unigram.
    pub(super) vocabulary: HashSet<u64>,
    pub(super) hasher: RandomState,
    skips_orphans: bool,
    contexts: Prefixes<()>,
    orphans: u64,
    first_orphan: Option<String>,
}

impl Audit {
    pub(super) fn new(file: &str, model: Model, skips_orphans: bool) -> Self {
        Self {
            file: file.to_owned(),
            model,
            vocabulary: HashSet::default(),
            hasher: RandomState::default(),
            skips_orphans,
            contexts: Prefixes::default(),
            orphans: 0,
            first_orphan: None,
        }
    }

    /// Whether the file has a line for this token alone.
    pub(super) fn has(&self, token: &[u8]) -> bool {
        self.vocabulary.contains(&self.hasher.hash_one(token))
    }

    pub(super) fn refuse_repeated(&self, quoted_gram: &str) -> Error {
        let cause = format!("{quoted_gram} has more than one line; remove all but one");
        Error::file(&self.file, cause)
    }

    /// Takes the next gram in byte order. False if it is to be left out.
    #[inline]
    pub fn admits(&mut self, gram: &[u8], is_repeated: bool) -> Result<bool> {
        if is_repeated {
            return Err(self.refuse_repeated(&quote(gram)));
        }
        self.contexts.move_to(gram);
        let (context, tokens) = (self.model.context(gram), self.model.tokens);
        let missing = match gram.get(context.len() + tokens.joiner().len()..) {
            _ if context.is_empty() => None,
            // The unknown token is a unigram even if the file does not say so.
            _ if self.contexts.get(context.len()).is_none() && context != tokens.unknown() => {
                Some(context)
            }
            last => last.filter(|&last| !self.has(last) && last != tokens.unknown()),
        };
        let Some(missing) = missing else {
            self.contexts.keep(());
            return Ok(true);
        };
        let cause = || {
            format!(
                "{} has a line, and {} has none",
                quote(gram),
                quote(missing)
            )
        };
        if !self.skips_orphans {
            return Err(Error::file(
                &self.file,
                cause() + "; --skip-bad-lines leaves such grams out",
            ));
        }
        self.orphans += 1;
        self.first_orphan.get_or_insert_with(cause);
        Ok(false)
    }

    pub fn note(&self) -> Option<String> {
        let (file, grams, first) = (
            &self.file,
            several(self.orphans, "gram"),
            self.first_orphan.as_ref()?,
        );
        Some(format!(
            "{file}: left out {grams} whose context or last word is missing; {first}"
        ))
    }
}
