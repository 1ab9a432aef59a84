//! Cutting text into the grams of a table whose product of `count / total` is highest: `SEGMENT`.
//!
//! A text is first cut into *units*, which no piece ends inside: a character, a byte that is no part
//! of one, or a run of Latin letters and digits. The best way to the end of each unit follows from
//! the best ways to those before it (Viterbi 1967).

use std::ops::Range;

use foldhash::HashMap;

use crate::job::Outlook;
use crate::language::count_of;
use crate::limits::{MAX_GRAM_BYTES, MAX_SEGMENT_BYTES};
use crate::{Error, Result, Step, ValueKind};

/// How many units are looked up together. It bounds the memory for their entries.
const UNITS_AT_ONCE: usize = 512;

/// Some texts, each cut into pieces that join to it.
pub struct Segments<'t> {
    texts: &'t [&'t [u8]],
    units: Vec<Unit>,
    /// The units of each text.
    ranges: Vec<Range<usize>>,
}

struct Unit {
    /// Where it starts in its text.
    start: u32,
    /// Where it starts, and where its text ends, as the table spells them.
    spelled: Range<u32>,
    /// The best way to cut the text up to this unit's end: its score, and its last piece's first unit.
    score: f64,
    piece_start: u32,
}

impl<'t> Segments<'t> {
    /// Cuts texts by a table's counts, as they are at `now`.
    pub fn new(table: Outlook, texts: &'t [&'t [u8]], now: u64) -> Result<Self> {
        let schema = table.written().schema();
        schema.check_not_frozen()?;
        if schema.values != ValueKind::Int {
            return Err(Error::NeedsCounts("SEGMENT"));
        } else if schema.ids.is_some() {
            return Err(Error::NeedsExactGrams("SEGMENT"));
        }
        Self::check_size(texts)?;
        let mut segments = Self {
            texts,
            units: Vec::new(),
            ranges: Vec::new(),
        };
        let spelled = segments.find_units(schema.preparation.has(Step::Lowercase));
        // For each place where a unit ends, the number of the unit after it.
        let mut unit_after = vec![0; spelled.len() + 1];
        for (unit, number) in segments.units.iter().zip(0..) {
            unit_after[unit.spelled.start as usize] = number;
        }
        unit_after[spelled.len()] = segments.units.len() as u32;

        let log_total = (table.written().stats().total.max(1) as f64).ln();
        let score_of = |count: i64| (count.max(1) as f64).ln() - log_total;
        let (mut singles, mut entries) = (Singles::default(), Vec::new());
        for first in (0..segments.units.len()).step_by(UNITS_AT_ONCE) {
            let block = first..segments.units.len().min(first + UNITS_AT_ONCE);
            let start_of = |unit: usize| {
                (segments.units.get(unit)).map_or(spelled.len(), |unit| unit.spelled.start as usize)
            };
            let alone = block
                .clone()
                .map(|unit| &spelled[start_of(unit)..start_of(unit + 1)]);
            let scores = singles.scores(alone, |units, scores| {
                table.get_many(units, now, |entry| {
                    scores.push(score_of(count_of(entry.map(|entry| entry.value))))
                });
            });

            let units = &segments.units[block.clone()];
            let rest = |Unit {
                            spelled: Range { start, end },
                            ..
                        }: &Unit| {
                &spelled[*start as usize..(*end as usize).min(*start as usize + MAX_GRAM_BYTES)]
            };
            let end_of = |index: usize, len: usize| {
                unit_after[units[index].spelled.start as usize + len] as usize
            };
            table.for_each_prefix(
                &Vec::from_iter(units.iter().map(rest)),
                now,
                |index, len| end_of(index, len) > first + index + 1,
                |index, len, count| {
                    entries.extend((count > 0).then(|| (first + index, end_of(index, len), count)))
                },
            );
            entries.sort_by_key(|&(start, ..)| start);
            let mut entries = entries.drain(..).peekable();
            for (start, score) in block.zip(scores) {
                segments.offer(start..start + 1, score);
                while let Some((_, end, count)) = entries.next_if(|entry| entry.0 == start) {
                    segments.offer(start..end, score_of(count));
                }
            }
        }
        Ok(segments)
    }

    /// Refuses texts that are too long for one call.
    pub fn check_size(texts: &[&[u8]]) -> Result<()> {
        match texts.iter().map(|text| text.len()).sum() {
            ..=MAX_SEGMENT_BYTES => Ok(()),
            _ => Err(Error::TooMuchText),
        }
    }

    /// Each text's pieces.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = Vec<&'t [u8]>> {
        self.texts.iter().zip(&self.ranges).map(|(&text, units)| {
            let (mut pieces, mut rest, mut end) = (Vec::new(), text, units.end);
            while end > units.start {
                end = self.units[end - 1].piece_start as usize;
                pieces.extend(rest.split_off(self.units[end].start as usize..));
            }
            pieces.reverse();
            pieces
        })
    }

    /// Returns all the texts end to end, as the table spells them.
    fn find_units(&mut self, lowercase: bool) -> Vec<u8> {
        let mut spelled = Vec::with_capacity(self.texts.iter().map(|text| text.len()).sum());
        for text in self.texts {
            let (first, mut start) = (self.units.len(), 0);
            let mut begin_unit = |start: usize, spelled: &[u8]| {
                self.units.push(Unit {
                    start: start as u32,
                    spelled: spelled.len() as u32..0,
                    score: f64::NEG_INFINITY,
                    piece_start: 0,
                });
            };
            for chunk in text.utf8_chunks() {
                let mut is_in_run = false;
                for (at, char) in chunk.valid().char_indices() {
                    if !(std::mem::replace(&mut is_in_run, is_latin(char)) && is_in_run) {
                        begin_unit(start + at, &spelled);
                    }
                    let mut spell =
                        |char: char| spelled.extend(char.encode_utf8(&mut [0; 4]).bytes());
                    match lowercase {
                        true => char.to_lowercase().for_each(spell),
                        false => spell(char),
                    }
                }
                start += chunk.valid().len();
                for &byte in chunk.invalid() {
                    begin_unit(start, &spelled);
                    spelled.push(byte);
                    start += 1;
                }
            }
            (self.units[first..].iter_mut())
                .for_each(|unit| unit.spelled.end = spelled.len() as u32);
            self.ranges.push(first..self.units.len());
        }
        spelled
    }

    /// Takes these units as one piece, if that is the best way so far to the end of the last.
    #[inline]
    fn offer(&mut self, piece: Range<usize>, score: f64) {
        let before = match self.units[piece.start].start {
            0 => 0.0,
            _ => self.units[piece.start - 1].score,
        };
        let last = &mut self.units[piece.end - 1];
        if before + score > last.score {
            (last.score, last.piece_start) = (before + score, piece.start as u32);
        }
    }
}

