//! Merges runs in a tree of losers, with offset-value coding (Conner 1977).
//!
//! ```text
//! code: 127 - column number: 8 bits | that column: 104 bits | run: 16 bits
//! ```
//!
//! A gram's code holds the first column in which it differs from the gram that last beat it. Two
//! grams that meet in the tree were beaten by the same one, so the lower code wins, and the
//! loser's stays right. Only equal codes need a look at the grams, and a prefix that many grams
//! share is never compared again. Front coding gives each new entry's column for nothing.

use std::hint::select_unpredictable;

use ngram_store::{Value, ValueKind};

use super::column::{self, Padded, WIDTH};
use super::run::{self, Cursor, GramBuffer, Run};
use crate::Result;

const RUN_BITS: u32 = 16;
const RANK_SHIFT: u32 = 120;
const FIRST_COLUMN: usize = 127;
/// The rank of a gram equal to the one that beat it.
const REPEAT: usize = 0;
/// The rank of a run that has ended.
const ENDED: usize = 255;

/// Each distinct gram of some runs once, ascending.
#[derive(Clone)]
pub struct Merge {
    kind: ValueKind,
    cursors: Vec<Cursor>,
    /// The winner, then each node's loser. Node `n` has the children `2n` and `2n + 1`.
    tree: Vec<u128>,
    gram: Box<GramBuffer>,
    len: usize,
    shared: usize,
    number: u64,
    bytes: Vec<u8>,
}

impl Merge {
    /// Stands before the first entry. Of equal grams, that of the earlier run counts as earlier.
    pub fn new(runs: &[Run], kind: ValueKind) -> Result<Self> {
        assert!(runs.len() <= 1 << RUN_BITS);
        let leaves = runs.len().next_power_of_two();
        let cursors = runs.iter().map(|run| Cursor::new(run.clone(), kind));
        let mut merge = Self {
            kind,
            cursors: cursors.collect(),
            tree: vec![0; leaves],
            gram: Box::new([0; _]),
            len: 0,
            shared: 0,
            number: 0,
            bytes: Vec::new(),
        };
        let mut winners = vec![ended(0); 2 * leaves];
        for (run, cursor) in merge.cursors.iter_mut().enumerate() {
            winners[leaves + run] = next_code(cursor, run)?;
        }
        for node in (1..leaves).rev() {
            (winners[node], merge.tree[node]) =
                play(&merge.cursors, winners[2 * node], winners[2 * node + 1]);
        }
        merge.tree[0] = winners[1];
        Ok(merge)
    }

    #[inline]
    pub fn gram(&self) -> Padded<'_> {
        Padded {
            buffer: &self.gram[..],
            len: self.len,
        }
    }

    /// How many bytes the gram shares with the one before.
    #[inline]
    pub fn shared(&self) -> usize {
        self.shared
    }

    #[inline]
    pub fn value(&self) -> Value<'_> {
        run::unpack(self.kind, self.number, &self.bytes)
    }

    pub fn fraction_done(&self) -> f64 {
        let progress = self.cursors.iter().map(Cursor::progress);
        match progress.fold((0, 0), |sum, run| (sum.0 + run.0, sum.1 + run.1)) {
            (_, 0) => 1.0,
            (done, all) => done as f64 / all as f64,
        }
    }

    /// Moves to the next gram, and returns whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let mut winner = self.tree[0];
        if rank(winner) == ENDED {
            return Ok(false);
        }
        let cursor = &self.cursors[run_of(winner)];
        let gram = cursor.gram();
        let shared = self.gram().shared(gram, depth(winner));
        column::copy(gram.buffer, &mut self.gram[..], gram.len);
        (self.len, self.shared) = (gram.len, shared);
        let mut value = cursor.value();
        loop {
            let (number, bytes) = run::pack(value);
            self.number = number;
            if self.kind == ValueKind::Bytes {
                bytes.clone_into(&mut self.bytes);
            }
            winner = self.replace_winner(run_of(winner))?;
            if rank(winner) != REPEAT {
                return Ok(true);
            }
            let later = self.cursors[run_of(winner)].value();
            value = run::combine(self.gram().bytes(), self.value(), later)?;
        }
    }

    #[inline]
    fn replace_winner(&mut self, run: usize) -> Result<u128> {
        let mut winner = next_code(&mut self.cursors[run], run)?;
        let tree = &mut self.tree[..];
        let mut node = (tree.len() + run) / 2;
        while node > 0 {
            (winner, tree[node]) = play(&self.cursors, winner, tree[node]);
            node /= 2;
        }
        tree[0] = winner;
        Ok(winner)
    }
}

#[inline]
fn code(depth: usize, column: u128, run: usize) -> u128 {
    ((FIRST_COLUMN - depth / WIDTH) as u128) << RANK_SHIFT | column << RUN_BITS | run as u128
}

fn ended(run: usize) -> u128 {
    (ENDED as u128) << RANK_SHIFT | run as u128
}

#[inline]
fn rank(code: u128) -> usize {
    (code >> RANK_SHIFT) as usize
}

/// Where the code's column starts in its gram.
#[inline]
fn depth(code: u128) -> usize {
    (FIRST_COLUMN - rank(code)) * WIDTH
}

#[inline]
fn run_of(code: u128) -> usize {
    usize::from(code as u16)
}

#[inline(always)]
fn next_code(cursor: &mut Cursor, run: usize) -> Result<u128> {
    Ok((cursor.advance()?).map_or(ended(run), |(depth, column)| code(depth, column, run)))
}

/// Returns the winner's code and the loser's.
#[inline]
fn play(cursors: &[Cursor], a: u128, b: u128) -> (u128, u128) {
    let low = select_unpredictable(a < b, a, b);
    let high = a ^ b ^ low;
    if (a ^ b) >> RUN_BITS != 0 || matches!(rank(a), REPEAT | ENDED) {
        return (low, high);
    }
    break_tie(cursors, low, high)
}

#[inline]
fn break_tie(cursors: &[Cursor], early: u128, late: u128) -> (u128, u128) {
    let mut depth = depth(early);
    let mut column = early >> RUN_BITS;
    while !column::is_last(column) {
        depth += WIDTH;
        column = cursors[run_of(early)].gram().column(depth);
        let other = cursors[run_of(late)].gram().column(depth);
        if column != other {
            let (winner, loser, column) =
                select_unpredictable(column < other, (early, late, other), (late, early, column));
            return (winner, code(depth, column, run_of(loser)));
        }
    }
    (early, run_of(late) as u128)
}
