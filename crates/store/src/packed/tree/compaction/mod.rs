//! Bringing a table back to the size that its entries would have in a fresh load.
//!
//! Writes leave waste: half-empty buckets, literal rows, tokens that no row uses any more, and long
//! ids for tokens that have become frequent. [`wear`] says when there is enough of it. A compaction
//! then goes through these stages, a short step at a time, with any writes between the steps:
//!
//! ```text
//! Survey ─► Rank ─┬─ the lexicon is worth replacing ─► Seed ─► Repack ─► Release
//!                 └─ it is not ──────────────────────────────► Repack
//! ```
//!
//! A lexicon only grows, so the way to shed its tokens is a second one. While the buckets move over
//! to that, each names its own by a generation.

mod repack;
mod survey;
mod wear;

use self::repack::Retired;
use self::survey::{Ranking, Seeding, Survey};
pub use self::wear::{Pressure, Wear};
use super::editor::Editor;
use crate::packed::lexicon::Training;

/// Why a compaction was started, which decides how far it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Many entries have come or gone. Nothing is repacked unless the ids no longer suit them.
    Turnover,
    Waste,
    /// Every bucket is repacked, with a new lexicon.
    Request,
}

#[derive(Clone)]
pub enum Stage {
    /// Counts the rows that use each token.
    Survey(Survey, Cause),
    /// Works out what a new lexicon would save.
    Rank(Ranking, Cause),
    /// Gives the new lexicon its first tokens, the most frequent first.
    Seed(Seeding),
    /// Packs buckets anew, from this gram's on.
    Repack {
        from: Vec<u8>,
        has_new_lexicon: bool,
        retired: Retired,
    },
    /// Frees the old lexicon.
    Release,
}

impl Stage {
    /// What it holds meanwhile.
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Survey(survey, _) => survey.heap_bytes(),
            Self::Rank(ranking, _) => ranking.heap_bytes(),
            Self::Seed(seeding) => seeding.heap_bytes(),
            Self::Repack { retired, .. } => retired.bytes,
            Self::Release => 0,
        }
    }

    /// Whether the table has two lexicons, which it must not be left with.
    pub fn is_renewing(&self) -> bool {
        matches!(
            self,
            Self::Release
                | Self::Repack {
                    has_new_lexicon: true,
                    ..
                }
        )
    }
}

impl Editor<'_> {
    /// Starts a compaction in place of any other, unless that one is replacing the lexicon already.
    pub fn start_compaction(&mut self, cause: Cause) {
        if !(self.ledger.compaction.as_ref()).is_some_and(|stage| stage.is_renewing()) {
            let survey = Survey::new(self.ledger.lexicons.current().vocabulary());
            self.ledger.compaction = Some(Box::new(Stage::Survey(survey, cause)));
        }
    }

    /// Takes the running compaction one step further. A new lexicon may take up to `room` bytes.
    pub fn compact_some(&mut self, room: impl FnOnce() -> u64) {
        // Training takes long enough to be a step of its own.
        if self
            .ledger
            .lexicons
            .current_mut()
            .shelf
            .train_if_due(Training::Quick)
        {
            return;
        }
        let Some(stage) = self.ledger.compaction.take() else {
            return;
        };
        let lexicons = &mut self.ledger.lexicons;
        let vocabulary = lexicons.current().vocabulary();
        let next = match *stage {
            Stage::Survey(mut survey, cause) => Some(match survey.step(self.root) {
                true => Stage::Survey(survey, cause),
                false => Stage::Rank(Ranking::new(survey), cause),
            }),
            Stage::Rank(mut ranking, cause) => match ranking.step(vocabulary) {
                true => Some(Stage::Rank(ranking, cause)),
                false => self.decide(ranking, cause, room),
            },
            Stage::Seed(mut seeding) => Some(match seeding.step(vocabulary) {
                true => Stage::Seed(seeding),
                false => {
                    lexicons.current ^= 1;
                    *lexicons.current_mut() = seeding.lexicon;
                    Stage::Repack {
                        from: Vec::new(),
                        retired: Retired::default(),
                        has_new_lexicon: true,
                    }
                }
            }),
            Stage::Repack {
                from,
                has_new_lexicon,
                mut retired,
            } => match self.repack_some(&from, has_new_lexicon, &mut retired) {
                Some(from) => Some(Stage::Repack {
                    from,
                    has_new_lexicon,
                    retired,
                }),
                None => has_new_lexicon.then_some(Stage::Release),
            },
            Stage::Release => {
                let old = &mut lexicons.by_generation[lexicons.current ^ 1];
                let has_more = old.release_some();
                if !has_more {
                    let old = std::mem::take(old);
                    self.ledger.footprint.copied +=
                        old.vocabulary().copied_bytes + old.shared_bytes() as u64;
                }
                has_more.then_some(Stage::Release)
            }
        };
        self.ledger.compaction = next.map(Box::new);
    }

    /// What follows the survey.
    fn decide(
        &mut self,
        ranking: Ranking,
        cause: Cause,
        room: impl FnOnce() -> u64,
    ) -> Option<Stage> {
        let ledger = &mut *self.ledger;
        let is_wanted = cause == Cause::Request || ledger.is_worth_new_lexicon(&ranking);
        // A copy that shares most of the buckets would keep the old ones alive.
        let is_shared =
            cause != Cause::Request && 2 * ranking.shared_bytes() > ledger.footprint.bytes;
        let is_possible = !is_shared && ranking.live_bytes as u64 <= room();
        let entries = ledger.tally.entries;
        ledger.wear.note_survey(entries, is_wanted, is_possible);
        if is_wanted && is_possible {
            return Some(Stage::Seed(
                ranking.into_seeding(ledger.lexicons.current().successor(entries)),
            ));
        }
        (cause != Cause::Turnover).then_some(Stage::Repack {
            from: Vec::new(),
            retired: Retired::default(),
            has_new_lexicon: false,
        })
    }
}
