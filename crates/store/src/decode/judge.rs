//! How likely each of some tokens is after each of some contexts. The answers are those of `SCORE`.
//!
//! Every method fills a grid, with a row for each context and a column for each token. A row follows
//! from that of the next shorter context, so the rows of one order are looked up together.

use super::contexts::{Contexts, Questions, Spelling};
use super::lattice::{Lattice, Token};
use crate::frozen::{UNITS, Weights};
use crate::job::Outlook;
use crate::language::Backoff;
use crate::model::{Blend, Estimate, Kind, Mixture, Part, Smoothing, log10};
use crate::statistics::Statistics;

/// What scores the tokens of a search.
pub enum Judge<'a> {
    /// One model, or several.
    Models(&'a Mixture<'a>),
    /// Stupid Backoff on a table's counts, as they are at `now`.
    Counts {
        counts: Outlook<'a>,
        now: u64,
        backoff: Backoff,
    },
}

/// One token after one history.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub log10: f64,
    /// How many of the last tokens, this one included, can bear on any later score.
    pub remembered: usize,
}

/// What the longest gram that was found says of a token: a live model's probability, or else a log10.
#[derive(Clone, Copy, Default)]
struct Cell {
    value: f64,
    /// That gram's order, or 0 if the token is unknown.
    matched: usize,
}

/// The room that a judge works in, kept from one node to the next.
#[derive(Default)]
pub(super) struct Grid {
    pub contexts: Contexts,
    /// For each history in turn, those of the tokens.
    pub verdicts: Vec<Verdict>,
    questions: Questions,
    cells: Vec<Cell>,
    blends: Vec<Blend>,
}

impl Judge<'_> {
    /// How many tables each step asks.
    pub fn tables(&self) -> usize {
        match self {
            Self::Models(mixture) => mixture.parts.len(),
            Self::Counts { .. } => 1,
        }
    }

    /// How many tokens of a text can bear on the next.
    pub(super) fn longest_history(&self) -> usize {
        match self {
            Self::Models(mixture) => mixture.highest_order() - 1,
            Self::Counts { backoff, .. } => backoff.order() - 1,
        }
    }

    /// How each of its tables spells a lattice's tokens.
    pub(super) fn spellings<'l>(&self, lattice: &'l Lattice) -> Vec<Spelling<'l>> {
        let Self::Models(mixture) = self else {
            return vec![Spelling::as_given(lattice)];
        };
        let spelling_in = |part: &Part| {
            let mut spelling = Spelling::as_given(lattice);
            if let Kind::Frozen { .. } = part.kind {
                part.replace_unknown(&mut spelling.tokens);
            }
            spelling
        };
        mixture.parts.iter().map(spelling_in).collect()
    }

    /// Fills in the grid's verdicts, for the histories that its contexts were made of.
    pub(super) fn judge(&self, spellings: &[Spelling], tokens: &[Token], grid: &mut Grid) {
        grid.verdicts.clear();
        match *self {
            Self::Models(mixture) => grid.judge_by_models(spellings, tokens, mixture),
            Self::Counts {
                counts,
                now,
                backoff,
            } => {
                grid.judge_by_counts(&spellings[0], tokens, &backoff, |questions| {
                    counts.counts(&questions.grams(), now)
                });
            }
        }
    }
}

impl Grid {
    fn judge_by_models(&mut self, spellings: &[Spelling], tokens: &[Token], mixture: &Mixture) {
        let places = self.contexts.of_histories.len() * tokens.len();
        self.blends.clear();
        self.blends.resize(places, Blend::default());
        self.verdicts.resize(
            places,
            Verdict {
                log10: 0.0,
                remembered: 0,
            },
        );
        let is_mixed = mixture.parts.len() > 1;
        for (part, spelling) in mixture.parts.iter().zip(spellings) {
            let estimate = match &part.kind {
                Kind::Live(smoothing) => {
                    self.fill_probabilities(spelling, tokens, part, smoothing);
                    Estimate::Probability
                }
                Kind::Frozen { .. } => {
                    self.fill_log10s(spelling, tokens, part);
                    Estimate::Log10
                }
            };
            let mut places = self.blends.iter_mut().zip(&mut self.verdicts);
            for context in &self.contexts.of_histories {
                let row = self.cells[context * tokens.len()..].iter().zip(tokens);
                for ((cell, &token), (blend, verdict)) in row.zip(&mut places) {
                    if is_mixed {
                        let is_known = part.knows(spelling.of(token), cell.matched);
                        blend.add(part.weight, estimate(cell.value).probability(), is_known);
                    } else {
                        verdict.log10 = estimate(cell.value).log10();
                    }
                    // A model has no gram that starts with one which it lacks.
                    verdict.remembered = verdict.remembered.max(cell.matched.min(part.order - 1));
                }
            }
        }
        for (verdict, blend) in self
            .verdicts
            .iter_mut()
            .zip(&self.blends)
            .filter(|_| is_mixed)
        {
            verdict.log10 = log10(blend.probability());
        }
    }

    fn fill_log10s(&mut self, spelling: &Spelling, tokens: &[Token], part: &Part) {
        let Self {
            contexts,
            questions,
            cells,
            ..
        } = self;
        let mut backoffs = vec![None; contexts.all.len()];
        backoffs[0] = Some(0);
        ask_contexts(spelling, contexts, part.order, questions);
        each_record(part, questions, |context, record| {
            backoffs[context] = Some(Weights::of(record).backoff)
        });
        ask_continuations(spelling, contexts, tokens, questions, |context| {
            backoffs[context].is_some()
        });
        cells.clear();
        cells.resize(contexts.all.len() * tokens.len(), Cell::default());
        each_record(part, questions, |place, record| {
            let matched = contexts.all[place / tokens.len()].order + 1;
            cells[place] = Cell {
                value: Weights::of(record).log10(),
                matched,
            };
        });
        for (number, context) in contexts.all.iter().enumerate().skip(1) {
            let backoff = f64::from(backoffs[number].unwrap_or(0)) / UNITS;
            for column in 0..tokens.len() {
                let lower = cells[context.shorter * tokens.len() + column];
                let cell = &mut cells[number * tokens.len() + column];
                if cell.matched == 0 {
                    *cell = Cell {
                        value: lower.value + backoff,
                        ..lower
                    };
                }
            }
        }
    }

