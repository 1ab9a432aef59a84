//! The candidates of one `DECODE`, checked, prepared as the table prepares texts, and put in order.

use std::ops::Range;

use foldhash::HashMap;

use super::LatticeError;
use crate::language::{Item, TextRules};
use crate::limits::{MAX_DECODE_TOKENS, MAX_EDGES, check_gram};
use crate::{Error, Tokens};

/// A token's place among the distinct tokens of a lattice.
pub(super) type Token = u16;
pub(super) const START: Token = 0;
pub(super) const END: Token = 1;
const _: () = assert!(MAX_DECODE_TOKENS + 2 <= Token::MAX as usize);

/// So that no sum of scores overflows.
const LARGEST_LOG10: f64 = 1e100;

/// A candidate for the stretch between two nodes.
#[derive(Debug, Clone, Copy)]
pub struct Edge<'a> {
    pub from: u32,
    pub to: u32,
    pub text: &'a [u8],
    /// What is added to the score of a path that takes it.
    pub log10: f64,
}

/// An edge whose nodes are numbered in the order of the search.
pub(super) struct Link<'a> {
    pub edge: Edge<'a>,
    /// Its text's place in [`Lattice::items`].
    pub items: Range<usize>,
}

/// Edges among nodes, with no cycle, and with a path from the first node to the last.
pub struct Lattice<'a> {
    pub(super) rules: TextRules,
    /// Those that lie on a path, by the node that they leave.
    pub(super) links: Vec<Link<'a>>,
    pub(super) items: Vec<Item<Token>>,
    /// The items of the text before the lattice.
    pub(super) context: Range<usize>,
    pub(super) spellings: Vec<Vec<u8>>,
    numbers: HashMap<Vec<u8>, Token>,
}

