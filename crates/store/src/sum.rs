//! The settings of a sum of tables. The tool asks here, and other clients ask the server, which does.

use crate::{Preparation, Schema, Step, ValueKind};

/// Why one table's entries would mean something else in another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clash {
    /// A frozen model has no counts, so it can only be copied.
    Frozen,
    /// Plain counts lack a model's statistics.
    CountsIntoModel,
    /// Both are models, with different settings.
    OtherModel,
    Ids,
    /// One has tokens of characters, and the other of words.
    Tokens,
    /// Floats would be rounded to counts.
    Floats,
    /// Their texts were prepared in different ways, markers aside.
    Preparation,
}

impl Schema {
    /// The settings of a table that holds a model's plain counts.
    pub fn as_counts(mut self) -> Self {
        if let Some(order) = self.model.take() {
            self = self.with_frozen(false);
            let marked = self.preparation.with(Step::Markers);
            self.preparation =
                (marked.with_order(order.get() as i64)).expect("a model's order fits");
        }
        self
    }

    /// The settings of a new table for the sum of `terms`, as far as they agree. Only the plain
    /// sum of like models is a model: with weights or a floor, the statistics would not hold.
    pub fn of_sum(terms: &[Self], is_plain: bool) -> Self {
        let first = terms.first().copied().unwrap_or_default();
        let can_add_up = !first.is_frozen || terms.len() == 1;
        if is_plain && can_add_up && terms.iter().all(|&term| term == first) {
            return first;
        }
        let counts = || terms.iter().map(|term| term.as_counts());
        let mut preparation = (counts().find(Self::is_prepared).unwrap_or_default()).preparation;
        if counts().any(|term| term.preparation.order() != preparation.order()) {
            preparation = (preparation.steps()).fold(Preparation::default(), Preparation::with);
        }
        Self {
            values: match counts().any(|term| term.values == ValueKind::Float) {
                true => ValueKind::Float,
                false => ValueKind::Int,
            },
            tokens: counts().find_map(|term| term.tokens),
            preparation,
            ..first.as_counts()
        }
    }

    /// All that speaks against putting the entries of `term` into a table with these settings.
    pub fn clashes_with(self, term: Self) -> impl Iterator<Item = Clash> {
        let is_known = |schema: Self| schema.is_prepared() || schema.model.is_some();
        let reads_alike = (Step::ALL.into_iter().filter(|&step| step != Step::Markers))
            .all(|step| term.preparation.has(step) == self.preparation.has(step));
        let is_model = self.model.is_some();
        [
            (term.is_frozen && term != self, Clash::Frozen),
            (is_model && term.model.is_none(), Clash::CountsIntoModel),
            (is_model && term != self, Clash::OtherModel),
            (term.ids != self.ids, Clash::Ids),
            (
                term.tokens.zip(self.tokens).is_some_and(|(a, b)| a != b),
                Clash::Tokens,
            ),
            (
                (term.values, self.values) == (ValueKind::Float, ValueKind::Int),
                Clash::Floats,
            ),
            (
                !reads_alike && is_known(term) && is_known(self),
                Clash::Preparation,
            ),
        ]
        .into_iter()
        .filter_map(|(holds, clash)| holds.then_some(clash))
    }
}
