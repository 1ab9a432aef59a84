//! Reading token rows in order.

use std::ops::ControlFlow;

use super::head::{self, NO_VALUE, ONE, RECORD_OF_ONE, SMALL, SmallLen, VALUE, WIDE, WIDE_LEN};
use super::rows::Rows;
use super::{MAX_DEPTH, View, tokens_of};
use crate::Tokens;
use crate::bytes::array_at;
use crate::packed::block::Block;
use crate::packed::lexicon::{TokenId, Vocabulary};
use crate::packed::record::{NEVER, Record};

/// A cut may move this fraction of the rows from the middle, to come before a shorter gram.
const CUT_LEEWAY: usize = 16;

/// One row, put together from its columns.
#[derive(Clone, Copy, Default)]
pub struct TokenRow<'a> {
    pub depth: usize,
    pub id: TokenId,
    /// If there are these bytes, the id means nothing.
    pub literal: Option<&'a [u8]>,
    pub record: Option<Record<'a>>,
}

#[inline(always)]
pub fn all_rows(bucket: &[u8]) -> impl Iterator<Item = TokenRow<'_>> {
    let view = View::of(bucket);
    let (highs, smalls, mut literals) = (view.highs(), view.smalls(), view.literals());
    let (mut high, mut small) = (0, 0);
    let mut wide_records = wide_records(view);
    let rows = view.heads[..view.extent.rows].iter().zip(view.lows());
    rows.map(
        #[inline(always)]
        move |(&head, &low)| {
            let id = head::id_of(head, low, array_at(highs, high));
            high += head::highs_len(head);
            let record = match head & VALUE {
                NO_VALUE => None,
                WIDE => wide_records.next(),
                kind => {
                    let record = head::short_record(kind, &smalls[small..], view.small_len);
                    small += usize::from(kind == SMALL) * view.small_len as usize;
                    Some(record)
                }
            };
            TokenRow {
                depth: head::depth_of(head),
                id,
                literal: head::literal_len(id).and_then(|len| literals.split_off(..len)),
                record,
            }
        },
    )
}

#[inline(always)]
fn wide_records(view: View<'_>) -> impl Iterator<Item = Record<'_>> {
    let mut wides = view.wides();
    (view.wide_lens()[..view.extent.wide_rows].iter()).map(move |&len| {
        let record = head::wide_record(len, wides);
        wides = &wides[usize::from(len & WIDE_LEN)..];
        record
    })
}

/// The rows from the root to the one last read, which are spelled out only when asked for.
struct Trail<'a> {
    vocabulary: &'a Vocabulary,
    tokens: Tokens,
    ids: [TokenId; MAX_DEPTH],
    /// Those of the rows that are literal. The others' places are out of date.
    literals: [&'a [u8]; MAX_DEPTH],
    len: usize,
    /// How many of the ids the gram in the buffer starts with.
    spelled: usize,
    /// `lens[n]` is the length of the first `n` tokens of the gram in the buffer.
    lens: [usize; MAX_DEPTH + 1],
}

impl<'a> Trail<'a> {
    #[inline(always)]
    fn new(bucket: &[u8], vocabulary: &'a Vocabulary) -> Self {
        Self {
            vocabulary,
            tokens: tokens_of(bucket),
            ids: [0; MAX_DEPTH],
            literals: [&[]; MAX_DEPTH],
            len: 0,
            spelled: 0,
            lens: [0; MAX_DEPTH + 1],
        }
    }

    #[inline(always)]
    fn go_to(&mut self, row: &TokenRow<'a>) {
        debug_assert!(row.depth <= self.len, "a row's parent comes before it");
        self.ids[row.depth] = row.id;
        if let Some(bytes) = row.literal {
            self.literals[row.depth] = bytes;
        }
        self.len = row.depth + 1;
        self.spelled = self.spelled.min(row.depth);
    }

    #[inline(always)]
    fn literal(&self, depth: usize) -> Option<&'a [u8]> {
        head::literal_len(self.ids[depth]).map(|_| self.literals[depth])
    }

    /// `gram` must be as the last call left it.
    #[inline(always)]
    fn spell(&mut self, gram: &mut Vec<u8>) {
        gram.truncate(self.lens[self.spelled]);
        for depth in self.spelled..self.len {
            if let Some(bytes) = self.literal(depth) {
                gram.extend_from_slice(bytes);
            } else {
                if self.tokens == Tokens::Words && depth > 0 {
                    gram.push(b' ');
                }
                self.vocabulary.spell(self.ids[depth], gram);
            }
            self.lens[depth + 1] = gram.len();
        }
        self.spelled = self.len;
    }
}

