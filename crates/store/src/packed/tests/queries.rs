//! `TOP`, `NEXT`, pruning and scaling against brute force, on tables that keep changing.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fastrand::Rng;

use crate::job::{Formula, Job};
use crate::{
    Effort, Entry, NextQuery, PackedTable, Pattern, Ranking, Schema, Select, Tokens, TopQuery,
    Value, ValueKind,
};

/// A table, and its entries by their tokens. Floats are quarters, so that they scale exactly.
struct Mirror {
    table: PackedTable,
    entries: BTreeMap<Vec<String>, (f64, Option<u64>)>,
    tokens: Tokens,
    now: u64,
    rng: Rng,
}

impl Mirror {
    fn new(tokens: Tokens, values: ValueKind, size: usize) -> Self {
        let mut mirror = Self {
            table: PackedTable::new(Schema {
                values,
                tokens: Some(tokens),
                ..Schema::default()
            }),
            entries: BTreeMap::new(),
            tokens,
            now: 100,
            rng: Rng::with_seed(size as u64),
        };
        while mirror.entries.len() < size {
            mirror.set_one();
        }
        mirror
    }

    /// Words are prefixes of one another, with bytes that sort before and after the space.
    fn token(&mut self) -> String {
        let highest = 1 << self.rng.u32(..7);
        let rank = self.rng.usize(..highest);
        let strange = match self.tokens {
            Tokens::Chars => ["a", "*", "\\", "é", "😀", "\0"],
            Tokens::Words => ["w", "*", "\\", "w!", "北京", "w*"],
        };
        match (self.tokens, strange.get(rank.wrapping_sub(3))) {
            (_, Some(&token)) => token.into(),
            (Tokens::Words, _) if self.rng.u16(..3000) == 0 => "w\u{1}".into(),
            (Tokens::Words, _) => format!("word{rank:o}"),
            (Tokens::Chars, _) => char::from_u32(0x4e00 + rank as u32).unwrap().into(),
        }
    }

    fn gram(&mut self, orders: std::ops::RangeInclusive<usize>) -> Vec<String> {
        (0..self.rng.usize(orders)).map(|_| self.token()).collect()
    }

    fn join(&self, gram: &[String]) -> Vec<u8> {
        gram.join(str::from_utf8(self.tokens.joiner()).unwrap())
            .into()
    }

