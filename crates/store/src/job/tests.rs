//! Jobs against a map to which each is applied all at once.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fastrand::Rng;

use super::{Formula, Job, Outlook, Overflow};
use crate::chunk::Chunk;
use crate::{Entry, NO_CLOCK, PackedTable, Schema, Tokens, Value, ValueKind};

type Map = BTreeMap<Vec<u8>, (i64, Option<u64>)>;

/// When the jobs are taken on. Deadlines lie on both sides of it.
const AT: u64 = 1000;

fn gram(rng: &mut Rng) -> Vec<u8> {
    let words: Vec<_> = (0..rng.usize(1..4))
        .map(|_| format!("w{}", rng.u8(..40)))
        .collect();
    words.join(" ").into()
}

fn random_map(rng: &mut Rng, len: usize) -> Map {
    let mut entry = |_| {
        let deadline = (rng.u8(..8) == 0).then(|| rng.u64(AT - 5..AT + 20));
        (gram(rng), (rng.i64(-3..20), deadline))
    };
    (0..len).map(&mut entry).collect()
}

fn table_of(map: &Map) -> PackedTable {
    let mut table = PackedTable::new(Schema {
        tokens: Some(Tokens::Words),
        ..Schema::default()
    });
    for (gram, &(count, deadline)) in map {
        let value = Value::Int(count);
        table
            .set(Entry {
                gram,
                value,
                deadline,
            })
            .unwrap();
    }
    table
}

fn live(map: &Map, now: u64) -> Map {
    let mut map = map.clone();
    map.retain(|_, entry| entry.1.is_none_or(|deadline| deadline > now));
    map
}

fn applied(formula: Formula, old: &Map, added: &Map) -> Map {
    let (old, added) = (live(old, AT), live(added, AT));
    let results = old.keys().chain(added.keys()).filter_map(|gram| {
        let count = |map: &Map| map.get(gram).map_or(0.0, |entry| entry.0 as f64);
        let sum = (formula.scale * count(&old) + formula.weight * count(&added)) as i64;
        let deadline = match (old.get(gram), added.get(gram)) {
            (Some(a), Some(b)) if formula.takes_latest => a.1.and_then(|a| Some(a.max(b.1?))),
            (first, second) => first.or(second)?.1,
        };
        let order = gram.split(|&byte| byte == b' ').count();
        let is_dropped = formula
            .floor
            .is_some_and(|floor| Value::Int(sum).is_below(floor))
            && formula.order.is_none_or(|only| only == order);
        (!is_dropped).then(|| (gram.clone(), (sum, deadline)))
    });
    results.collect()
}

fn pair(entry: Entry) -> (Vec<u8>, (i64, Option<u64>)) {
    let Value::Int(count) = entry.value else {
        panic!("{entry:?} is no count");
    };
    (entry.gram.to_vec(), (count, entry.deadline))
}

fn dumped(outlook: Outlook, now: u64) -> Map {
    let (mut map, mut next) = (Map::new(), Some(Vec::new()));
    while let Some(from) = next {
        let chunk;
        (chunk, next) = outlook.dump(&from, 900, now);
        for (gram, entry) in Chunk::parse(&chunk).unwrap().entries().map(pair) {
            assert!(map.insert(gram, entry).is_none());
        }
    }
    map
}

