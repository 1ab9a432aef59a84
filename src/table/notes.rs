//! All that a table holds beside its settings and its entries, as *notes*: short lists of words. An
//! RDB file has them after the entries, and the AOF has each as `NGRAM.JOB key NOTE word...`, so one
//! writer and one reader serve both. docs/persistence-format.md lists them.

use ngram_store::chunk::Chunk;
use ngram_store::job::{Formula, Job, Progress};
use ngram_store::shard::Naming;
use ngram_store::{Merge, NO_CLOCK, PackedTable, Schema, Value, ValueKind};

use super::descriptor::Record;
use super::extras::{Copying, Role};
use super::history::{Plan, check_id};
use super::running::Running;
use super::schedule::Location;
use super::{Kind, Recipe, Scope, Table};
use crate::error::{Error, Result};

pub type Note = Vec<Vec<u8>>;

fn note<const N: usize>(words: [&[u8]; N]) -> Note {
    words.map(Vec::from).into()
}

/// What follows `NGRAM.JOB key` in the command that gives a table this note.
pub fn arguments(note: &Note) -> impl Iterator<Item = &[u8]> {
    [&b"NOTE"[..]]
        .into_iter()
        .chain(note.iter().map(Vec::as_slice))
}

fn digits(number: u64) -> Vec<u8> {
    number.to_string().into()
}

/// The notes of the table in the key `name`. A job's entries are read only as they are asked for.
pub fn of<'a>(table: &'a Table, name: &[u8]) -> impl Iterator<Item = Note> + 'a {
    let mut notes = Vec::new();
    if let Kind::Sharded(descriptor) = &table.kind {
        let naming = descriptor.naming();
        if naming.origin() != name || !naming.generation().is_empty() {
            notes.push(note([b"ORIGIN", naming.origin(), naming.generation()]));
        }
        notes.extend(descriptor.record().map(recorded));
    }
    match table.role() {
        Role::Live => {}
        Role::Staged => notes.push(note([b"STAGED"])),
        Role::Retired => notes.push(note([b"RETIRED"])),
    }
    notes.extend(table.copying().map(copying));
    let ended = table
        .extras()
        .into_iter()
        .flat_map(|extras| extras.history.iter());
    notes
        .extend(ended.map(|job| note([b"KNOWS", &job.id, &digits(job.new), &digits(job.removed)])));
    notes
        .into_iter()
        .chain(table.running().into_iter().flat_map(runs))
}

pub fn copying(Copying { imbalance, merge }: Copying) -> Note {
    let adds = digits((merge == Merge::Add).into());
    note([b"COPYING", &digits(imbalance), &adds])
}

fn recorded(record: &Record) -> Note {
    let suffix = record.plan.suffix.as_deref().unwrap_or_default();
    let head = note([
        b"RECORDED",
        &record.id,
        &digits(record.is_committed.into()),
        suffix,
    ]);
    [head, formula_words(record.plan.formula)].concat()
}

/// The note that has a replica take a job on.
pub fn taken(id: &[u8], job: &Job, staged: Option<&[u8]>) -> Note {
    let mut words = [
        note([b"TAKEN", id, &digits(job.at)]),
        formula_words(job.formula),
    ]
    .concat();
    words.extend(staged.map(Vec::from));
    words
}

fn runs(running: &Running) -> impl Iterator<Item = Note> {
    let (
        job,
        Progress {
            done,
            total,
            new,
            removed,
        },
    ) = (&running.job, running.job.progress);
    let (values, numbers) = (
        job.staged.schema().values,
        [job.at, done, total, new, removed],
    );
    let head = note([b"RUNS", &running.id, &job.cursor, values.name().as_bytes()]);
    // What lies before the cursor no longer matters, except in a model's copy.
    let is_model = job.staged.schema().model.is_some();
    let aside_from = if is_model { &[][..] } else { &job.cursor };
    let additions = chunks(&job.staged, &job.cursor).map(|chunk| vec![b"ADDS".into(), chunk]);
    let aside = chunks(&job.aside, aside_from).map(|chunk| vec![b"ASIDE".into(), chunk]);
    let head = [head, numbers.map(digits).into(), formula_words(job.formula)].concat();
    [head].into_iter().chain(additions).chain(aside)
}

/// A table's entries from `from` on, expired ones included.
pub fn chunks<'a>(table: &'a PackedTable, from: &[u8]) -> impl Iterator<Item = Vec<u8>> + use<'a> {
    let mut next = (!table.is_empty()).then(|| from.to_vec());
    std::iter::from_fn(move || {
        let chunk;
        (chunk, next) = table.dump(next.as_ref()?, NO_CLOCK);
        Some(chunk)
    })
}

pub(super) const FORMULA_WORDS: usize = 5;