/// The score of each distinct unit as a piece by itself. A common character starts so many entries
/// that its own is often buckets away from the longer ones, so it is looked up apart, and only once.
#[derive(Default)]
struct Singles<'a> {
    numbers: HashMap<&'a [u8], usize>,
    scores: Vec<f64>,
}

impl<'a> Singles<'a> {
    /// `look_up` appends the score of each unit that it is given.
    fn scores(
        &mut self,
        units: impl Iterator<Item = &'a [u8]>,
        look_up: impl FnOnce(&[&[u8]], &mut Vec<f64>),
    ) -> Vec<f64> {
        let mut new = Vec::new();
        let numbers = Vec::from_iter(units.map(|unit| {
            *self.numbers.entry(unit).or_insert_with(|| {
                new.push(unit);
                self.scores.len() + new.len() - 1
            })
        }));
        look_up(&new, &mut self.scores);
        numbers
            .into_iter()
            .map(|number| self.scores[number])
            .collect()
    }
}

/// Whether a character is a Latin letter or a digit, of either width.
#[inline]
fn is_latin(char: char) -> bool {
    match char {
        '×' | '÷' => false,
        'À'..='ɏ' | 'Ḁ'..='ỿ' | '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ' => true,
        _ => char.is_ascii_alphanumeric(),
    }
}
