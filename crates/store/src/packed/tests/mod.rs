//! The packed table against a `BTreeMap`, under seeded random operations.

mod compaction;
mod concurrent;
mod frozen;
mod grams;
mod images;
mod language;
mod model;
mod operations;
mod queries;
