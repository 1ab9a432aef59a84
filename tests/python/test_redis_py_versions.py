"""The other tests run on the newest redis-py. These run them again on older ones, which they install."""

import os
import re
import subprocess
import sys

import pytest

from harness import ROOT, flavour

OLDEST = re.search(r'"redis>=([\d.]+)"', (ROOT / "python/pyproject.toml").read_text())[1]
# The last one whose asyncio cluster client closes every connection when it learns the slots anew.
BEFORE_7 = "6.4.0"
# The last one whose asyncio cluster pipeline repeats commands, and whose cache must be told a command's keys.
BEFORE_8_2 = "8.1.0"


@pytest.fixture(scope="module")
def python_with(tmp_path_factory):
    """Runs Python with that version of redis-py ahead of the installed one."""

    def run(version, *arguments):
        folder = tmp_path_factory.getbasetemp() / f"redis-py-{version}"
        if not folder.exists():
            install = ["install", "--quiet", "--disable-pip-version-check", "--target", folder, f"redis=={version}"]
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, [folder, ROOT / "python/src"]))
        for words in (["-c", f"import redis; assert redis.__version__ == {version!r}"], arguments):
            ran = subprocess.run([sys.executable, *words], cwd=ROOT, env=environment, capture_output=True, text=True)
            assert ran.returncode == 0, ran.stdout[-8000:] + ran.stderr[-2000:]

    return run


@pytest.mark.once
@pytest.mark.parametrize(
    ("version", "suite"),
    [
        (OLDEST, "every_client"),
        (OLDEST, "table"),
        (OLDEST, "missing_shards"),
        (OLDEST, "at_most_once"),
        (OLDEST, "redirects"),
        (BEFORE_7, "redirects"),
        (BEFORE_8_2, "at_most_once"),
    ],
)
def test_an_older_redis_py(python_with, tmp_path, version, suite):
    options = [
        "-q",
        "-x",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path,
        "-k",
        "not resp2-decoded and not resp3-bytes",
    ]
    python_with(version, "-m", "pytest", *options, f"tests/python/test_{suite}.py")


WITH_A_CACHE = """
import sys, redis
from redis.cache import CacheConfig
from ngram_redis import Table
table = Table(redis.Redis.from_url(sys.argv[1], protocol=3, cache_config=CacheConfig()), "t")
assert not table.exists() and not table.exists()
assert table.increment("a") == 1
assert table.exists() and table.exists()
assert table.increment("a") == table["a"] == 2
assert table.drop() and not table.exists()
"""


@pytest.mark.skipif(flavour().is_valkey or flavour().version < (7, 4), reason="redis-py caches only for Redis 7.4 on")
def test_client_side_caching(python_with, server):
    python_with(BEFORE_8_2, "-c", WITH_A_CACHE, server.url)
    subprocess.run([sys.executable, "-c", WITH_A_CACHE, server.url], cwd=ROOT / "python/src", check=True)