    fn value(&self, number: f64) -> Value<'static> {
        match self.table.schema().values {
            ValueKind::Int => Value::Int(number as i64),
            _ => Value::Float(number),
        }
    }

    fn set_one(&mut self) {
        let (gram, highest) = (self.gram(1..=5), 1 << self.rng.u32(..12));
        let mut number = f64::from(self.rng.i32(-2..highest));
        if self.table.schema().values == ValueKind::Float {
            number /= 4.0;
        }
        let deadline = (self.rng.u8(..8) == 0).then(|| self.now + self.rng.u64(..10));
        let entry = Entry {
            gram: &self.join(&gram),
            value: self.value(number),
            deadline,
        };
        self.table.set(entry).unwrap();
        self.entries.insert(gram, (number, deadline));
    }

    /// Lowers, removes and expires entries, the highest among them, and sets others.
    fn churn(&mut self) {
        for (gram, number) in self.ranked(|_| true, 40) {
            if self.rng.bool() {
                assert_eq!(self.table.remove_many(&[&self.join(&gram)]), 1);
                self.entries.remove(&gram);
            } else {
                self.table
                    .increment(&self.join(&gram), self.value(-number), None, None)
                    .unwrap();
                self.entries.get_mut(&gram).unwrap().0 = 0.0;
            }
        }
        (0..200).for_each(|_| self.set_one());
        self.now += 3;
        self.table.remove_expired(self.now, 500);
        self.table.tree.audit();
    }

    fn live(&self) -> impl Iterator<Item = (&Vec<String>, f64)> {
        let live =
            (self.entries.iter()).filter(|(_, entry)| entry.1.is_none_or(|time| time > self.now));
        live.map(|(gram, entry)| (gram, entry.0))
    }

    fn ranked(&self, admits: impl Fn(&[String]) -> bool, count: usize) -> Vec<(Vec<String>, f64)> {
        let admitted = self.live().filter(|(gram, _)| admits(gram));
        let mut all: Vec<_> = admitted
            .map(|(gram, number)| (number, self.join(gram), gram))
            .collect();
        all.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap().then_with(|| a.1.cmp(&b.1)));
        (all.into_iter()
            .take(count)
            .map(|(number, _, gram)| (gram.clone(), number)))
        .collect()
    }

    fn check_top(
        &self,
        select: Select,
        order: Option<usize>,
        count: usize,
        admits: impl Fn(&[String]) -> bool,
    ) {
        let of_order =
            |gram: &[String]| order.is_none_or(|order| order == gram.len()) && admits(gram);
        let expected = self.ranked(of_order, count).into_iter();
        let expected = expected.map(|(gram, number)| (self.join(&gram), self.value(number)));
        let query = TopQuery {
            count,
            select,
            order,
        };
        let found = self.table.top(&query, self.now, Effort::UNLIMITED);
        assert_eq!(found, Ok(Some(expected.collect())), "{query:?}");
    }

    fn continuations(&self, context: &[String], partial: &[u8], top: usize) -> Ranking {
        let follows = |gram: &[String]| {
            let (last, before) = gram.split_last().unwrap();
            before == context && last.as_bytes().starts_with(partial)
        };
        let ranked = self.ranked(follows, if top == 0 { usize::MAX } else { top });
        let positive = ranked.into_iter().filter(|&(_, number)| number > 0.0);
        positive
            .map(|(mut gram, number)| (gram.pop().unwrap().into(), self.value(number)))
            .collect()
    }

    fn check_contents(&self) {
        let mut found = Vec::new();
        self.table.scan(b"", b"", usize::MAX, self.now, |entry| {
            found.push((
                entry.gram.to_vec(),
                entry.value.as_number().unwrap(),
                entry.deadline,
            ));
            ControlFlow::Continue(())
        });
        let entry = |(gram, number)| {
            (
                self.join(Vec::as_slice(gram)),
                self.value(number),
                self.entries[gram].1,
            )
        };
        let mut expected: Vec<_> = self.live().map(entry).collect();
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(found, expected);
        self.table.tree.audit();
    }
}

fn for_every_table(test: impl Fn(&mut Mirror)) {
    for (tokens, values, size) in [
        (Tokens::Chars, ValueKind::Int, 25_000),
        (Tokens::Words, ValueKind::Int, 25_000),
        (Tokens::Words, ValueKind::Float, 20_000),
        (Tokens::Chars, ValueKind::Float, 300),
    ] {
        let mut mirror = Mirror::new(tokens, values, size);
        assert_eq!(mirror.table.tree.audit().tokens > 0, size > 300);
        test(&mut mirror);
    }
}

#[test]
fn top_agrees_with_brute_force() {
    for_every_table(|mirror| {
        for round in 0..60 {
            if round % 15 == 0 {
                mirror.churn();
            }
            let count = [1, 10, 700][round % 3];
            let order = mirror.rng.bool().then(|| mirror.rng.usize(1..=5));
            let gram = mirror.gram(1..=4);
            let mut prefix = mirror.join(&gram);
            prefix.truncate(mirror.rng.usize(..=prefix.len()));
            let select = if prefix.is_empty() {
                Select::All
            } else {
                Select::Prefix(&prefix)
            };
            mirror.check_top(select, order, count, |gram| {
                mirror.join(gram).starts_with(&prefix)
            });

            let parts: Vec<_> = gram
                .into_iter()
                .map(|token| mirror.rng.bool().then_some(token))
                .collect();
            let escape = |token: &String| token.replace('\\', r"\\").replace('*', r"\*");
            let like: Vec<_> = parts
                .iter()
                .map(|part| part.as_ref().map_or("*".into(), escape))
                .collect();
            mirror.check_top(
                Select::Like(&mirror.join(&like)),
                order.filter(|_| round % 4 == 0),
                count,
                |gram| {
                    let mut pairs = parts.iter().zip(gram);
                    gram.len() == parts.len()
                        && pairs.all(|(part, token)| part.as_ref().is_none_or(|part| part == token))
                },
            );
        }
    });
}

