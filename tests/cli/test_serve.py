"""`ngram serve`. tests/install/ runs it from a wheel."""

import os
import socket
import stat

import pytest

from harness import TOOL, free_port, run_tool, server_binary
from harness.serving import serving


def refusal(*args, **options):
    outcome = run_tool("serve", *args, check=False, timeout=20, **options)
    assert outcome.code == 1
    return outcome.stderr


def test_it_serves_on_loopback_with_the_example_and_keeps_its_tables(tmp_path):
    env = {"HOME": str(tmp_path / "a home"), "PATH": os.path.dirname(server_binary())}
    with serving([TOOL], "--", "--maxmemory", "1gb", env=env) as client:
        client.execute_command("NGRAM.SET", "t", "otter", 7)
        settings = {
            "bind": "127.0.0.1",
            "save": "3600 1 300 100",
            "lazyfree-lazy-user-del": "yes",
            "maxmemory": str(2**30),
        }
        assert {name: client.config_get(name)[name] for name in settings} == settings
    folder = tmp_path / "a home/.local/share/ngram"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    with serving([TOOL], "--dir", folder, "--server", server_binary(), env={}) as client:
        assert client.execute_command("NGRAM.GET", "t", "otter") == 7
        assert "another server is using it" in refusal("--port", free_port(), env=env)


def test_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cause = refusal("--port", taken.getsockname()[1], "--dir", tmp_path, "--server", server_binary())
    assert "choose another with --port" in cause


@pytest.mark.parametrize(
    ("banner", "cause"),
    [
        (None, "found neither"),
        ("Redis server v=6.0.16 sha=0", "version 6.0, which is too old"),
        ("hello", "no such server"),
    ],
)
def test_without_a_server_it_says_how_to_get_one(tmp_path, banner, cause):
    if banner:
        (tmp_path / "redis-server").write_text(f"#!/bin/sh\necho '{banner}'\n")
        (tmp_path / "redis-server").chmod(0o755)
    found = refusal("--port", free_port(), "--dir", tmp_path / "data", env={"PATH": str(tmp_path)})
    assert cause in found
    assert "apt install redis-server" in found
    assert not (tmp_path / "data").exists()
