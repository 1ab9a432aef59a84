"""What is under test: the built module and tool, and the server that NGRAM_SERVER names."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
MODULE = RELEASE / ("libngram.dylib" if sys.platform == "darwin" else "libngram.so")
TOOL = RELEASE / "ngram"


@cache
def server_binary():
    name = os.environ.get("NGRAM_SERVER") or "redis-server"
    path = shutil.which(os.path.expanduser(name))
    assert path, f"no server at {name!r}: install redis-server, or set NGRAM_SERVER to one"
    return os.path.abspath(path)


@dataclass(frozen=True)
class Flavour:
    """A server's make and version. Valkey forked from Redis 7.2, so `version >= (7, 0)` holds for it too."""

    name: str
    version: tuple[int, ...]
    allocator: str

    @property
    def is_valkey(self):
        return self.name == "valkey"

    @property
    def has_field_ttl(self):
        return self.version >= ((9, 0) if self.is_valkey else (7, 4))

    @property
    def has_atomic_migration(self):
        return self.version >= ((9, 0) if self.is_valkey else (8, 4))


@cache
def flavour():
    banner = subprocess.run([server_binary(), "--version"], capture_output=True, text=True, check=True).stdout
    name, version, allocator = re.match(r"(\w+) .*v=([\d.]+).* malloc=(\w+)", banner).groups()
    return Flavour("redis" if name == "Redis" else "valkey", tuple(map(int, version.split("."))), allocator)