/// See [`crate::packed::bucket::Bucket::read`].
#[inline(always)]
pub fn read<'a, S, B>(
    bucket: &'a [u8],
    vocabulary: &Vocabulary,
    gram: &mut Vec<u8>,
    state: &mut S,
    wanted: impl Fn(&S, Record) -> bool,
    mut each: impl FnMut(&mut S, &[u8], Record<'a>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let mut trail = Trail::new(bucket, vocabulary);
    for row in all_rows(bucket) {
        trail.go_to(&row);
        if let Some(record) = row.record.filter(|&record| wanted(state, record)) {
            trail.spell(gram);
            each(state, gram, record)?;
        }
    }
    ControlFlow::Continue(())
}

#[inline(always)]
pub fn for_each_id(bucket: &[u8], mut each: impl FnMut(TokenId)) {
    let view = View::of(bucket);
    let mut highs = view.highs();
    for (&head, &low) in view.heads[..view.extent.rows].iter().zip(view.lows()) {
        let id = head::id_of(head, low, array_at(highs, 0));
        if head::literal_len(id).is_none() {
            each(id);
        }
        highs = &highs[head::highs_len(head)..];
    }
}

pub fn columns_if_all_have_ids(bucket: &[u8]) -> Option<[&[u8]; 6]> {
    let View {
        extent,
        small_len,
        heads: mut rest,
    } = View::of(bucket);
    let [columns @ .., literals] = extent
        .columns()
        .map(|len| rest.split_off(..len).unwrap_or_default());
    // A literal of no bytes can only be the first row.
    let starts_with_id = all_rows(bucket).next()?.literal.is_none();
    (starts_with_id && literals.is_empty() && small_len == SmallLen::One).then_some(columns)
}

pub fn for_each_record(bucket: &[u8], mut each: impl FnMut(Record)) {
    let view = View::of(bucket);
    if (view.heads[..view.extent.rows].iter()).any(|head| head & VALUE == ONE) {
        each(RECORD_OF_ONE);
    }
    for value in view.smalls()[..view.extent.small_bytes].chunks(view.small_len as usize) {
        let deadline = NEVER;
        each(Record { value, deadline });
    }
    wide_records(view).for_each(each);
}

/// The two halves of a bucket, each with its gram next to the cut. `None` if no entry ends near
/// the middle.
pub fn cut_in_two(bucket: &[u8], vocabulary: &Vocabulary) -> Option<[(Vec<u8>, Block); 2]> {
    let view = View::of(bucket);
    let (middle, leeway) = (view.extent.rows / 2, view.extent.rows / CUT_LEEWAY);
    let cut = (middle - leeway..=middle + leeway)
        .filter(|&row| row > 0 && view.heads[row - 1] & VALUE != NO_VALUE)
        .min_by_key(|&row| (head::depth_of(view.heads[row]), row.abs_diff(middle)))?;

    let (mut trail, mut rows, mut gram) = (
        Trail::new(bucket, vocabulary),
        Rows::new(view.small_len),
        Vec::new(),
    );
    let mut rest = all_rows(bucket);
    for row in rest.by_ref().take(cut) {
        trail.go_to(&row);
        rows.push_row(row);
    }
    trail.spell(&mut gram);
    let lower = (gram.clone(), rows.to_block(bucket[0]));

    // The upper half starts with the rows that lead to its first entry.
    let first = rest.find(|row| {
        trail.go_to(row);
        row.record.is_some()
    })?;
    trail.spell(&mut gram);
    rows.extent = Default::default();
    for depth in 0..first.depth {
        rows.push_row(TokenRow {
            depth,
            id: trail.ids[depth],
            literal: trail.literal(depth),
            record: None,
        });
    }
    for row in [first].into_iter().chain(rest) {
        rows.push_row(row);
    }
    Some([lower, (gram, rows.to_block(bucket[0]))])
}

/// Panics unless the header agrees with the rows, and every row is an entry or leads to one.
#[cfg(test)]
pub fn audit(bucket: &[u8]) {
    let (mut again, mut last) = (Rows::new(View::of(bucket).small_len), None::<TokenRow>);
    for row in all_rows(bucket) {
        match last {
            None => assert_eq!(row.depth, 0),
            Some(last) if last.record.is_none() => assert_eq!(row.depth, last.depth + 1),
            Some(last) => assert!(row.depth <= last.depth + 1),
        }
        again.push_row(row);
        last = Some(row);
    }
    assert!(last.is_none_or(|last| last.record.is_some()));
    assert_eq!(again.extent, View::of(bucket).extent);
    assert!(bucket.len() >= again.extent.least_len());
}
