//! The one table of commands. It drives registration, arity, ACLs and `COMMAND DOCS`, from which a
//! test keeps docs/commands.md in step.

use std::ffi::CStr;

use super::syntax::{CURSOR, GRAM, KEY, ORDER, block, bytes, double, flag, integer, one_of, time};
use super::{create, entries, expiry, functions, language, moving, tables};
use crate::host::{Access, Command};

const FIRST_RELEASE: &CStr = c"0.1.0";
const ONE_LOOKUP: &CStr = c"O(log N)";
const LOOKUP_PER_GRAM: &CStr = c"O(log N) for each gram";

pub const COMMANDS: &[Command] = &[
Command { name: c"ngram.create", summary: c"Creates an empty table.", complexity: c"O(1)", since: FIRST_RELEASE, access: Access::Store, fast: true, arguments: &[KEY, one_of(c"values", &[flag(c"INT"), flag(c"FLOAT"), flag(c"BYTES")]).option(c"VALUES"), one_of(c"tokens", &[flag(c"CHARS"), flag(c"WORDS")]).option(c"TOKENS"), integer(c"digits").option(c"IDS"), one_of(c"layout", &[flag(c"PACKED"), flag(c"HASHES")]).option(c"LAYOUT"), one_of(c"size", &[integer(c"bits").after(c"BITS"), integer(c"entries").after(c"CAPACITY")]).optional(), bytes(c"prefix").option(c"PREFIX"), one_of(c"sharding", &[integer(c"shards").after(c"SHARDS"), block(c"shard", &[integer(c"index"), integer(c"count")]).after(c"SHARD")]).optional()], run: create::create },
Command { name: c"ngram.info", summary: c"Returns a table's settings and tallies.", complexity: c"O(1)", since: FIRST_RELEASE, access: Access::Read, fast: true, arguments: &[KEY], run: tables::info },
Command { name: c"ngram.len", summary: c"Returns the number of entries in a packed table.", complexity: c"O(1)", since: FIRST_RELEASE, access: Access::Read, fast: true, arguments: &[KEY], run: tables::len },
Command { name: c"ngram.drop", summary: c"Removes a table without stalling other clients.", complexity: c"O(1) for a packed table, which is freed in the background; O(B) in slices for B hash buckets", since: FIRST_RELEASE, access: Access::RemoveKey, fast: false, arguments: &[KEY, flag(c"PURGE").optional()], run: tables::drop },
Command { name: c"ngram.set", summary: c"Sets the value of a gram.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::Store, fast: true, arguments: &[KEY, GRAM, bytes(c"value"), one_of(c"condition", &[flag(c"NX"), flag(c"XX")]).optional(), one_of(c"expiration", &[integer(c"seconds").after(c"EX"), integer(c"ms").after(c"PX"), time(c"unix-seconds").after(c"EXAT"), time(c"unix-ms").after(c"PXAT"), flag(c"KEEPTTL")]).optional()], run: entries::set },
Command { name: c"ngram.get", summary: c"Returns the value of a gram.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::Read, fast: true, arguments: &[KEY, GRAM], run: entries::get },
Command { name: c"ngram.del", summary: c"Removes grams.", complexity: LOOKUP_PER_GRAM, since: FIRST_RELEASE, access: Access::RemoveEntries, fast: true, arguments: &[KEY, GRAM.repeated()], run: entries::del },
Command { name: c"ngram.delstored", summary: c"Removes entries by the names that NGRAM.SCAN gives them.", complexity: LOOKUP_PER_GRAM, since: FIRST_RELEASE, access: Access::RemoveEntries, fast: true, arguments: &[KEY, bytes(c"stored").repeated()], run: entries::delstored },
Command { name: c"ngram.mset", summary: c"Sets the values of many grams.", complexity: LOOKUP_PER_GRAM, since: FIRST_RELEASE, access: Access::Store, fast: true, arguments: &[KEY, block(c"entries", &[GRAM, bytes(c"value")]).repeated()], run: entries::mset },
Command { name: c"ngram.mget", summary: c"Returns the values of many grams.", complexity: LOOKUP_PER_GRAM, since: FIRST_RELEASE, access: Access::Read, fast: true, arguments: &[KEY, GRAM.repeated()], run: entries::mget },
Command { name: c"ngram.incrby", summary: c"Adds to the value of a gram.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::ReadAndStore, fast: true, arguments: &[KEY, GRAM, bytes(c"delta"), bytes(c"floor").option(c"MIN")], run: entries::incrby },
Command { name: c"ngram.mincrby", summary: c"Adds to the values of many grams.", complexity: LOOKUP_PER_GRAM, since: FIRST_RELEASE, access: Access::Store, fast: true, arguments: &[KEY, block(c"increments", &[GRAM, bytes(c"delta")]).repeated()], run: entries::mincrby },
Command { name: c"ngram.scan", summary: c"Iterates over a table's entries.", complexity: c"O(log N + COUNT) a call", since: FIRST_RELEASE, access: Access::Read, fast: false, arguments: &[KEY, CURSOR, bytes(c"prefix").option(c"PREFIX"), integer(c"count").option(c"COUNT")], run: moving::scan },
Command { name: c"ngram.expire", summary: c"Gives an entry a time to live, in seconds.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::Update, fast: true, arguments: &[KEY, GRAM, integer(c"seconds")], run: expiry::expire },
Command { name: c"ngram.pexpireat", summary: c"Gives an entry a deadline, in Unix milliseconds.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::Update, fast: true, arguments: &[KEY, GRAM, time(c"unix-ms")], run: expiry::pexpireat },
Command { name: c"ngram.persist", summary: c"Takes away an entry's time to live.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::Update, fast: true, arguments: &[KEY, GRAM], run: expiry::persist },
Command { name: c"ngram.ttl", summary: c"Returns an entry's time to live, in seconds.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::Read, fast: true, arguments: &[KEY, GRAM], run: expiry::ttl },
Command { name: c"ngram.pttl", summary: c"Returns an entry's time to live, in milliseconds.", complexity: ONE_LOOKUP, since: FIRST_RELEASE, access: Access::Read, fast: true, arguments: &[KEY, GRAM], run: expiry::pttl },
Command { name: c"ngram.scandump", summary: c"Iterates over a table as chunks that NGRAM.LOADCHUNK takes.", complexity: c"O(log N + C) a call, for a chunk of C entries", since: FIRST_RELEASE, access: Access::Read, fast: false, arguments: &[KEY, CURSOR], run: moving::scandump },
Command { name: c"ngram.loadchunk", summary: c"Loads a chunk of entries.", complexity: c"O(C log N) for a chunk of C entries", since: FIRST_RELEASE, access: Access::Store, fast: false, arguments: &[KEY, bytes(c"chunk"), flag(c"ADD").optional(), flag(c"XX").optional()], run: moving::loadchunk },
Command { name: c"ngram.count", summary: c"Counts the grams of texts.", complexity: c"O(T * order * log N) for T tokens", since: FIRST_RELEASE, access: Access::Store, fast: false, arguments: &[KEY, integer(c"order"), bytes(c"text").repeated()], run: language::count },
Command { name: c"ngram.next", summary: c"Returns the most frequent tokens that follow a context.", complexity: c"O(K log N) for a context with K continuations", since: FIRST_RELEASE, access: Access::Read, fast: false, arguments: &[KEY, bytes(c"context"), integer(c"k").option(c"TOP"), bytes(c"prefix").option(c"PARTIAL")], run: language::next },
Command { name: c"ngram.score", summary: c"Returns the Stupid Backoff scores of texts.", complexity: c"O(T * order * log N) for T tokens", since: FIRST_RELEASE, access: Access::Read, fast: false, arguments: &[KEY, ORDER, double(c"alpha").option(c"ALPHA"), double(c"total").option(c"TOTAL"), double(c"log10").option(c"UNSEEN"), flag(c"VERBOSE").optional(), bytes(c"text").after(c"TEXTS").repeated()], run: language::score },
Command { name: c"ngram.prune", summary: c"Removes low counts, a slice a call.", complexity: c"O(log N) a call, with a slice of bounded size", since: FIRST_RELEASE, access: Access::RemoveEntries, fast: false, arguments: &[KEY, CURSOR, integer(c"count").after(c"MIN"), ORDER], run: language::prune },
Command { name: c"ngram.bucket", summary: c"Returns the md5 bucket id of a gram.", complexity: c"O(1)", since: FIRST_RELEASE, access: Access::NoKey, fast: true, arguments: &[GRAM, integer(c"bits")], run: functions::bucket },
Command { name: c"ngram.id", summary: c"Returns the SHA-1 integer id of a gram.", complexity: c"O(1)", since: FIRST_RELEASE, access: Access::NoKey, fast: true, arguments: &[GRAM, integer(c"digits")], run: functions::id },
];
