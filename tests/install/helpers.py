"""Running programs as a user would, and a first use of what was installed."""

import os
import subprocess
import sys
from pathlib import Path

from harness import server_binary
from harness.published import published_file
from harness.serving import serving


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


def install_in_new_environment(folder, *requirements):
    """Returns the environment's folder of programs."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *requirements)
    return folder / "bin"


USE_A_MODEL = """
import sys, redis, ngram_redis
print(ngram_redis.Table(redis.Redis.from_url(sys.argv[1]), "lm").next("to"))
"""


def serve_from_wheel(wheel, place):
    """Nothing but the wheel and a server's program is needed, from `ngram serve` to a Python client's answer."""
    programs = install_in_new_environment(place / "an environment", wheel)
    (place / "text").write_text("to be or not to be\n")
    env = {"HOME": str(place), "PATH": f"{programs}:{Path(server_binary()).parent}"}
    with serving(["ngram"], env=env, cwd=place) as client:
        url = f"redis://127.0.0.1:{client.get_connection_kwargs()['port']}"
        run(
            programs / "ngram",
            "-u",
            url,
            "count",
            "lm",
            "text",
            "--tokens",
            "words",
            "--order",
            2,
            "--model",
            cwd=place,
        )
        assert run(programs / "python", "-c", USE_A_MODEL, url, cwd=place) == "[('be', 2)]\n"
    assert (place / ".local/share/ngram/dump.rdb").exists()