impl<'a> Lattice<'a> {
    /// Each token of a slot is a candidate for its place.
    pub fn of_slots(
        rules: TextRules,
        context: &[u8],
        slots: &[&'a [u8]],
    ) -> Result<Self, LatticeError> {
        let mut lattice = Self::after(rules, context)?;
        for (index, slot) in slots.iter().enumerate() {
            let blame = |cause| bad_part("slot", index, cause);
            rules.tokens.check_text(slot).map_err(blame)?;
            let (from, before) = (index as u32, lattice.links.len());
            for text in rules.tokens.split(slot) {
                let (to, log10) = (from + 1, 0.0);
                lattice
                    .add(Edge {
                        from,
                        to,
                        text,
                        log10,
                    })
                    .map_err(blame)?;
            }
            if lattice.links.len() == before {
                return Err(LatticeError::EmptySlot(index));
            }
        }
        Ok(lattice)
    }

    /// Paths run from node 0 to the highest node.
    pub fn of_edges(
        rules: TextRules,
        context: &[u8],
        edges: &[Edge<'a>],
    ) -> Result<Self, LatticeError> {
        let mut lattice = Self::after(rules, context)?;
        for (index, &edge) in edges.iter().enumerate() {
            let checked = match edge.log10.abs() <= LARGEST_LOG10 {
                true => rules.tokens.check_text(edge.text),
                false => Err(Error::BadScoring("log10 must be from -1e100 to 1e100")),
            };
            (checked.and_then(|()| lattice.add(edge)))
                .map_err(|cause| bad_part("edge", index, cause))?;
        }
        lattice.put_in_order()?;
        Ok(lattice)
    }

    /// How many steps a search with a beam of 1 takes.
    pub(super) fn size(&self) -> usize {
        self.links.iter().map(|link| link.items.len().max(1)).sum()
    }

    /// The number of the last node.
    pub(super) fn last_node(&self) -> usize {
        self.links.last().map_or(0, |link| link.edge.to as usize)
    }

    /// Appends an edge's text to that of a path.
    pub(super) fn spell(&self, link: usize, mut append: impl FnMut(&[u8])) {
        let text = self.links[link].edge.text;
        match self.rules.tokens {
            Tokens::Chars => append(text),
            Tokens::Words => Tokens::Words.split(text).for_each(|word| {
                append(b" ");
                append(word);
            }),
        }
    }

    fn after(rules: TextRules, context: &[u8]) -> Result<Self, LatticeError> {
        let mut lattice = Self {
            rules,
            links: Vec::new(),
            items: Vec::new(),
            context: 0..0,
            spellings: Vec::new(),
            numbers: HashMap::default(),
        };
        lattice.number_of(rules.tokens.start_marker());
        lattice.number_of(rules.tokens.end_marker());
        let items = (rules.tokens.check_text(context)).and_then(|()| lattice.add_items(context));
        lattice.context = items.map_err(|cause| match cause {
            Error::TooManyTokens => LatticeError::TooManyTokens,
            cause => LatticeError::BadContext(cause),
        })?;
        Ok(lattice)
    }

    fn add(&mut self, edge: Edge<'a>) -> crate::Result<()> {
        check_gram(edge.text)?;
        // A candidate that the preparation leaves nothing of has no item, and is work all the same.
        if self.links.len() == MAX_EDGES {
            return Err(Error::TooManyTokens);
        }
        let items = self.add_items(edge.text)?;
        self.links.push(Link { edge, items });
        Ok(())
    }

    fn add_items(&mut self, text: &[u8]) -> crate::Result<Range<usize>> {
        let (first, rules) = (self.items.len(), self.rules);
        rules.each_item(text, |item| {
            if self.items.len() == MAX_DECODE_TOKENS {
                return Err(Error::TooManyTokens);
            }
            let item = match item {
                Item::Token(token) => Item::Token(self.number_of(token)),
                Item::Gap => Item::Gap,
                Item::Break => Item::Break,
            };
            self.items.push(item);
            Ok(())
        })?;
        Ok(first..self.items.len())
    }

    fn number_of(&mut self, token: &[u8]) -> Token {
        if let Some(&number) = self.numbers.get(token) {
            return number;
        }
        let number = self.spellings.len() as Token;
        self.spellings.push(token.to_vec());
        self.numbers.insert(token.to_vec(), number);
        number
    }

    /// Numbers the nodes so that every edge leads to a higher one, and drops the edges that are on no path.
    fn put_in_order(&mut self) -> Result<(), LatticeError> {
        let ends = self
            .links
            .iter()
            .flat_map(|link| [link.edge.from, link.edge.to]);
        let mut names: Vec<u32> = ends.chain([0]).collect();
        names.sort_unstable();
        names.dedup();
        let node_of = |name: u32| names.partition_point(|&other| other < name);
        let (mut targets, mut waits_for) = (vec![Vec::new(); names.len()], vec![0; names.len()]);
        for Link { edge, .. } in &self.links {
            targets[node_of(edge.from)].push(node_of(edge.to));
            waits_for[node_of(edge.to)] += 1;
        }
        // A node takes its turn once every edge that leads to it has had its own (Kahn 1962).
        let mut order: Vec<usize> = (0..names.len())
            .filter(|&node| waits_for[node] == 0)
            .collect();
        let (mut is_reached, mut turn) = (vec![false; names.len()], 0);
        is_reached[0] = true;
        while let Some(&node) = order.get(turn) {
            for &target in &targets[node] {
                is_reached[target] |= is_reached[node];
                waits_for[target] -= 1;
                order.extend((waits_for[target] == 0).then_some(target));
            }
            turn += 1;
        }
        let last = names.len() - 1;
        if let Some(node) = waits_for.iter().position(|&edges| edges > 0) {
            return Err(LatticeError::Cycle(names[node]));
        } else if !is_reached[last] {
            return Err(LatticeError::NoPath(names[last]));
        }

        let mut is_on_path = vec![false; names.len()];
        for &node in order.iter().rev() {
            let leads_on = node == last || targets[node].iter().any(|&target| is_on_path[target]);
            is_on_path[node] = is_reached[node] && leads_on;
        }
        order.retain(|&node| is_on_path[node]);
        let mut numbers = vec![None; names.len()];
        (order.into_iter().zip(0..)).for_each(|(node, number)| numbers[node] = Some(number));
        self.links.retain_mut(|Link { edge, .. }| {
            let ends = numbers[node_of(edge.from)].zip(numbers[node_of(edge.to)]);
            ends.map(|ends| (edge.from, edge.to) = ends).is_some()
        });
        self.links.sort_by_key(|link| link.edge.from);
        Ok(())
    }
}

fn bad_part(part: &'static str, index: usize, cause: Error) -> LatticeError {
    match cause {
        Error::TooManyTokens => LatticeError::TooManyTokens,
        cause => LatticeError::BadPart { part, index, cause },
    }
}
