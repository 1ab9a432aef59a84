//! A stretch of grams, with what a table and its job hold for each.

use std::ops::Range;

use super::Job;
use crate::PackedTable;
use crate::packed::Term;

/// One gram's part in a job.
#[derive(Clone)]
pub(super) struct Row {
    gram: Range<usize>,
    pub old: Option<Term>,
    /// `None` also if the job has already dealt with the gram.
    pub added: Option<Term>,
    pub is_pending: bool,
}

/// The grams of some range, in ascending order.
pub(super) struct Window {
    text: Vec<u8>,
    pub rows: Vec<Row>,
    /// Where the next window starts, unless this one reached the end of the range.
    pub next: Option<Vec<u8>>,
}

/// What is asked of a window.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub from: &'a [u8],
    /// The first gram that is left out.
    pub until: Option<&'a [u8]>,
    /// How many entries may be read from each table.
    pub count: usize,
}

type Column = Vec<(Range<usize>, Term)>;

impl Window {
    /// Without `table`, it has only the grams to which something is added, and no `old`.
    pub fn gather(job: &Job, table: Option<&PackedTable>, span: Span) -> Self {
        let mut window = Self {
            text: Vec::new(),
            rows: Vec::new(),
            next: None,
        };
        let pending = Span {
            from: span.from.max(&job.cursor),
            ..span
        };
        // The larger table goes first. It ends the window soonest, so little is read in vain.
        let (olds, additions) = match table {
            Some(table) if table.len() > job.staged.len() => {
                (window.read(table, span), window.read(&job.staged, pending))
            }
            _ => {
                let additions = window.read(&job.staged, pending);
                let olds = table.map(|table| window.read(table, span));
                (olds.unwrap_or_default(), additions)
            }
        };
        let settled = window.read(&job.aside, pending);
        window.join(&job.cursor, olds, additions, settled);
        window
    }

    /// Reads one table's entries, and ends the window sooner if they are too many.
    fn read(&mut self, table: &PackedTable, span: Span) -> Column {
        let mut column = Column::with_capacity(span.count.min(table.len() as usize));
        table.scan_terms(span.from, |gram, term| {
            if (self.next.as_deref().or(span.until)).is_some_and(|end| gram >= end) {
                return false;
            }
            if column.len() == span.count {
                self.next = Some(gram.to_vec());
                return false;
            }
            column.push((self.text.len()..self.text.len() + gram.len(), term));
            self.text.extend_from_slice(gram);
            true
        });
        column
    }

    fn join(&mut self, cursor: &[u8], olds: Column, additions: Column, settled: Column) {
        self.rows.reserve(olds.len().max(additions.len()));
        let text = |place: &Range<usize>| &self.text[place.clone()];
        // A table that was read later may have ended the window sooner.
        let [mut olds, mut additions, mut settled] =
            [olds, additions, settled].map(|mut column| {
                if let Some(next) = &self.next {
                    column.truncate(column.partition_point(|(place, _)| text(place) < next));
                }
                column.into_iter().peekable()
            });
        let mut is_past_cursor = false;
        loop {
            let (old, added) = match (olds.peek(), additions.peek()) {
                (Some(old), Some(added)) => match text(&old.0).cmp(text(&added.0)) {
                    std::cmp::Ordering::Less => (olds.next(), None),
                    std::cmp::Ordering::Equal => (olds.next(), additions.next()),
                    std::cmp::Ordering::Greater => (None, additions.next()),
                },
                _ => (olds.next(), additions.next()),
            };
            let Some((place, _)) = old.as_ref().or(added.as_ref()) else {
                return;
            };
            let gram = text(place);
            is_past_cursor = is_past_cursor || gram >= cursor;
            while settled.next_if(|other| text(&other.0) < gram).is_some() {}
            let is_pending =
                is_past_cursor && settled.peek().is_none_or(|other| text(&other.0) != gram);
            self.rows.push(Row {
                gram: place.clone(),
                old: old.map(|old| old.1),
                added: added.map(|added| added.1).filter(|_| is_pending),
                is_pending,
            });
        }
    }

    pub fn gram(&self, row: &Row) -> &[u8] {
        &self.text[row.gram.clone()]
    }

    pub fn grams(&self) -> Vec<&[u8]> {
        self.rows.iter().map(|row| self.gram(row)).collect()
    }
}