    fn fill_probabilities(
        &mut self,
        spelling: &Spelling,
        tokens: &[Token],
        part: &Part,
        smoothing: &Smoothing,
    ) {
        let Self {
            contexts,
            questions,
            cells,
            ..
        } = self;
        let (width, mut continuations) = (tokens.len(), vec![None; contexts.all.len()]);
        continuations[0] = Some(smoothing.unigrams);
        ask_contexts(spelling, contexts, part.order, questions);
        each_record(part, questions, |context, record| {
            continuations[context] = Some(Statistics::of(record).continuations);
        });

        cells.clear();
        cells.resize(
            width,
            Cell {
                value: smoothing.uniform,
                matched: 0,
            },
        );
        let mut adjusted = Vec::new();
        for (order, level) in contexts.by_order().enumerate() {
            questions.clear();
            for context in level.clone() {
                let row = contexts.all[context].shorter * width;
                if context > 0 {
                    cells.extend_from_within(row..row + width);
                }
                // A model that has a gram has it without its first token too.
                for (column, &token) in tokens.iter().enumerate() {
                    if continuations[context].is_some() && cells[row + column].matched == order {
                        questions.push(
                            context * width + column,
                            contexts.before_token(context),
                            spelling.of(token),
                        );
                    }
                }
            }
            adjusted.resize(cells.len(), 0);
            each_record(part, questions, |place, record| {
                adjusted[place] = Statistics::of(record).adjusted;
                cells[place].matched = order + 1;
            });
            for context in level {
                let Some(context_has) = &continuations[context] else {
                    continue;
                };
                let row = context * width..(context + 1) * width;
                for (cell, &adjusted) in cells[row.clone()].iter_mut().zip(&adjusted[row]) {
                    cell.value =
                        smoothing.probability(order + 1, context_has, adjusted, cell.value);
                }
            }
        }
    }

    fn judge_by_counts(
        &mut self,
        spelling: &Spelling,
        tokens: &[Token],
        backoff: &Backoff,
        counts_of: impl Fn(&Questions) -> Vec<i64>,
    ) {
        let Self {
            contexts,
            verdicts,
            questions,
            cells,
            ..
        } = self;
        let (width, mut context_counts) = (tokens.len(), vec![0; contexts.all.len()]);
        ask_contexts(spelling, contexts, backoff.order(), questions);
        for (&context, count) in questions.places.iter().zip(counts_of(questions)) {
            context_counts[context] = count;
        }
        // Counts may have been pruned in any way, so an absent gram says nothing of a longer one.
        ask_continuations(spelling, contexts, tokens, questions, |context| {
            context == 0 || context_counts[context] > 0
        });
        let mut found = questions.places.iter().zip(counts_of(questions)).peekable();
        cells.clear();
        for (number, context) in contexts.all.iter().enumerate() {
            for column in 0..width {
                let count = found.next_if(|&(&place, _)| place == cells.len());
                cells.push(match count {
                    Some((_, count @ 1..)) => Cell {
                        value: backoff
                            .log10_of(count, (number > 0).then_some(context_counts[number])),
                        matched: context.order + 1,
                    },
                    _ if number == 0 => Cell::default(),
                    _ => cells[context.shorter * width + column],
                });
            }
        }
        for &context in &contexts.of_histories {
            let longest = contexts.all[context].order + 1;
            verdicts.extend(
                cells[context * width..][..width]
                    .iter()
                    .map(|cell| Verdict {
                        log10: match cell.matched {
                            0 => backoff.log10_of_unseen(longest),
                            matched => cell.value + backoff.log10_of_steps_back(longest - matched),
                        },
                        remembered: longest.min(backoff.order() - 1),
                    }),
            );
        }
    }
}

/// Spells the contexts out, and asks for the gram of each that has a token, and fewer than `order`.
fn ask_contexts(
    spelling: &Spelling,
    contexts: &mut Contexts,
    order: usize,
    questions: &mut Questions,
) {
    contexts.spell(spelling);
    questions.clear();
    for context in
        (1..contexts.all.len()).take_while(|&context| contexts.all[context].order < order)
    {
        let before = contexts.before_token(context);
        questions.push(
            context,
            &before[..before.len() - spelling.joiner.len()],
            b"",
        );
    }
}

/// Asks for every token after each context that the table `has`.
fn ask_continuations(
    spelling: &Spelling,
    contexts: &Contexts,
    tokens: &[Token],
    questions: &mut Questions,
    has: impl Fn(usize) -> bool,
) {
    questions.clear();
    for context in (0..contexts.all.len()).filter(|&context| has(context)) {
        for (place, &token) in (context * tokens.len()..).zip(tokens) {
            questions.push(place, contexts.before_token(context), spelling.of(token));
        }
    }
}

/// Hands over the place and the record of each gram that was asked for and that the model has.
#[inline]
fn each_record(part: &Part, questions: &Questions, mut each: impl FnMut(usize, &[u8])) {
    let mut places = questions.places.iter();
    part.table.get_records(&questions.grams(), |record| {
        if let (Some(&place), Some(record)) = (places.next(), record) {
            each(place, record);
        }
    });
}
