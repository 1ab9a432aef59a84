//! The highest entries of a table, from the highest of each of its parts.

use anyhow::Result;
use ngram_store::{Ranking, Value, ValueKind, language};
use redis::Cmd;

use super::Table;
use crate::server::{Request, Server, parse};

/// The answers of this many shards are held at once, since each can be long.
const PARTS_AT_ONCE: usize = 64;

impl Table {
    /// Merges the `[name, value]` replies to `ask`, and keeps the `top` (all, for 0). If all that
    /// it can return has the same `first_token`, only that token's shard is asked.
    pub fn rank(
        &self,
        server: &mut Server,
        first_token: Option<&[u8]>,
        top: usize,
        ask: impl Fn(&[u8]) -> Cmd,
    ) -> Result<Ranking> {
        let parts: Vec<usize> = match first_token {
            Some(token) => vec![self.part_of(token)],
            None => (0..self.parts().len()).collect(),
        };
        let mut ranking = Ranking::new();
        for parts in parts.chunks(PARTS_AT_ONCE) {
            let keys = parts.iter().map(|&part| &self.parts()[part]);
            let requests = keys.map(|key| Request::repeatable(&ask(key)));
            let replies = server.call_each::<Vec<redis::Value>>(requests);
            // A lost shard may also be why a request was refused.
            self.check_present(server, parts.iter().copied())?;
            for row in replies?.into_iter().flatten() {
                let (name, number): (Vec<u8>, redis::Value) = parse(row)?;
                let value = match self.schema.values {
                    ValueKind::Int => Value::Int(parse(number)?),
                    _ => Value::Float(parse(number)?),
                };
                ranking.push((name, value));
            }
            language::rank(&mut ranking, top);
        }
        Ok(ranking)
    }
}
