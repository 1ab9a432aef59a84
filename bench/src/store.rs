//! The ways to keep counts in a server, and the commands that each one takes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ngram_store::Tokens;
use ngram_store::ids::Bits;
use redis::{FromRedisValue, cmd};

use crate::corpus::{Entry, write_counts};
use crate::measure::{nanoseconds_per, timed};
use crate::requests::{Reply, Requests};
use crate::server::Server;
use crate::setup::{Setup, run};

/// The key of the table, or of the big hash.
pub const TABLE: &str = "counts";
/// Entries a command.
pub const BATCH: usize = 500;
/// Entries encoded at a time, and so the length of a store's turn when several fill together.
const SLICE: usize = 200 * BATCH;

#[derive(Clone, Copy)]
pub enum Scheme {
    KeyPerGram,
    BigHash,
    /// md5 buckets that the client computes, so one command an entry.
    Recipe(Bits),
    /// A table of the module, in either of its layouts.
    Table,
}

/// Whether the grams of a write are already stored, which decides its reply.
#[derive(Clone, Copy, PartialEq)]
pub enum Grams {
    New,
    Stored,
}

impl Scheme {
    /// The recipe's sizing rule, room for ten times the data at ten a bucket, taken in bits.
    pub fn recipe_bits(entries: u64) -> Result<Bits> {
        Ok(Bits::new(entries.next_power_of_two().ilog2().into())?)
    }

    /// Writes of `BATCH` entries a command.
    pub fn writes(self, entries: &[Entry], grams: Grams) -> Requests {
        let words: &[&str] = match self {
            Self::KeyPerGram => &["MSET"],
            Self::BigHash => &["HSET", TABLE],
            Self::Table => &["NGRAM.MSET", TABLE],
            Self::Recipe(_) => return self.single_writes(entries, grams),
        };
        let mut requests = Requests::default();
        for batch in entries.chunks(BATCH) {
            requests.command(words, 2 * batch.len());
            for entry in batch {
                requests.bytes(entry.gram).number(entry.count);
            }
            requests.expect(match (self, grams) {
                (Self::KeyPerGram, _) => Reply::Ok,
                (_, Grams::New) => Reply::Integer(batch.len() as i64),
                (_, Grams::Stored) => Reply::Integer(0),
            });
        }
        requests
    }

    /// Reads of `BATCH` entries a command.
    pub fn reads(self, entries: &[Entry]) -> Requests {
        self.reads_expecting(entries, |entry| self.value(entry))
    }

    /// The same, of grams that are not stored.
    pub fn absent_reads(self, entries: &[Entry]) -> Requests {
        self.reads_expecting(entries, |_| Reply::Nil)
    }

    fn reads_expecting(
        self,
        entries: &[Entry],
        reply: impl Fn(&Entry) -> Reply<'static>,
    ) -> Requests {
        let words: &[&str] = match self {
            Self::KeyPerGram => &["MGET"],
            Self::BigHash => &["HMGET", TABLE],
            Self::Table => &["NGRAM.MGET", TABLE],
            Self::Recipe(_) => return self.single_reads_expecting(entries, reply),
        };
        let mut requests = Requests::default();
        for batch in entries.chunks(BATCH) {
            requests.command(words, batch.len());
            requests.expect(Reply::Array(batch.len()));
            for entry in batch {
                requests.bytes(entry.gram).expect(reply(entry));
            }
        }
        requests
    }

    pub fn single_writes(self, entries: &[Entry], grams: Grams) -> Requests {
        let reply = match self {
            Self::KeyPerGram | Self::Table => Reply::Ok,
            Self::BigHash | Self::Recipe(_) => Reply::Integer((grams == Grams::New).into()),
        };
        let mut requests = Requests::default();
        for entry in entries {
            self.address(&mut requests, "SET", entry.gram, 1);
            requests.number(entry.count).expect(reply);
        }
        requests
    }

    pub fn single_reads(self, entries: &[Entry]) -> Requests {
        self.single_reads_expecting(entries, |entry| self.value(entry))
    }

