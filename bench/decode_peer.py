"""Converts pinyin to characters: with `Table.decode`, and with a beam search over `kenlm` in this process.

usage: decode_peer.py PACKAGES URL SHARED_KEY USER_KEY SHARED_BINARY USER_BINARY TRAINING SHARED_TEST USER_TEST

The text files have a clause a line. Prints the costs in microseconds a sentence, and the shares of characters that
are right, as JSON.
"""

import json
import math
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

SYLLABLES, CANDIDATES, BEAM = 10, 20, 8
USER_WEIGHT = 0.3
ROUNDS, ROUND_SENTENCES = 10, 50

Slots = list[list[str]]


def kenlm_decoder(kenlm: Any, weighted: list[tuple[Any, float]]) -> Callable[[Slots], str]:
    """The same search as the server's: hypotheses in one state are merged, and the best few states go on."""
    model = weighted[0][0]

    def alone(state: Any, token: str) -> tuple[float, Any]:
        after = kenlm.State()
        return model.BaseScore(state, token, after), after

    def mixed(states: Any, token: str) -> tuple[float, Any]:
        after, known, unknown = [], 0.0, 0.0
        for (model, weight), state in zip(weighted, states, strict=True):
            after.append(kenlm.State())
            probability = weight * 10 ** model.BaseScore(state, token, after[-1])
            unknown += probability
            known += probability * (token in model)
        return math.log10(known or unknown), tuple(after)

    starts = [kenlm.State() for _ in weighted]
    for (each, _), state in zip(weighted, starts, strict=True):
        each.BeginSentenceWrite(state)
    step, start = (alone, starts[0]) if len(weighted) == 1 else (mixed, tuple(starts))

    def decode(slots: Slots) -> str:
        beam = [(start, (0.0, ""))]
        for slot in slots:
            best: dict[Any, tuple[float, str]] = {}
            for state, (score, text) in beam:
                for token in slot:
                    log10, after = step(state, token)
                    if after not in best or best[after][0] < score + log10:
                        best[after] = (score + log10, text + token)
            beam = sorted(best.items(), key=lambda item: -item[1][0])[:BEAM]
        return max(beam, key=lambda item: item[1][0])[1][1]

    return decode


def main(packages: str, url: str, shared_key: str, user_key: str, *paths: str) -> None:
    sys.path[:0] = [packages, str(Path(__file__).parents[1] / "python" / "src")]
    import kenlm  # type: ignore[import-not-found]
    import redis
    from pypinyin import lazy_pinyin  # type: ignore[import-not-found]

    from ngram_redis import Table

    shared, user = (kenlm.Model(path) for path in paths[:2])
    training, *tests = (Path(path).read_text("utf-8").split() for path in paths[2:])
    readings: dict[str, Counter[str]] = defaultdict(Counter)
    for clause in training[::5]:
        for syllable, character in zip(lazy_pinyin(clause), clause, strict=False):
            readings[syllable][character] += 1
    for character in map(chr, range(0x4E00, 0x9FA6)):
        readings[lazy_pinyin(character)[0]][character] += 0
    candidates = {syllable: [c for c, _ in seen.most_common(CANDIDATES)] for syllable, seen in readings.items()}

    client: Any = redis.Redis.from_url(url)
    table: Table[int] = Table(client, shared_key)

    def server_seconds() -> float:
        cpu = client.info("cpu")
        return float(cpu["used_cpu_user"] + cpu["used_cpu_sys"])

    def ours(mix: dict[str, float]) -> Callable[[Slots], str]:
        return lambda slots: table.decode(slots, beam=BEAM, end=False, mix=mix)[0].text

    ways = {
        "ours": ours({}),
        "kenlm": kenlm_decoder(kenlm, [(shared, 1)]),
        "ours mixed": ours({user_key: USER_WEIGHT}),
        "kenlm mixed": kenlm_decoder(kenlm, [(shared, 1 - USER_WEIGHT), (user, USER_WEIGHT)]),
    }
    measured: dict[str, list[float]] = defaultdict(list)
    for name, clauses in zip(("news", "reviews"), tests, strict=True):
        spoken = ((clause[:SYLLABLES], lazy_pinyin(clause)[:SYLLABLES]) for clause in clauses)
        cases = [
            (truth, [candidates[syllable] for syllable in syllables])
            for truth, syllables in spoken
            if len(truth) == len(syllables) == SYLLABLES and all(syllable in candidates for syllable in syllables)
        ][: ROUNDS * ROUND_SENTENCES]
        measured["candidates"].append(statistics.mean(len(slot) for _, slots in cases for slot in slots))
        measured.update({f"{way} {name} right": [0] for way in ways})
        for turn in range(ROUNDS):
            for way, decode in ways.items():
                some, cpu, started = cases[turn::ROUNDS], server_seconds(), time.perf_counter()
                texts = [decode(slots) for _, slots in some]
                measured[f"{way} {name} wall"].append((time.perf_counter() - started) * 1e6 / len(some))
                measured[f"{way} {name} cpu"].append((server_seconds() - cpu) * 1e6 / len(some))
                right = sum(map(str.__eq__, "".join(texts), "".join(truth for truth, _ in some)))
                measured[f"{way} {name} right"][0] += 100 * right / SYLLABLES / len(cases)
    print(json.dumps({name: statistics.median(values) for name, values in measured.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
