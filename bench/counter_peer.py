"""Counts a text's 1..5-grams with the very function that make-corpora uses.

usage: counter_peer.py TEXT chars|words OUTPUT

Prints the seconds that it took, as JSON.
"""

import json
import runpy
import sys
import time
from pathlib import Path


def main(text: str, tokens: str, output: str) -> None:
    write_counts = runpy.run_path(str(Path(__file__).with_name("make-corpora")))["write_counts"]
    started = time.perf_counter()
    lines = Path(text).read_text("utf-8").splitlines()
    if tokens == "chars":
        write_counts(lines, "", " ", Path(output))
    else:
        write_counts((line.split() for line in lines), " ", "\t", Path(output))
    print(json.dumps({"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
