"""Writes the lines of a file whose perplexity under a KenLM binary is within a bound, as a user's script would.

usage: filter_peer.py BINARY chars|words MAX_PERPLEXITY FILE OUTPUT

Prints, as JSON, the seconds that the loop took. Loading the model is not counted.
"""

import json
import sys
import time

import kenlm  # type: ignore[import-not-found]


def main(binary: str, tokens: str, bound: str, path: str, output: str) -> None:
    model, most, is_spaced = kenlm.Model(binary), float(bound), tokens == "words"
    started = time.perf_counter()
    with open(path, encoding="utf-8", newline="") as lines, open(output, "w", encoding="utf-8", newline="") as kept:
        for line in lines:
            if model.perplexity(line if is_spaced else " ".join(line)) <= most:
                kept.write(line)
    print(json.dumps({"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
