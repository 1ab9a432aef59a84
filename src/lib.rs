//! The ngram Redis module.