    fn single_reads_expecting(
        self,
        entries: &[Entry],
        reply: impl Fn(&Entry) -> Reply<'static>,
    ) -> Requests {
        let mut requests = Requests::default();
        for entry in entries {
            self.address(&mut requests, "GET", entry.gram, 0);
            requests.expect(reply(entry));
        }
        requests
    }

    /// Adds 1 to stored entries, whose counts must then be those of `raised`.
    pub fn increments(self, raised: &[Entry]) -> Requests {
        let mut requests = Requests::default();
        if let Self::Table = self {
            for batch in raised.chunks(BATCH) {
                requests.command(&["NGRAM.MINCRBY", TABLE], 2 * batch.len());
                for entry in batch {
                    requests.bytes(entry.gram).number(1);
                }
                requests.expect(Reply::Integer(0));
            }
        } else {
            for entry in raised {
                self.address(&mut requests, "INCRBY", entry.gram, 1);
                requests.number(1).expect(Reply::Integer(entry.count));
            }
        }
        requests
    }

    /// Starts this scheme's form of a string command on one gram.
    pub fn address(self, requests: &mut Requests, verb: &str, gram: &[u8], more: usize) {
        match self {
            Self::KeyPerGram => requests.command(&[verb], 1 + more),
            Self::BigHash => requests.command(&[&["H", verb].concat(), TABLE], 1 + more),
            Self::Table => requests.command(&[&["NGRAM.", verb].concat(), TABLE], 1 + more),
            Self::Recipe(bits) => requests
                .command(&[&["H", verb].concat()], 2 + more)
                .bytes(bits.bucket(gram).as_ref()),
        }
        .bytes(gram);
    }

    fn value(self, entry: &Entry) -> Reply<'static> {
        match self {
            Self::Table => Reply::Integer(entry.count),
            _ => Reply::Decimal(entry.count),
        }
    }
}

/// One scheme in a server of its own.
pub struct Store {
    pub scheme: Scheme,
    pub server: Server,
}

impl Store {
    pub fn empty(setup: &Setup, scheme: Scheme) -> Result<Self> {
        let server = match scheme {
            Scheme::Table => Server::with_module(setup),
            _ => Server::plain(setup),
        }?;
        Ok(Self { scheme, server })
    }

    pub fn filled(setup: &Setup, scheme: Scheme, entries: &[Entry]) -> Result<Self> {
        let store = Self::empty(setup, scheme)?;
        fill_together(&[(&store, entries)])?;
        Ok(store)
    }

    /// An empty packed table with `TOKENS`.
    pub fn with_tokens(setup: &Setup, tokens: Tokens) -> Result<Self> {
        let store = Self::empty(setup, Scheme::Table)?;
        store
            .server
            .query::<()>(cmd("NGRAM.CREATE").arg((TABLE, "TOKENS", tokens.name())))?;
        Ok(store)
    }

    /// The table that `ngram load` makes of a file of these entries, and the seconds that it took.
    pub fn loaded(setup: &Setup, entries: &[Entry], flags: &[&str]) -> Result<(Self, f64)> {
        let scratch = setup.scratch()?;
        let path = scratch.path().join("entries.counts");
        write_counts(&path, entries, b'\t')?;
        Self::from_tool(
            setup,
            "load",
            &path,
            &[&["--format", "tab"], flags].concat(),
        )
    }

    /// A second server that has loaded what this one last saved, and the seconds that it took.
    pub fn reloaded(&self, setup: &Setup) -> Result<(Self, f64)> {
        let (server, seconds) = self.server.reloaded(setup)?;
        Ok((
            Self {
                scheme: self.scheme,
                server,
            },
            seconds,
        ))
    }

    /// The table that `ngram VERB` makes of a file, and the seconds that it took.
    pub fn from_tool(
        setup: &Setup,
        verb: &str,
        file: &Path,
        flags: &[&str],
    ) -> Result<(Self, f64)> {
        let store = Self::empty(setup, Scheme::Table)?;
        let mut command = setup.tool(&store.server, verb);
        let (_, seconds) = timed(|| run(command.arg(file).args(flags)))?;
        store.server.wait_for_compaction()?;
        Ok((store, seconds))
    }

