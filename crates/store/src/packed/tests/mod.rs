//! The packed table against a `BTreeMap`, under seeded random operations.

mod grams;
mod model;
mod operations;
