"""Scores sentences from Python: with KenLM's binaries, and with NGRAM.SCORE on a model.

usage: kenlm_peer.py URL KEY SENTENCES chars|words BINARY...

Prints, as JSON, each way's median sentences a second, and how far any token's score is from the first binary's.
"""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import kenlm  # type: ignore[import-not-found]
import redis

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python" / "src"))
from ngram_redis import Table

ROUNDS = 9
SHARES = 4
SENTENCES_A_CALL = 100


def module_scores(client: Any, key: str, sentences: list[str], *options: str) -> Iterator[Any]:
    for start in range(0, len(sentences), SENTENCES_A_CALL):
        texts = sentences[start : start + SENTENCES_A_CALL]
        yield from client.execute_command("NGRAM.SCORE", key, *options, "TEXTS", *texts)


def kenlm_scores(peer: Any, spaced: list[str]) -> list[float]:
    return list(map(peer.score, spaced))


def compare(client: Any, key: str, peer: Any, spaced: list[str]) -> dict[str, float]:
    """Each choice of markers gets a quarter of the sentences."""
    worst, tokens, unknown = 0.0, 0, 0
    for turn, (start, end) in enumerate(itertools.product([True, False], repeat=2)):
        texts, options = spaced[turn::4], ["NOSTART"] * (not start) + ["NOEND"] * (not end)
        for text, ours in zip(texts, module_scores(client, key, texts, "VERBOSE", *options), strict=True):
            theirs = peer.full_scores(text, bos=start, eos=end)
            for (_, score, order), (expected, length, is_unknown) in zip(ours, theirs, strict=True):
                if order != (0 if is_unknown else length):
                    sys.exit(f"a token of {text!r} matches at order {order}, and in KenLM at {length}")
                worst, tokens, unknown = max(worst, abs(float(score) - expected)), tokens + 1, unknown + is_unknown
    return {"worst_error": worst, "tokens": tokens, "unknown": unknown}


def main(url: str, key: str, path: str, tokens: str, *binaries: str) -> None:
    sentences = Path(path).read_text("utf-8").split("\n")[:-1]
    spaced = sentences if tokens == "words" else [" ".join(sentence) for sentence in sentences]
    client = redis.Redis.from_url(url)
    peers = {Path(binary).name: kenlm.Model(binary) for binary in binaries}
    ways: dict[str, Callable[[list[str]], list[float]]] = {
        "client": Table(client, key).score_many,
        "one_connection": lambda texts: [float(score) for score in module_scores(client, key, texts)],
    }
    ways |= {name: partial(kenlm_scores, peer) for name, peer in peers.items()}

    # Each turn has other sentences than the one before, whose grams are still in the processor's caches.
    rates: dict[str, list[float]] = {name: [] for name in ways}
    for turn in range(ROUNDS):
        for index, (name, way) in enumerate(ways.items()):
            texts = (spaced if name in peers else sentences)[(turn + 2 * index) % SHARES :: SHARES]
            started = time.perf_counter()
            scores = way(texts)
            rates[name].append(len(scores) / (time.perf_counter() - started))

    medians = {name: statistics.median(values) for name, values in rates.items()}
    print(json.dumps(medians | compare(client, key, next(iter(peers.values())), spaced)))


if __name__ == "__main__":
    main(*sys.argv[1:])
