//! Reading a command's arguments, with errors that name the one at fault.

use ngram_store::limits::check_deadline;
use ngram_store::{Value, ValueKind, parse_integer};

use crate::error::{Error, Result, quoted};
use crate::host::{Call, Str};
use crate::table::Shard;

/// The arguments that are left.
pub struct Args<'a>(pub &'a [Str]);

impl<'a> Args<'a> {
    /// The arguments after the first `count`.
    #[inline]
    pub fn after(call: &Call<'a>, count: usize) -> Self {
        Self(&call.args[count..])
    }

    /// The next option, as it is spelled in `known`.
    #[inline]
    pub fn option(&mut self, known: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(word) = self.0.split_off_first().map(Str::bytes) else {
            return Ok(None);
        };
        match known
            .iter()
            .find(|name| word.eq_ignore_ascii_case(name.as_bytes()))
        {
            Some(name) => Ok(Some(name)),
            None => Err(Error::new(format_args!(
                "syntax error: unknown option {}; expected {}",
                quoted(word),
                known.join(", ")
            ))),
        }
    }

    /// The value that follows an option.
    pub fn bytes(&mut self, option: &str) -> Result<&'a [u8]> {
        let value = self.0.split_off_first().map(Str::bytes);
        value.ok_or_else(|| Error::new(format_args!("syntax error: {option} needs a value")))
    }

    pub fn integer(&mut self, name: &str) -> Result<i64> {
        let text = self.bytes(name)?;
        parse_integer(text).ok_or_else(|| {
            Error::new(format_args!(
                "{name} is not an integer or out of range: {}",
                quoted(text)
            ))
        })
    }

    pub fn at_least(&mut self, name: &str, least: u64) -> Result<u64> {
        let number = self.integer(name)?;
        (u64::try_from(number).ok().filter(|&number| number >= least)).ok_or_else(|| {
            Error::new(format_args!(
                "{name} must be at least {least}, not {number}"
            ))
        })
    }

    /// A TTL in seconds.
    pub fn seconds(&mut self, name: &str) -> Result<u64> {
        let seconds = self.at_least(name, 1)?;
        check_deadline(seconds.saturating_mul(1000))?;
        Ok(seconds)
    }

    pub fn double(&mut self, name: &str) -> Result<f64> {
        double_named(name, self.bytes(name)?)
    }

    /// One of a few words, which `from_name` knows and `choices` lists.
    pub fn choice<T>(
        &mut self,
        name: &str,
        choices: &str,
        from_name: fn(&[u8]) -> Option<T>,
    ) -> Result<T> {
        let word = self.bytes(name)?;
        from_name(word).ok_or_else(|| {
            Error::new(format_args!(
                "{name} must be {choices}, not {}",
                quoted(word)
            ))
        })
    }

    /// The two numbers after `SHARD`.
    pub fn shard(&mut self) -> Result<Shard> {
        Shard::new(self.integer("SHARD index")?, self.integer("SHARD count")?)
    }

    /// All that are left.
    #[inline]
    pub fn rest(self) -> Vec<&'a [u8]> {
        self.0.iter().map(Str::bytes).collect()
    }
}

/// Fills a slot that `options`, one option or several that exclude each other, may fill only once.
pub fn once<T>(slot: &mut Option<T>, value: T, options: &str) -> Result<()> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(Error::new(format_args!(
            "syntax error: give {options} only once"
        ))),
    }
}

pub fn double_named(name: &str, text: &[u8]) -> Result<f64> {
    match ValueKind::Float.parse(text) {
        Ok(Value::Float(number)) => Ok(number),
        _ => Err(Error::new(format_args!(
            "{name} is not a valid finite float: {}",
            quoted(text)
        ))),
    }
}

/// Reads a number, such as a delta or a floor, whose kind only the table can tell.
#[inline]
pub fn value_named<'a>(name: &str, values: ValueKind, text: &'a [u8]) -> Result<Value<'a>> {
    (values.parse(text)).map_err(|cause| Error::new(format_args!("{name}: {cause}")))
}