#[test]
fn next_agrees_with_brute_force() {
    for_every_table(|mirror| {
        for round in 0..120 {
            if round % 30 == 0 {
                mirror.churn();
            }
            let (context, top, backoff) =
                (mirror.gram(0..=5), mirror.rng.usize(..4), mirror.rng.bool());
            let partial = mirror.gram(2..=2);
            let mut partial = mirror.join(&partial);
            partial.truncate(mirror.rng.usize(..12).saturating_sub(5));
            let contexts =
                (0..=if backoff { context.len() } else { 0 }).map(|dropped| &context[dropped..]);
            let mut answers = contexts.map(|context| mirror.continuations(context, &partial, top));
            let expected = answers
                .find(|answer| !answer.is_empty())
                .unwrap_or_default();
            let query = NextQuery {
                context: &mirror.join(&context),
                partial: &partial,
                top,
                backoff,
                markers: false,
            };
            let found = mirror.table.next(&query, mirror.now, Effort::UNLIMITED);
            assert_eq!(found, Ok(Some(expected)), "{query:?}");
        }
    });
}

#[test]
fn a_few_leaders_take_little_effort_even_among_ties_and_many_take_more() {
    let mut table = PackedTable::new(Schema::default());
    let grams: Vec<_> = (0..200_000).map(|number| format!("{number:06}")).collect();
    let pairs: Vec<_> = grams
        .iter()
        .map(|gram| (gram.as_bytes(), Value::Int(1)))
        .collect();
    table.set_many(&pairs).unwrap();
    let top = |count, effort| {
        table.top(
            &TopQuery {
                count,
                select: Select::All,
                order: None,
            },
            0,
            effort,
        )
    };
    let first = pairs[..10]
        .iter()
        .map(|&(gram, value)| (gram.to_vec(), value));
    assert_eq!(top(10, Effort(1000)), Ok(Some(first.collect())));
    assert_eq!(top(100_000, Effort::SHORT), Ok(None));
}

#[test]
fn a_pattern_names_what_is_wrong_with_it() {
    for (tokens, pattern, cause) in [
        (Tokens::Words, " ", "no token"),
        (Tokens::Words, "of th*", "whole word"),
        (Tokens::Words, r"a\b", "backslash"),
        (Tokens::Chars, r"北\", "backslash"),
        (Tokens::Chars, r"\北", "backslash"),
    ] {
        let schema = Schema {
            tokens: Some(tokens),
            ..Schema::default()
        };
        let rules = crate::language::TextRules::of(schema).unwrap();
        let error = Pattern::parse(rules, pattern.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(cause), "{pattern}: {error}");
    }
}

#[test]
fn prune_agrees_with_brute_force() {
    for_every_table(|mirror| {
        for (min, order) in [(40.0, Some(5)), (2.0, None)] {
            let (mut from, mut removed, before) = (Some(Vec::new()), 0, mirror.live().count());
            while let Some(start) = from {
                let grams;
                (grams, from) = mirror
                    .table
                    .prune(&start, mirror.value(min), order, mirror.now)
                    .unwrap();
                removed += grams.len();
            }
            (mirror.entries)
                .retain(|gram, entry| entry.0 >= min || order.is_some_and(|n| n != gram.len()));
            assert_eq!(removed, before - mirror.live().count());
            mirror.check_contents();
        }
    });
}

#[test]
fn a_job_that_scales_agrees_with_brute_force() {
    for_every_table(|mirror| {
        for (scale, floor) in [
            (0.5, None),
            (-3.0, None),
            (-0.25, Some(1.0)),
            (0.0, Some(1.0)),
        ] {
            let formula = Formula {
                scale,
                floor: floor.map(|floor| mirror.value(floor)),
                ..Formula::default()
            };
            let nothing = PackedTable::new(mirror.table.schema());
            let mut job = Job::new(&mirror.table, formula, nothing, mirror.now).unwrap();
            while !job.step(&mut mirror.table, None).unwrap() {}
            let is_int = mirror.table.schema().values == ValueKind::Int;
            mirror.entries.retain(|_, (number, _)| {
                *number = if is_int {
                    (*number * scale).trunc()
                } else {
                    *number * scale
                };
                floor.is_none_or(|floor| *number >= floor)
            });
            mirror.check_contents();
            mirror.check_top(Select::All, None, 20, |_| true);
        }
    });
}
