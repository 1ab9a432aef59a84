//! The beam search. A *hypothesis* is a path from the first node, and its *state* is all of its text
//! that can bear on later scores. Of the hypotheses that reach a node in one state, only the best
//! `nbest` can be part of an answer. Of the states, the best `beam` go on.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::LatticeError;
use super::contexts::{History, Spelling};
use super::judge::{Grid, Judge, Verdict};
use super::lattice::{END, Lattice, START, Token};
use crate::language::{Item, Markers};
use crate::limits::MAX_DECODE_WORK;

/// About how many pairs of a hypothesis and a token are judged together. It bounds the grid.
const PAIRS_AT_ONCE: usize = 4096;
/// However few those are, judging them takes as long as this many more.
const COST_OF_JUDGING: usize = 32;

/// The settings of a search.
#[derive(Debug, Clone, Copy)]
pub struct Search {
    /// How many states go on from each node.
    pub beam: usize,
    /// How many texts to find.
    pub nbest: usize,
    pub markers: Markers,
}

/// The texts that a search has found.
pub struct Decoded<'a> {
    lattice: &'a Lattice<'a>,
    traces: Vec<Trace>,
    finished: Vec<Hypothesis>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    history: History,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    BeforeAnySentence,
    InSentence,
    /// In a sentence, after whitespace that the next token's grams cannot reach over.
    AfterGap,
    AfterSentence,
}

#[derive(Clone)]
struct Hypothesis {
    state: State,
    log10: f64,
    /// A hash of its text. Different paths may spell the same text, which is to be given once.
    text: u64,
    trace: Trace,
}

/// The last link of a path, and the place of the trace before it. The empty path has neither.
#[derive(Clone, Copy)]
struct Trace(Option<(u32, u32)>);

impl Search {
    /// About how many hypotheses the search makes at most, or others in the same time. Refuses a
    /// search past the limit.
    pub fn work(&self, lattice: &Lattice, judge: &Judge) -> Result<u64, LatticeError> {
        let factors = [lattice.size(), self.beam, self.nbest, judge.tables()];
        let work = factors.map(|factor| factor as u64).into_iter().product();
        if work > MAX_DECODE_WORK {
            return Err(LatticeError::TooMuchWork(work));
        }
        // The first tokens of a node's links are judged together, and every other token by itself.
        let judgings =
            lattice.last_node() + lattice.context.len() + lattice.size() - lattice.links.len();
        Ok(work + (COST_OF_JUDGING * judgings * judge.tables()) as u64)
    }

    /// The best texts, the best first.
    pub fn run<'a>(&self, lattice: &'a Lattice, judge: &Judge) -> Decoded<'a> {
        let mut run = Run {
            search: self,
            lattice,
            judge,
            spellings: judge.spellings(lattice),
            grid: Grid::default(),
            traces: Vec::new(),
            arrivals: BTreeMap::new(),
            seen: HashMap::default(),
        };
        let mut first = vec![Hypothesis {
            state: run.first_state(),
            log10: 0.0,
            text: 0,
            trace: Trace(None),
        }];
        run.take_items(&mut first, lattice.context.clone());
        first[0].log10 = 0.0;
        run.arrivals.insert(0, first);
        let mut links = 0..0;
        for leaving in lattice.links.chunk_by(|a, b| a.edge.from == b.edge.from) {
            links = links.end..links.end + leaving.len();
            run.leave(leaving[0].edge.from, links.clone());
        }
        Decoded {
            finished: run.finish(),
            lattice,
            traces: run.traces,
        }
    }
}

struct Run<'a> {
    search: &'a Search,
    lattice: &'a Lattice<'a>,
    judge: &'a Judge<'a>,
    /// One for each of the judge's tables.
    spellings: Vec<Spelling<'a>>,
    grid: Grid,
    traces: Vec<Trace>,
    /// The hypotheses at each node that has not had its turn.
    arrivals: BTreeMap<u32, Vec<Hypothesis>>,
    /// While hypotheses are pruned: the texts that have been kept of each state.
    seen: HashMap<State, Vec<u64>>,
}