fn formula_words(formula: Formula) -> Note {
    let values: [_; FORMULA_WORDS] = [
        Some(Value::Float(formula.scale)),
        Some(Value::Float(formula.weight)),
        formula.floor,
        formula.order.map(|order| Value::Int(order as i64)),
        Some(Value::Int(formula.takes_latest.into())),
    ];
    let text = |value: Option<Value>| {
        let mut text = Vec::new();
        value.inspect(|value| value.write_text(&mut text));
        text
    };
    values.map(text).into()
}

fn unreadable() -> Error {
    Error::new("it has a note that this ngram cannot read")
}

pub(super) fn number<T: std::str::FromStr>(word: &[u8]) -> Result<T> {
    (str::from_utf8(word).ok().and_then(|word| word.parse().ok())).ok_or_else(unreadable)
}

pub(super) fn read_recipe(words: &[&[u8]]) -> Result<Recipe> {
    let &[scale, weight, floor, order, takes_latest] = words else {
        return Err(unreadable());
    };
    let formula = Formula {
        scale: number(scale)?,
        weight: number(weight)?,
        floor: None,
        order: (!order.is_empty()).then(|| number(order)).transpose()?,
        takes_latest: number::<u8>(takes_latest)? > 0,
    };
    let floor = (!floor.is_empty()).then(|| floor.into());
    Ok(Recipe { formula, floor })
}

/// Gives a table one of its notes, which may be anything: `RESTORE` takes them from a client.
pub fn read(table: &mut Table, words: &[&[u8]], location: &Location) -> Result<()> {
    let (schema, shard) = (table.schema(), table.shard());
    match (words, &mut table.kind) {
        ([b"STAGED"], _) => table.extras_mut().role = Role::Staged,
        ([b"RETIRED"], _) => table.retire(),
        (&[b"KNOWS", id, new, removed], _) => {
            let history = &mut table.extras_mut().history;
            history.record(check_id(id)?, number(new)?, number(removed)?);
        }
        (&[b"COPYING", imbalance, adds], Kind::Packed(_)) if schema.model.is_some() => {
            let merge = [Merge::Overwrite, Merge::Add][usize::from(number::<u8>(adds)? > 0)];
            let imbalance = number(imbalance)?;
            table.extras_mut().copying = Copying { imbalance, merge }.unless_whole();
            table.drop_unused_extras();
        }
        (&[b"ORIGIN", origin, generation], Kind::Sharded(descriptor)) => {
            descriptor.set_naming(Naming::new(origin, generation)?);
        }
        (&[b"RECORDED", id, is_committed, suffix, ref formula @ ..], Kind::Sharded(descriptor)) => {
            descriptor.set_record(Some(Record {
                id: check_id(id)?.into(),
                is_committed: number::<u8>(is_committed)? > 0,
                plan: Plan {
                    suffix: (!suffix.is_empty()).then(|| suffix.into()),
                    formula: read_recipe(formula)?.formula(schema)?,
                },
            }));
        }
        (&[b"RUNS", id, ref job @ ..], Kind::Packed(_) | Kind::Hashes(_)) => {
            let job = read_job(schema, job)?;
            if table.claim().is_some() && job.formula.sweeps() {
                return Err(unreadable());
            }
            table.extras_mut().job = Some(Running::new(check_id(id)?, job, location.clone()));
        }
        (&[part @ (b"ADDS" | b"ASIDE"), chunk], _) => {
            let (chunk, running) = (Chunk::parse(chunk)?, table.extras_mut().job.as_mut());
            let job = &mut running.ok_or_else(unreadable)?.job;
            let entries = match part {
                b"ADDS" => &mut job.staged,
                _ => &mut job.aside,
            };
            let schema = entries.schema();
            Scope { schema, shard }.admit_chunk(&chunk)?;
            entries.load(&chunk, Merge::Overwrite)?;
        }
        _ => return Err(unreadable()),
    }
    Ok(())
}

/// A job with none of its entries yet.
fn read_job(schema: Schema, words: &[&[u8]]) -> Result<Job> {
    let &[
        cursor,
        values,
        at,
        done,
        total,
        new,
        removed,
        ref formula @ ..,
    ] = words
    else {
        return Err(unreadable());
    };
    let values = ValueKind::from_name(values).ok_or_else(unreadable)?;
    let staged = Schema { values, ..schema };
    staged.check()?;
    let (empty, formula) = (
        PackedTable::new(schema),
        read_recipe(formula)?.formula(schema)?,
    );
    let mut job = Job::new(&empty, formula, PackedTable::new(staged), number(at)?)?;
    job.cursor = cursor.into();
    job.progress = Progress {
        done: number(done)?,
        total: number(total)?,
        new: number(new)?,
        removed: number(removed)?,
    };
    Ok(job)
}
