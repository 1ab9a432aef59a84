//! Reading the fields of plain hashes, a page at a time.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use ngram_cli::sort::{Distinct, SortArgs};
use ngram_store::ids::Bits;
use ngram_store::{Entry, Error, Schema, limits};
use redis::cmd;

use super::recipe::Recipe;
use crate::output::Text;
use crate::progress::Progress;
use crate::server::{Failure, Request, Server, Walk, command, failure};
use crate::table::bucket_pattern;

/// The COUNT of a scan: well under a millisecond of the server's time.
const PAGE: usize = 500;
/// How many buckets are asked for at once, since each comes whole.
const BUCKETS_AT_ONCE: usize = 16;
/// What `HPEXPIRETIME` says of a field that is gone.
const NO_FIELD: i64 = -2;

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

/// The fields read so far.
pub struct Harvest {
    schema: Schema,
    pub entries: Distinct,
    pub fields: u64,
    pub are_all_ids: bool,
    /// Fields of hashes that only look like buckets.
    pub strangers: u64,
    /// The source's size, unless the server will not say.
    pub memory: Option<u64>,
    /// Whether the server's fields can expire.
    has_field_ttls: bool,
}

impl Harvest {
    pub fn new(server: &mut Server, schema: Schema, sort: &SortArgs) -> Self {
        // A server that has the command finds fault with its arguments instead.
        let probe = server.call::<()>(Request::repeatable(&cmd("HPEXPIRETIME")));
        let is_unknown = |error| failure(&error).is_some_and(Failure::is_unknown_command);
        Self {
            schema,
            entries: Distinct::new(schema.values, sort),
            fields: 0,
            are_all_ids: true,
            strangers: 0,
            memory: Some(0),
            has_field_ttls: !probe.is_err_and(is_unknown),
        }
    }

    pub fn read_hash(&mut self, server: &mut Server, key: &[u8]) -> Result<()> {
        let kind: String = server.call(Request::repeatable(&command("TYPE", key)))?;
        let name = Text(key);
        ensure!(kind != "none", "there is no hash {name}; check --hash");
        ensure!(
            kind == "hash",
            "{name} is a {kind}, and --hash needs a hash"
        );
        let length = Request::repeatable(&command("HLEN", key));
        let progress = Progress::entries("reading", Some(server.call(length)?));
        let mut walk = Walk::new();
        while let Some(page) = walk.next_page::<Pairs>(server, |cursor| hscan(key, cursor))? {
            progress.advance(page.len() as u64);
            self.take(server, vec![(key, page)])?;
        }
        let exists: bool = server.call(Request::repeatable(&command("EXISTS", key)))?;
        ensure!(exists, "{name} went away while it was being read");
        self.weigh(server, &[key]);
        Ok(())
    }

    pub fn read_buckets(&mut self, server: &mut Server, bits: Bits, prefix: &[u8]) -> Result<()> {
        let progress = Progress::entries("reading", None);
        let mut recipe = Recipe::new(bits, prefix);
        let pattern = bucket_pattern(prefix, bits);
        let filters = ("MATCH", &pattern, "COUNT", PAGE, "TYPE", "hash");
        let owners = server.slot_owners()?;
        for node in BTreeSet::from_iter(owners.iter().copied()) {
            let scan =
                |at: &[u8]| Request::repeatable(cmd("SCAN").arg(at).arg(filters)).on_node(node);
            let mut walk = Walk::new();
            while let Some(keys) = walk.next_page::<Vec<Vec<u8>>>(server, scan)? {
                let before = self.fields;
                for keys in keys.chunks(BUCKETS_AT_ONCE) {
                    self.read_some_buckets(server, keys, &mut recipe)?;
                }
                progress.advance(self.fields - before);
            }
        }
        ensure!(
            server.slot_owners()? == owners,
            "slots moved between nodes during the scan, so it may have missed buckets; run it again \
             once the cluster has settled"
        );
        recipe.check()?;
        ensure!(
            self.fields > 0,
            "found no buckets of {} bits; check --buckets, --prefix and the database in the URL",
            bits.get()
        );
        Ok(())
    }

