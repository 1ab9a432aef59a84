//! A short cut from a character of three bytes, as those of Chinese and Japanese are, to its id.
//! The code point is the place in a table, so there is nothing to hash and nothing to compare.

use super::vocabulary::{TokenId, UNKNOWN};
use crate::packed::allocation::heap_bytes;
use crate::packed::block::Block;

/// A page holds the ids of this many code points, and is there only if one of them has an id.
const PER_PAGE: usize = 1 << 10;
const PAGES: usize = (1 << 16) / PER_PAGE;
/// A slot holds the id plus 1, or 0 for no id, or this for an id that it has no room for.
const TOO_HIGH: u16 = u16::MAX;

#[derive(Clone)]
pub struct Characters {
    pages: Vec<Option<Block>>,
    page_bytes: usize,
}

impl Characters {
    pub const EMPTY: Self = Self {
        pages: Vec::new(),
        page_bytes: 0,
    };

    pub fn heap_bytes(&self) -> usize {
        heap_bytes(&self.pages) + self.page_bytes
    }

    /// The token's id or [`UNKNOWN`], unless this table cannot tell.
    #[inline(always)]
    pub fn id(&self, token: &[u8]) -> Option<TokenId> {
        let code = code_point(token)?;
        let Some(Some(page)) = self.pages.get(code / PER_PAGE) else {
            return Some(UNKNOWN);
        };
        let slot = u16::from_le_bytes(page.as_chunks().0[code % PER_PAGE]);
        const { assert!(UNKNOWN == TokenId::MAX) };
        (slot != TOO_HIGH).then_some(TokenId::from(slot).wrapping_sub(1))
    }

    /// Notes a new token, if it is such a character. Returns how many bytes were copied because a
    /// snapshot shared them.
    pub fn insert(&mut self, token: &[u8], id: TokenId) -> usize {
        let Some(code) = code_point(token) else {
            return 0;
        };
        self.pages.resize(PAGES, None);
        let page = self.pages[code / PER_PAGE].get_or_insert_with(|| {
            let page = Block::zeroed(2 * PER_PAGE);
            self.page_bytes += page.heap_bytes();
            page
        });
        let copied = page.unshare();
        let slot = u16::try_from(id + 1).unwrap_or(TOO_HIGH);
        page.bytes_mut().as_chunks_mut().0[code % PER_PAGE] = slot.to_le_bytes();
        copied
    }
}

#[inline(always)]
fn code_point(token: &[u8]) -> Option<usize> {
    // The first byte is tested first: in English it always decides, and the length often would not.
    if token.first().is_none_or(|lead| lead & 0xf0 != 0xe0) {
        return None;
    }
    let &[a, b, c] = token else { return None };
    let [a, b, c] = [a ^ 0xe0, b ^ 0x80, c ^ 0x80].map(usize::from);
    ((b | c) < 64).then_some(a << 12 | b << 6 | c)
}
