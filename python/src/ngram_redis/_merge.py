"""The weighted sum of tables. Each source is copied aside in chunks, and the server adds the copies up.

A table that is one of its own sources is never read. The sum of the others is added to it where it is, so whatever
clients write to it meanwhile is kept.
"""

import math
from typing import Any

from redis.exceptions import ResponseError

from ._jobs import Job
from ._layout import Layout, parse_fields
from ._removal import drop_shards
from ._snapshot import Snapshot, count_entries
from ._staging import Draft, Staged
from ._types import Plan, Progress, options, to_str

# Loading a chunk of this many entries holds the server for about a millisecond.
CHUNK_ENTRIES = 2048


def merge(
    job: Job, names: list[bytes], weights: list[Any] | None, replace: bool, add: bool, floor: Any, progress: Progress
) -> Plan[int]:
    is_plain_sum = weights is None and floor is None
    weights = [1] * len(names) if weights is None else weights
    if not names or len(weights) != len(names):
        raise ValueError(f"merge needs one source or more, and a weight for each: not {len(names)} and {len(weights)}")
    if not all(map(math.isfinite, [*weights, floor or 0])):
        raise ValueError("the weights and the floor must be finite numbers")
    if add and (replace or job.name in names):
        raise ValueError("add=True makes the table a source already; give replace=True instead")

    def plan() -> Plan[int]:
        old = yield from Layout.look_up(job.name, job.keyspace.cluster)
        if (yield from job.resume(old)):
            yield from drop_shards(job.name, None, old.cluster)
            return (yield from job.keyspace.run(count_entries))
        if old.exists and not (replace or add):
            raise ResponseError(f"the table {to_str(job.name)!r} exists; give replace=True or add=True")
        terms = [(old, 1)] if add and old.exists else []
        for name, weight in zip(names, weights, strict=True):
            source = old if name == job.name else (yield from Layout.look_up(name, old.cluster))
            if not source.exists:
                raise ResponseError(f"there is no table {to_str(name)!r}")
            terms.append((source, weight))
        result = yield from _result(old, [source for source, _ in terms], is_plain_sum)
        summing = _Sum(job, result, floor, progress)
        if all(source is not old for source, _ in terms):
            return (yield from summing.replace(old, terms, () if replace else ("NX",)))
        yield from summing.add_to(old, terms, takes_latest=not add)
        return (yield from job.keyspace.run(count_entries))

    job.keyspace.forget()
    return job.run(plan())


def _result(old: Layout, sources: list[Layout], is_plain_sum: bool) -> Plan[Layout]:
    """What the sum will be like. A table keeps its settings, and a new one takes those of the sources."""
    if "shard" in old.info:
        raise ResponseError(f"{to_str(old.name)!r} is one shard of a table; use that table's name")
    terms = [word for source in sources for word in ("TERM", *source.info["settings"])]
    (reply,) = yield [("NGRAM.JOB", old.name, "SUM", *options(weighted=not is_plain_sum), *terms)]
    like, empty = old if old.exists else sources[0], parse_fields(reply)
    settings = {name: empty.get(name) for name in ("settings", "values", "tokens", "model")}
    return Layout(like.name, like.cluster, like.info | settings)


def _with(settings: list[Any], **changes: object) -> list[Any]:
    """Options of NGRAM.CREATE, with other arguments for some of them. Those that this client does not know stay."""
    places = [settings.index(name.upper()) for name in changes if name.upper() in settings]
    return [word for at, word in enumerate(settings) if at not in places and at - 1 not in places] + options(**changes)


