//! Where a table keeps its entries, as something to inherit, compare and create.

use ngram_cli::export::ArchiveLayout;
use ngram_store::ids::Bits;
use ngram_store::{Step, Tokens};
use redis::Cmd;

use crate::table::{Placement, Table};

#[derive(Clone, PartialEq, Eq)]
pub enum Layout {
    Packed,
    Sharded(u16),
    Hashes {
        /// `None` until the input's size is known.
        bits: Option<Bits>,
        /// That of borrowed buckets.
        prefix: Option<Vec<u8>>,
    },
}

impl Layout {
    pub fn of(table: &Table) -> Self {
        match &table.layout {
            Placement::Hashes { bits, prefix, .. } => Self::Hashes {
                bits: Some(*bits),
                prefix: table.layout.borrows_buckets().then(|| prefix.clone()),
            },
            _ => table.shards().map_or(Self::Packed, Self::Sharded),
        }
    }

    pub fn is_hashes(&self) -> bool {
        matches!(self, Self::Hashes { .. })
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self, Self::Hashes { prefix, .. } if prefix.is_some())
    }

    pub fn add_to(&self, create: &mut Cmd) {
        // An option that is `None` adds no argument.
        match self {
            Self::Packed => create.arg(("LAYOUT", "PACKED")),
            Self::Sharded(count) => create.arg(("SHARDS", count)),
            Self::Hashes { bits, prefix } => (create.arg(("LAYOUT", "HASHES")))
                .arg(bits.map(|bits| ("BITS", bits.get())))
                .arg(prefix.as_ref().map(|prefix| ("PREFIX", prefix))),
        };
    }
}

impl From<ArchiveLayout> for Layout {
    fn from(layout: ArchiveLayout) -> Self {
        match layout {
            ArchiveLayout::Packed => Self::Packed,
            ArchiveLayout::Sharded(count) => Self::Sharded(count),
            ArchiveLayout::Hashes(bits) => Self::Hashes {
                bits: Some(bits),
                prefix: None,
            },
        }
    }
}

/// A table's settings, as the flags that make one like it.
pub fn describe(table: &Table) -> String {
    let layout = match &table.layout {
        Placement::Sharded { keys, .. } => format!("--shards {}", keys.len()),
        Placement::Hashes { bits, .. } => format!("--layout hashes --bits {}", bits.get()),
        _ => "--layout packed".to_owned(),
    };
    let (tokens, preparation) = (
        table.schema.tokens.map(Tokens::name),
        table.schema.preparation,
    );
    let flags = [
        Some(layout),
        Some(format!("--values {}", table.schema.values.name())),
        tokens.map(|tokens| format!("--tokens {tokens}")),
        (table.schema.ids).map(|ids| format!("--ids {}", ids.get())),
        (table.schema.model).map(|order| match table.schema.is_frozen {
            true => format!("(a frozen model of order {})", order.get()),
            false => format!("--model --order {}", order.get()),
        }),
        preparation.order().map(|order| format!("--order {order}")),
    ];
    let steps = preparation.steps().map(|step| match step {
        Step::BreakPunctuation => "--break-at-punctuation".to_owned(),
        Step::IgnoreSpaces => "--ignore-spaces".to_owned(),
        step => format!("--{}", step.name()),
    });
    Vec::from_iter(flags.into_iter().flatten().chain(steps)).join(" ")
}
