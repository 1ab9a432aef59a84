//! Following a cursor over one of the server's own hash tables, whose order each process seeds
//! anew. The walk starts over if the connection changes, so a page can repeat an earlier one's.

use anyhow::Result;
use redis::FromRedisValue;

use super::{NodeId, Request, Server};
use crate::signals;

const START: &[u8] = b"0";

pub struct Walk {
    cursor: Option<Vec<u8>>,
    answered_by: Option<(NodeId, u64)>,
    pages: u64,
}

impl Walk {
    pub fn new() -> Self {
        Self {
            cursor: Some(START.to_vec()),
            answered_by: None,
            pages: 0,
        }
    }

    /// Whether the latest page was the first, perhaps of a fresh start.
    pub fn has_just_started(&self) -> bool {
        self.pages == 1
    }

    pub fn next_page<Page: FromRedisValue>(
        &mut self,
        server: &mut Server,
        request: impl Fn(&[u8]) -> Request,
    ) -> Result<Option<Page>> {
        while let Some(cursor) = &self.cursor {
            signals::check()?;
            let (next, page): (Vec<u8>, Page) = server.call(request(cursor))?;
            let before = self.answered_by.replace(server.last_answered);
            if self.pages > 0 && before != self.answered_by {
                *self = Self::new();
                continue;
            }
            self.pages += 1;
            self.cursor = Some(next).filter(|next| next != START);
            return Ok(Some(page));
        }
        Ok(None)
    }
}
