//! Why some texts cannot be counted or scored.

use crate::Error;

/// A refusal of a command on texts. Like [`Error`], it holds none of a user's bytes.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    /// One text is at fault. `index` counts from 0, and the message from 1.
    #[error("{cause} (text {})", index + 1)]
    BadText { index: usize, cause: Error },
    #[error(
        "the table is counted at order {expected}, and another would leave its grams out of step \
         with their contexts; the order given was {found}"
    )]
    WrongOrder { expected: usize, found: usize },
    #[error("the table has no unigram counts, which every score rests on; load some")]
    NoUnigrams,
    #[error(
        "the table has no grams of order {missing}, which those of order {} are divided by; load \
         them, or give ORDER {} to use only shorter ones",
        missing + 1,
        missing - 1
    )]
    MissingOrder { missing: usize },
    #[error(transparent)]
    Other(#[from] Error),
}
