//! Random grams of the shapes that stress different parts of a bucket.

use fastrand::Rng;

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// Few distinct bytes, the extremes among them: prefixes of one another, and the empty gram.
    Dense,
    /// Words made of a few syllables.
    Words,
    /// Random numbers, which a codebook shortens and a vocabulary does not.
    Digits,
    /// Two random words, which look like a bigram and never come again.
    UniqueWords,
    /// Any bytes, which a codebook would lengthen.
    Noise,
    /// Long shared prefixes, around and past what a row can say exactly.
    Long,
    /// All of the above.
    Mixed,
    /// Words, some much more frequent than others, which suit token rows. Each topic has its own.
    Phrases { topic: u8 },
    /// The same with characters of one to four bytes.
    Characters,
    /// Phrases and characters, and now and then one that token rows must refuse or take care with.
    Unruly,
}

impl Shape {
    pub fn gram(self, rng: &mut Rng) -> Vec<u8> {
        match self {
            Self::Dense => (0..rng.usize(..10))
                .map(|_| [0, 1, b'a', 0xff][rng.usize(..4)])
                .collect(),
            Self::Words => (0..rng.usize(1..5))
                .map(|_| word(rng))
                .collect::<Vec<_>>()
                .join(&b' '),
            Self::Digits => rng.u64(..).to_string().into(),
            Self::UniqueWords => format!("user{:x} item{:x}", rng.u64(..), rng.u64(..)).into(),
            Self::Noise => (0..rng.usize(..24)).map(|_| rng.u8(..)).collect(),
            Self::Long => {
                let prefix = vec![b'p'; [200, 220, 250, 256, 604, 1015][rng.usize(..6)]];
                [prefix, Self::Dense.gram(rng)].concat()
            }
            Self::Mixed => {
                let shapes = [
                    Self::Dense,
                    Self::Words,
                    Self::Words,
                    Self::Noise,
                    Self::Long,
                ];
                shapes[rng.usize(..shapes.len())].gram(rng)
            }
            Self::Phrases { topic } => phrase(rng.usize(1..=5), topic, rng),
            Self::Characters => characters(rng.usize(1..=5), rng),
            Self::Unruly => unruly(rng),
        }
    }
}

fn word(rng: &mut Rng) -> Vec<u8> {
    let parts = [
        "the",
        "ing",
        "北",
        "京",
        "a",
        "tion",
        "\0\0",
        "of\0",
        "international",
    ];
    (0..rng.usize(1..4))
        .flat_map(|_| parts[rng.usize(..parts.len())].bytes())
        .collect()
}

/// A rank below `2^bits`, where each doubling of ranks is as likely as any other.
fn zipf(bits: u32, rng: &mut Rng) -> u32 {
    let highest = 1 << rng.u32(..=bits);
    rng.u32(..highest)
}

/// Words are prefixes of one another, and lie on both sides of the longest that fits a cell.
fn phrase(words: usize, topic: u8, rng: &mut Rng) -> Vec<u8> {
    let word = |place| {
        // Few first words, so that grams have many relatives, as n-grams do.
        let rank = zipf(if place + 1 < words { 3 } else { 10 }, rng);
        let ending = ["", "ish", "-ization", "-internationalization"][rank as usize % 7 % 4];
        format!("{}{rank:o}{ending}", char::from(b'a' + topic))
    };
    (0..words).map(word).collect::<Vec<_>>().join(" ").into()
}

fn characters(len: usize, rng: &mut Rng) -> Vec<u8> {
    let character = |place| {
        let rank = zipf(if place + 1 < len { 3 } else { 9 }, rng);
        let first = [0x4e00, 0x1_0000, 0][rank as usize % 3];
        char::from_u32(first + rank * 67).unwrap()
    };
    (0..len).map(character).collect::<String>().into()
}

fn unruly(rng: &mut Rng) -> Vec<u8> {
    let len = if rng.u16(..600) == 0 {
        rng.usize(7..20)
    } else {
        rng.usize(1..=5)
    };
    let mut gram = if rng.bool() {
        phrase(len, 0, rng)
    } else {
        characters(len, rng)
    };
    let at = rng.usize(..=gram.len());
    let strange: [&[u8]; 8] = [
        b" ",
        b"  ",
        b"!",
        b"\xff",
        b"\xe4",
        b"\t",
        b"\0",
        &[b'x'; 130],
    ];
    match rng.u16(..600) {
        0..20 => drop(gram.splice(at..at, strange[rng.usize(..3)].to_vec())),
        20..22 => drop(gram.splice(at..at, strange[rng.usize(3..8)].to_vec())),
        22 => gram.truncate(at),
        _ => {}
    }
    gram
}