    /// Reads the entries, checks their counts, and returns the server's nanoseconds an entry.
    pub fn read(&self, entries: &[Entry]) -> Result<f64> {
        let seconds = (entries.chunks(SLICE))
            .map(|slice| self.server.replay(&self.scheme.reads(slice)))
            .sum::<Result<f64>>()?;
        Ok(nanoseconds_per(entries.len(), seconds))
    }

    /// Checks that a packed table holds these distinct entries and no others.
    pub fn check_equals(&self, entries: &[Entry]) -> Result<()> {
        self.check_len(entries.len() as u64)?;
        self.read(entries).map(drop)
    }

    /// Checks the number of entries, and a sample of them.
    pub fn check_sample(&self, entries: &[Entry]) -> Result<()> {
        self.check_len(entries.len() as u64)?;
        let step = entries.len().div_ceil(SLICE);
        self.read(&entries.iter().copied().step_by(step).collect::<Vec<_>>())
            .map(drop)
    }

    /// The growth of `used_memory`, divided by the entries.
    pub fn bytes_an_entry(&self) -> Result<f64> {
        Ok(self.server.growth_per(self.len()? as usize)?.used)
    }

    /// Deletes stored entries from a table.
    pub fn delete(&self, entries: &[Entry]) -> Result<()> {
        let mut requests = Requests::default();
        for batch in entries.chunks(BATCH) {
            requests.command(&["NGRAM.DEL", TABLE], batch.len());
            for entry in batch {
                requests.bytes(entry.gram);
            }
            requests.expect(Reply::Integer(batch.len() as i64));
        }
        self.server.replay(&requests).map(drop)
    }

    pub fn check_len(&self, expected: u64) -> Result<()> {
        let found = self.len()?;
        ensure!(found == expected, "{found} entries, expected {expected}");
        Ok(())
    }

    /// How many entries take up memory, expired or not.
    pub fn len(&self) -> Result<u64> {
        match self.scheme {
            Scheme::KeyPerGram => self.server.query(&cmd("DBSIZE")),
            Scheme::BigHash => self.server.query(cmd("HLEN").arg(TABLE)),
            Scheme::Table => self.table_info("entries"),
            Scheme::Recipe(_) => unreachable!("the recipe keeps no tally"),
        }
    }

    /// One field of `NGRAM.INFO`.
    pub fn table_info<T: FromRedisValue>(&self, name: &str) -> Result<T> {
        self.info_of(TABLE, name)
    }

    /// One field of `NGRAM.INFO` for any table of the server.
    pub fn info_of<T: FromRedisValue>(&self, key: &str, name: &str) -> Result<T> {
        let mut info: HashMap<String, redis::Value> =
            self.server.query(cmd("NGRAM.INFO").arg(key))?;
        let value = (info.remove(name)).with_context(|| format!("NGRAM.INFO has no {name}"))?;
        Ok(redis::from_redis_value(value)?)
    }
}

/// Fills each store with its new entries, in order, and returns each one's nanoseconds an entry.
///
/// They take short turns, so that the machine's slow spells fall on all alike. The turns are added
/// up: a median would leave out the ones in which a hash table grows.
pub fn fill_together<const N: usize>(fills: &[(&Store, &[Entry]); N]) -> Result<[f64; N]> {
    let longest = fills.iter().map(|(_, entries)| entries.len()).max();
    let turns = longest.unwrap_or(0).div_ceil(SLICE);
    let mut costs = [0.0; N];
    for turn in 0..turns {
        for ((store, entries), cost) in fills.iter().zip(&mut costs) {
            let boundary = |turn| entries.len() * turn / turns;
            let slice = &entries[boundary(turn)..boundary(turn + 1)];
            let requests = store.scheme.writes(slice, Grams::New);
            *cost += nanoseconds_per(entries.len(), store.server.replay(&requests)?);
        }
    }
    Ok(costs)
}