fn check_reads(rng: &mut Rng, outlook: Outlook, expected: &Map) {
    let now = AT + rng.u64(..10);
    let mut expected = live(expected, now);
    assert!(dumped(outlook, now) == expected);
    for gram in (0..50).map(|_| gram(rng)) {
        let found = outlook.get(&gram, now).map(|entry| pair(entry).1);
        assert_eq!(found.as_ref(), expected.get(&gram));
    }
    let (mut found, mut next) = (Map::new(), Some(Vec::new()));
    while let Some(from) = next {
        next = outlook.scan(&from, b"w2", 100, now, |entry| {
            found.extend([pair(entry)]);
            match rng.u8(..50) {
                0 => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        });
    }
    expected.retain(|gram, _| gram.starts_with(b"w2"));
    assert!(found == expected);
}

#[test]
fn a_job_is_applied_once_and_before_every_write() {
    let mut rng = Rng::with_seed(17);
    let sizes = [(20_000, 20_000), (20_000, 1500), (50, 9000), (9000, 0)];
    for (old_len, added_len) in sizes.repeat(4) {
        let (old, added) = (
            random_map(&mut rng, old_len),
            random_map(&mut rng, added_len),
        );
        let formula = Formula {
            scale: [1.0, 1.0, 0.5, -3.0][rng.usize(..4)],
            weight: [1.0, -1.0, 0.25][rng.usize(..3)],
            floor: (rng.u8(..3) == 0).then_some(Value::Int(2)),
            order: rng.bool().then_some(3),
            takes_latest: rng.bool(),
        };
        let mut expected = applied(formula, &old, &added);
        let new = expected.len()
            - live(&old, AT)
                .keys()
                .filter(|g| expected.contains_key(*g))
                .count();
        let removed = live(&old, AT).len() + new - expected.len();
        let table = table_of(&old);
        let job = Job::new(&table, formula, table_of(&added), AT).unwrap();
        // The second is a replica, which follows only now and then, and in steps of its own.
        let mut sides = [(table.clone(), job.clone()), (table, job)];
        loop {
            let grams: Vec<_> = (0..rng.usize(..300)).map(|_| gram(&mut rng)).collect();
            let grams: Vec<&[u8]> = grams.iter().map(Vec::as_slice).collect();
            let (removals, others) = grams.split_at(grams.len() / 3);
            let pairs: Vec<_> = others.iter().map(|&gram| (gram, Value::Int(100))).collect();
            for (table, job) in &mut sides {
                job.settle(table, grams.iter().copied());
                table.remove_many(removals);
                table.set_many(&pairs).unwrap();
            }
            expected.retain(|gram, _| !removals.contains(&&gram[..]));
            expected.extend(others.iter().map(|gram| (gram.to_vec(), (100, None))));
            let [(table, job), (copy, follower)] = &mut sides;
            check_reads(&mut rng, Outlook::new(table, Some(job)), &expected);
            assert!(
                dumped(Outlook::new(table, Some(job)), NO_CLOCK)
                    == dumped(Outlook::new(copy, Some(follower)), NO_CLOCK)
            );
            if job.step(table, None).unwrap() {
                while !follower.step(copy, None).unwrap() {}
                break;
            }
            while follower.cursor < job.cursor && rng.bool() {
                assert!(!follower.step(copy, Some(&job.cursor)).unwrap());
            }
        }
        for (table, job) in &sides {
            check_reads(&mut rng, Outlook::new(table, None), &expected);
            assert_eq!(
                (job.progress.new, job.progress.removed),
                (new as u64, removed as u64)
            );
        }
    }
}

#[test]
fn a_sweep_ends_only_once_it_has_let_go_of_the_tokens_that_it_removed() {
    // Each of 4,000 rare words is in 20 grams, and only the grams of one in 40 stay.
    let entries = (0..80_000).map(|n| {
        let gram = format!("w{} rare{}", n / 4000, n % 4000);
        (gram.into_bytes(), (1 + i64::from(n % 40 == 0), None))
    });
    let old = Map::from_iter(entries);
    let formula = Formula {
        floor: Some(Value::Int(2)),
        ..Formula::default()
    };
    let (mut table, expected) = (table_of(&old), applied(formula, &old, &Map::new()));
    let mut job = Job::new(&table, formula, table_of(&Map::new()), AT).unwrap();
    while !job.step(&mut table, None).unwrap() {}
    assert!(dumped(Outlook::new(&table, None), AT) == expected);
    assert!(table.bytes() < 2 * table_of(&expected).bytes());
}

/// The result for one gram, or `Err` with the limit at which it stops.
fn result(
    scale: f64,
    old: Value<'static>,
    weight: f64,
    added: Value<'static>,
) -> Result<Value<'static>, Value<'static>> {
    let [mut table, staged] = [old, added].map(|value| {
        let mut table = PackedTable::new(Schema {
            values: value.kind(),
            ..Schema::default()
        });
        table.set_many(&[(b"a", value)]).unwrap();
        table
    });
    let formula = Formula {
        scale,
        weight,
        ..Formula::default()
    };
    let mut job = Job::new(&table, formula, staged, AT).unwrap();
    let verdict = job.check(&table, b"");
    assert!(job.step(&mut table, None).unwrap());
    let value = table.terms(&[b"a"])[0].unwrap().value;
    match verdict {
        Ok(next) => Ok(value).inspect(|_| assert_eq!(next, None)),
        Err(gram) => Err(value).inspect_err(|_| assert_eq!(gram, Overflow(b"a".into()))),
    }
}

#[test]
fn results_are_rounded_once_and_lose_no_digit() {
    use Value::{Float, Int};
    let cases = [
        (0.5, Int(7), 0.5, Int(1), Ok(Int(4))),
        (0.5, Int(7), 1.0, Int(-5), Ok(Int(-1))),
        (0.5, Int(7), 1.0, Float(0.5), Ok(Int(4))),
        (0.5, Float(7.0), 2.0, Int(1), Ok(Float(5.5))),
        (1.0, Int(i64::MAX - 1), 1.0, Int(1), Ok(Int(i64::MAX))),
        (
            1.0,
            Int(i64::MAX - 2),
            1.0,
            Float(1.0),
            Ok(Int(i64::MAX - 1)),
        ),
        (2.0, Int(i64::MAX), -1.0, Int(i64::MAX), Ok(Int(i64::MAX))),
        (0.5, Int(i64::MAX), 1.0, Int(1), Ok(Int(1 << 62))),
        (1.0, Int(i64::MAX), 1.0, Int(1), Err(Int(i64::MAX))),
        (-1.0, Int(i64::MIN), 1.0, Int(0), Err(Int(i64::MAX))),
        (1.0, Int(-2), -1.0, Int(i64::MAX), Err(Int(i64::MIN))),
        (1.0, Int(0), 1.0, Float(-1e300), Err(Int(i64::MIN))),
        (
            1e300,
            Float(1e300),
            -1e300,
            Float(2e300),
            Err(Float(f64::MIN)),
        ),
    ];
    for (scale, old, weight, added, expected) in cases {
        assert_eq!(
            result(scale, old, weight, added),
            expected,
            "{old:?} {added:?}"
        );
    }
}

#[test]
fn a_staged_table_must_have_the_settings_of_the_table() {
    let words = table_of(&Map::new());
    let bytes = PackedTable::new(Schema {
        values: ValueKind::Bytes,
        ..words.schema()
    });
    for staged in [PackedTable::new(Schema::default()), bytes] {
        assert!(Job::new(&words, Formula::default(), staged, AT).is_err());
    }
}
