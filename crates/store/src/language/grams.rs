//! The grams that `COUNT` adds to.

use super::{Markers, TextError, TextRules, Texts};
use crate::limits::{MAX_GRAM_BYTES, check_gram};
use crate::model::check_not_unknown;

/// Every gram of some texts, from order 1 up to a limit, as often as it occurs.
#[derive(Debug)]
pub struct TextGrams {
    pub(crate) texts: Texts,
    pub(crate) order: usize,
    len: usize,
    prepared: Option<Vec<Vec<u8>>>,
}

impl TextGrams {
    /// Prepares and splits texts. Refuses an order, or a text, that the table cannot count.
    pub fn new(rules: TextRules, order: usize, texts: &[&[u8]]) -> Result<Self, TextError> {
        rules.check_order(order)?;
        let mut prepared = rules.depend_on_unicode().then(Vec::new);
        let texts = Texts::build(rules, texts, false, |parsed, text| {
            let first = parsed.len();
            rules.each_sentence(text, |sentence| {
                if let Some(prepared) = &mut prepared {
                    prepared.push(sentence.text.to_vec());
                }
                parsed.push_sentence(rules, sentence.text, Markers::BOTH)
            })?;
            let added = first..parsed.len();
            if rules.is_model() {
                (added.clone()).try_for_each(|last| check_not_unknown(parsed.gram(last, 1)))?;
            }
            if !added.is_empty() && parsed.gram(added.end - 1, added.len()).len() > MAX_GRAM_BYTES {
                for last in added {
                    check_gram(parsed.gram(last, parsed.longest_order(last, order)))?;
                }
            }
            Ok(())
        })?;
        let len = (0..texts.len()).map(|last| texts.longest_order(last, order));
        Ok(Self {
            len: len.sum(),
            texts,
            order,
            prepared,
        })
    }

    /// How many grams there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the texts have no token.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The grams. Those that start with the same token come together, as they do in a table.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.texts.grams(self.order)
    }

    /// The sentences, if the rules depend on Unicode's tables. Under
    /// [`TextRules::without_unicode`] they give the same grams in any build.
    pub fn into_prepared(self) -> Option<Vec<Vec<u8>>> {
        self.prepared
    }
}
