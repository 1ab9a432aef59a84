"""The weighted sum of tables. A sort brings each gram's values together, and the sums fill a staged table.

Models are the exception: the server adds one model's chunks to another exactly, so those are only passed on.
"""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from redis.exceptions import ResponseError

from ._chunks import entries_in_model_chunk
from ._keyspace import ROUND_COMMANDS, Entries
from ._layout import Layout, parse_info
from ._snapshot import read_all
from ._sorting import Sorter, sorting
from ._staging import Staging, shard_keys
from ._types import Plan, Progress, batched, to_str

# How many sums go to each key in one round trip.
ROUND_GRAMS = 2048
INT_LIMIT = 2**63


def merge(
    name: bytes, names: list[bytes], weights: list[Any] | None, replace: bool, floor: float | None, progress: Progress
) -> Plan[int]:
    is_plain_sum = weights is None and floor is None
    weights = [1] * len(names) if weights is None else weights
    if not names or len(weights) != len(names):
        raise ValueError(f"merge needs one source or more, and a weight for each: not {len(names)} and {len(weights)}")
    if not all(map(math.isfinite, [*weights, floor or 0])):
        raise ValueError("the weights and the floor must be finite numbers")
    old = yield from _find(name)
    if old and not replace:
        raise ResponseError(f"the table {to_str(name)!r} exists; give replace=True")
    sources = []
    for source in names:
        if not (found := (yield from _find(source))):
            raise ResponseError(f"there is no table {to_str(source)!r}")
        yield from found.check_shards()
        sources.append(found)
    staging = Staging(name, _layout_of_sum(name, old, sources, is_plain_sum))
    try:
        if staging.layout.model:
            yield from _add_models(sources, staging, progress)
        else:
            yield from _add_values(sources, weights, floor, staging, progress)
        if old and not staging.entries:
            raise ResponseError(f"the sum has no entries, so {to_str(name)!r} is left as it was")
        yield from staging.swap_in(replace, has_descriptor=bool(old and old.is_sharded))
    except Exception:
        yield from staging.discard()
        raise
    return staging.entries


def _find(name: bytes) -> Plan[Layout | None]:
    exists, info = yield [("EXISTS", name), ("NGRAM.INFO", name)]
    return Layout.of(name, parse_info(info)) if exists else None


def _layout_of_sum(name: bytes, old: Layout | None, sources: list[Layout], is_plain_sum: bool) -> Layout:
    if any(source.values == "bytes" for source in sources):
        raise ResponseError("only INT and FLOAT tables can be merged")
    all_tokens = {source.tokens for source in sources if source.tokens}
    if len(all_tokens) > 1 or len({source.ids for source in sources}) > 1:
        raise ResponseError("the sources must agree on IDS, and on TOKENS where they have any")
    values = "float" if any(source.values == "float" for source in sources) else "int"
    tokens, ids = next(iter(all_tokens), None), sources[0].ids
    model = sources[0].model if is_plain_sum and len({source.model for source in sources}) == 1 else None
    if old and old.is_sharded:
        if model or old.ids != ids or old.values not in (values, "float") or tokens not in (None, old.tokens):
            raise ResponseError("a sharded table keeps its settings, and the sum has others")
        return old
    if sources[0].is_sharded:
        return Layout("sharded", values, tokens, ids, shard_keys(name, len(sources[0].keys)))
    return Layout("packed", values, tokens, ids, (name,), model)


def _add_models(sources: list[Layout], staging: Staging, progress: Progress) -> Plan[None]:
    done, total = 0, (yield from _entries_in(sources))
    yield from staging.create()
    for source in sources:
        before, cursor = (yield from source.tallies()), None
        while cursor != b"0":
            cursor, chunk = yield from source.ask("NGRAM.SCANDUMP", source.keys[0], cursor or 0)
            yield from staging.add_chunk(chunk)
            done += entries_in_model_chunk(chunk)
            progress("reading", done, total)
        # Statistics that are read partly before a write and partly after it are those of no model.
        if (yield from source.tallies())["total"] != before["total"]:
            raise ResponseError(f"{to_str(source.keys[0])!r} changed while it was being read; merge a COPY of it")


def _add_values(
    sources: list[Layout], weights: list[Any], floor: float | None, staging: Staging, progress: Progress
) -> Plan[None]:
    layout = staging.layout
    # A double cannot hold every count above 2^53, so the sum is in integers where it can be.
    is_exact = layout.values == "int" and all(weight == int(weight) for weight in weights)
    weights = [int(weight) if is_exact else float(weight) for weight in weights]
    with sorting() as sorter:
        yield from _read(sources, sorter, progress)
        yield from staging.create()
        done = 0
        for batch in batched(_sums(sorter, weights, layout), ROUND_GRAMS * min(len(layout.keys), ROUND_COMMANDS)):
            yield from staging.load([(gram, total) for gram, total, _ in batch if floor is None or total >= floor])
            done += sum(records for _, _, records in batch)
            progress("writing", done, sorter.records)


def _entries_in(sources: list[Layout]) -> Plan[int | None]:
    """None if one of them is a HASHES table, which does not know its size."""
    if any(source.kind == "hashes" for source in sources):
        return None
    entries = 0
    for source in sources:
        entries += (yield from source.tallies())["entries"]
    return entries


def _read(sources: list[Layout], sorter: Sorter, progress: Progress) -> Plan[None]:
    total = yield from _entries_in(sources)
    for index, source in enumerate(sources):

        def take(page: Entries, index: int = index) -> None:
            sorter.extend((gram, index, value) for gram, value in page)
            progress("reading", sorter.records, total)

        yield from read_all(source, take)


def _sums(sorter: Sorter, weights: list[Any], layout: Layout) -> Iterator[tuple[bytes, Any, int]]:
    """Each gram in byte order, with its sum and how many records went into that."""
    for gram, records in groupby(sorter.sorted(), itemgetter(0)):
        total, seen, latest = 0, 0, None
        for _, index, value in records:
            # The scan of a HASHES table can give an entry twice.
            if index != latest:
                total += weights[index] * value
            seen, latest = seen + 1, index
        if not (-INT_LIMIT <= total < INT_LIMIT if layout.values == "int" else math.isfinite(total)):
            raise ResponseError(f"the sum for {to_str(gram)!r} would overflow")
        yield gram, int(total) if layout.values == "int" else total, seen
