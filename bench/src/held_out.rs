//! A corpus that is split for models to learn and to score, and their scores beside KenLM's.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use crate::corpus::Language;
use crate::kenlm::{Built, Kenlm};
use crate::report::Target::AtMost;
use crate::report::{Table, figure, grouped};
use crate::setup::{Measured, Setup};
use crate::store::{Store, TABLE};

/// One line in this many is held out.
pub const HELD_OUT: usize = 20;
/// A last line of one new token. In estimating discounts, `lmplz` takes the plain count of the
/// text's newest token for its adjusted count. Here both are 1, so that slip changes nothing.
pub const LAST_LINE: &str = "\u{10fffd}";

/// A corpus's lines, some to learn and some to score.
pub struct Texts<'a> {
    pub setup: &'a Setup,
    pub language: &'static Language,
    pub training: Vec<&'a str>,
    pub held_out: Vec<&'a str>,
    pub scratch: TempDir,
}

impl<'a> Texts<'a> {
    pub fn of(setup: &'a Setup, language: &'static Language, text: &'a str) -> Result<Self> {
        let lines = |held_out| -> Vec<&str> {
            let numbered = (1..).zip(text.lines());
            let chosen = numbered.filter(|(number, _)| (number % HELD_OUT == 0) == held_out);
            chosen.map(|(_, line)| line).collect()
        };
        Ok(Self {
            setup,
            language,
            training: [lines(false), vec![LAST_LINE]].concat(),
            held_out: lines(true),
            scratch: setup.scratch()?,
        })
    }

    pub fn write(&self, lines: &[&str]) -> Result<PathBuf> {
        let path = self.scratch.path().join("lines");
        fs::write(&path, lines.join("\n") + "\n")?;
        Ok(path)
    }

    pub fn estimate(&self, lines: &[&str], order: usize) -> Result<Kenlm<'a>> {
        Kenlm::estimate(self.setup, self.language.name, &self.spaced(lines), order)
    }

    /// The lines with a space between their tokens.
    pub fn spaced(&self, lines: &[&str]) -> String {
        lines
            .iter()
            .map(|line| self.language.split(line).join(" ") + "\n")
            .collect()
    }

    /// The table that `ngram count` makes, and the seconds that it took.
    pub fn count(&self, lines: &[&str], order: usize, flags: &[&str]) -> Result<(Store, f64)> {
        let order = order.to_string();
        let settings = ["--order", &order, "--tokens", self.language.tokens.name()];
        let flags = [&settings, flags].concat();
        Store::from_tool(self.setup, "count", &self.write(lines)?, &flags)
    }

    /// Scores the held-out lines both ways, and reports how far the scores differ. Returns the
    /// sentences a second of each of our ways, and of each binary by its file's name.
    pub fn score(
        &self,
        ours: &Store,
        order: usize,
        binaries: &[&Built],
        table: &mut Table,
    ) -> Result<Measured> {
        let (url, path) = (ours.server.url(), self.write(&self.held_out)?);
        let tokens = self.language.tokens.name();
        let mut arguments: Vec<&dyn AsRef<OsStr>> = vec![&url, &TABLE, &path, &tokens];
        arguments.extend(
            binaries
                .iter()
                .map(|binary| &binary.path as &dyn AsRef<OsStr>),
        );
        let measured = self.setup.peer("kenlm_peer.py", &arguments)?;
        let error = figure(measured.number("worst_error")? * 1e6, "");
        let scored = grouped(measured.number("tokens")?);
        let unknown = grouped(measured.number("unknown")?);
        let name = self.language.name;
        table.judge(
            &[&name, &order, &scored, &unknown, &error],
            error,
            AtMost(10.0),
        );
        Ok(measured)
    }
}
