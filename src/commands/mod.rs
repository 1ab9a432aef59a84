//! The commands. Each is a description, which drives registration, arity, ACLs and `COMMAND DOCS`,
//! and beside it a handler that reads like its reference entry: parse, open the table, call, reply.

mod args;
mod bulk;
mod create;
mod decode;
mod entries;
mod expiry;
mod fields;
mod functions;
mod info;
mod jobs;
mod joined;
mod lookups;
mod method;
mod mix;
mod moving;
mod rankings;
mod scoring;
mod segment;
mod settings;
mod shards;
mod syntax;
mod tables;
mod texts;

use crate::host::{Command, Commands};

pub struct Catalog;

impl Commands for Catalog {
    const ALL: &[Command] = &[
        create::CREATE,
        info::INFO,
        tables::LEN,
        tables::DROP,
        tables::COMPACT,
        entries::SET,
        lookups::GET,
        entries::DEL,
        entries::DELSTORED,
        entries::MSET,
        lookups::MGET,
        entries::INCRBY,
        entries::MINCRBY,
        joined::JGET,
        joined::JSET,
        joined::JINCRBY,
        expiry::EXPIRE,
        expiry::PEXPIREAT,
        expiry::PERSIST,
        expiry::TTL,
        expiry::PTTL,
        moving::SCAN,
        moving::SCANDUMP,
        moving::LOADCHUNK,
        info::SNAPSHOT,
        jobs::APPLY,
        jobs::REPLACE,
        jobs::JOB,
        shards::SHARDKEYS,
        rankings::TOP,
        rankings::NEXT,
        bulk::PRUNE,
        bulk::SCALE,
        texts::COUNT,
        texts::UNCOUNT,
        texts::GRAMS,
        texts::SCORE,
        decode::DECODE,
        segment::SEGMENT,
        texts::SPLIT,
        functions::BUCKET,
        functions::ID,
    ];
}
