"""The tarballs and wheels of `make dist` work on the systems that they are for.

Building them takes minutes, so this file's name keeps it out of `make test`. `make test-dist` runs it.
"""

import json
from pathlib import Path

import pytest

from harness import ROOT, flavour, server_binary
from install.helpers import load_and_query, run, serve_from_wheel


def unpack(platform, into):
    """The tarball's tool and module."""
    packages = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=ROOT))["packages"]
    run(
        "tar", "-xzf", ROOT / f"dist/ngram-{packages[0]['version']}-{platform}.tar.gz", "--strip-components=1", cwd=into
    )
    return into / "bin/ngram", into / "lib/ngram/libngram.so"


@pytest.fixture
def use_server(monkeypatch):
    def forget():
        server_binary.cache_clear()
        flavour.cache_clear()

    def use(path):
        monkeypatch.setenv("NGRAM_SERVER", str(path))
        forget()

    yield use
    forget()


@pytest.mark.parametrize(
    ("platform", "script", "library"),
    [
        ("linux-x86_64", "old-glibc", "libc-2.17.so"),
        ("linux-aarch64", "aarch64-root", "aarch64-linux-gnu/libc.so.6"),
        ("linux-x86_64-musl", "musl-server", "musl/libc.so"),
    ],
)
def test_a_tarball(platform, script, library, use_server, start_server, tmp_path):
    system = Path(run(ROOT / "scripts" / script).strip())
    tool, module = unpack(platform, tmp_path)
    use_server(system / "redis-server")
    server = start_server(module=module)
    assert library in Path(f"/proc/{server.process.pid}/maps").read_text()
    # The tool for musl is linked statically, and runs anywhere.
    load_and_query([tool] if platform.endswith("musl") else [system / "run", tool], server)


def test_the_wheel_for_this_machine(tmp_path):
    (wheel,) = (ROOT / "dist").glob("*manylinux*x86_64.whl")
    serve_from_wheel(wheel, tmp_path)
