//! Progress bars. They draw on standard error, only if it is a terminal, and vanish when dropped.

use std::fmt::Write;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use ngram_cli::Watch;

use crate::signals;

/// How many entries a loop takes between two updates of its bar.
pub const PROGRESS_STEP: u64 = 8192;

pub struct Progress(ProgressBar);

impl Progress {
    /// For reading files, whose size is unknown if one is a pipe.
    pub fn bytes(action: &'static str, total: Option<u64>) -> Self {
        let figures = match total {
            Some(_) => "{bytes} of {total_bytes}, {bytes_per_sec}",
            None => "{bytes}, {bytes_per_sec}",
        };
        Self::new(action, figures, total)
    }

    /// For a stream of entries. `total` may be a guess that [`Self::estimate`] corrects.
    pub fn entries(action: &'static str, total: Option<u64>) -> Self {
        Self::new(action, "{human_pos} entries, {rate}/s", total)
    }

    fn new(action: &'static str, figures: &str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => format!("{{msg}} [{{bar:20}}] {figures}, {{eta}} left"),
            None => format!("{{msg}} {{spinner}} {figures}"),
        };
        let rate = |state: &ProgressState, out: &mut dyn Write| {
            let _ = write!(out, "{}", HumanCount(state.per_sec() as u64));
        };
        let style = ProgressStyle::with_template(&template).expect("the templates are valid");
        let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let bar = (bar.with_style(style.with_key("rate", rate).progress_chars("=> ")))
            .with_message(action)
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    pub fn advance(&self, amount: u64) {
        self.0.inc(amount);
    }

    /// Takes `done` to be this fraction of the whole.
    pub fn estimate(&self, done: u64, fraction: f64) {
        self.0.update(|state| {
            state.set_len((done as f64 / fraction.max(1e-6)) as u64);
            state.set_pos(done);
        });
    }

    /// Runs a job of the library under this bar, to be stopped by Ctrl-C.
    pub fn watch<T>(self, job: impl FnOnce(Watch) -> T) -> T {
        job(Watch {
            progress: &|amount| self.advance(amount),
            cancel: signals::flag(),
        })
    }
}
