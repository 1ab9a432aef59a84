"""Running programs as a user would, and a first use of what was installed."""

import os
import subprocess

from harness.published import published_file


def run(*command, cwd=None):
    # What the enclosing make and cargo were told must not reach the ones under test.
    outer = ("MAKE", "MFLAGS", "CARGO_TARGET_DIR", "PYTHONPATH", "NGRAM_", "REDIS", "GIT_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def load_and_query(tool, server):
    """`tool` is the command that starts `ngram`, as a list."""
    run(*tool, "-u", server.url, "load", "web", published_file("web1t-bigrams"), "--tokens", "words")
    assert run(*tool, "-u", server.url, "get", "web", "of the") == "of the\t2772205934\n"
    assert server("NGRAM.LEN", "web") == 258_437
    assert server("NGRAM.NEXT", "web", "of", "TOP", 1) == [[b"the", 2_772_205_934]]