impl Run<'_> {
    /// Takes the best hypotheses at a node along each of the links that leave it.
    fn leave(&mut self, node: u32, links: Range<usize>) {
        let mut sources = self.arrivals.remove(&node).unwrap_or_default();
        self.prune(&mut sources);
        let first_trace = self.traces.len() as u32;
        self.traces
            .extend(sources.iter().map(|source| source.trace));

        let lattice = self.lattice;
        let first_token = |link: usize| match lattice.items[lattice.links[link].items.clone()] {
            [Item::Token(token), ..] => Some(token),
            _ => None,
        };
        let at_once = PAIRS_AT_ONCE.div_ceil(sources.len());
        for start in links.clone().step_by(at_once) {
            // Most links start with a token, and most have no other. Those are judged together.
            let links = start..links.end.min(start + at_once);
            let tokens: Vec<Token> = links.clone().filter_map(first_token).collect();
            self.judge_tokens(&sources, &tokens);
            let (verdicts, mut column) = (std::mem::take(&mut self.grid.verdicts), 0);
            let mut taken = Vec::with_capacity(sources.len());
            for link in links {
                let (edge, mut items) =
                    (lattice.links[link].edge, lattice.links[link].items.clone());
                taken.extend_from_slice(&sources);
                if let Some(token) = first_token(link) {
                    let verdicts = verdicts[column..].iter().step_by(tokens.len());
                    (taken.iter_mut().zip(verdicts))
                        .for_each(|(taken, verdict)| taken.take(token, verdict));
                    (column, items.start) = (column + 1, items.start + 1);
                }
                self.take_items(&mut taken, items);
                for (hypothesis, before) in taken.iter_mut().zip(first_trace..) {
                    hypothesis.log10 += edge.log10;
                    hypothesis.trace = Trace(Some((link as u32, before)));
                    if self.search.nbest > 1 {
                        lattice.spell(link, |bytes| {
                            hypothesis.text = hash_on(hypothesis.text, bytes)
                        });
                    }
                }
                self.arrive(edge.to, &mut taken);
            }
            self.grid.verdicts = verdicts;
        }
    }

    fn arrive(&mut self, node: u32, hypotheses: &mut Vec<Hypothesis>) {
        let most_waiting = 4 * self.search.beam * self.search.nbest + 256;
        let waiting = self.arrivals.entry(node).or_default();
        waiting.append(hypotheses);
        if waiting.len() > most_waiting {
            let mut waiting = std::mem::take(waiting);
            self.prune(&mut waiting);
            self.arrivals.insert(node, waiting);
        }
    }

    /// Keeps the best states, and the best texts of each, with the best first.
    fn prune(&mut self, hypotheses: &mut Vec<Hypothesis>) {
        let Search { beam, nbest, .. } = *self.search;
        let mut order: Vec<(f64, usize)> =
            (hypotheses.iter().map(|each| each.log10).zip(0..)).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        self.seen.clear();
        let is_kept = |hypothesis: &&Hypothesis| {
            if self.seen.len() == beam && !self.seen.contains_key(&hypothesis.state) {
                return false;
            }
            let texts = self.seen.entry(hypothesis.state.clone()).or_default();
            let is_kept = texts.len() < nbest && !texts.contains(&hypothesis.text);
            texts.extend(is_kept.then_some(hypothesis.text));
            is_kept
        };
        let best_first = order.into_iter().map(|(_, index)| &hypotheses[index]);
        *hypotheses = best_first
            .filter(is_kept)
            .take(beam * nbest)
            .cloned()
            .collect();
    }

    fn take_items(&mut self, hypotheses: &mut [Hypothesis], items: Range<usize>) {
        for &item in &self.lattice.items[items] {
            match item {
                Item::Token(token) => {
                    self.judge_tokens(hypotheses, &[token]);
                    let verdicts = hypotheses.iter_mut().zip(&self.grid.verdicts);
                    verdicts.for_each(|(hypothesis, verdict)| hypothesis.take(token, verdict));
                }
                Item::Gap => {
                    for Hypothesis { state, .. } in &mut *hypotheses {
                        if state.phase == Phase::InSentence {
                            state.phase = Phase::AfterGap;
                        }
                    }
                }
                Item::Break => {
                    self.end_sentences(hypotheses, |phase| phase != Phase::BeforeAnySentence);
                    for Hypothesis { state, .. } in &mut *hypotheses {
                        state.history = self.history_at_start(true);
                        if state.phase != Phase::BeforeAnySentence {
                            state.phase = Phase::AfterSentence;
                        }
                    }
                }
            }
        }
    }

    fn judge_tokens(&mut self, hypotheses: &[Hypothesis], tokens: &[Token]) {
        static NONE: History = History::new_const();
        let histories = hypotheses
            .iter()
            .map(|Hypothesis { state, .. }| match state.phase {
                Phase::AfterGap => &NONE,
                _ => &state.history,
            });
        self.grid.contexts.fill(histories);
        self.judge.judge(&self.spellings, tokens, &mut self.grid);
    }

    /// Scores the end marker, if the table has one, where a sentence is open and `ends` says so.
    fn end_sentences(&mut self, hypotheses: &mut [Hypothesis], ends: impl Fn(Phase) -> bool) {
        if !self.lattice.rules.has_markers() {
            return;
        }
        let histories = hypotheses
            .iter()
            .map(|hypothesis| &hypothesis.state.history);
        self.grid.contexts.fill(histories);
        self.judge.judge(&self.spellings, &[END], &mut self.grid);
        for (hypothesis, verdict) in hypotheses.iter_mut().zip(&self.grid.verdicts) {
            let phase = hypothesis.state.phase;
            if phase != Phase::AfterSentence && ends(phase) {
                hypothesis.log10 += verdict.log10;
            }
        }
    }

    fn first_state(&self) -> State {
        State {
            history: self.history_at_start(self.search.markers.start),
            phase: Phase::BeforeAnySentence,
        }
    }

    fn history_at_start(&self, is_marked: bool) -> History {
        let is_marked = is_marked && self.lattice.rules.has_markers();
        (is_marked && self.judge.longest_history() > 0)
            .then_some(START)
            .into_iter()
            .collect()
    }

    fn finish(&mut self) -> Vec<Hypothesis> {
        let last = self.lattice.last_node() as u32;
        let mut finished = self.arrivals.remove(&last).unwrap_or_default();
        let first_state = self.first_state();
        if self.search.markers.end {
            // A text with no sentence is scored as an empty one, whatever marks it has.
            let blank = finished
                .iter_mut()
                .filter(|each| each.state.phase == Phase::BeforeAnySentence);
            blank.for_each(|blank| blank.state = first_state.clone());
            self.end_sentences(&mut finished, |_| true);
        }
        finished
            .iter_mut()
            .for_each(|each| each.state = first_state.clone());
        self.prune(&mut finished);
        finished
    }
}