    fn read_some_buckets(
        &mut self,
        server: &mut Server,
        keys: &[Vec<u8>],
        recipe: &mut Recipe,
    ) -> Result<()> {
        let firsts = keys.iter().map(|key| hscan(key, b"0"));
        let firsts: Vec<(Vec<u8>, Pairs)> = server.call_each(firsts)?;
        let mut pages = Vec::new();
        for (key, (cursor, mut page)) in keys.iter().zip(firsts) {
            if cursor != b"0" {
                let mut walk = Walk::new();
                page.clear();
                while let Some(next) = walk.next_page(server, |cursor| hscan(key, cursor))? {
                    self.take(server, vec![(key, std::mem::replace(&mut page, next))])?;
                    self.sift(recipe, key, &mut page);
                }
            } else {
                self.sift(recipe, key, &mut page);
            }
            pages.push((&key[..], page));
        }
        let buckets = (pages.iter().filter(|(_, page)| !page.is_empty())).map(|&(key, _)| key);
        self.weigh(server, &Vec::from_iter(buckets));
        self.take(server, pages)
    }

    fn sift(&mut self, recipe: &mut Recipe, key: &[u8], page: &mut Pairs) {
        let before = page.len();
        page.retain(|(field, _)| recipe.is_bucket_of(key, field));
        self.strangers += (before - page.len()) as u64;
    }

    /// Takes a page of each of some hashes, with its fields' deadlines.
    fn take(&mut self, server: &mut Server, mut pages: Vec<(&[u8], Pairs)>) -> Result<()> {
        pages.retain(|(_, page)| !page.is_empty());
        let asks = pages
            .iter()
            .filter(|_| self.has_field_ttls)
            .map(|(key, page)| {
                let fields = Vec::from_iter(page.iter().map(|(field, _)| field));
                Request::repeatable(command("HPEXPIRETIME", key).arg((
                    "FIELDS",
                    fields.len(),
                    fields,
                )))
            });
        let mut deadlines = server.call_each::<Vec<i64>>(asks)?.into_iter();
        for (key, page) in pages {
            let mut deadlines = deadlines.next().unwrap_or_default().into_iter();
            for (field, value) in page {
                let deadline = deadlines.next();
                if deadline != Some(NO_FIELD) {
                    (self.push(&field, &value, deadline.and_then(|at| at.try_into().ok())))
                        .with_context(|| format!("field {} of {}", excerpt(&field), Text(key)))?;
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, gram: &[u8], text: &[u8], deadline: Option<u64>) -> Result<()> {
        limits::check_gram(gram)?;
        let value = self
            .schema
            .values
            .parse(text)
            .map_err(|error| match error {
                Error::NotAnInteger | Error::NotAFloat => {
                    let (value, kind) = (excerpt(text), self.schema.values.name());
                    anyhow!("{value} is no {kind}; choose --values int, float or bytes")
                }
                error => error.into(),
            })?;
        self.fields += 1;
        self.are_all_ids &= self.schema.ids.is_some_and(|ids| ids.is_id(gram));
        Ok(self.entries.push(Entry {
            gram,
            value,
            deadline,
        })?)
    }

    /// The size is only for the summary, so a server that withholds it stops nothing.
    fn weigh(&mut self, server: &mut Server, keys: &[&[u8]]) {
        let usage = |key: &&[u8]| {
            let arguments = ("USAGE", *key, "SAMPLES", PAGE);
            Request::repeatable(cmd("MEMORY").arg(arguments)).in_slot_of(key)
        };
        self.memory = self.memory.and_then(|so_far| {
            let sizes: Vec<Option<u64>> = server.call_each(keys.iter().map(usage)).ok()?;
            Some(so_far + sizes.into_iter().flatten().sum::<u64>())
        });
    }
}

fn hscan(key: &[u8], cursor: &[u8]) -> Request {
    Request::repeatable(command("HSCAN", key).arg((cursor, "COUNT", PAGE)))
}

/// The start of some bytes, quoted.
fn excerpt(bytes: &[u8]) -> String {
    let more = if bytes.len() > 60 { "..." } else { "" };
    format!("\"{}\"{more}", Text(&bytes[..bytes.len().min(60)]))
}
