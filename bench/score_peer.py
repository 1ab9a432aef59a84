"""Scores sentences from Python: over one big hash, and with NGRAM.SCORE.

usage: score_peer.py HASH_URL TABLE_URL KEY SENTENCES chars|words UNIGRAM_TOTAL

Fails unless the scores agree. Prints each way's median sentences a second, as JSON.
"""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import redis

ORDER = 5
ALPHA = 0.4
ROUNDS = 5
SENTENCES_A_CALL = 100


@dataclass
class HashScorer:
    """Stupid Backoff, with all of a sentence's grams fetched by one HMGET."""

    client: Any
    key: str
    joiner: str
    total: int

    def score(self, sentence: str) -> float:
        tokens = sentence.split() if self.joiner else list(sentence)
        # ending[i][n] is the gram of n + 1 tokens that ends with token i.
        ending = [
            [self.joiner.join(tokens[end - n : end + 1]) for n in range(min(ORDER, end + 1))]
            for end in range(len(tokens))
        ]
        grams = list({gram for row in ending for gram in row})
        counts = {
            gram: int(count) for gram, count in zip(grams, self.client.hmget(self.key, grams), strict=True) if count
        }

        total = 0.0
        for end, row in enumerate(ending):
            weight = 1.0
            for n in reversed(range(len(row))):
                count = counts.get(row[n])
                if count and (context := counts.get(ending[end - 1][n - 1]) if n else self.total):
                    total += math.log10(weight * min(1.0, count / context))
                    break
                weight *= ALPHA
            else:
                total += math.log10(ALPHA ** (len(row) - 1) * 0.1 / self.total)
        return total


def module_scores(client: Any, key: str, sentences: list[str], a_call: int) -> list[float]:
    calls = (sentences[start : start + a_call] for start in range(0, len(sentences), a_call))
    replies = (client.execute_command("NGRAM.SCORE", key, "ORDER", ORDER, "TEXTS", *texts) for texts in calls)
    return [float(score) for reply in replies for score in reply]


def main(hash_url: str, table_url: str, key: str, path: str, tokens: str, total: str) -> None:
    sentences = Path(path).read_text("utf-8").splitlines()
    peer = HashScorer(redis.Redis.from_url(hash_url), key, " " if tokens == "words" else "", int(total))
    client = redis.Redis.from_url(table_url)
    ways: dict[str, Callable[[list[str]], list[float]]] = {
        "hash": lambda texts: [peer.score(text) for text in texts],
        "single": lambda texts: module_scores(client, key, texts, 1),
        "batched": lambda texts: module_scores(client, key, texts, SENTENCES_A_CALL),
    }

    # No way is timed on sentences that an earlier one has drawn into the processor's caches.
    turns = ROUNDS * len(ways)
    shares = (sentences[turn::turns] for turn in range(turns))
    rates: dict[str, list[float]] = {name: [] for name in ways}
    scored: list[tuple[str, list[str], list[float]]] = []
    for _ in range(ROUNDS):
        for name, way in ways.items():
            texts = next(shares)
            started = time.perf_counter()
            scores = way(texts)
            rates[name].append(len(texts) / (time.perf_counter() - started))
            scored.append((name, texts, scores))

    for name, texts, scores in scored:
        other = ways["batched" if name == "hash" else "hash"]
        for text, score, expected in zip(texts, scores, other(texts), strict=True):
            if not math.isclose(score, expected, rel_tol=1e-9, abs_tol=1e-9):
                sys.exit(f"the scores of {text!r} differ: {score} ({name}) and {expected}")
    medians = {name: statistics.median(values) for name, values in rates.items()}
    print(json.dumps({**medians, "sentences_a_call": SENTENCES_A_CALL}))


if __name__ == "__main__":
    main(*sys.argv[1:])
