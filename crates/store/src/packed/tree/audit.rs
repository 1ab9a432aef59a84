//! For tests: checks a tree's invariants and its running totals against a full walk.

use super::Tree;
use super::compaction::Stage;
use super::node::{Bounds, Child, Footprint, Link, MAX_CHILDREN};
use crate::packed::bucket::Format;

/// What an audit saw.
#[derive(Debug, Default)]
pub struct Findings {
    /// How many levels of nodes there are.
    pub height: usize,
    /// Each bucket's format, in order.
    pub formats: Vec<Format>,
    pub codebooks: u8,
    pub tokens: usize,
    pub literal_rows: usize,
    pub is_renewing: bool,
}

impl Tree {
    pub fn audit(&self) -> Findings {
        let (mut findings, mut sum) = (Findings::default(), Footprint::default());
        findings.height = self.audit_child(&self.root, (&[], None), &mut findings, &mut sum);
        for lexicon in &self.lexicons().by_generation {
            findings.codebooks += lexicon.shelf.len();
            findings.tokens += lexicon.vocabulary().len();
        }
        if let Some(ledger) = &self.ledger {
            sum.copied = ledger.footprint.copied;
            assert_eq!(sum, ledger.footprint);
            findings.is_renewing = ledger
                .compaction
                .as_ref()
                .is_some_and(|stage| stage.is_renewing());
        }
        findings
    }

    pub fn format_at(&self, gram: &[u8]) -> Format {
        self.root.locate(gram).1.format()
    }

    /// Returns the child's height. Its grams must be in `range`.
    fn audit_child(
        &self,
        child: &Child,
        range: (&[u8], Option<&[u8]>),
        findings: &mut Findings,
        sum: &mut Footprint,
    ) -> usize {
        let (exact, height) = match &child.link {
            Link::Bucket(bucket) => {
                bucket.audit();
                assert!(!bucket.is_overfull());
                let renewed_to = match self.ledger.as_ref().and_then(|l| l.compaction.as_deref()) {
                    Some(Stage::Repack {
                        from,
                        has_new_lexicon: true,
                        ..
                    }) => Some(&from[..]),
                    _ => None,
                };
                bucket.read_all(self.lexicons(), |gram, _| {
                    assert!(range.0 <= gram && range.1.is_none_or(|end| gram < end));
                    let is_current =
                        self.ledger.is_none() || bucket.generation() == self.lexicons().current;
                    assert!(is_current || renewed_to.is_some_and(|from| from <= gram));
                });
                sum.add_bucket(bucket.room());
                if bucket.format() != Format::Bytes {
                    findings.literal_rows += bucket
                        .token_rows()
                        .filter(|row| row.literal.is_some())
                        .count();
                }
                findings.formats.push(bucket.format());
                (Bounds::of_bucket(bucket, self.codec()), 0)
            }
            Link::Node(node) => {
                sum.add_node(node);
                let separators = node.separators.to_vecs();
                assert!(node.children.len() <= MAX_CHILDREN);
                assert_eq!(separators.len() + 1, node.children.len());
                let mut heights = node.children.iter().enumerate().map(|(slot, child)| {
                    let start = separators.get(slot.wrapping_sub(1)).map_or(range.0, |s| s);
                    let end = separators.get(slot).map(Vec::as_slice).or(range.1);
                    self.audit_child(child, (start, end), findings, sum)
                });
                let height = heights.next().unwrap();
                assert!(heights.all(|other| other == height));
                (Bounds::of_children(&node.children), height + 1)
            }
        };
        assert_eq!(child.bounds.highest, exact.highest);
        assert!(child.bounds.earliest <= exact.earliest);
        height
    }
}