impl Decoded<'_> {
    /// Each text with its score, the best first. Words have one space between them.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = (Vec<u8>, f64)> {
        self.finished
            .iter()
            .map(|each| (self.spell(each), each.log10))
    }

    fn spell(&self, hypothesis: &Hypothesis) -> Vec<u8> {
        let traces = std::iter::successors(hypothesis.trace.0, |&(_, before)| {
            self.traces[before as usize].0
        });
        let (links, mut text): (Vec<_>, _) = (traces.map(|(link, _)| link).collect(), Vec::new());
        for &link in links.iter().rev() {
            self.lattice
                .spell(link as usize, |bytes| text.extend_from_slice(bytes));
        }
        text.drain(..self.lattice.rules.tokens.joiner().len().min(text.len()));
        text
    }
}

impl Hypothesis {
    #[inline]
    fn take(&mut self, token: Token, verdict: &Verdict) {
        let history = &mut self.state.history;
        history.truncate(verdict.remembered.saturating_sub(1));
        if verdict.remembered > 0 {
            history.insert(0, token);
        }
        self.state.phase = Phase::InSentence;
        self.log10 += verdict.log10;
    }
}

/// The hash of a text with some more bytes. It does not depend on how the text was cut into parts.
fn hash_on(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(hash, |hash, &byte| {
        let mixed = (hash ^ (u64::from(byte) + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ mixed >> 32
    })
}
