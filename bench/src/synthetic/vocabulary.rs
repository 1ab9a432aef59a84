//! Made-up words with the frequencies, lengths and letters of English ones.

use std::collections::HashSet;
use std::hint::select_unpredictable;

use fastrand::Rng;

use super::shape::Band;

pub const MAX_SPELLING_BYTES: usize = size_of::<Spelling>();
/// The commonest words are spelled whole and the rest as a stem and an ending, because a table of
/// millions of words would cost a cache miss each.
const WHOLE_WORDS: usize = 1024;
const STEMS: usize = 8192;
const ENDINGS: usize = 2048;
/// Stems have one length, and start no whole word, so that no two words are spelled alike.
const STEM_LETTERS: usize = 4;
/// The most letters of a `Piece`.
const MAX_LETTERS: usize = 7;
/// Each letter about as often as in English.
const VOWELS: &[u8] = b"eeeeeeeeeeeeaaaaaaaaoooooooiiiiiiiuuuyy";
const CONSONANTS: &[u8] = b"tttttttttnnnnnnnsssssssrrrrrrrhhhhhllllldddddccccmmmfffpppggwwbbvkxjqz";
/// The frequency curve is cut into `2^QUANTILE_BITS` equally likely stretches of ranks.
const QUANTILE_BITS: u32 = 11;

/// The share of a text that the word of this rank takes: Zipf's law, steeper past the core words.
pub fn frequency(rank: f64) -> f64 {
    const CORE_WORDS: f64 = 10_000.0;
    const SUM_TO_ONE: f64 = 0.1;
    SUM_TO_ONE / (rank + 1.5) / (1.0 + rank / CORE_WORDS).powf(0.6)
}

/// How many different words a text of so many tokens has.
pub fn words_in(tokens: u64) -> u32 {
    let mut words = 1.0;
    while tokens as f64 * frequency(words) >= 0.5 {
        words *= 1.001;
    }
    words.min((STEMS * ENDINGS) as f64) as u32
}

/// Letters, padding, and in the last byte how many letters there are.
type Piece = [u8; MAX_LETTERS + 1];

#[derive(Clone, Copy, Default)]
pub struct Spelling([Piece; 2]);

impl Spelling {
    /// Writes the word and a space, returns their length, and scribbles on what follows.
    #[inline]
    pub fn write(&self, out: &mut [u8]) -> usize {
        let mut len = 0;
        for piece in self.0 {
            out[len..][..piece.len()].copy_from_slice(&piece);
            len += usize::from(piece[MAX_LETTERS]);
        }
        out[len] = b' ';
        len + 1
    }
}

pub struct Vocabulary {
    words: u32,
    /// The whole words and then the stems.
    starts: Vec<Piece>,
    /// The last is empty, for the whole words.
    endings: Vec<Piece>,
    /// The rank at which each stretch starts, and then the number of words.
    quantiles: Vec<u32>,
}

impl Vocabulary {
    pub fn new(words: u32, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut taken = HashSet::new();
        let mut starts = Vec::new();
        while starts.len() < WHOLE_WORDS + STEMS {
            let start = match starts.len() {
                // Rarer words are longer.
                rank @ ..WHOLE_WORDS => word(1.2 + 0.47 * (rank as f64 + 2.0).log2(), &mut rng),
                _ => letters(STEM_LETTERS, &mut rng),
            };
            if taken.insert(start[..STEM_LETTERS].to_vec()) {
                starts.push(start);
            }
        }
        let mut endings = Vec::new();
        while endings.len() < ENDINGS {
            let ending = word(4.0, &mut rng);
            if !endings.contains(&ending) {
                endings.push(ending);
            }
        }
        endings.push(Piece::default());

        let mut sum = 0.0;
        let running_sums = (0..words).map(|rank| {
            sum += frequency(rank.into());
            sum
        });
        let running_sums: Vec<f64> = running_sums.collect();
        let quantiles = (0..=1 << QUANTILE_BITS).map(|stretch| {
            let share = f64::from(stretch) / f64::from(1 << QUANTILE_BITS);
            running_sums.partition_point(|&below| below <= sum * share) as u32
        });
        Self {
            words,
            starts,
            endings,
            quantiles: quantiles.collect(),
        }
    }

    /// The rank of the word at `place` among a context's continuations.
    ///
    /// Each place draws from its own part of the frequency curve and is then moved up by the
    /// places before it. So ranks rise with places, and no two siblings get the same word.
    #[inline]
    pub fn pick(&self, place: u32, band: &Band, random: u32) -> u32 {
        const WITHIN_BITS: u32 = u32::BITS - QUANTILE_BITS;
        let point = ((u64::from(place) << 32 | u64::from(random)) * u64::from(band.share)) >> 32;
        let stretch = (point >> WITHIN_BITS) as usize;
        let (low, high) = (self.quantiles[stretch], self.quantiles[stretch + 1]);
        let within = (point % (1 << WITHIN_BITS) * u64::from(high - low)) >> WITHIN_BITS;
        (low + within as u32).min(self.words - band.siblings) + place
    }

    #[inline]
    pub fn spell(&self, rank: u32) -> Spelling {
        let rank = rank as usize;
        let stem = rank % STEMS;
        let ending = (rank / STEMS + stem * 613) % ENDINGS;
        // Which kind comes next cannot be predicted, so both are worked out.
        let (start, ending) = select_unpredictable(
            rank < WHOLE_WORDS,
            (rank, ENDINGS),
            (WHOLE_WORDS + stem, ending),
        );
        Spelling([self.starts[start], self.endings[ending]])
    }
}

/// About `usual_len` letters.
fn word(usual_len: f64, rng: &mut Rng) -> Piece {
    let len = (usual_len * (0.25 + 0.75 * (rng.f64() + rng.f64()))).round() as usize;
    letters(len.clamp(1, MAX_LETTERS), rng)
}

/// Vowels and consonants mostly alternate.
fn letters(len: usize, rng: &mut Rng) -> Piece {
    let mut piece = Piece::default();
    piece[MAX_LETTERS] = len as u8;
    let mut vowel = rng.u8(..4) == 0;
    for letter in &mut piece[..len] {
        let choices = if vowel { VOWELS } else { CONSONANTS };
        *letter = choices[rng.usize(..choices.len())];
        vowel = rng.u8(..100) < if vowel { 15 } else { 60 };
    }
    piece
}
