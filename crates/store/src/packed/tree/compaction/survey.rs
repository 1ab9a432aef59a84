//! How often a table's rows use each token, and the vocabulary that would suit them best.
//!
//! Millions of tokens cannot be sorted in one short step. So they are put into *bands* of about equal
//! frequency, eight to each doubling, and the new vocabulary takes them in a few sweeps, from the
//! highest bands down.

use std::ops::Range;

use triomphe::Arc;

use crate::packed::allocation::heap_bytes;
use crate::packed::bucket::ID_SIZES;
use crate::packed::lexicon::{Lexicon, TokenId, Vocabulary};
use crate::packed::tree::node::Child;

/// Each of these is about a fifth of a millisecond's work.
const BUCKETS_PER_STEP: usize = 128;
const TOKENS_PER_STEP: usize = 1 << 15;
const SEEDS_PER_STEP: usize = 1024;

const BANDS: usize = 256;

#[derive(Clone)]
pub struct Survey {
    /// For each id, how many rows have it. A snapshot of the table shares this.
    uses: Arc<Vec<u32>>,
    /// How many tokens there were at the start. Later ones are left out.
    tokens: usize,
    /// The gram whose bucket is next.
    from: Vec<u8>,
    shared_bytes: usize,
}

impl Survey {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        Self {
            uses: Arc::new(Vec::with_capacity(vocabulary.len())),
            tokens: vocabulary.len(),
            from: Vec::new(),
            shared_bytes: 0,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.uses)
    }

    /// True if there is more to do.
    pub fn step(&mut self, root: &Child) -> bool {
        let uses = Arc::make_mut(&mut self.uses);
        if uses.len() < self.tokens {
            uses.resize(self.tokens.min(uses.len() + TOKENS_PER_STEP), 0);
            return true;
        }
        let (mut path, mut bucket) = root.locate(&self.from);
        for _ in 0..BUCKETS_PER_STEP {
            self.shared_bytes += usize::from(root.is_shared_at(&path)) * bucket.heap_bytes();
            let next = root.advance(&mut path).inspect(|next| next.prefetch());
            bucket.for_each_id(|id| {
                if let Some(uses) = uses.get_mut(id as usize) {
                    *uses = uses.saturating_add(1);
                }
            });
            let Some(next) = next else { return false };
            bucket = next;
        }
        let (node, index) = root.separator_before(&path).expect("a bucket came before");
        self.from = node.separators.get(index);
        true
    }
}

/// The tokens of one band, and their rows.
#[derive(Clone, Copy, Default)]
struct Band {
    tokens: usize,
    rows: usize,
}

#[derive(Clone)]
pub struct Ranking {
    survey: Survey,
    next_id: usize,
    bands: Vec<Band>,
    /// What the rows' ids take today, beyond the shortest.
    id_bytes: usize,
    /// What the vocabulary gives to the tokens with no row, with one row, and with any.
    pub dead_bytes: usize,
    pub lone_bytes: usize,
    pub live_bytes: usize,
}

impl Ranking {
    pub fn new(survey: Survey) -> Self {
        Self {
            survey,
            next_id: 0,
            bands: vec![Band::default(); BANDS],
            id_bytes: 0,
            dead_bytes: 0,
            lone_bytes: 0,
            live_bytes: 0,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.survey.heap_bytes()
    }

    /// What the buckets take that a clone of the table shares.
    pub fn shared_bytes(&self) -> usize {
        self.survey.shared_bytes
    }

    /// True if there is more to do.
    pub fn step(&mut self, vocabulary: &Vocabulary) -> bool {
        let ids = self.next_id..self.survey.tokens.min(self.next_id + TOKENS_PER_STEP);
        self.next_id = ids.end;
        for id in ids {
            let uses = self.survey.uses[id];
            let cost = Vocabulary::cost_of(vocabulary.token(id as TokenId));
            let band = &mut self.bands[band_of(uses)];
            (band.tokens, band.rows) = (band.tokens + 1, band.rows + uses as usize);
            self.id_bytes += uses as usize * ID_SIZES.iter().filter(|&&ids| id >= ids).count();
            self.dead_bytes += usize::from(uses == 0) * cost;
            self.lone_bytes += usize::from(uses == 1) * cost;
            self.live_bytes += usize::from(uses > 0) * cost;
        }
        self.next_id < self.survey.tokens
    }

    /// How many bytes the rows would save if the most frequent tokens had the shortest ids.
    pub fn bytes_in_long_ids(&self) -> usize {
        let best = ID_SIZES.map(|ids| {
            let (band, left_out) = self.band_of_place(ids);
            let Band { tokens, rows } = self.bands[band];
            let below: usize = self.bands[..band].iter().map(|band| band.rows).sum();
            below + rows * left_out / tokens.max(1)
        });
        self.id_bytes.saturating_sub(best.iter().sum())
    }

    /// The band in which the `place` most frequent tokens end, and how many more it has.
    fn band_of_place(&self, place: usize) -> (usize, usize) {
        let mut tokens = 0;
        for band in (0..BANDS).rev() {
            tokens += self.bands[band].tokens;
            if tokens >= place {
                return (band, tokens - place);
            }
        }
        (0, 0)
    }

    pub fn into_seeding(self, lexicon: Lexicon) -> Seeding {
        // The band in which a size of id runs out gets a sweep of its own, after all above it.
        let [short, middle] = ID_SIZES.map(|ids| self.band_of_place(ids).0);
        let edges = [
            0,
            middle,
            middle + 1,
            short.max(middle + 1),
            short + 1,
            BANDS,
        ];
        let sweeps = edges.windows(2).map(|pair| pair[0]..pair[1]);
        Seeding {
            sweeps: sweeps
                .filter(|bands| !bands.is_empty() && lexicon.may_have_ids())
                .collect(),
            survey: self.survey,
            next_id: 0,
            lexicon,
        }
    }
}

#[derive(Clone)]
pub struct Seeding {
    survey: Survey,
    /// The bands of each sweep that is left. The last is under way.
    sweeps: Vec<Range<usize>>,
    next_id: usize,
    pub lexicon: Lexicon,
}

impl Seeding {
    pub fn heap_bytes(&self) -> usize {
        self.survey.heap_bytes() + self.lexicon.heap_bytes()
    }

    /// True if there is more to do.
    pub fn step(&mut self, old: &Vocabulary) -> bool {
        let Some(bands) = self.sweeps.last() else {
            return false;
        };
        let end = self.survey.tokens.min(self.next_id + TOKENS_PER_STEP);
        let mut seeds = 0;
        while self.next_id < end && seeds < SEEDS_PER_STEP {
            let (id, uses) = (self.next_id as TokenId, self.survey.uses[self.next_id]);
            self.next_id += 1;
            // The rest get their ids as they would in a fresh load, if token rows are chosen for them.
            if bands.contains(&band_of(uses)) && pays_for_id(old.token(id), uses) {
                self.lexicon.intern(old.token(id));
                seeds += 1;
            }
        }
        if self.next_id == self.survey.tokens {
            self.sweeps.pop();
            self.next_id = 0;
        }
        true
    }
}

fn pays_for_id(token: &[u8], uses: u32) -> bool {
    uses as usize * (token.len() + 1) >= Vocabulary::cost_of(token)
}

/// Counts below 16 have a band each.
#[inline]
fn band_of(uses: u32) -> usize {
    let doublings = (uses | 8).ilog2() - 3;
    (8 * doublings + (uses >> doublings)) as usize
}
