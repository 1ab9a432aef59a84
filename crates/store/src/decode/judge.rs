//! How likely each of some tokens is after each of some contexts. The answers are those of `SCORE`.
//!
//! Both methods fill a grid, with a row for each context and a column for each token. A row follows
//! from that of the next shorter context, so the rows of one order are looked up together.

use super::contexts::{Contexts, Questions};
use super::lattice::{END, Lattice, Token};
use crate::job::Outlook;
use crate::language::Backoff;
use crate::model::{Blend, Mixture, Part, Smoothing, log10};
use crate::statistics::Statistics;

/// What scores the tokens of a search.
pub enum Judge<'a> {
    /// Kneser-Ney models: one, or several.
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

/// What the longest gram that was found says of a token: a probability, or Stupid Backoff's log10.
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

    /// Fills in the grid's verdicts, for the histories that its contexts were made of.
    pub(super) fn judge(&self, lattice: &Lattice, tokens: &[Token], grid: &mut Grid) {
        grid.verdicts.clear();
        match *self {
            Self::Models(mixture) => grid.judge_by_models(lattice, tokens, mixture),
            Self::Counts {
                counts,
                now,
                backoff,
            } => {
                grid.judge_by_counts(lattice, tokens, &backoff, |questions| {
                    counts.counts(&questions.grams(), now)
                });
            }
        }
    }
}

impl Grid {
    fn judge_by_models(&mut self, lattice: &Lattice, tokens: &[Token], mixture: &Mixture) {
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
        for part in &mixture.parts {
            self.fill_probabilities(lattice, tokens, part);
            let mut places = self.blends.iter_mut().zip(&mut self.verdicts);
            for context in &self.contexts.of_histories {
                let row = self.cells[context * tokens.len()..].iter().zip(tokens);
                for ((cell, &token), (blend, verdict)) in row.zip(&mut places) {
                    blend.add(part.weight, cell.value, cell.matched > 0 || token == END);
                    // A model has no gram that starts with one which it lacks.
                    verdict.remembered = verdict.remembered.max(cell.matched.min(part.order - 1));
                }
            }
        }
        for (verdict, blend) in self.verdicts.iter_mut().zip(&self.blends) {
            verdict.log10 = log10(blend.probability());
        }
    }

    fn fill_probabilities(&mut self, lattice: &Lattice, tokens: &[Token], part: &Part) {
        let Self {
            contexts,
            questions,
            cells,
            ..
        } = self;
        let (smoothing, width): (&Smoothing, _) = (&part.smoothing, tokens.len());
        let mut continuations = vec![None; contexts.all.len()];
        continuations[0] = Some(smoothing.unigrams);
        ask_contexts(lattice, contexts, part.order, questions);
        let mut places = questions.places.iter();
        part.table.get_records(&questions.grams(), |record| {
            let found = record.map(|record| Statistics::of(record).continuations);
            places
                .next()
                .inspect(|&&context| continuations[context] = found);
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
                        let token = &lattice.spellings[usize::from(token)];
                        questions.push(
                            context * width + column,
                            contexts.before_token(context),
                            token,
                        );
                    }
                }
            }
            adjusted.resize(cells.len(), 0);
            let mut places = questions.places.iter();
            part.table.get_records(&questions.grams(), |record| {
                if let (Some(&place), Some(record)) = (places.next(), record) {
                    adjusted[place] = Statistics::of(record).adjusted;
                    cells[place].matched = order + 1;
                }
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
        lattice: &Lattice,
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
        ask_contexts(lattice, contexts, backoff.order(), questions);
        for (&context, count) in questions.places.iter().zip(counts_of(questions)) {
            context_counts[context] = count;
        }
        // Counts may have been pruned in any way, so an absent gram says nothing of a longer one.
        questions.clear();
        for context in
            (0..contexts.all.len()).filter(|&context| context == 0 || context_counts[context] > 0)
        {
            for (column, &token) in tokens.iter().enumerate() {
                let token = &lattice.spellings[usize::from(token)];
                questions.push(
                    context * width + column,
                    contexts.before_token(context),
                    token,
                );
            }
        }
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

/// Asks for the gram of each context that has a token, and fewer than `order`.
fn ask_contexts(lattice: &Lattice, contexts: &Contexts, order: usize, questions: &mut Questions) {
    questions.clear();
    let joiner = lattice.rules.tokens.joiner();
    for context in
        (1..contexts.all.len()).take_while(|&context| contexts.all[context].order < order)
    {
        let spelling = contexts.before_token(context);
        questions.push(context, &spelling[..spelling.len() - joiner.len()], b"");
    }
}
