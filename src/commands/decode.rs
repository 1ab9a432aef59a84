//! `DECODE`: the likeliest texts among candidates.

use ngram_store::decode::{Edge, Judge, Lattice, LatticeError, Search};
use ngram_store::language::TextRules;
use ngram_store::limits::{MAX_BEAM, MAX_EDGES, MAX_NBEST, MAX_SLOTS, check_range};
use ngram_store::parse_integer;

use super::args::{Args, double_named, once};
use super::method::{ALPHA, Method, NOEND, NOSTART, TOTAL, UNSEEN};
use super::mix::MIX;
use super::syntax::{KEY, ORDER, THIRD_RELEASE, block, bytes, double, integer, one_of};
use super::texts::size_of_all;
use crate::error::{Error, Result, quoted};
use crate::host::{Access, Call, Command, Reply};
use crate::table::{View, never_in_shards, read_whole};
use crate::workers::{self, Allowance, Attempt};

const DEFAULT_BEAM: usize = 16;
/// How much of [`Search::work`] one call does on the main thread: about a millisecond's.
const SHORT_WORK: u64 = 8000;
/// Arguments of more bytes are not even prepared there.
const SHORT_BYTES: usize = 16 << 10;
const WORDS_OF_EDGE: usize = 4;

pub const DECODE: Command = Command {
    name: c"ngram.decode",
    summary: c"Returns the likeliest texts that can be made of some candidates.",
    complexity: c"O(T * BEAM * order * log N) for T tokens in the candidates",
    since: THIRD_RELEASE,
    access: Access::Read,
    fast: false,
    arguments: &[
        KEY,
        MIX,
        integer(c"beam").option(c"BEAM"),
        integer(c"texts").option(c"NBEST"),
        bytes(c"context").option(c"CONTEXT"),
        NOSTART,
        NOEND,
        ORDER,
        ALPHA,
        TOTAL,
        UNSEEN,
        one_of(
            c"candidates",
            &[
                bytes(c"slot").after(c"SLOTS").repeated(),
                block(
                    c"edges",
                    &[
                        integer(c"from"),
                        integer(c"to"),
                        bytes(c"text"),
                        double(c"log10"),
                    ],
                )
                .after(c"EDGES")
                .repeated(),
            ],
        ),
    ],
    run: decode,
};

struct Decoding {
    method: Method,
    search: Search,
    has_edges: bool,
}

fn decode(call: &Call) -> Result<()> {
    let (mut args, mut method) = (Args::after(call, 1), Method::default());
    let (mut beam, mut nbest, mut context) = (None, None, None);
    let options = [
        &Method::OPTIONS[..],
        &["BEAM", "NBEST", "CONTEXT", "SLOTS", "EDGES"],
    ]
    .concat();
    let mut has_edges = false;
    while let Some(name) = args.option(&options)? {
        let mut up_to = |most: usize| {
            Ok::<_, Error>(check_range(name, args.integer(name)?, most as i64)? as usize)
        };
        match name {
            "BEAM" => once(&mut beam, up_to(MAX_BEAM)?, name)?,
            "NBEST" => once(&mut nbest, up_to(MAX_NBEST)?, name)?,
            "CONTEXT" => once(&mut context, args.bytes(name)?, name)?,
            "SLOTS" | "EDGES" => {
                has_edges = name == "EDGES";
                break;
            }
            _ => method.parse(name, call, &mut args)?,
        }
    }
    check_candidates(args.0.len(), has_edges)?;
    let search = Search {
        beam: beam.unwrap_or(DEFAULT_BEAM),
        nbest: nbest.unwrap_or(1),
        markers: method.markers,
    };
    let decoding = Decoding {
        method,
        search,
        has_edges,
    };
    let inputs = [vec![context.unwrap_or_default()], args.rest()].concat();
    read_whole(call, |view| {
        workers::answer(
            call,
            view,
            &inputs,
            move |view, inputs, allowance, reply| decoding.answer(view, inputs, allowance, reply),
        )
    })
    .map_err(never_in_shards(
        "each step of DECODE needs grams from any shard, which would take a round trip",
    ))
}

/// Refuses a wrong number of arguments after `SLOTS` or `EDGES`, before any is read.
fn check_candidates(words: usize, has_edges: bool) -> Result<()> {
    let (parts, count, most) = match has_edges {
        true => ("edges", words / WORDS_OF_EDGE, MAX_EDGES),
        false => ("slots", words, MAX_SLOTS),
    };
    if count == 0 || has_edges && !words.is_multiple_of(WORDS_OF_EDGE) {
        return Err(Error::new(
            "syntax error: the options must end with SLOTS and at least one slot, or with EDGES and \
             from, to, text and log10 for each edge",
        ));
    } else if count > most {
        return Err(Error::new(format_args!(
            "there are more than {most} {parts}, the limit for one call"
        )));
    }
    Ok(())
}

impl Decoding {
    /// The first input is the context.
    fn answer(
        &self,
        view: View,
        inputs: &[&[u8]],
        allowance: Allowance,
        reply: &Reply,
    ) -> Result<Attempt> {
        let is_short = allowance == Allowance::Short;
        if is_short && size_of_all(inputs) > SHORT_BYTES {
            return Ok(Attempt::TooLong);
        }
        let (schema, mixture) = (view.scope.schema, &mut None);
        let judge = match self.method.backoff(view, "DECODE", None)? {
            Some(backoff) => Judge::Counts {
                counts: view.outlook(),
                now: view.now,
                backoff,
            },
            None => Judge::Models(mixture.insert(self.method.mixture(view.entries)?)),
        };
        let rules = TextRules::of(schema)?;
        let lattice = match self.has_edges {
            true => Lattice::of_edges(rules, inputs[0], &edges(&inputs[1..])?)?,
            false => Lattice::of_slots(rules, inputs[0], &inputs[1..])?,
        };
        if self.search.work(&lattice, &judge)? > SHORT_WORK && is_short {
            return Ok(Attempt::TooLong);
        }
        let found = self.search.run(&lattice, &judge);
        reply.array(found.texts().len());
        for (text, log10) in found.texts() {
            reply.array(2);
            reply.bytes(text);
            reply.double(log10);
        }
        Ok(Attempt::Replied)
    }
}

fn edges<'a>(words: &[&'a [u8]]) -> Result<Vec<Edge<'a>>> {
    let node = |word: &[u8]| {
        (parse_integer(word).and_then(|number| u32::try_from(number).ok())).ok_or_else(|| {
            Error::new(format_args!(
                "a node must be from 0 to {}, not {}",
                u32::MAX,
                quoted(word)
            ))
        })
    };
    let edge = |&[from, to, text, log10]: &[&'a [u8]; WORDS_OF_EDGE]| {
        Ok(Edge {
            from: node(from)?,
            to: node(to)?,
            text,
            log10: double_named("log10", log10)?,
        })
    };
    let numbered = words.as_chunks().0.iter().zip(1..);
    (numbered.map(|(words, number)| {
        edge(words).map_err(|error: Error| error.with_note(format_args!("edge {number}")))
    }))
    .collect()
}

impl From<LatticeError> for Error {
    #[cold]
    fn from(error: LatticeError) -> Self {
        Self::new(error)
    }
}
