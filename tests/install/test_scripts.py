"""The scripts that set a machine up and check a release."""

import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT, server_binary
from install.helpers import run

pytestmark = pytest.mark.once


def test_setting_up_a_server_installs_no_service(tmp_path):
    """On a pretended Debian with no Redis, where `ln` links into the test's own folder."""
    for name in ("env", "true"):
        (tmp_path / name).symlink_to(shutil.which(name))
    ln, log = shutil.which("ln"), tmp_path / "apt.log"
    for name, script in {
        "id": "echo 0",
        "ln": f'{ln} "$1" "$2" "{tmp_path}/${{3#/usr/local/bin/}}"',
        "apt-get": f"""echo "$@" >> "{log}"
            case "$*" in *redis-tools*)
                {ln} -s "{tmp_path}/packaged" "{tmp_path}/redis-check-rdb"
                {ln} -s "{tmp_path}/packaged" "{tmp_path}/client/redis-cli"
            esac""",
        "packaged": f'exec "{server_binary()}" "$@"',
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "client").mkdir()

    subprocess.run([ROOT / "scripts/setup", "server"], env={"PATH": f"{tmp_path}:{tmp_path}/client"}, check=True)
    assert log.read_text().split()[-1] == "redis-tools"
    assert "redis-server" not in log.read_text()
    assert os.readlink(tmp_path / "redis-server") == str(tmp_path / "redis-check-rdb")


@pytest.mark.parametrize(
    ("call", "c_library", "refused_for"),
    [("getpid", "glibc", None), ("getrandom", "glibc", "GLIBC_2.25"), ("getpid", "musl", "libc.so.6")],
)
def test_the_check_of_symbol_versions(tmp_path, call, c_library, refused_for):
    (tmp_path / "library.c").write_text(f"int {call}(); int use(void) {{ return {call}(); }}")
    run("cc", "-shared", "-fPIC", "-o", "library.so", "library.c", cwd=tmp_path)
    check = [ROOT / "scripts/check-portable", c_library, tmp_path / "library.so"]
    checked = subprocess.run(check, capture_output=True, text=True)
    assert checked.returncode == (1 if refused_for else 0)
    assert not refused_for or refused_for in checked.stderr


def test_the_oldest_rust_that_we_build_with_is_the_declared_one():
    declared = re.search(r'^rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[1]
    assert f"\nversion={declared}\n" in (ROOT / "scripts/conda-rust").read_text()
    assert f"Rust {declared} " in (ROOT / "docs/install.md").read_text()
