//! Random grams of the shapes that stress different parts of a bucket.

use fastrand::Rng;

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// Few distinct bytes, the extremes among them: prefixes of one another, and the empty gram.
    Dense,
    /// Words of a small vocabulary, which a codebook shortens.
    Words,
    /// Any bytes, which a codebook would lengthen.
    Noise,
    /// Long shared prefixes, around and past what a row can say exactly.
    Long,
    /// All of the above.
    Mixed,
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