class _Sum:
    def __init__(self, job: Job, result: Layout, floor: Any, progress: Progress) -> None:
        self._job, self._result, self._progress = job, result, progress
        self._floor = options(min=math.ceil(floor) if floor is not None and result.values == "int" else floor)
        # An entry lives as long as any of its terms does.
        self._latest = options(latest=not result.model)
        self._read = 0

    def replace(self, old: Layout, terms: list[tuple[Layout, Any]], conditions: tuple[str, ...]) -> Plan[int]:
        result, name = self._result, to_str(old.name)
        if old.kind == "hashes" and not old.info["owns-buckets"]:
            raise ResponseError(f"{name!r} borrows its buckets, which cannot be swapped; use another name")
        draft = yield from Draft.begin(
            self._job, result.info["settings"], len(result.keys) if result.is_sharded else None
        )
        values = self._working_values(terms)
        staged, weight = yield from self._add_up(draft, terms, values, is_final=values == result.values)
        if values != result.values:
            unrounded, staged = staged, (yield from draft.stage(self._packed(result.values)))
            yield from staged.apply(["WEIGHT", weight, *self._floor], unrounded)
        elif weight != 1 or self._floor:
            yield from staged.apply(["SCALE", weight, *self._floor])
        yield from staged.check()
        entries = sum(staged.entries)
        if old.exists and not entries:
            raise ResponseError(f"the sum has no entries, so {name!r} is left as it was")
        if old.kind == "hashes":
            buckets = _with(old.info["settings"], layout="hashes", bits=old.info["bits"])
            packed, staged = staged, (yield from draft.stage(buckets))
            yield from staged.apply([], packed)
        self._progress("writing", self._read, self._read)
        yield from draft.swap_in(staged, *conditions)
        return entries

    def add_to(self, old: Layout, terms: list[tuple[Layout, Any]], takes_latest: bool) -> Plan[None]:
        # A model cannot be scaled, so one that is named twice is added to itself.
        own = [at for at, (source, _) in enumerate(terms) if source is old][: 1 if old.model else None]
        factor, others = sum(terms[at][1] for at in own), [term for at, term in enumerate(terms) if at not in own]
        if old.kind == "hashes" and (factor != 1 or self._floor):
            raise ResponseError(
                f"{to_str(old.name)!r} is a HASHES table, which cannot be scaled or given a floor where it is without "
                "losing what others write; use another name"
            )
        formula = [*_factors(scale=factor), *self._floor]
        yield from old.check_shards()
        if not others:
            yield from self._job.apply(old, formula)
            return
        draft = Draft(self._job, old.keys if old.is_sharded else ())
        staged, weight = yield from self._add_up(draft, others, self._working_values(others), is_final=False)
        formula += _factors(weight=weight)
        formula += self._latest if takes_latest and old.kind != "hashes" else []
        self._progress("writing", self._read, self._read)
        yield from draft.add(old, formula, staged)

    def _working_values(self, terms: list[tuple[Layout, Any]]) -> str:
        """A double cannot hold every count above 2^53, and a count would be rounded after each term."""
        return self._result.values if all(weight == int(weight) for _, weight in terms) else "float"

    def _packed(self, values: str) -> list[Any]:
        return _with(self._result.info["settings"], values=values, layout="packed")

    def _add_up(
        self, draft: Draft, terms: list[tuple[Layout, Any]], values: str, is_final: bool
    ) -> Plan[tuple[Staged, Any]]:
        """A staged table, and the weight that makes it the sum."""
        split = ("SPLIT", len(draft.shards), self._result.tokens or "NONE") if draft.shards else ()
        snapshots: list[Snapshot] = []
        try:
            for source, _ in terms:
                snapshots.append((yield from Snapshot.take(source, ("NGRAM.SCANDUMP", *split))))
                self._job.chores.append(snapshots[-1].touch)
            sizes: list[Any] = [snapshot.tallies.get("entries") for snapshot in snapshots]
            total, pending = (yield from draft.stage(self._packed(values), is_final)), terms[0][1]
            for index, (snapshot, (_, weight)) in enumerate(zip(snapshots, terms, strict=True)):
                term = (yield from draft.stage(self._packed(values), is_final=False)) if index else total
                while (page := (yield from snapshot.next_page(CHUNK_ENTRIES))) is not None:
                    self._read += yield from term.load(page if split else [page])
                    self._progress("reading", self._read, None if None in sizes else sum(sizes))
                if index:
                    yield from total.apply([*_factors(scale=pending, weight=weight), *self._latest], term)
                    pending = 1
            return total, pending
        finally:
            for snapshot in snapshots:
                yield from snapshot.release()


def _factors(**factors: float) -> list[object]:
    """SCALE and WEIGHT, where they change anything. A model takes neither."""
    return options(**{name: factor for name, factor in factors.items() if factor != 1})
