//! What a Kneser-Ney model keeps about each gram, and about all of them. All of it is counts, so
//! that learning one more sentence can update it exactly. docs/model.md gives the formulas.

mod record;
mod totals;

pub(crate) use record::count_in;

pub use totals::Totals;

/// The largest number that a model keeps. It leaves room to add a gram's numbers up in 64 bits.
pub const MAX_NUMBER: u64 = (1 << 56) - 1;

/// All that a model knows about one gram.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Statistics {
    /// How often the gram was seen.
    pub count: u64,
    /// The count, if the gram has the model's order or begins with the start marker, and otherwise
    /// how many distinct tokens were seen before it. The start marker alone has 0.
    pub adjusted: u64,
    /// The grams that are this one and one token more.
    pub continuations: Continuations,
}

/// A summary of the adjusted counts of the grams that continue one context.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Continuations {
    /// How many have an adjusted count of 1, of 2, and of 3 or more.
    pub by_count: [u64; 3],
    /// How far the adjusted counts pass 3, in all. Keeping this in place of their sum means that no
    /// record, however it was made, can claim more continuations than its sum allows.
    pub surplus: u64,
}

impl Statistics {
    /// Whether every number is at most [`MAX_NUMBER`].
    #[inline]
    pub fn is_within_limits(&self) -> bool {
        self.width() <= MAX_NUMBER.count_ones() as usize
    }

    /// How many bits the largest number has.
    #[inline]
    fn width(&self) -> usize {
        let all = self.numbers().iter().fold(0, |all, number| all | number);
        (u64::BITS - all.leading_zeros()) as usize
    }

    #[inline]
    fn numbers(&self) -> [u64; 6] {
        let Continuations { by_count, surplus } = self.continuations;
        let [once, twice, more] = by_count;
        [self.count, self.adjusted, once, twice, more, surplus]
    }

    const fn from_numbers([count, adjusted, once, twice, more, surplus]: [u64; 6]) -> Self {
        let by_count = [once, twice, more];
        Self {
            count,
            adjusted,
            continuations: Continuations { by_count, surplus },
        }
    }
}

impl Continuations {
    /// What stands in a gram that nothing can follow, because it has the model's order or ends a
    /// sentence. It is never read. It gives every gram that was seen once the same record, and a
    /// table stores that record for nothing.
    pub const UNUSED: Self = Self {
        by_count: [1, 0, 0],
        surplus: 0,
    };

    /// The sum of the adjusted counts.
    #[inline]
    pub const fn sum(&self) -> u64 {
        self.by_count[0] + 2 * self.by_count[1] + 3 * self.by_count[2] + self.surplus
    }

    /// Takes in a continuation with this adjusted count. One of 0 is none.
    #[inline]
    pub fn add(&mut self, adjusted: u64) {
        if adjusted > 0 {
            self.by_count[adjusted.min(3) as usize - 1] += 1;
            self.surplus = self.surplus.saturating_add(adjusted.saturating_sub(3));
        }
    }

    /// The reverse of [`Self::add`]. A client's chunks may hold a gram that its context does not
    /// know of, so nothing goes below 0.
    pub fn remove(&mut self, adjusted: u64) {
        if adjusted > 0 {
            let alike = &mut self.by_count[adjusted.min(3) as usize - 1];
            *alike = alike.saturating_sub(1);
            self.surplus = self.surplus.saturating_sub(adjusted.saturating_sub(3));
        }
    }
}
